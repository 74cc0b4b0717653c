//! Lowers a project's events and topics.

use std::collections::BTreeMap;

use eventsmith_schema::avro::Kind;
use eventsmith_schema::gate::Lock;
use eventsmith_schema::project::{Event, KeyPart, Record};

use super::docs::rustdoc;
use super::layout::{Layout, NO_NAMESPACE};
use super::ty::Ty;
use crate::emit::{EventFormat, EventImpl, Family, KeyField, Paths, TopicStubs, json_event};
use crate::names::{self, Ident, Scope};
use crate::rust::{Rust, lines, rust};

/// The versions of each event, oldest first.
pub(super) fn families<'a>(layout: &Layout<'a>) -> impl Iterator<Item = &'a [Event]> {
    layout.project.events.chunk_by(|older, newer| older.wire_type == newer.wire_type)
}

/// The impls that make `event` one. They go in its own module.
pub(super) fn event(
    layout: &Layout<'_>,
    event: &Event,
    previous: Option<&Event>,
    lock: &Lock,
    paths: &Paths,
) -> [Rust; 2] {
    let (project, placed, Paths { wire, json, .. }) = (layout.project, layout.record(event.record), paths);
    let (schema, wire_type) = (project.schema(&event.name), &event.wire_type);
    let before = previous.and_then(|previous| project.schema(&previous.name));
    let is_additive = before.zip(schema.as_ref()).is_some_and(|(old, new)| new.only_adds_to(&old));
    let module = if let Record::Json(_) = event.record { json } else { wire };
    let upcast = is_additive.then(|| rust!("{module}::upcast_additive(&old)", module));
    // JSON names its properties, so it is read with no schema of the writer's.
    let locked = project.history(&event.name, &event.aliases, lock).map_or(&[][..], |entry| &entry.revisions);
    let locked: Vec<&String> =
        locked.iter().filter(|revision| !revision.is_json).map(|revision| &revision.text).collect();
    let current = schema.filter(|_| !locked.is_empty()).map(|schema| schema.identity());
    let (format, more) = match event.record {
        Record::Avro(_) => (EventFormat::Avro, Rust::default()),
        Record::Json(_) => (EventFormat::Json, json_event(&placed.ident, &project.json.properties(&event.name), paths)),
    };
    let event = EventImpl {
        ident: placed.ident.clone(),
        format,
        topic: event.topic.clone(),
        wire_type: rust!("{wire_type}", wire_type),
        version: event.version,
        previous: previous.map(|previous| layout.record(previous.record).path(&placed.module)),
        upcast,
        revisions: locked.into_iter().filter(|text| Some(*text) != current.as_ref()).cloned().collect(),
        key: event.key.parts.iter().map(|part| key_field(layout, part, &placed.module, paths)).collect(),
        subject: event.subject.as_ref().map(|subject| subject.path.clone()),
    };
    [event.emit(paths), more]
}

fn key_field(layout: &Layout<'_>, part: &KeyPart, here: &[String], Paths { wire, json, .. }: &Paths) -> KeyField {
    let codec = part.steps.last().map(|&(record, index)| {
        let Record::Avro(record) = record else { return rust!("{json}::AsKey", json) };
        let node = &layout.types()[record].fields()[index].node;
        match (&node.kind, node.logical) {
            (Kind::String, None) => rust!("{wire}::Text", wire),
            (Kind::Bytes, None) => rust!("{wire}::Bytes", wire),
            (Kind::Enum(id) | Kind::Fixed(id), None) => layout[*id].path(here),
            _ => Ty::scalar(node, layout.types()).codec(wire),
        }
    });
    let path = Rust::joined(part.steps.iter().map(|&(record, index)| &layout.record(record).parts[index]), ".");
    KeyField {
        name: part.path.clone(),
        encoding: rust!("{encoding}", encoding = part.encoding),
        call: rust!("part::<{codec}, _>(&self.{path})", codec, path),
    }
}

/// The enum and the stubs of every topic. They stand at the top of the file, where they need not
/// move when an event of another namespace joins the topic.
pub(super) fn topics(layout: &Layout<'_>) -> Vec<Rust> {
    let mut by_topic: BTreeMap<&str, Vec<&Event>> = BTreeMap::new();
    for newest in families(layout).filter_map(<[Event]>::last) {
        by_topic.entry(&newest.topic).or_default().push(newest);
    }
    let paths = Paths::from_crate(rust!("::eventsmith"));
    let mut items = Vec::new();
    for (topic, events) in by_topic {
        // Types with no namespace are re-exported here, so their names are taken.
        let stem = layout.scopes.within(&[NO_NAMESPACE.to_owned()], |scope| {
            scope.claim_with(names::camel(topic).trim_end_matches('_'), &TopicStubs::SUFFIXES)
        });
        let (ident, mut scope) = (Ident::new(format!("{stem}Event")), Scope::default());
        let family = |event: &&Event| Family {
            variant: scope.claim(&names::type_name(event.family.short())),
            newest: layout.record(event.record).path(&[]),
        };
        let families: Vec<Family> = events.iter().map(family).collect();
        let variants = events.iter().zip(&families).map(|(event, Family { variant, newest })| {
            let doc = rustdoc(match event.record {
                Record::Avro(id) => layout.types()[id].doc.as_deref(),
                Record::Json(id) => layout.project.json.shapes.named[id].doc.as_deref(),
            });
            rust!("{doc}{variant}({newest}),", doc, variant, newest)
        });
        let attributes = rust!("#[rustfmt::skip]\n#[allow(dead_code)]");
        items.push(rust!(
            "{attributes}
            {doc}#[allow(missing_docs, rustdoc::all, clippy::doc_lazy_continuation)]
            #[allow(clippy::enum_variant_names, clippy::large_enum_variant, clippy::upper_case_acronyms)]
            #[derive(Clone, Debug, PartialEq)]
            pub enum {ident} {{
                {variants}
            }}",
            attributes,
            ident,
            doc = Rust::doc(&format!("An event of the topic `{topic}`, in its newest version.")),
            variants = lines(variants),
        ));
        let stubs = TopicStubs { ident, visibility: rust!("pub"), stem, name: rust!("{topic}", topic), families };
        items.push(stubs.emit(&attributes, &paths));
    }
    items
}
