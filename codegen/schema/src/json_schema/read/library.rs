//! Knows every schema in every document by its `$id`, anchor and pointer, and follows references.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use referencing::{meta, uri};

use super::{Document, Files};
use crate::diagnostic::{Code, suggest};
use crate::json::{Json, Value};
use crate::json_schema::keyword::{Draft, subschemas};
use crate::json_schema::pointer_step;
use crate::limits::SCHEMA_NESTING;
use crate::project::identity;

/// What a relative `$id` is taken against. It names no host that exists.
const COMMON_BASE: &str = "https://schemas.invalid/";

/// What people write in references, and a URI cannot hold.
const NOT_IN_URIS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// The anchor that `$recursiveAnchor` stands for.
pub(super) const RECURSIVE: &str = "";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PlaceId(usize);

/// A schema where it is written.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub json: &'a Json,
    pub document: &'a Document,
    pub pointer: String,
    pub draft: Draft,
    /// The nearest schema around it, or itself, that is a root or has an `$id`.
    pub resource: PlaceId,
    root: PlaceId,
    base: Rc<str>,
}

/// Why a reference leads nowhere. With no message, that has been reported.
pub(super) struct Unresolved(pub Option<(Code, String, String)>);

pub(super) struct Library<'a, 'f> {
    arena: &'a typed_arena::Arena<Document>,
    pub files: &'f mut dyn Files,
    places: Vec<Place<'a>>,
    by_address: HashMap<*const Json, PlaceId>,
    by_pointer: HashMap<(PlaceId, String), PlaceId>,
    by_path: HashMap<PathBuf, Option<PlaceId>>,
    by_uri: HashMap<Rc<str>, Vec<PlaceId>>,
    anchors: HashMap<(PlaceId, &'a str), PlaceId>,
    dynamic_anchors: HashMap<PlaceId, Vec<(&'a str, PlaceId)>>,
    /// Files that have not been read, by `$id`. They are listed when one is first missed.
    unread: Option<HashMap<String, Vec<PathBuf>>>,
}

impl<'a> std::ops::Index<PlaceId> for Library<'a, '_> {
    type Output = Place<'a>;

    fn index(&self, id: PlaceId) -> &Place<'a> {
        &self.places[id.0]
    }
}

