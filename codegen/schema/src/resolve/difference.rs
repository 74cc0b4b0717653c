//! What differs between a writer's schema and a reader's.

use std::fmt;

use crate::avro::Logical;
use crate::source::Span;

/// One way in which the reader's schema departs from the writer's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The reader wants this field, which the writer lacks, and has no default.
    MissingField {
        /// The reader's name for it.
        name: String,
        /// The writer's field that has this name as an alias. Only a reader's aliases count.
        writer_calls_it: Option<String>,
    },
    /// The reader's type cannot hold the writer's.
    WrongType,
    /// Named types have different names, and no alias joins them.
    WrongName,
    /// Fixed types have different sizes.
    WrongSize,
    /// The reader's union has no branch for the writer's type.
    MissingBranch,
    /// The reader's enum lacks this symbol, and has no default.
    MissingSymbol(String),
    /// The writer has the first logical type and the reader the second, so the bytes mean something else.
    OtherMeaning(Logical, Logical),
    /// The reader does not want the writer's field.
    Dropped,
    /// The reader knows the writer's field by an alias, and now calls it this.
    Renamed(String),
    /// The type differs, and every value fits.
    Widened,
    /// The type differs, Avro allows it, and yet some values may not fit: text that is no UUID.
    Narrowed,
    /// The reader's enum lacks this symbol, and reads it as its default.
    SymbolDefaulted(String),
    /// Both give the field a default, and the two differ.
    OtherDefault,
    /// One side marks the field as personal data, and the other does not.
    PiiMark {
        /// Whether it is the reader that marks it.
        on_reader: bool,
    },
}

impl Change {
    /// Whether a value that meets this change cannot be read.
    pub fn is_gap(&self) -> bool {
        use Change::*;
        matches!(
            self,
            MissingField { .. }
                | WrongType
                | WrongName
                | WrongSize
                | MissingBranch
                | MissingSymbol(_)
                | OtherMeaning(..)
        )
    }
}

/// One step into a value of the writer's schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Into this field of a record.
    Field(usize),
    /// Into an array's item or a map's value.
    Item,
    /// Into this branch of a union.
    Branch(usize),
    /// To this symbol of an enum.
    Symbol(usize),
}

/// A [`Change`], and where it is.
#[derive(Clone, Debug)]
pub struct Difference {
    /// What changed.
    pub change: Change,
    /// The way to a value that meets it.
    pub route: Vec<Turn>,
    /// That way, in the writer's field names: `items.price`.
    pub path: String,
    /// The writer's type there.
    pub writer_type: String,
    /// The reader's type there.
    pub reader_type: String,
    /// The place in the writer's schema.
    pub writer_span: Span,
    /// The place in the reader's schema.
    pub reader_span: Span,
}

impl Difference {
    /// The path in backticks, or a word for the whole.
    pub fn subject(&self) -> String {
        if self.path.is_empty() { "the value".to_owned() } else { format!("`{}`", self.path) }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { writer_type, reader_type, .. } = self;
        match &self.change {
            Change::MissingField { name, .. } => {
                write!(f, "`{name}` was not written, and has no default in {reader_type}")
            }
            Change::MissingSymbol(symbol) | Change::SymbolDefaulted(symbol) => {
                write!(f, "the reader's {reader_type} has no symbol `{symbol}`")
            }
            _ => write!(f, "{} was written as {writer_type}, and the reader expects {reader_type}", self.subject()),
        }
    }
}
