//! JSON events: types that validate themselves as they are read and written.
//!
//! Applications use [`Json`], and meet [`Number`], [`Timestamp`], [`Value`] and [`Undeclared`] as the
//! types of fields.
//!
//! ```
//! use eventsmith::Json;
//!
//! #[derive(Json, Debug, PartialEq)]
//! struct Item {
//!     sku: String,
//!     quantity: u32,
//! }
//!
//! let item = Item::from_json(r#"{"sku": "A-1", "quantity": 2, "added_later": true}"#)?;
//! assert_eq!(item.to_json()?, r#"{"sku":"A-1","quantity":2}"#);
//!
//! let error = Item::from_json(r#"{"sku": "A-1", "quantity": "two"}"#).unwrap_err();
//! assert_eq!((error.pointer(), error.rule()), ("/quantity", "type"));
//! # Ok::<(), eventsmith::json::Error>(())
//! ```

/// Gives each type the JSON form that a codec with no checks gives it.
macro_rules! own_codec {
    ($([$($generics:tt)*] $rust:ty => $codec:expr;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Json for $rust {
            #[inline]
            fn read(input: &mut Reader<'_>) -> Result<Self> {
                $codec.read(input)
            }

            #[inline]
            fn write(&self, out: &mut Writer) -> Result {
                $codec.write(self, out)
            }
        }
    )+};
}

mod api;
mod collections;
mod describe;
mod error;
mod event;
mod number;
mod numeric;
mod reader;
#[cfg(feature = "jsonschema")]
mod rule;
mod scan;
mod text;
mod timestamp;
mod value;
mod writer;

pub use api::Json;
pub use collections::Undeclared;
pub use describe::Describe;
pub use error::Error;
#[cfg(feature = "derive")]
pub use eventsmith_macros::Json;
pub use number::Number;
#[cfg(feature = "jsonschema")]
#[doc(hidden)]
pub use rule::{Checked, Format, Pattern, Rule};
pub use timestamp::Timestamp;
pub use value::Value;
// What generated code builds its readers and writers from.
#[doc(hidden)]
pub use {
    crate::serde_through_json,
    api::{Codec, Own, constant, deserialize, or_default, serialize},
    collections::{Array, Map, Nullable, Unique, array, map, nullable},
    describe::{Definitions, Hole, SchemaText, describe},
    error::{required, required_item, unknown_symbol, unknown_tag},
    event::{AsKey, JsonEvent, JsonFormat, SchemaCell, upcast_additive},
    eventsmith_schema::json_schema::Kinds,
    numeric::{IntegerCodec, NumberCodec, integer, number},
    reader::{Kind, Reader},
    text::{Text, TextRule, text},
    value::{OfKinds, value},
    writer::Writer,
};

/// The result of reading or writing JSON.
pub type Result<T = ()> = std::result::Result<T, Error>;
