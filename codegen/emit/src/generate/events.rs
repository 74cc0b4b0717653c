//! Lowers a project's events and topics.

use std::collections::BTreeMap;

use eventsmith_schema::avro::{Form, Kind, Schema};
use eventsmith_schema::gate::Lock;
use eventsmith_schema::project::{Event, KeyPart};
use eventsmith_schema::resolve::Plan;
use proc_macro2::TokenStream;
use quote::quote;

use super::docs::rustdoc;
use super::layout::{Layout, NO_NAMESPACE};
use super::ty::Ty;
use crate::emit::{EventImpl, Family, KeyField, Paths, TopicStubs};
use crate::names::{self, Scope};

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
) -> TokenStream {
    let (types, placed, wire) = (&layout.project.types, &layout[event.id], &paths.wire);
    let schema = Schema::of(types, event.id);
    let locked = lock.entry_for(&types[event.id], types).map_or(&[][..], |entry| &entry.revisions);
    let current = if locked.is_empty() { String::new() } else { schema.to_json(Form::Identity) };
    let wire_type = &event.wire_type;
    EventImpl {
        ident: placed.ident.clone(),
        topic: event.topic.clone(),
        wire_type: quote!(#wire_type),
        version: event.version,
        previous: previous.map(|previous| layout.type_path(previous.id, &placed.module)),
        upcast: previous
            .filter(|previous| Plan::is_additive(&Schema::of(types, previous.id), &schema))
            .map(|_| quote!(#wire::upcast_additive(&old))),
        revisions: locked
            .iter()
            .filter(|revision| revision.text != current)
            .map(|revision| revision.text.clone())
            .collect(),
        key: event.key.parts.iter().map(|part| key_field(layout, part, &placed.module, wire)).collect(),
    }
    .emit(paths)
}

fn key_field(layout: &Layout<'_>, part: &KeyPart, here: &[String], wire: &TokenStream) -> KeyField {
    let codec = part.steps.last().map(|&(record, index)| {
        let node = &layout.types()[record].fields()[index].node;
        match (&node.kind, node.logical) {
            (Kind::String, None) => quote!(#wire::Text),
            (Kind::Bytes, None) => quote!(#wire::Bytes),
            (Kind::Enum(id) | Kind::Fixed(id), None) => layout.type_path(*id, here),
            _ => Ty::scalar(node, layout.types()).codec(wire),
        }
    });
    let (path, encoding) = (part.steps.iter().map(|&(record, index)| &layout[record].parts[index]), part.encoding);
    KeyField { name: part.path.clone(), encoding: quote!(#encoding), call: quote!(part::<#codec, _>(&self.#(#path).*)) }
}

/// The enum and the stubs of every topic. They stand at the top of the file, where they need not
/// move when an event of another namespace joins the topic.
pub(super) fn topics(layout: &Layout<'_>) -> Vec<TokenStream> {
    let mut by_topic: BTreeMap<&str, Vec<&Event>> = BTreeMap::new();
    for newest in families(layout).filter_map(<[Event]>::last) {
        by_topic.entry(&newest.topic).or_default().push(newest);
    }
    let paths = Paths::from_crate(quote!(::eventsmith));
    let mut items = Vec::new();
    for (topic, events) in by_topic {
        // Types with no namespace are re-exported here, so their names are taken.
        let stem = layout.claim_with(
            &[NO_NAMESPACE.to_owned()],
            names::camel(topic).trim_end_matches('_'),
            &TopicStubs::SUFFIXES,
        );
        let (ident, mut scope) = (names::ident(&format!("{stem}Event")), Scope::default());
        let family = |event: &&Event| Family {
            variant: scope.claim(&names::type_name(event.family.short())),
            newest: layout.type_path(event.id, &[]),
        };
        let families: Vec<Family> = events.iter().map(family).collect();
        let (doc, docs) = (
            format!(" An event of the topic `{topic}`, in its newest version."),
            events.iter().map(|event| rustdoc(layout.types()[event.id].doc.as_deref())),
        );
        let variants = families.iter().map(|Family { variant, newest }| quote!(#variant(#newest)));
        items.push(quote! {
            #[doc = #doc]
            #[allow(missing_docs, rustdoc::all, clippy::doc_lazy_continuation, clippy::enum_variant_names, clippy::large_enum_variant, clippy::upper_case_acronyms)]
            #[derive(Clone, Debug, PartialEq)]
            pub enum #ident { #(#docs #variants,)* }
        });
        items.extend(TopicStubs { ident, visibility: quote!(pub), stem, name: quote!(#topic), families }.emit(&paths));
    }
    items
}
