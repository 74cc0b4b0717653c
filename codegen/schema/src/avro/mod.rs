//! Avro schemas: the model, its readers and its printed forms.

mod default_json;
pub mod idl;
mod logical;
mod model;
mod name;
mod print;
pub mod read;
mod walk;

pub use logical::{Logical, TimeUnit};
pub use model::{Body, Field, Kind, Named, Node, Schema, TypeId, Types};
pub use name::Name;
pub use print::{Form, REFERENCE_MARK};
pub use walk::{Place, locate, skip};
