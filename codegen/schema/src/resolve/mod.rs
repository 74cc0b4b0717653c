//! Schema resolution: how to read what one schema wrote as a value of another.
//!
//! A [`Plan`] is built once for a pair of schemas. Generated decoders follow it, and the gate
//! reports its [`Difference`]s, so the two cannot disagree.

mod build;
mod cursor;
mod difference;
mod transcode;

pub use cursor::{FieldRead, Fields, Planned};
pub use difference::{Change, Difference, Turn};

use crate::avro::{Node, Schema};

/// Departures from the default rules, which are Avro's with logical types respected.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// The schemas are versions of one event: their own names need not match, and names inside
    /// match whatever their version suffix.
    pub across_versions: bool,
    /// Pays no heed to logical types, like the JVM's Avro. Shows what such a reader would see.
    pub ignore_meaning: bool,
}

/// How to read a writer's data as a reader's type.
#[derive(Debug)]
pub struct Plan {
    writer: Schema,
    reader: Schema,
    root: Step,
    records: Vec<RecordPlan>,
    differences: Vec<Difference>,
}

impl Plan {
    /// Plans with the default rules. This cannot fail: a value that cannot be read is a gap, which
    /// only matters to data that holds such a value.
    pub fn new(writer: &Schema, reader: &Schema) -> Self {
        Self::with_rules(writer, reader, Rules::default())
    }

    /// Plans with other rules.
    pub fn with_rules(writer: &Schema, reader: &Schema, rules: Rules) -> Self {
        build::plan(writer, reader, rules)
    }

    /// The schema of the data.
    pub fn writer(&self) -> &Schema {
        &self.writer
    }

    /// The schema of the result.
    pub fn reader(&self) -> &Schema {
        &self.reader
    }

    /// All that differs, other than fields which the reader adds with a default.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// The differences that make some value unreadable.
    pub fn gaps(&self) -> impl Iterator<Item = &Difference> {
        self.differences.iter().filter(|difference| difference.change.is_gap())
    }

    /// Whether `newer` only adds to `older`, so that either can be read as the other with no code
    /// from the user. A field renamed, with a default, would resolve too, but to a wrong value.
    pub fn is_additive(older: &Schema, newer: &Schema) -> bool {
        Self::with_rules(older, newer, Rules { across_versions: true, ..Rules::default() }).only_adds()
    }

    /// Whether the reader keeps all that the writer has, as it is.
    pub fn only_adds(&self) -> bool {
        self.differences.iter().all(|difference| difference.change == Change::OtherDefault)
    }

    /// Where a decoder starts.
    #[inline]
    pub fn start(&self) -> Planned<'_> {
        Planned::new(self, &self.root)
    }
}

/// How to read one value.
#[derive(Clone, Debug)]
enum Step {
    /// The bytes are already what the reader would have written.
    Same,
    /// An `int` or a `long` becomes a `float` or a `double`.
    FromInteger,
    /// A `float` becomes a `double`.
    FromFloat,
    /// An array or a map.
    Items(Box<Step>),
    /// An index into `Plan::records`, since records may be recursive.
    Record(usize),
    /// For each of the writer's symbols, the reader's.
    Symbols(Box<[Option<usize>]>),
    /// A step for each of the writer's branches.
    FromUnion(Box<[Step]>),
    /// The reader's branch that takes the value.
    IntoBranch(usize, Box<Step>),
    /// The value cannot be read.
    Gap,
}

/// A record is read in the reader's order, so that a decoder is one struct expression.
#[derive(Debug, Default)]
struct RecordPlan {
    fields: Box<[FieldPlan]>,
    /// A bit for each of the first 64 fields, set if it is [`FieldPlan::Same`].
    same: u64,
    /// Every field is one of those, or a default.
    in_order: bool,
    /// The writer's fields after the last that the reader wants.
    trailing: Box<[Node]>,
    /// The reader has a field that nothing can fill.
    has_gap: bool,
}

#[derive(Debug)]
enum FieldPlan {
    /// The writer's next field, as it is.
    Same,
    /// A later field of the writer, after passing over those before it.
    Ahead(Box<[Pass]>, Step),
    /// A field that was passed over, by the number of its mark.
    Behind(usize, Step),
    /// The reader's default, encoded.
    Default(Box<[u8]>),
}

#[derive(Debug)]
struct Pass {
    node: Node,
    /// Whether to note where it starts, because a later field of the reader wants it.
    mark: bool,
}
