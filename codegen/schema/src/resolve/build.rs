//! Builds a [`Plan`] by Avro's rules of resolution.

use std::collections::HashMap;
use std::mem::discriminant;

use super::{Change, Difference, FieldPlan, Pass, Plan, RecordPlan, Rules, Step, Turn};
use crate::avro::{Body, Field, Kind, Logical, Named, Node, Schema, TypeId, Types};
use crate::limits::SCHEMA_NESTING;
use crate::source::Span;

pub(super) fn plan(writer: &Schema, reader: &Schema, rules: Rules) -> Plan {
    let mut planner = Planner {
        writer: writer.types(),
        reader: reader.types(),
        rules,
        records: Vec::new(),
        planned: HashMap::new(),
        route: Vec::new(),
        path: Vec::new(),
        differences: Vec::new(),
    };
    let root = planner.step(writer.root(), reader.root());
    Plan {
        writer: writer.clone(),
        reader: reader.clone(),
        root,
        records: planner.records,
        differences: planner.differences,
    }
}

struct Planner<'a> {
    writer: &'a Types,
    reader: &'a Types,
    rules: Rules,
    records: Vec<RecordPlan>,
    planned: HashMap<(TypeId, TypeId), Step>,
    route: Vec<Turn>,
    path: Vec<&'a str>,
    differences: Vec<Difference>,
}

impl<'a> Planner<'a> {
    fn step(&mut self, writer: &'a Node, reader: &'a Node) -> Step {
        match (&writer.kind, &reader.kind) {
            (Kind::Union(branches), _) => self.writer_union(branches, reader),
            (_, Kind::Union(branches)) => match self.choose_branch(writer, branches) {
                Some(index) => Step::IntoBranch(index, Box::new(self.step(writer, &branches[index]))),
                None => self.gap(Change::MissingBranch, writer, reader),
            },
            (Kind::Array(from), Kind::Array(to)) | (Kind::Map(from), Kind::Map(to)) => {
                match self.turn(Turn::Item, |planner| planner.step(from, to)) {
                    Step::Same => Step::Same,
                    step => Step::Items(Box::new(step)),
                }
            }
            (Kind::Record(from), Kind::Record(to))
            | (Kind::Enum(from), Kind::Enum(to))
            | (Kind::Fixed(from), Kind::Fixed(to))
                if !self.names_match(&self.writer[*from], &self.reader[*to]) =>
            {
                self.gap(Change::WrongName, writer, reader)
            }
            (Kind::Record(from), Kind::Record(to)) => self.record(*from, *to, writer, reader),
            (Kind::Enum(from), Kind::Enum(to)) => self.symbols(*from, *to, writer, reader),
            (Kind::Fixed(from), Kind::Fixed(to)) if self.writer[*from].size() != self.reader[*to].size() => {
                self.gap(Change::WrongSize, writer, reader)
            }
            (from, to) if discriminant(from) == discriminant(to) => self.scalar(Step::Same, writer, reader),
            (from, to) => match promotion(from, to) {
                Some(step) => self.scalar(step, writer, reader),
                None => self.gap(Change::WrongType, writer, reader),
            },
        }
    }

    fn writer_union(&mut self, branches: &'a [Node], reader: &'a Node) -> Step {
        let steps: Box<[Step]> = (branches.iter().enumerate())
            .map(|(index, branch)| self.turn(Turn::Branch(index), |planner| planner.step(branch, reader)))
            .collect();
        let stays = |(index, step): (usize, &Step)| matches!(step, Step::IntoBranch(to, inner) if *to == index && matches!(**inner, Step::Same));
        let same_width = matches!(&reader.kind, Kind::Union(wanted) if wanted.len() == steps.len());
        if same_width && steps.iter().enumerate().all(stays) { Step::Same } else { Step::FromUnion(steps) }
    }

    /// Like the JVM's Avro, prefers the very same type to an alias, and that to a promotion.
    fn choose_branch(&self, writer: &Node, branches: &[Node]) -> Option<usize> {
        let same_kind = |branch: &Node| discriminant(&branch.kind) == discriminant(&writer.kind);
        let name = self.writer.branch_name(writer);
        let known_as = |branch: &Node| {
            writer
                .id()
                .zip(branch.id())
                .is_some_and(|(from, to)| self.names_match(&self.writer[from], &self.reader[to]))
        };
        (branches.iter().position(|branch| same_kind(branch) && self.reader.branch_name(branch) == name))
            .or_else(|| branches.iter().position(|branch| same_kind(branch) && known_as(branch)))
            .or_else(|| branches.iter().position(|branch| promotion(&writer.kind, &branch.kind).is_some()))
    }

