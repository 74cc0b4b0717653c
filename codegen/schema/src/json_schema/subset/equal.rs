//! Schemas that are written alike, and the keywords that can only be compared that way or by set algebra.

use std::collections::HashSet;

use jsonschema::canonical::Containment;

use super::{Change, Comparison, Difference, Reading, has_gap};
use crate::json::{Json, array, object, string};
use crate::json_schema::canonical;
use crate::json_schema::graph::{Keyword, Node, Operand};
use crate::json_schema::keyword::Role;
use crate::json_schema::merged::{Choice, Merged};
use crate::json_schema::print::Printer;
use crate::json_schema::validator::WIDTHS;
use crate::json_schema::{Detail, Graph, JsonSchema, NodeId, Set};

/// The keywords with no comparison of their own. Each takes its meaning from those listed with it.
const OPAQUE: [&[&str]; 6] = [
    &["not"],
    &["if", "then", "else"],
    &["contains", "minContains", "maxContains"],
    &["propertyNames"],
    &["dependentRequired"],
    &["dependentSchemas"],
];

/// Whether two keywords are alike but for their schemas, whose pairs go to `waiting`.
fn pair_up(ours: &Keyword, theirs: &Keyword, waiting: &mut Vec<(NodeId, NodeId)>) -> bool {
    match (&ours.operand, &theirs.operand) {
        (Operand::Value(ours), Operand::Value(theirs)) => canonical(ours) == canonical(theirs),
        (Operand::Map(ours), Operand::Map(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter().enumerate().all(|(index, entry)| {
                    let other = std::iter::once(&theirs[index]).chain(theirs).find(|other| other.name == entry.name);
                    waiting.extend(other.map(|other| (entry.node, other.node)));
                    other.is_some()
                })
        }
        _ => {
            waiting.extend(ours.children().zip(theirs.children()));
            ours.list().len() == theirs.list().len()
        }
    }
}

/// The keywords of `node` that count, or those of another schema if it only stands for that.
fn substance<'g>(graph: &'g Graph, mut node: NodeId, ignored: &[&str]) -> (NodeId, Vec<&'g Keyword>) {
    let counts = |keyword: &&Keyword| keyword.spec.role != Role::Prose && !ignored.contains(&keyword.name());
    loop {
        let keywords: Vec<&Keyword> = graph[node].keywords.iter().filter(counts).collect();
        match keywords[..] {
            [only] if only.is_conjunction() && only.list().len() == 1 => node = only.list()[0],
            _ => return (node, keywords),
        }
    }
}

/// Whether two schemas differ only in prose, in the `ignored` keywords, in the order of names, and in
/// what they refer to rather than write out.
pub(crate) fn are_alike(one: &JsonSchema, other: &JsonSchema, ignored: &[&str]) -> bool {
    let as_set = |keyword: &Keyword| -> Option<HashSet<String>> {
        let json = keyword.value().filter(|_| matches!(keyword.name(), "type" | "required" | "enum"))?;
        Some(json.as_array().unwrap_or(std::slice::from_ref(json)).iter().map(canonical).collect())
    };
    let (mut waiting, mut seen) = (vec![(one.root, other.root)], HashSet::new());
    while let Some((left, right)) = waiting.pop() {
        let (left, ours) = substance(&one.graph, left, ignored);
        let (right, theirs) = substance(&other.graph, right, ignored);
        let has_twin = |keyword: &&Keyword| {
            theirs.iter().find(|twin| twin.name() == keyword.name()).is_some_and(|twin| match as_set(keyword) {
                None => pair_up(keyword, twin, &mut waiting),
                values => values == as_set(twin),
            })
        };
        let has_same_size = one.graph[left].never == other.graph[right].never && ours.len() == theirs.len();
        if seen.insert((left, right)) && !(has_same_size && ours.iter().all(has_twin)) {
            return false;
        }
    }
    true
}

