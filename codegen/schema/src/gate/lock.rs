//! The lock: every released revision of every contract.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use crate::avro::{Name, Schema};
use crate::diagnostic::Diagnostics;
use crate::json::Json;
#[cfg(feature = "json-project")]
use crate::json_schema::JsonSchema;
use crate::project::{AnySchema, Contract, Event};
use crate::source::{FileId, Span};

/// The name of the lock, in the schema folder.
pub const LOCK_FILE: &str = "eventsmith.lock";

/// What has been released.
#[derive(Clone, Debug, Default)]
pub struct Lock {
    pub(super) entries: BTreeMap<Name, Entry>,
    by_short_name: OnceLock<HashMap<String, Vec<Name>>>,
}

/// The history of one contract.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its present name.
    pub name: Name,
    /// Where the name stands.
    pub span: Span,
    /// Its topic and key, if it is an event.
    pub event: Option<LockedEvent>,
    /// Whether it was deleted on purpose.
    pub retired: bool,
    /// Its revisions, oldest first. There is at least one.
    pub revisions: Vec<Revision>,
}

/// What consumers rely on besides the schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockedEvent {
    /// Its `ce_type`.
    pub wire_type: String,
    /// Its version in its family.
    pub version: u32,
    /// Its topic.
    pub topic: String,
    /// The paths of its key's fields.
    pub key: Vec<String>,
    /// How the key is encoded.
    pub key_encoding: String,
    /// The path of the field that says whose personal data it holds.
    pub subject: Option<String>,
}

impl From<&Event> for LockedEvent {
    fn from(event: &Event) -> Self {
        Self {
            wire_type: event.wire_type.clone(),
            version: event.version,
            topic: event.topic.clone(),
            key: event.key.parts.iter().map(|part| part.path.clone()).collect(),
            key_encoding: event.key.encoding(),
            subject: event.subject.as_ref().map(|subject| subject.path.clone()),
        }
    }
}

/// One released form of a schema.
#[derive(Clone, Debug)]
pub struct Revision {
    /// A hash that keeps logical types, defaults, aliases and PII marks.
    pub id: String,
    /// The schema's [identity](AnySchema::identity).
    pub text: String,
    /// Whether it is a JSON Schema, and not Avro.
    pub is_json: bool,
    pub(super) origin: Origin,
}

/// Where a revision came from, so that a finding can point there.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    /// Most revisions are never compared, so they are only linked on demand.
    Lock(std::sync::Arc<Json>),
    Schema(AnySchema),
}

impl Revision {
    /// The revision that `schema` is.
    pub fn of(schema: &AnySchema) -> Self {
        let (text, is_json) = (schema.identity(), !matches!(schema, AnySchema::Avro(_)));
        Self { id: Self::id_of(&text), text, is_json, origin: Origin::Schema(schema.clone()) }
    }

    pub(super) fn id_of(text: &str) -> String {
        hex::encode(&Sha256::digest(text)[..8])
    }

    /// The schema. Gives `None` after reporting that the lock holds none that is valid.
    pub fn schema(&self, diagnostics: &mut Diagnostics) -> Option<AnySchema> {
        match &self.origin {
            Origin::Schema(schema) => Some(schema.clone()),
            Origin::Lock(json) => {
                // Its warnings were given while it was a file, and cannot be acted on now.
                let mut found = Diagnostics::default();
                let schema = match self.is_json {
                    #[cfg(feature = "json-project")]
                    true => Some(AnySchema::Json(JsonSchema::from_printed(Json::clone(json), &mut found))),
                    #[cfg(not(feature = "json-project"))]
                    true => {
                        let message = "this revision is a JSON Schema, and this build reads only Avro";
                        found.error(crate::diagnostic::Code::Unreadable, json.span, message, crate::project::JSON_FIX);
                        None
                    }
                    false => Schema::from_json(Json::clone(json), &mut found).map(AnySchema::Avro),
                };
                if found.has_errors() {
                    diagnostics.append(found);
                    return None;
                }
                schema
            }
        }
    }

    pub(super) fn json(&self) -> Json {
        Json::parse(&self.text, FileId::default(), &mut Diagnostics::default())
            .expect("a printed schema is JSON within the limits")
    }
}

impl Entry {
    /// The history of `contract` after `past`, with `current` added if it is new.
    pub(super) fn following(past: Option<&Self>, contract: &Contract<'_>, current: Revision) -> Self {
        let mut revisions = past.map(|past| past.revisions.clone()).unwrap_or_default();
        if revisions.last().is_none_or(|last| last.id != current.id) {
            revisions.push(current);
        }
        Self {
            name: contract.name.clone(),
            span: contract.schema.span(),
            event: contract.event.map(LockedEvent::from),
            retired: false,
            revisions,
        }
    }

    pub(super) fn revision_ids(&self) -> impl Iterator<Item = &str> {
        self.revisions.iter().map(|revision| revision.id.as_str())
    }

    /// Whether the two would be written alike.
    pub(super) fn same_as(&self, other: &Self) -> bool {
        (&self.name, &self.event, self.retired) == (&other.name, &other.event, other.retired)
            && self.revision_ids().eq(other.revision_ids())
    }
}

impl Lock {
    /// Every entry, by name.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.entries.values()
    }

    /// This lock, with the entries that `is_gone` picks marked as retired.
    pub fn retiring(mut self, is_gone: impl Fn(&Name) -> bool) -> Self {
        self.entries.values_mut().for_each(|entry| entry.retired |= is_gone(&entry.name));
        self
    }

    /// The history of a type: under its `name`, or under one that it has left behind, which an alias
    /// or a move to another namespace gives away.
    pub fn entry_for(&self, name: &Name, aliases: &[Name], is_defined: &dyn Fn(&Name) -> bool) -> Option<&Entry> {
        self.entries.get(name).or_else(|| {
            let moved = self.by_short_name.get_or_init(|| {
                let mut index: HashMap<String, Vec<Name>> = HashMap::new();
                for entry in self.entries() {
                    index.entry(entry.name.short().to_owned()).or_default().push(entry.name.clone());
                }
                index
            });
            let former_names = aliases.iter().chain(moved.get(name.short()).into_iter().flatten());
            former_names
                .filter(|name| !is_defined(name))
                .find_map(|name| self.entries.get(name).filter(|entry| !entry.retired))
        })
    }
}

impl FromIterator<Entry> for Lock {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Self { entries: entries.into_iter().map(|entry| (entry.name.clone(), entry)).collect(), ..Self::default() }
    }
}