    fn names_match(&self, writer: &Named, reader: &Named) -> bool {
        writer.name.short() == reader.name.short()
            || reader.aliases.contains(&writer.name)
            || (self.rules.across_versions
                && (self.route.is_empty() || writer.name.family().0.short() == reader.name.family().0.short()))
    }

    /// Weighs the logical types of two scalars whose bytes resolve by `step`.
    fn scalar(&mut self, step: Step, writer: &Node, reader: &Node) -> Step {
        let change = match (writer.logical, reader.logical) {
            _ if self.rules.ignore_meaning => return step,
            (Some(from), Some(to)) if from != to => return self.gap(Change::OtherMeaning(from, to), writer, reader),
            (None, Some(Logical::Duration)) => Change::Widened,
            (None, Some(_)) => Change::Narrowed,
            _ if matches!((&writer.kind, &reader.kind), (Kind::Bytes, Kind::String)) => Change::Narrowed,
            (from, to) if from == to && discriminant(&writer.kind) == discriminant(&reader.kind) => return step,
            _ => Change::Widened,
        };
        self.note(change, (writer, writer.span), (reader, reader.span));
        step
    }

    fn symbols(&mut self, from: TypeId, to: TypeId, writer: &Node, reader: &Node) -> Step {
        let (written, wanted) = (&self.writer[from], &self.reader[to]);
        let Body::Enum { symbols, default } = &wanted.body else { unreachable!("the kind says that it is an enum") };
        if written.symbols() == symbols {
            return Step::Same;
        }
        let positions: HashMap<&String, usize> = symbols.iter().zip(0..).collect();
        let mapping = written.symbols().iter().enumerate().map(|(index, symbol)| {
            positions.get(symbol).copied().or_else(|| {
                let change = if default.is_some() { Change::SymbolDefaulted } else { Change::MissingSymbol };
                self.turn(Turn::Symbol(index), |planner| {
                    planner.note(change(symbol.clone()), (writer, written.span), (reader, wanted.span))
                });
                *default
            })
        });
        Step::Symbols(mapping.collect())
    }

    fn record(&mut self, from: TypeId, to: TypeId, writer: &Node, reader: &Node) -> Step {
        if let Some(step) = self.planned.get(&(from, to)) {
            return step.clone();
        }
        // Two recursive schemas can pair up their records in more ways than either has levels.
        if self.route.len() > SCHEMA_NESTING {
            return self.gap(Change::WrongType, writer, reader);
        }
        let index = self.records.len();
        self.records.push(RecordPlan::default());
        self.planned.insert((from, to), Step::Record(index));

        let plan = self.fields((&self.writer[from], writer), (&self.reader[to], reader));
        let same = !plan.has_gap
            && plan.trailing.is_empty()
            && plan.fields.iter().all(|field| matches!(field, FieldPlan::Same));
        self.records[index] = plan;
        if same {
            self.planned.insert((from, to), Step::Same);
        }
        self.planned[&(from, to)].clone()
    }

