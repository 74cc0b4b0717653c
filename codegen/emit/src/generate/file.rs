//! Lowers each type, event and topic, module by module.

use std::collections::BTreeMap;

use eventsmith_schema::avro::{Logical, Node, TypeId};
use eventsmith_schema::gate::Lock;
use eventsmith_schema::json_schema::shape::ShapeId;
use eventsmith_schema::parallel;
use eventsmith_schema::project::{Event, Record, SchemaFile};

use super::code::{Code, Part};
use super::items::{Items, Lowering};
use super::layout::{Layout, Module, NO_NAMESPACE};
use super::margins::lay_out;
use super::ty::DECIMAL_DIGITS;
use super::{events, json};
use crate::emit::Paths;
use crate::rust::{Rust, lines, rust};

/// How many types and events share a part.
const IN_A_PART: usize = 8;

const PATHS: Paths = Paths { runtime: Rust::ours("::eventsmith"), wire: Rust::ours("wire"), json: Rust::ours("json") };

/// Something that code is written for.
enum Subject<'a> {
    Avro(TypeId),
    /// A file's stem, and its schema.
    Unnamed(String, &'a Node),
    Json(ShapeId),
    /// An event, and the version before it.
    Event(&'a Event, Option<&'a Event>),
}

pub(super) fn render(layout: &Layout<'_>, lock: &Lock) -> Code {
    let (subjects, statics) = (subjects(layout), json::Statics::of(&layout.project.json.shapes));
    // A union takes the first free name in its module, so a module is lowered in order, on one thread.
    let modules = parallel::map(
        subjects,
        |(_, subjects)| subjects.len(),
        |(here, subjects)| {
            let parts =
                subjects.chunks(IN_A_PART).map(|subjects| part(layout, &here, subjects, &statics, lock)).collect();
            (here, parts)
        },
    );
    let mut code = Code { modules: modules.into_iter().collect(), ..Code::default() };
    let features =
        features(layout).into_iter().map(|feature| rust!("::eventsmith::require_feature!({feature});", feature));
    lay_out(&mut code.opening, &lines(features), 0);
    events::topics(layout).iter().chain(&statics.module()).for_each(|items| lay_out(&mut code.closing, items, 0));
    code
}

/// Each module with what is in it, in an order that does not depend on that of the files.
fn subjects<'a>(layout: &Layout<'a>) -> Vec<(Module, Vec<Subject<'a>>)> {
    let mut modules: BTreeMap<&[String], Vec<Subject<'a>>> = BTreeMap::new();
    let no_namespace = [NO_NAMESPACE.to_owned()];
    let mut add = |module, subject| modules.entry(module).or_default().push(subject);
    layout.in_order.iter().for_each(|&id| add(&layout[id].module, Subject::Avro(id)));
    let mut unnamed: Vec<_> = layout.project.files.iter().filter_map(SchemaFile::unnamed_schema).collect();
    unnamed.sort_by(|left, right| left.0.cmp(&right.0));
    unnamed.into_iter().for_each(|(stem, main)| add(&no_namespace, Subject::Unnamed(stem, main)));
    let mut shapes: Vec<_> = layout.json.placed.iter().enumerate().collect();
    shapes.sort_by_key(|(_, placed)| &placed.ident);
    shapes.into_iter().for_each(|(id, placed)| add(&placed.module, Subject::Json(id)));
    for family in events::families(layout) {
        for (index, event) in family.iter().enumerate() {
            add(&layout.record(event.record).module, Subject::Event(event, family[..index].last()));
        }
    }
    modules.into_iter().map(|(module, subjects)| (module.to_vec(), subjects)).collect()
}

fn part(
    layout: &Layout<'_>,
    here: &[String],
    subjects: &[Subject<'_>],
    statics: &json::Statics<'_>,
    lock: &Lock,
) -> Part {
    let (mut declarations, mut avro, mut json) = (String::new(), String::new(), String::new());
    for subject in subjects {
        let (items, paths) = (&mut Items::default(), &PATHS);
        match subject {
            Subject::Avro(id) => Lowering { layout, here, items, paths }.named(*id),
            Subject::Unnamed(stem, main) => Lowering { layout, here, items, paths }.unnamed(stem, main),
            Subject::Json(id) => json::Lowering { layout, here, items, paths, statics }.named(*id),
            Subject::Event(event, previous) => items.impls.extend(events::event(layout, event, *previous, lock, paths)),
        }
        let is_json = matches!(subject, Subject::Json(_) | Subject::Event(Event { record: Record::Json(_), .. }, _));
        let impls = if is_json { &mut json } else { &mut avro };
        items.declarations.iter().for_each(|item| lay_out(&mut declarations, item, here.len()));
        items.impls.iter().for_each(|item| lay_out(impls, item, here.len() + 1));
    }
    Part { declarations, avro_impls: avro, json_impls: json }
}

/// The optional features of the runtime that the code needs, so that a missing one is named.
fn features(layout: &Layout<'_>) -> Vec<&'static str> {
    let is_big = |node: &Node| {
        matches!(node.logical, Some(Logical::BigDecimal))
            || matches!(node.logical, Some(Logical::Decimal { precision, .. }) if precision > DECIMAL_DIGITS)
    };
    let mut roots = layout
        .in_order
        .iter()
        .map(|&id| layout.types().node(id))
        .chain(layout.project.files.iter().filter_map(|file| file.main.clone()));
    let needed = [
        ("bigdecimal", roots.any(|node| layout.contains(&node, is_big))),
        ("compact-str", layout.project.config.rust.compact_strings),
    ];
    needed.into_iter().filter_map(|(feature, is_needed)| is_needed.then_some(feature)).collect()
}