fn absolute(base: &str, reference: &str) -> Option<String> {
    let reference = utf8_percent_encode(reference, NOT_IN_URIS).to_string();
    Some(uri::resolve_against(&uri::from_str(base).ok()?.borrow(), &reference).ok()?.into_string())
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl<'a, 'f> Library<'a, 'f> {
    pub fn new(arena: &'a typed_arena::Arena<Document>, files: &'f mut dyn Files) -> Self {
        let (places, by_address, by_pointer, by_path, by_uri, anchors, dynamic_anchors) = Default::default();
        Self { arena, files, places, by_address, by_pointer, by_path, by_uri, anchors, dynamic_anchors, unread: None }
    }

    /// Takes in a document, which was looked for under the name `uri`, if any.
    pub fn add(&mut self, mut document: Document, uri: Option<&str>) -> PlaceId {
        if document.json.depth() > SCHEMA_NESTING {
            let message = format!("this schema is nested more than {SCHEMA_NESTING} deep");
            self.files.diagnostics().error(
                Code::LimitExceeded,
                document.json.span,
                message,
                "move parts of it to `$defs`",
            );
            document.json.value = Value::Bool(true);
        }
        let (document, root): (&'a Document, _) = (self.arena.alloc(document), PlaceId(self.places.len()));
        let draft = self.declared_draft(&document.json).unwrap_or_else(|| Draft::guess(&document.json));
        let base: Rc<str> = uri.unwrap_or(COMMON_BASE).into();
        self.by_path.insert(identity(&document.path), Some(root));
        if uri.is_some() {
            self.by_uri.entry(Rc::clone(&base)).or_default().push(root);
        }
        self.take_in(Place {
            json: &document.json,
            document,
            pointer: String::new(),
            draft,
            resource: root,
            root,
            base,
        })
    }

    fn declared_draft(&mut self, schema: &Json) -> Option<Draft> {
        let declared = schema.get("$schema")?;
        let uri = declared.as_str()?;
        Draft::of_uri(uri).or_else(|| {
            let path = self.files.mirror(uri::from_str(uri).ok()?.path().as_str())?;
            let meta = self.files.open(&path)?.json;
            let has = |part: &str| {
                let vocabularies = meta.get("$vocabulary").and_then(Json::as_object);
                vocabularies.is_none_or(|all| all.iter().any(|vocabulary| vocabulary.key.ends_with(part)))
            };
            if !(has("/validation") && has("/applicator")) {
                let message = "this meta-schema turns off some of JSON Schema's keywords, which is not supported";
                self.files.diagnostics().error(
                    Code::InvalidAttribute,
                    declared.span,
                    message,
                    "name one of the drafts here",
                );
            }
            Draft::of_uri(meta.get("$schema")?.as_str()?)
        })
    }

    /// Records `place` and every schema inside it.
    fn take_in(&mut self, mut place: Place<'a>) -> PlaceId {
        let (id, json) = (PlaceId(self.places.len()), place.json);
        let text = |key: &str| json.get(key).and_then(Json::as_str);
        let own_id = text("$id").or_else(|| text("id").filter(|_| place.draft == Draft::Four));
        // Before 2019, `$ref` hides all that stands beside it. A root's `$id` is meant all the same.
        let own_id = own_id.filter(|_| place.draft > Draft::Seven || json.get("$ref").is_none() || id == place.root);
        let (address, anchor) = own_id.map_or(("", ""), |own| own.split_once('#').unwrap_or((own, "")));
        if let Some(base) = absolute(&place.base, address).filter(|_| !address.is_empty()) {
            (place.base, place.resource) = (base.into(), id);
            place.draft = text("$schema").and_then(Draft::of_uri).unwrap_or(place.draft);
            self.by_uri.entry(Rc::clone(&place.base)).or_default().push(id);
        }
        let is_recursive = place.resource == id && json.get("$recursiveAnchor").and_then(Json::as_bool) == Some(true);
        let dynamic = text("$dynamicAnchor").or(is_recursive.then_some(RECURSIVE));
        self.dynamic_anchors.entry(place.resource).or_default().extend(dynamic.map(|name| (name, id)));
        for name in [Some(anchor), text("$anchor"), dynamic].into_iter().flatten().filter(|name| !name.is_empty()) {
            self.anchors.entry((place.resource, name)).or_insert(id);
        }
        self.by_address.insert(json, id);
        self.by_pointer.insert((place.root, place.pointer.clone()), id);
        self.places.push(place.clone());
        for (step, child) in subschemas(json) {
            if !self.by_address.contains_key(&std::ptr::from_ref(child)) {
                self.take_in(Place { json: child, pointer: place.pointer.clone() + &step, ..place.clone() });
            }
        }
        id
    }

    /// The place of `json`, which is one of the [`subschemas`] of a place.
    pub fn place_of(&self, json: &Json) -> PlaceId {
        self.by_address[&std::ptr::from_ref(json)]
    }

    pub fn dynamic_anchors(&self, resource: PlaceId) -> &[(&'a str, PlaceId)] {
        self.dynamic_anchors.get(&resource).map_or(&[], Vec::as_slice)
    }

    /// The schema that `reference`, written in `from`, points at.
    pub fn resolve(&mut self, from: PlaceId, reference: &str) -> Result<PlaceId, Unresolved> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource = if address.is_empty() { self[from].resource } else { self.resource(from, address)? };
        let fragment = decoded(fragment);
        let found = match fragment.as_str() {
            "" => Some(resource),
            pointer if pointer.starts_with('/') => self.follow(resource, pointer),
            anchor => self.anchors.get(&(resource, anchor)).copied(),
        };
        found.ok_or_else(|| {
            let (parent, last) = fragment.rsplit_once('/').unwrap_or(("", &fragment));
            let siblings =
                walk(self[resource].json, parent).and_then(Json::as_object).filter(|_| fragment.starts_with('/'));
            let fix = siblings.map_or("check the pointer or the anchor".to_owned(), |siblings| {
                suggest(last, siblings.iter().map(|member| member.key.as_str()))
            });
            Unresolved(Some((Code::UnknownType, format!("`{reference}` points at nothing"), fix)))
        })
    }

    /// A pointer may lead through keywords that are not known, as `#/components/schemas/Order` does.
    fn follow(&mut self, resource: PlaceId, pointer: &str) -> Option<PlaceId> {
        let whole = self[resource].pointer.clone() + pointer;
        let known = |library: &Self, pointer: &str| {
            library.by_pointer.get(&(library[resource].root, pointer.to_owned())).copied()
        };
        known(self, &whole).or_else(|| {
            let json = walk(self[resource].json, pointer)?;
            let around = whole.rmatch_indices('/').find_map(|(slash, _)| known(self, &whole[..slash]))?;
            let seen = self.by_address.get(&std::ptr::from_ref(json)).copied();
            Some(seen.unwrap_or_else(|| self.take_in(Place { json, pointer: whole, ..self[around].clone() })))
        })
    }

    /// Looks in this document, beside its file, among the `$id`s of all files, under the include
    /// paths, and among the meta-schemas.
    fn resource(&mut self, from: PlaceId, address: &str) -> Result<PlaceId, Unresolved> {
        let Place { document, root, resource, .. } = self[from];
        let uri = absolute(&self[from].base, address).unwrap_or_default();
        let holders = |library: &Self| library.by_uri.get(uri.as_str()).cloned().unwrap_or_default();
        if let Some(own) = holders(self).into_iter().find(|&holder| self[holder].root == root) {
            return Ok(own);
        }
        let beside = document.path.with_file_name("").join(decoded(address.strip_prefix("file://").unwrap_or(address)));
        if resource == root && beside.is_file() {
            return self.read(&beside, None);
        }
        if holders(self).is_empty() {
            for path in self.unread().remove(&uri).unwrap_or_default() {
                self.read(&path, None)?;
            }
        }
        if let Some(nearest) = self.nearest(holders(self), document, address)? {
            return Ok(nearest);
        }
        let url_path = uri::from_str(&uri).map(|uri| decoded(uri.path().as_str())).unwrap_or_default();
        if let Some(path) = self.files.mirror(&url_path) {
            return self.read(&path, Some(&uri));
        }
        let built_in = meta_schema(&uri).and_then(|text| self.files.built_in(&uri, text));
        built_in.map(|document| self.add(document, Some(&uri))).ok_or_else(|| {
            let fix =
                "references are never fetched: put the file in the schema folder, or add its folder with `--include`";
            Unresolved(Some((
                Code::UnknownType,
                format!("no file is at `{address}`, or has that `$id`"),
                fix.to_owned(),
            )))
        })
    }

    /// Copies of a schema in folders of their own often keep one `$id`. The copy nearby is meant.
    fn nearest(
        &self,
        mut holders: Vec<PlaceId>,
        from: &Document,
        address: &str,
    ) -> Result<Option<PlaceId>, Unresolved> {
        holders.dedup_by_key(|holder| self[*holder].root);
        if holders.len() < 2 {
            return Ok(holders.pop());
        }
        let here = identity(&from.path);
        let distance = |holder: &PlaceId| {
            let there = identity(&self[*holder].document.path);
            std::cmp::Reverse(
                here.components().zip(there.components()).take_while(|(ours, theirs)| ours == theirs).count(),
            )
        };
        holders.sort_by_cached_key(distance);
        if distance(&holders[0]) < distance(&holders[1]) {
            return Ok(Some(holders[0]));
        }
        let [first, second] = [0, 1].map(|index| self[holders[index]].document.path.display());
        let message = format!("both {first} and {second} have the `$id` `{address}`");
        Err(Unresolved(Some((Code::ConflictingDefinition, message, "give each its own, or refer by path".to_owned()))))
    }

    fn unread(&mut self) -> &mut HashMap<String, Vec<PathBuf>> {
        self.unread.get_or_insert_with(|| {
            let mut by_id: HashMap<String, Vec<PathBuf>> = HashMap::new();
            for (id, path) in self.files.identified() {
                let uri = absolute(COMMON_BASE, id.split('#').next().unwrap_or_default());
                by_id.entry(uri.unwrap_or_default()).or_default().push(path);
            }
            by_id
        })
    }

    fn read(&mut self, path: &Path, uri: Option<&str>) -> Result<PlaceId, Unresolved> {
        let root = self.by_path.get(&identity(path)).copied().unwrap_or_else(|| {
            self.by_path.insert(identity(path), None);
            self.files.open(path).map(|document| self.add(document, uri))
        });
        root.ok_or(Unresolved(None))
    }
}

fn walk<'a>(json: &'a Json, pointer: &str) -> Option<&'a Json> {
    pointer.split('/').skip(1).try_fold(json, |json, step| match &json.value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        Value::Object(members) => {
            members.iter().find(|member| pointer_step(&member.key)[1..] == *step).map(|member| &member.json)
        }
        _ => None,
    })
}

