//! Whether a reader's schema accepts all that a writer's allows, and if not, a document that shows it.
//!
//! It passes only what it can prove. A break is called one only with a document that the validator
//! accepts for the writer and refuses for the reader. Anything else is undecided.

mod choices;
mod containers;
mod equal;
mod scalars;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub(crate) use equal::are_alike;

use super::Reading;
use super::canonical;
use super::merged::Merged;
use super::sample::Sampler;
use super::{JsonSchema, Kinds, NodeId, Set};
use crate::json::Json;
use crate::limits::{COMPARISON_STEPS, JSON_DEPTH};
use crate::source::Span;

/// How the reader differs from the writer at one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The reader requires the property. The flag says whether the writer declares it.
    Required(bool),
    /// The writer may hold these kinds of value, and the reader only those.
    Kinds(Kinds, Kinds),
    /// The reader lists its values, and lacks this one, or the writer lists none.
    Value(Option<String>),
    /// The reader is stricter in this keyword.
    Limit(&'static str),
    /// The reader does not allow the property. The flag says whether the writer declares it.
    Forbidden(bool),
    /// The reader declares a property that the writer leaves open.
    Constrained,
    /// No branch of this choice of the reader's takes the value.
    NoBranch(&'static str),
    /// More than one branch of the reader's `oneOf` takes the value.
    Overlap,
    /// The reader does not declare the property, and passes over it.
    Dropped {
        /// Whether the reader is closed, and so does not even keep it.
        is_lost: bool,
    },
    /// The default is another.
    OtherDefault,
    /// One side marks personal data and the other does not.
    PiiMark {
        /// Whether it is the reader that does.
        on_reader: bool,
    },
    /// This keyword is written otherwise, and provably allows all that the writer does.
    Reworded(&'static str),
}

impl Change {
    /// Whether the reader may refuse a document for it.
    pub fn is_gap(&self) -> bool {
        !matches!(self, Self::Dropped { .. } | Self::OtherDefault | Self::PiiMark { .. } | Self::Reworded(_))
    }
}

/// One difference between the two schemas.
#[derive(Clone, Debug)]
pub struct Difference {
    /// What it is.
    pub change: Change,
    /// The JSON pointer to the values that it bears on. `*` stands for any item or undeclared name.
    pub pointer: String,
    /// The place in the writer's schema.
    pub writer_span: Option<Span>,
    /// The place in the reader's.
    pub reader_span: Option<Span>,
    /// A document that the writer allows and that meets the difference. A gap with none is undecided.
    pub witness: Option<Json>,
    /// Why the reader refuses that document, if it does.
    pub refusal: Option<String>,
}

/// How `reader` differs from `writer`. It accepts all of the writer's documents if none is a gap.
pub fn differences(writer: &JsonSchema, reader: &JsonSchema, reading: Reading) -> Vec<Difference> {
    find(writer, reader, reading, true)
}

/// The same, but a property that the reader drops may have no witness. Each takes a validator to be
/// compiled, and an older reader drops every property that has been added since.
pub fn gaps_in_full(writer: &JsonSchema, reader: &JsonSchema, reading: Reading) -> Vec<Difference> {
    let found = find(writer, reader, reading, false);
    // Those witnesses can be what shows a gap.
    if has_gap(&found) { differences(writer, reader, reading) } else { found }
}

fn find(writer: &JsonSchema, reader: &JsonSchema, reading: Reading, shows_dropped: bool) -> Vec<Difference> {
    let mut comparison = Comparison { shows_dropped, ..Comparison::new(writer, reader, reading) };
    comparison.reversed = Some(Box::new(Comparison::new(reader, writer, Reading::Strict)));
    let (written, read) = (writer.graph.merge(Set::of([writer.root])), reader.graph.merge(Set::of([reader.root])));
    let mut found = comparison.compare(&written, &read).to_vec();
    for difference in &mut found {
        difference.witness.take_if(|witness| !comparison.writers.accepts(&written.set, witness));
        difference.refusal = difference.witness.as_ref().and_then(|witness| comparison.refusal(&read, witness));
        difference.witness.take_if(|_| difference.change.is_gap() && difference.refusal.is_none());
        difference.writer_span.get_or_insert(writer.span());
        difference.reader_span.get_or_insert(reader.span());
    }
    found
}

/// Whether `newer` only adds optional properties to `older`, so that each reads the other with no loss of meaning.
pub fn is_additive(older: &JsonSchema, newer: &JsonSchema) -> bool {
    let is_harmless =
        |difference: &Difference| matches!(difference.change, Change::Dropped { .. } | Change::Reworded(_));
    differences(older, newer, Reading::Declared)
        .iter()
        .all(|difference| matches!(difference.change, Change::Reworded(_)))
        && gaps_in_full(newer, older, Reading::Declared).iter().all(is_harmless)
}

type Found = Rc<[Difference]>;

/// Differences that are kept for one value. More would tell a reader nothing new.
const MOST_DIFFERENCES: usize = 200;

struct Comparison<'g> {
    writers: Sampler<'g>,
    readers: Sampler<'g>,
    /// The writer's whole schema.
    root: NodeId,
    reading: Reading,
    /// Whether a dropped property gets a witness.
    shows_dropped: bool,
    known: HashMap<(Set, Set), Found>,
    /// The pairs that are being compared. One that is met again is taken to fit, which ends recursion, and is marked.
    open: HashMap<(Set, Set), bool>,
    /// The pairs that were found to fit, in order. Each may rest on one that is still being compared.
    journal: Vec<(Set, Set)>,
    equal: HashMap<(NodeId, NodeId), bool>,
    steps: usize,
    /// The comparison the other way round, for branches of a `oneOf`. That one has none of its own.
    reversed: Option<Box<Self>>,
}

fn has_gap(found: &[Difference]) -> bool {
    found.iter().any(|difference| difference.change.is_gap())
}

impl<'g> Comparison<'g> {
    fn new(writer: &'g JsonSchema, reader: &'g JsonSchema, reading: Reading) -> Self {
        let (writers, readers, (known, open, journal, equal)) =
            (Sampler::new(&writer.graph), Sampler::new(&reader.graph), Default::default());
        Self {
            writers,
            readers,
            root: writer.root,
            reading,
            shows_dropped: true,
            known,
            open,
            journal,
            equal,
            steps: 0,
            reversed: None,
        }
    }

    fn compare(&mut self, writer: &Merged<'g>, reader: &Merged<'g>) -> Found {
        if writer.kinds.is_empty() || self.are_equal(writer, reader) {
            return Found::default();
        }
        let pair = (writer.set.clone(), reader.set.clone());
        if let Some(found) = self.known.get(&pair) {
            return Rc::clone(found);
        }
        if let Some(is_relied_on) = self.open.get_mut(&pair) {
            *is_relied_on = true;
            return Found::default();
        }
        self.steps += 1;
        if self.steps > COMPARISON_STEPS || self.open.len() > JSON_DEPTH {
            return [place(Change::Limit("$ref"), writer, reader, "$ref")].into();
        }
        let mark = self.journal.len();
        self.open.insert(pair.clone(), false);
        let mut found = self.with_choices(writer, reader);
        let was_relied_on = self.open.remove(&pair) == Some(true);

        // A definition that is used in many places is told of once, and gaps come first.
        found.sort_by_key(|difference| (!difference.change.is_gap(), difference.witness.is_none()));
        let mut seen = HashSet::new();
        found.retain(|one| {
            seen.insert((
                format!("{:?}", one.change),
                one.writer_span,
                one.reader_span,
                one.pointer.rsplit('/').next().map(str::to_owned),
            ))
        });
        found.truncate(MOST_DIFFERENCES);
        if !has_gap(&found) {
            self.journal.push(pair.clone());
        } else if was_relied_on {
            self.journal.drain(mark..).for_each(|doubtful| _ = self.known.remove(&doubtful));
        }
        let found: Found = found.into();
        self.known.insert(pair, Rc::clone(&found));
        found
    }

    /// Compares two sets, neither of which has a choice left to split.
    fn plain(&mut self, writer: &Merged<'g>, reader: &Merged<'g>) -> Vec<Difference> {
        let mut found = Vec::new();
        if writer.is_personal() != reader.is_personal() {
            let mark = place(Change::PiiMark { on_reader: reader.is_personal() }, writer, reader, "x-pii");
            found.push(Difference { witness: self.writers.smallest(writer), ..mark });
        }
        let default = |merged: &Merged<'g>| merged.first("default").and_then(|keyword| keyword.value()).map(canonical);
        if default(writer).zip(default(reader)).is_some_and(|(ours, theirs)| ours != theirs) {
            found.push(place(Change::OtherDefault, writer, reader, "default"));
        }
        if let Some(values) = scalars::enumerate(writer, reader) {
            found.extend(self.each_value(&values, writer, reader));
            return found;
        }
        let kinds = scalars::possible_kinds(writer);
        let lost = kinds - reader.kinds;
        if !lost.is_empty() && (reader.values.is_none() || !kinds.meets(reader.kinds)) {
            found.push(self.gap(
                Change::Kinds(writer.kinds, reader.kinds),
                &writer.only(lost),
                reader,
                "type",
                Vec::new(),
            ));
        } else if reader.values.is_some() {
            found.push(self.gap(Change::Value(None), writer, reader, "enum", Vec::new()));
        }
        for kind in (kinds & reader.kinds).each().filter(|_| reader.values.is_none()) {
            let (writer, reader) =
                (&writer.only(kind), &reader.only(if kind.meets(Kinds::NUMBER) { Kinds::NUMBER } else { kind }));
            found.extend(match kind {
                Kinds::OBJECT => self.objects(writer, reader),
                Kinds::ARRAY => self.arrays(writer, reader),
                Kinds::STRING => self.strings(writer, reader),
                Kinds::NULL | Kinds::BOOLEAN => Vec::new(),
                _ => self.numbers(writer, reader),
            });
            found.extend(self.other_keywords(writer, reader));
        }
        found
    }

    /// Why the reader refuses `json`, if it does.
    fn refusal(&self, reader: &Merged<'g>, json: &Json) -> Option<String> {
        match self.reading {
            Reading::Declared => self.readers.refusal(&reader.set, json),
            Reading::Strict => self.readers.violation(&reader.set, json),
        }
    }

    /// The difference for what looks like a gap in `keyword`. It has the first of `guesses`, or of the
    /// writer's usual values, that shows it. With none, the two may still prove to fit.
    fn gap(
        &self,
        change: Change,
        writer: &Merged<'g>,
        reader: &Merged<'g>,
        keyword: &'static str,
        guesses: Vec<Json>,
    ) -> Difference {
        let shows = |guess: &Json| self.writers.accepts(&writer.set, guess) && self.refusal(reader, guess).is_some();
        let usual =
            || self.writers.variety(writer).into_iter().filter(|guess| self.may_write(writer, guess)).find(shows);
        let witness = guesses.into_iter().find(shows).or_else(usual);
        let change =
            if witness.is_none() && self.is_covered(writer, reader) { Change::Reworded(keyword) } else { change };
        Difference { witness, ..place(change, writer, reader, keyword) }
    }
}

/// A difference at the keyword `keyword` of both sides.
fn place(change: Change, writer: &Merged<'_>, reader: &Merged<'_>, keyword: &str) -> Difference {
    Difference {
        change,
        pointer: String::new(),
        writer_span: writer.span(keyword),
        reader_span: reader.span(keyword),
        witness: None,
        refusal: None,
    }
}