impl<'g> Comparison<'g> {
    /// Whether each pair of a writer's schema and a reader's is written alike, prose aside.
    pub(super) fn all_alike(&mut self, graphs: (&Graph, &Graph), mut waiting: Vec<(NodeId, NodeId)>) -> bool {
        let (first, mut seen) = (waiting.clone(), HashSet::new());
        while let Some(pair) = waiting.pop() {
            let (ours, theirs) = (&graphs.0[pair.0], &graphs.1[pair.1]);
            let counts = |keyword: &&Keyword| keyword.spec.role != Role::Prose;
            let is_alike = self.equal.get(&pair).copied().unwrap_or_else(|| {
                !seen.insert(pair)
                    || (ours.never == theirs.never
                        && ours.keywords.iter().filter(counts).count() == theirs.keywords.iter().filter(counts).count()
                        && ours.keywords.iter().filter(counts).all(|keyword| {
                            theirs.get(keyword.name()).is_some_and(|other| pair_up(keyword, other, &mut waiting))
                        }))
            });
            if !is_alike {
                self.equal.extend(first.iter().filter(|_| first.len() == 1).chain([&pair]).map(|pair| (*pair, false)));
                return false;
            }
        }
        self.equal.extend(seen.into_iter().map(|pair| (pair, true)));
        true
    }

    pub(super) fn are_equal(&mut self, writer: &Merged<'g>, reader: &Merged<'g>) -> bool {
        let (ours, theirs) = (&writer.set, &reader.set);
        ours.nodes.len() == theirs.nodes.len()
            && (writer.kinds - reader.kinds).is_empty()
            && ours.settled.is_empty()
            && self.all_alike(
                (writer.graph, reader.graph),
                ours.nodes.iter().copied().zip(theirs.nodes.iter().copied()).collect(),
            )
    }

    /// The schema of the writer's that has the keywords `names` just as the reader's schema `node` does.
    pub(super) fn twin(
        &mut self,
        writer: &Merged<'g>,
        reader: &Merged<'g>,
        node: NodeId,
        names: &[&str],
    ) -> Option<NodeId> {
        writer.flat.iter().copied().find(|&own| {
            let mut waiting = Vec::new();
            let is_paired = |name: &&str| match (writer.graph[own].get(name), reader.graph[node].get(name)) {
                (Some(ours), Some(theirs)) => pair_up(ours, theirs, &mut waiting),
                (ours, theirs) => ours.is_none() && theirs.is_none(),
            };
            names.iter().all(is_paired) && self.all_alike((writer.graph, reader.graph), waiting)
        })
    }

    /// Each of the reader's remaining keywords must be one that the writer has too.
    pub(super) fn other_keywords(&mut self, writer: &Merged<'g>, reader: &Merged<'g>) -> Vec<Difference> {
        let mut found = Vec::new();
        for (node, keyword) in reader.assertions(reader.kinds) {
            let name = keyword.name();
            let is_closed = || keyword.list().iter().all(|&inner| reader.graph[inner].never);
            let is_kept = match (OPAQUE.iter().find(|names| names[0] == name), name) {
                (Some(names), _) if self.twin(writer, reader, node, names).is_some() => true,
                (_, "if") => self.consequences(writer, reader, node).map(|inner| found.extend(inner)).is_some(),
                (_, "contains") => self.still_contains(writer, reader, node),
                (Some(_), _) => false,
                (_, "unevaluatedProperties") if reader.evaluators(node).is_some() => true,
                (_, "unevaluatedProperties") if self.reading == Reading::Declared && is_closed() => true,
                (_, "unevaluatedProperties" | "unevaluatedItems") => {
                    writer.flat.iter().any(|&own| self.all_alike((writer.graph, reader.graph), vec![(own, node)]))
                }
                _ => true,
            };
            if !is_kept {
                found.push(self.gap(Change::Limit(name), writer, reader, name, self.probes(writer, reader, keyword)));
            }
        }
        found
    }

