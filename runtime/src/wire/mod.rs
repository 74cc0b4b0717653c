//! Avro codecs, and the parts that generated code builds them from.
//!
//! What applications use is re-exported from the crate's root.
//!
//! A codec is a type that is never built. It says how a value is written, since one Rust type can
//! be written in several ways: `Nullable<Timestamp<MILLIS>, 0>` writes an `Option<DateTime<Utc>>`.
//! A named type is its own codec.

mod api;
mod codec;
mod containers;
mod decimal;
mod describe;
mod error;
mod field;
mod key;
mod scalars;
pub mod serde_fixed;
mod source;
mod time;

pub use api::{Avro, Descriptor, DescriptorCell, Resolver, View, constant};
pub use codec::{Decode, Describe, Encode, NO_NULL, describe, write, write_index};
pub use containers::{Array, Boxed, Map, Nullable, Only};
#[cfg(feature = "bigdecimal")]
pub use decimal::BigDecimal;
pub use decimal::Decimal;
pub(crate) use describe::fill;
pub use describe::{Hole, SchemaText};
pub use error::{DecodeError, EncodeError, UnknownSymbol};
pub use eventsmith_schema::binary::{Fault, Reader, Writer};
pub use field::{Field, Marked, Plain, Unit};
pub use key::{Key, KeyField, KeyPart, nested_key, own_key};
pub use scalars::{Boolean, Bytes, Double, Fixed, FixedUuid, Float, Int, Long, Null, Text, Uuid};
pub use source::{Exact, Fields, Source};
pub use time::*;

pub use crate::event::{same_text, same_texts, upcast_additive};
pub use crate::privacy::Personal;

/// The result of a codec.
pub type Result<T = ()> = std::result::Result<T, Fault>;