    fn fields(
        &mut self,
        (writer, writer_node): (&'a Named, &Node),
        (reader, reader_node): (&'a Named, &Node),
    ) -> RecordPlan {
        let written = writer.fields();
        let sources = pair_fields(written, reader.fields());
        let mut wanted = vec![false; written.len()];
        sources.iter().flatten().for_each(|&source| wanted[source] = true);

        let (mut plans, mut has_gap) = (Vec::with_capacity(sources.len()), false);
        let (mut next, mut marked) = (0, Vec::new());
        for (field, source) in reader.fields().iter().zip(sources) {
            let Some(source) = source else {
                if field.default_datum.is_none() {
                    has_gap = true;
                    let writer_calls_it = written
                        .iter()
                        .find(|other| other.aliases.contains(&field.name))
                        .map(|other| other.name.clone());
                    self.note(
                        Change::MissingField { name: field.name.clone(), writer_calls_it },
                        (writer_node, writer.span),
                        (reader_node, field.span),
                    );
                }
                plans.push(FieldPlan::Default(field.default_datum.as_deref().unwrap_or_default().into()));
                continue;
            };
            let step = self.in_field(source, &written[source], |planner| planner.field(&written[source], field));
            plans.push(match (marked.binary_search(&source), step) {
                (Ok(mark), step) => FieldPlan::Behind(mark, step),
                (_, Step::Same) if source == next => FieldPlan::Same,
                (_, step) => {
                    marked.extend((next..source).filter(|&passed| wanted[passed]));
                    FieldPlan::Ahead(
                        (next..source)
                            .map(|passed| Pass { node: written[passed].node.clone(), mark: wanted[passed] })
                            .collect(),
                        step,
                    )
                }
            });
            next = next.max(source + 1);
        }
        for (index, field) in written.iter().enumerate().filter(|&(index, _)| !wanted[index]) {
            self.in_field(index, field, |planner| {
                planner.note(Change::Dropped, (&field.node, field.span), (reader_node, reader.span))
            });
        }
        let same =
            plans.iter().take(64).rev().fold(0, |bits, plan| bits << 1 | u64::from(matches!(plan, FieldPlan::Same)));
        let in_order =
            plans.len() <= 64 && plans.iter().all(|plan| matches!(plan, FieldPlan::Same | FieldPlan::Default(_)));
        RecordPlan {
            fields: plans.into(),
            same,
            in_order,
            trailing: written[next..].iter().map(|field| field.node.clone()).collect(),
            has_gap,
        }
    }

    fn field(&mut self, writer: &'a Field, reader: &'a Field) -> Step {
        let renamed = (writer.name != reader.name).then(|| Change::Renamed(reader.name.clone()));
        let marked = (writer.pii != reader.pii).then_some(Change::PiiMark { on_reader: reader.pii });
        let defaults = writer
            .default
            .as_ref()
            .zip(reader.default.as_ref())
            .filter(|_| writer.default_datum != reader.default_datum);
        let other_default =
            defaults.filter(|(from, to)| from.to_string() != to.to_string()).map(|_| Change::OtherDefault);
        for change in [renamed, marked, other_default].into_iter().flatten() {
            self.note(change, (&writer.node, writer.span), (&reader.node, reader.span));
        }
        self.step(&writer.node, &reader.node)
    }

    fn turn<T>(&mut self, turn: Turn, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.route.push(turn);
        let result = inside(self);
        self.route.pop();
        result
    }

    fn in_field<T>(&mut self, index: usize, field: &'a Field, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(&field.name);
        let result = self.turn(Turn::Field(index), inside);
        self.path.pop();
        result
    }

    fn gap(&mut self, change: Change, writer: &Node, reader: &Node) -> Step {
        self.note(change, (writer, writer.span), (reader, reader.span));
        Step::Gap
    }

    fn note(&mut self, change: Change, (writer, writer_span): (&Node, Span), (reader, reader_span): (&Node, Span)) {
        let describe = |types: &Types, node: &Node| match (&change, node.id()) {
            (Change::WrongSize, Some(id)) => format!("fixed({})", types[id].size()),
            _ => types.describe(node),
        };
        let (writer_type, reader_type) = (describe(self.writer, writer), describe(self.reader, reader));
        self.differences.push(Difference {
            change,
            route: self.route.clone(),
            path: self.path.join("."),
            writer_type,
            reader_type,
            writer_span,
            reader_span,
        });
    }
}

/// For each of the reader's fields, the writer's that fills it. Names go before aliases, and a
/// field of the writer fills only one.
fn pair_fields(written: &[Field], wanted: &[Field]) -> Vec<Option<usize>> {
    if written.iter().zip(wanted).all(|(from, to)| from.name == to.name) {
        return (0..wanted.len()).map(|index| (index < written.len()).then_some(index)).collect();
    }
    let mut free: HashMap<&str, usize> = written.iter().map(|field| field.name.as_str()).zip(0..).collect();
    let mut sources: Vec<Option<usize>> = wanted.iter().map(|field| free.remove(field.name.as_str())).collect();
    for (field, source) in wanted.iter().zip(&mut sources) {
        *source = source.or_else(|| field.aliases.iter().find_map(|alias| free.remove(alias.as_str())));
    }
    sources
}

fn promotion(from: &Kind, to: &Kind) -> Option<Step> {
    match (from, to) {
        (Kind::Int, Kind::Long) | (Kind::String, Kind::Bytes) | (Kind::Bytes, Kind::String) => Some(Step::Same),
        (Kind::Int | Kind::Long, Kind::Float | Kind::Double) => Some(Step::FromInteger),
        (Kind::Float, Kind::Double) => Some(Step::FromFloat),
        _ => None,
    }
}