    /// Where both have the same `if`, the differences in what follows from it, unless one is undecided.
    fn consequences(&mut self, writer: &Merged<'g>, reader: &Merged<'g>, node: NodeId) -> Option<Vec<Difference>> {
        let own = self.twin(writer, reader, node, &["if"])?;
        // The reader's other conditions each have their own turn.
        let assuming = |merged: &Merged<'g>, node: NodeId, names: &[&str]| {
            let mut set = merged.set.clone();
            set.nodes.extend(names.iter().filter_map(|name| merged.graph[node].get(name)).flat_map(Keyword::list));
            set.settled.extend(
                merged
                    .keywords()
                    .filter(|(_, keyword)| keyword.name() == "if")
                    .map(|(node, _)| Choice { node, keyword: "if" }),
            );
            merged.graph.merge(set)
        };
        let mut found = Vec::new();
        for names in [&["if", "then"][..], &["else"]] {
            if self.twin(writer, reader, node, &[&["if"], &names[names.len() - 1..]].concat()).is_none() {
                found.extend(
                    self.compare(&assuming(writer, own, names), &assuming(reader, node, names)).iter().cloned(),
                );
            }
        }
        let is_shown = |one: &Difference| {
            !one.change.is_gap() || one.witness.as_ref().is_some_and(|witness| self.refusal(reader, witness).is_some())
        };
        found.iter().all(is_shown).then_some(found)
    }

    /// Whether the items that the writer must contain are all such as the reader's schema `node` asks for.
    fn still_contains(&mut self, writer: &Merged<'g>, reader: &Merged<'g>, node: NodeId) -> bool {
        let (wanted, count) = (&reader.graph[node], |schema: &Node| {
            schema.get("minContains").and_then(Keyword::number).unwrap_or(1.into())
        });
        let read = reader.graph.merge(Set::of(wanted.get("contains").map_or(&[][..], Keyword::list).iter().copied()));
        let mut promises = writer
            .keywords()
            .filter(|(own, keyword)| keyword.name() == "contains" && count(&writer.graph[*own]) >= count(wanted));
        let items = if writer.prefix_length() == 0 { writer.item(0).set.nodes } else { Vec::new() };
        wanted.get("maxContains").is_none()
            && promises.any(|(_, keyword)| {
                !has_gap(&self.compare(&writer.graph.merge(Set::of([keyword.list(), &items].concat())), &read))
            })
    }

    /// Values of the writer's that are likely to meet the reader's `keyword`: those that its own schemas allow.
    fn probes(&self, writer: &Merged<'g>, reader: &Merged<'g>, keyword: &Keyword) -> Vec<Json> {
        let mut probes = Vec::new();
        for inner in keyword.children().map(|node| reader.graph.merge(Set::of([node]))) {
            probes.extend(self.readers.variety(&inner));
            for name in inner.names() {
                let values = self.readers.variety(&inner.property(name));
                probes.extend(values.iter().take(4).filter_map(|value| self.writers.object_with(writer, name, value)));
            }
        }
        probes.retain(|probe| self.may_write(writer, probe));
        probes
    }

    /// Whether the `jsonschema` crate's set algebra proves that the reader takes all that the writer may write.
    pub(super) fn is_covered(&self, writer: &Merged<'g>, reader: &Merged<'g>) -> bool {
        // It does not know that these formats bound an integer.
        let is_width = |node: &NodeId| {
            reader.graph[*node]
                .get("format")
                .is_some_and(|format| WIDTHS.iter().any(|(name, ..)| format.text() == Some(name)))
        };
        if reader.graph.reach(&reader.set.nodes, |_| true).iter().any(is_width) {
            return false;
        }
        let mut printer = Printer::new(writer.graph, Detail::Identity);
        let mut parts = vec![printer.set(&writer.set)];
        if self.writes_only_declared(writer) && writer.name_patterns().is_empty() {
            let mut names: Vec<&str> = writer.mentioned().into_iter().collect();
            names.sort_unstable();
            parts.push(object([("propertyNames", object([("enum", array(names.into_iter().map(string)))]))]));
        }
        let canonical = |schema: Json| {
            let schema = serde_json::from_str(&schema.to_string()).ok()?;
            jsonschema::canonical::options().offline().should_validate_formats(true).canonicalize(&schema).ok()
        };
        let (written, read) = (printer.bundle(object([("allOf", array(parts))])), reader.set.bundle(reader.graph));
        canonical(read)
            .zip(canonical(written))
            .is_some_and(|(read, written)| matches!(read.covers(&written), Ok(Containment::Yes)))
    }
}
