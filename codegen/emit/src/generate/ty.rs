//! The Rust type, the borrowed type and the codec that stand for one use of an Avro type.

use eventsmith_schema::avro::{Kind, Logical, Node, TimeUnit, Types};

use crate::rust::{Rust, rust};

/// The most digits that `rust_decimal` holds.
pub(super) const DECIMAL_DIGITS: u32 = 28;

#[derive(Clone)]
pub(super) enum Ty {
    /// A type with nothing to borrow, and the name of its codec in `wire`.
    Scalar {
        rust: Rust,
        codec: Rust,
    },
    /// A string, and the Rust type that owns one.
    Text(Rust),
    Bytes,
    /// A generated type, which is its own codec.
    Named {
        path: Rust,
        view: Option<Rust>,
    },
    Boxed(Box<Ty>),
    /// A union with null, and null's position.
    Option(Box<Ty>, usize),
    /// A union of one branch.
    Only(Box<Ty>),
    Array(Box<Ty>),
    /// The type of the keys, and the values.
    Map(Rust, Box<Ty>),
    Pii(Box<Ty>),
}

impl Ty {
    /// The type of a primitive other than a plain string or bytes, or of anything with a logical type.
    pub fn scalar(node: &Node, types: &Types) -> Self {
        let timed = |rust: Rust, codec: &'static str, unit: TimeUnit| {
            let unit = match unit {
                TimeUnit::Millis => rust!("Millis"),
                TimeUnit::Micros => rust!("Micros"),
                TimeUnit::Nanos => rust!("Nanos"),
            };
            (rust!("::eventsmith::chrono::{rust}", rust), rust!("{codec}{unit}", codec = Rust::ours(codec), unit))
        };
        let (rust, codec) = match (node.logical, &node.kind) {
            (Some(Logical::Decimal { precision, scale }), _) => {
                let rust = if precision <= DECIMAL_DIGITS {
                    rust!("::eventsmith::Decimal")
                } else {
                    rust!("::eventsmith::BigDecimal")
                };
                let size = node.id().map(|id| rust!(", {size}", size = types[id].size()));
                (rust, rust!("Decimal<{precision}, {scale}{size}>", precision, scale, size))
            }
            (Some(Logical::BigDecimal), _) => (rust!("::eventsmith::BigDecimal"), rust!("BigDecimal")),
            (Some(Logical::Uuid), Kind::String) => (rust!("::eventsmith::Uuid"), rust!("Uuid")),
            (Some(Logical::Uuid), _) => (rust!("::eventsmith::Uuid"), rust!("FixedUuid")),
            (Some(Logical::Date), _) => (rust!("::eventsmith::chrono::NaiveDate"), rust!("Date")),
            (Some(Logical::Time(per)), _) => timed(rust!("NaiveTime"), "Time", per),
            (Some(Logical::Timestamp(per)), _) => timed(rust!("DateTime<::eventsmith::chrono::Utc>"), "Timestamp", per),
            (Some(Logical::LocalTimestamp(per)), _) => timed(rust!("NaiveDateTime"), "LocalTimestamp", per),
            (Some(Logical::Duration), _) => (rust!("::eventsmith::Duration"), rust!("Duration")),
            (None, Kind::Boolean) => (rust!("bool"), rust!("Boolean")),
            (None, Kind::Int) => (rust!("i32"), rust!("Int")),
            (None, Kind::Long) => (rust!("i64"), rust!("Long")),
            (None, Kind::Float) => (rust!("f32"), rust!("Float")),
            (None, Kind::Double) => (rust!("f64"), rust!("Double")),
            (None, _) => (rust!("()"), rust!("Null")),
        };
        Self::Scalar { rust, codec }
    }

    pub fn owned(&self) -> Rust {
        match self {
            Self::Scalar { rust, .. } | Self::Text(rust) | Self::Named { path: rust, .. } => rust.clone(),
            Self::Bytes => rust!("::std::vec::Vec<u8>"),
            Self::Map(key, values) => {
                rust!("::std::collections::BTreeMap<{key}, {values}>", key, values = values.owned())
            }
            Self::Boxed(inner) | Self::Option(inner, _) | Self::Only(inner) | Self::Array(inner) | Self::Pii(inner) => {
                self.around(inner.owned())
            }
        }
    }

    /// This wrapper, around another type.
    fn around(&self, inner: Rust) -> Rust {
        match self {
            Self::Boxed(_) => rust!("::std::boxed::Box<{inner}>", inner),
            Self::Option(..) => rust!("::core::option::Option<{inner}>", inner),
            Self::Array(_) => rust!("::std::vec::Vec<{inner}>", inner),
            Self::Pii(_) => rust!("::eventsmith::Pii<{inner}>", inner),
            _ => inner,
        }
    }

    fn borrows(&self) -> bool {
        match self {
            Self::Scalar { .. } => false,
            Self::Text(_) | Self::Bytes | Self::Map(..) => true,
            Self::Named { view, .. } => view.is_some(),
            Self::Boxed(inner) | Self::Option(inner, _) | Self::Only(inner) | Self::Array(inner) | Self::Pii(inner) => {
                inner.borrows()
            }
        }
    }

    /// The type in a view, whose lifetime is `'a`.
    pub fn borrowed(&self) -> Rust {
        match self {
            Self::Text(_) => rust!("&'a str"),
            Self::Bytes => rust!("&'a [u8]"),
            Self::Named { view: Some(view), .. } => rust!("{view}<'a>", view),
            Self::Map(_, values) => rust!("::std::vec::Vec<(&'a str, {values})>", values = values.borrowed()),
            Self::Boxed(inner) | Self::Option(inner, _) | Self::Only(inner) | Self::Array(inner) | Self::Pii(inner) => {
                self.around(inner.borrowed())
            }
            _ => self.owned(),
        }
    }

    /// An expression that makes the owned type from `value`, of the borrowed one.
    pub fn copy_of(&self, value: Rust) -> Rust {
        match self {
            _ if !self.borrows() => value,
            Self::Named { .. } => rust!("::eventsmith::View::into_owned({value})", value),
            Self::Only(inner) => inner.copy_of(value),
            Self::Boxed(inner) => {
                rust!("::std::boxed::Box::new({inner})", inner = inner.copy_of(rust!("*{value}", value)))
            }
            Self::Option(inner, _) | Self::Pii(inner) => rust!("{value}.map({copy})", value, copy = inner.copier()),
            Self::Array(inner) => rust!("{value}.into_iter().map({copy}).collect()", value, copy = inner.copier()),
            Self::Map(_, inner) => rust!(
                "{value}.into_iter().map(|(key, value)| (key.into(), {inner})).collect()",
                value,
                inner = inner.copy_of(rust!("value"))
            ),
            _ => rust!("{value}.into()", value),
        }
    }

    fn copier(&self) -> Rust {
        match self {
            Self::Text(_) | Self::Bytes => rust!("::core::convert::Into::into"),
            Self::Named { .. } => rust!("::eventsmith::View::into_owned"),
            Self::Only(inner) => inner.copier(),
            _ => rust!("|value| {copy}", copy = self.copy_of(rust!("value"))),
        }
    }

    pub fn codec(&self, wire: &Rust) -> Rust {
        let (name, inner, null) = match self {
            Self::Scalar { codec, .. } => return rust!("{wire}::{codec}", wire, codec),
            Self::Text(_) => return rust!("{wire}::Text", wire),
            Self::Bytes => return rust!("{wire}::Bytes", wire),
            Self::Named { path, .. } => return path.clone(),
            Self::Boxed(inner) => (rust!("Boxed"), inner, None),
            Self::Option(inner, null) => (rust!("Nullable"), inner, (*null > 0).then(|| rust!(", {null}", null))),
            Self::Only(inner) => (rust!("Only"), inner, None),
            Self::Array(inner) => (rust!("Array"), inner, None),
            Self::Map(_, inner) => (rust!("Map"), inner, None),
            Self::Pii(inner) => (rust!("Personal"), inner, None),
        };
        rust!("{wire}::{name}<{inner}{null}>", wire, name, inner = inner.codec(wire), null)
    }
}