/// The text of the meta-schema at `uri`, by either of HTTP's schemes.
fn meta_schema(uri: &str) -> Option<String> {
    let all = [
        &meta::DRAFT4,
        &meta::DRAFT6,
        &meta::DRAFT7,
        &meta::DRAFT201909,
        &meta::DRAFT201909_APPLICATOR,
        &meta::DRAFT201909_CONTENT,
        &meta::DRAFT201909_CORE,
        &meta::DRAFT201909_FORMAT,
        &meta::DRAFT201909_META_DATA,
        &meta::DRAFT201909_VALIDATION,
        &meta::DRAFT202012,
        &meta::DRAFT202012_APPLICATOR,
        &meta::DRAFT202012_CONTENT,
        &meta::DRAFT202012_CORE,
        &meta::DRAFT202012_FORMAT_ANNOTATION,
        &meta::DRAFT202012_META_DATA,
        &meta::DRAFT202012_UNEVALUATED,
        &meta::DRAFT202012_VALIDATION,
    ];
    let wanted = uri.split_once("://json-schema.org/")?.1;
    let is_wanted =
        |id: &str| id.trim_end_matches('#').split_once("://json-schema.org/").is_some_and(|(_, own)| own == wanted);
    let found = all.into_iter().find(|schema| schema["$id"].as_str().or(schema["id"].as_str()).is_some_and(is_wanted));
    found.map(|schema| format!("{:#}", ***schema))
}
