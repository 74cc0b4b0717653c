//! What a schema is as types: structs, enums and collections, each with the checks that go with it.
//!
//! A type holds every valid value, and loses nothing of it. Whatever keyword it has no check for
//! becomes a [rule](Shapes::rules) at that one spot, which the `jsonschema` crate applies.

#[cfg(feature = "json-project")]
mod choice;
#[cfg(feature = "json-project")]
mod containers;
#[cfg(feature = "json-project")]
mod lower;
#[cfg_attr(not(feature = "json-project"), expect(dead_code, reason = "generating needs only `camel`"))]
pub mod naming;
#[cfg(feature = "json-project")]
mod scalars;

#[cfg(feature = "json-project")]
pub(crate) use lower::{Root, lower};

use super::Kinds;
use crate::avro::Name;
use crate::source::Span;

/// The types of all of a project's JSON Schemas.
#[derive(Debug, Default)]
pub struct Shapes {
    /// The types that have names.
    pub named: Vec<Shape>,
    /// Schemas, on one line each, for what has no generated check. They refer to the definitions.
    pub rules: Vec<String>,
    /// Schemas by name, on one line each.
    pub definitions: Vec<(String, String)>,
}

/// A position in [`Shapes::named`].
pub type ShapeId = usize;

/// A position in [`Shapes::rules`].
pub type RuleId = usize;

/// A type with a name.
#[derive(Debug)]
pub struct Shape {
    /// The name that it would like.
    pub name: Name,
    /// The name for its position, should that one be taken.
    pub fallback: String,
    /// Its description.
    pub doc: Option<String>,
    /// The name of its schema among the definitions, if it is a file's root or an event.
    pub definition: Option<String>,
    /// What it is.
    pub body: Body,
    /// What its checks leave out.
    pub rule: Option<RuleId>,
}

/// The kinds of named type.
#[derive(Debug)]
pub enum Body {
    /// An object with declared properties, and the others if it is open.
    Struct(Vec<Field>, Option<Entries>),
    /// Strings from a list, each with its description.
    Enum(Vec<(String, Option<String>)>),
    /// One of several types.
    Union(Union),
    /// An array whose positions have types of their own.
    Tuple {
        /// The positions.
        positions: Vec<Ty>,
        /// How many of them every value has.
        required: usize,
        /// The items after them, if there may be any.
        rest: Option<Ty>,
    },
    /// A name for another type.
    Newtype(Ty),
}

/// A declared property.
#[derive(Debug)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// What it was called before.
    pub aliases: Vec<String>,
    /// Where it is declared.
    pub span: Span,
    /// Its description.
    pub doc: Option<String>,
    /// Its type.
    pub ty: Ty,
    /// Whether every value has it.
    pub required: bool,
    /// Its default as JSON; for a required field, also the only value that it may have.
    pub default: Option<String>,
}

/// The properties of a map, or those that a struct does not declare.
#[derive(Debug)]
pub struct Entries {
    /// A pattern that each name must match.
    pub names: Option<String>,
    /// The type of each value.
    pub values: Box<Ty>,
}

/// A choice of types.
#[derive(Debug)]
pub struct Union {
    /// The choices, in the order in which they are tried.
    pub variants: Vec<Variant>,
    /// The property whose value picks among those that are objects.
    pub discriminator: Option<String>,
    /// The keyword that a value breaks if it is none of them.
    pub keyword: &'static str,
}

/// One choice.
#[derive(Debug)]
pub struct Variant {
    /// Words to name it by.
    pub name: String,
    /// Its description.
    pub doc: Option<String>,
    /// Its type.
    pub ty: Ty,
    /// The kinds of value that it may hold.
    pub kinds: Kinds,
    /// Its values of the discriminator.
    pub tags: Vec<String>,
}

/// A type where it is used.
#[derive(Debug)]
pub enum Ty {
    /// Any JSON of these kinds.
    Value(Kinds),
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean,
    /// An integer, as the Rust type of this name.
    Integer(&'static str, IntegerChecks),
    /// A number.
    Number(NumberChecks),
    /// A string, or what it spells.
    Text(Spelling, TextChecks),
    /// An array of one type.
    Array {
        /// Its items.
        items: Box<Ty>,
        /// How many there may be.
        count: Range<u64>,
        /// Whether no two may be equal.
        unique: bool,
    },
    /// An object with no declared properties, and how many it may have.
    Map(Entries, Range<u64>),
    /// This, or `null`.
    Nullable(Box<Ty>),
    /// A named type.
    Named(ShapeId),
    /// This, where it also passes a rule.
    Checked(Box<Ty>, RuleId),
}

/// The least and the greatest that are allowed, where there is one.
pub type Range<T> = (Option<T>, Option<T>);

/// What an integer must be.
#[derive(Debug)]
pub struct IntegerChecks {
    /// The bounds that its Rust type does not already set.
    pub range: Range<i128>,
    /// `multipleOf`.
    pub divisor: Option<i128>,
    /// `enum` or `const`.
    pub among: Option<Vec<i128>>,
}

/// What a number must be.
#[derive(Debug)]
pub struct NumberChecks {
    /// Whether the schema says that it is a float, so that its digits need not be kept.
    pub is_float: bool,
    /// Whether it is an integer, whose bounds no Rust type holds.
    pub is_whole: bool,
    /// Each bound as JSON, and whether it is exclusive.
    pub range: Range<(String, bool)>,
    /// `multipleOf`, as JSON.
    pub divisor: Option<String>,
}

/// What a string is held as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// A string.
    Plain,
    /// Personal data.
    Personal,
    /// `date-time`.
    DateTime,
    /// `date`.
    Date,
    /// `uuid`.
    Uuid,
}

/// What a string must be.
#[derive(Debug)]
pub struct TextChecks {
    /// Its length in characters.
    pub length: Range<u64>,
    /// `pattern`.
    pub pattern: Option<String>,
    /// A `format` that its Rust type does not already see to.
    pub format: Option<String>,
}

impl Ty {
    /// The type under any rule.
    pub fn unchecked(&self) -> &Self {
        if let Self::Checked(inner, _) = self { inner.unchecked() } else { self }
    }

    /// The type directly inside it, other than through a name.
    pub fn inner(&self) -> Option<&Self> {
        match self {
            Self::Array { items: inner, .. } | Self::Nullable(inner) | Self::Checked(inner, _) => Some(inner),
            Self::Map(entries, _) => Some(&entries.values),
            _ => None,
        }
    }

    /// The type at the heart of its collections.
    pub fn innermost(&self) -> &Self {
        self.inner().map_or(self, Self::innermost)
    }
}

impl Body {
    /// The types of its parts.
    pub fn parts(&self) -> Vec<&Ty> {
        match self {
            Self::Struct(fields, others) => {
                fields.iter().map(|field| &field.ty).chain(others.as_ref().map(|others| &*others.values)).collect()
            }
            Self::Enum(_) => Vec::new(),
            Self::Union(union) => union.variants.iter().map(|variant| &variant.ty).collect(),
            Self::Tuple { positions, rest, .. } => positions.iter().chain(rest).collect(),
            Self::Newtype(inner) => vec![inner],
        }
    }
}
