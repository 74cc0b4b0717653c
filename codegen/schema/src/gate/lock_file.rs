//! The lock as a file. `docs/evolution.md` describes the format.

use std::fmt::Write;
use std::path::Path;

use super::lock::Origin;
use super::{Entry, Lock, LockedEvent, Revision};
use crate::avro::Name;
use crate::diagnostic::{Code, Diagnostics};
use crate::json::{Json, Member, Value, array, number, object, string};
use crate::limits::LOCK_BYTES;
use crate::parallel;
use crate::report::Report;
use crate::source::{FileId, Span};

const FORMAT: u32 = 1;

/// The `language` of a revision that is not Avro.
const JSON_SCHEMA: &str = "json-schema";

const REBUILD: &str = "restore it from version control, or rebuild it with `eventsmith lock --against BASE_BRANCH`";

impl Lock {
    /// The lock at `path`, which is empty if there is no such file. Gives `None` after an error.
    pub fn open(path: &Path, report: &mut Report) -> Option<Self> {
        if !path.exists() {
            return Some(Self::default());
        }
        Self::parse(crate::project::read_text(path, LOCK_BYTES, report)?, report)
    }

    pub(super) fn parse(file: FileId, report: &mut Report) -> Option<Self> {
        let text = report.sources.text(file);
        if let Some(newline) = text.find("\n<<<<<<<") {
            let (span, fix) =
                (Span::new(file, newline + 1..newline + 8), "rebuild it with `eventsmith lock --against BASE_BRANCH`");
            report.diagnostics.error(Code::InvalidLock, span, "the lock has a merge conflict", fix);
            return None;
        }
        let mut found = Diagnostics::default();
        match Json::parse(text, file, &mut found).filter(|_| !found.has_errors()).map(read_lock) {
            Some(Ok(lock)) => return Some(lock),
            Some(Err(Flaw { span, message, fix })) => _ = found.error(Code::InvalidLock, span, message, fix),
            None => {}
        }
        report.diagnostics.append(found);
        None
    }

    /// The file's text.
    pub fn to_text(&self) -> String {
        let entries = self.entries().map(|entry| (entry.name.full(), write_entry(entry)));
        let note = string("Written by `eventsmith lock`. Commit it, and do not edit it.");
        object([("note", note), ("format", number(FORMAT)), ("schemas", object(entries))]).pretty() + "\n"
    }
}

fn write_entry(entry: &Entry) -> Json {
    let mut members = Vec::new();
    if let Some(event) = &entry.event {
        let key = array(event.key.iter().map(string));
        members.extend([
            ("type", string(&event.wire_type)),
            ("version", number(event.version)),
            ("topic", string(&event.topic)),
        ]);
        members.extend([("key", key), ("key_encoding", string(&event.key_encoding))]);
        members.extend(event.subject.as_deref().map(|subject| ("subject", string(subject))));
    }
    members.extend(entry.retired.then(|| ("retired", Value::Bool(true).into())));
    let revisions = entry.revisions.iter().map(|revision| {
        let language = revision.is_json.then(|| ("language", string(JSON_SCHEMA)));
        object([("id", string(&revision.id))].into_iter().chain(language).chain([("schema", revision.json())]))
    });
    members.push(("revisions", array(revisions)));
    object(members)
}

struct Flaw {
    span: Span,
    message: String,
    fix: &'static str,
}

fn lacks(span: Span, key: &str) -> Flaw {
    Flaw { span, message: format!("the lock has no valid `{key}` here"), fix: REBUILD }
}

fn member<'a, T>(json: &'a Json, key: &str, convert: impl FnOnce(&'a Json) -> Option<T>) -> Result<T, Flaw> {
    json.get(key).and_then(convert).ok_or_else(|| lacks(json.span, key))
}

fn owned(json: &Json) -> Option<String> {
    json.as_str().map(str::to_owned)
}

/// Moves a member out, since a large lock is too much to copy.
fn take(json: Json, key: &str) -> Result<Json, Flaw> {
    let Value::Object(members) = json.value else { return Err(lacks(json.span, key)) };
    members.into_iter().find(|member| member.key == key).map(|member| member.json).ok_or_else(|| lacks(json.span, key))
}

fn read_lock(json: Json) -> Result<Lock, Flaw> {
    let (format, span): (u32, _) = member(&json, "format", |format| Some((format.as_number()?, format.span)))?;
    if format != FORMAT {
        return Err(Flaw {
            span,
            message: format!("this lock has format {format}, and this release reads format {FORMAT}"),
            fix: "upgrade eventsmith",
        });
    }
    let schemas = take(json, "schemas")?;
    let Value::Object(entries) = schemas.value else { return Err(lacks(schemas.span, "schemas")) };
    parallel::map(entries, |_| 1, read_entry).into_iter().collect()
}

fn read_entry(Member { key, key_span: span, json }: Member) -> Result<Entry, Flaw> {
    let is_event = ["type", "topic", "key"].iter().any(|key| json.get(key).is_some());
    let event = is_event.then(|| read_event(&json)).transpose()?;
    let retired = json.get("retired").and_then(Json::as_bool).unwrap_or(false);
    let revisions = match take(json, "revisions")?.value {
        Value::Array(revisions) if !revisions.is_empty() => {
            revisions.into_iter().map(read_revision).collect::<Result<_, _>>()?
        }
        _ => return Err(lacks(span, "revisions")),
    };
    Ok(Entry { name: Name::new(&key, ""), span, event, retired, revisions })
}

fn read_event(json: &Json) -> Result<LockedEvent, Flaw> {
    Ok(LockedEvent {
        wire_type: member(json, "type", owned)?,
        version: member(json, "version", Json::as_number)?,
        topic: member(json, "topic", owned)?,
        key: member(json, "key", |paths| paths.as_array()?.iter().map(owned).collect())?,
        key_encoding: member(json, "key_encoding", owned)?,
        subject: json.get("subject").and_then(owned),
    })
}

fn read_revision(json: Json) -> Result<Revision, Flaw> {
    let (id, span) = member(&json, "id", |id| Some((owned(id)?, id.span)))?;
    let is_json = match json.get("language") {
        Some(language) if language.as_str() != Some(JSON_SCHEMA) => return Err(lacks(language.span, "language")),
        language => language.is_some(),
    };
    let schema = take(json, "schema")?;
    // Growing it would have the threads that read entries wait for each other in the allocator.
    let mut text = String::with_capacity(schema.span.range().len());
    write!(text, "{schema}").expect("writing to a string cannot fail");
    if Revision::id_of(&text) != id {
        return Err(Flaw {
            span,
            message: "this revision has been edited: its schema no longer has this id".to_owned(),
            fix: REBUILD,
        });
    }
    Ok(Revision { id, text, is_json, origin: Origin::Lock(schema.into()) })
}
