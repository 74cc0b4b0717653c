//! JSON Schema. Every draft is read into one [`Graph`], in the words of 2020-12 and with all of its
//! references resolved. Types are [lowered](shape) from it, and revisions are [compared](subset) on it.

#[cfg(feature = "project")]
mod canonical;
#[cfg(feature = "json-project")]
mod draft_7;
#[cfg(feature = "validation")]
mod effort;
#[cfg(feature = "json-project")]
mod graph;
#[cfg(feature = "json-project")]
mod keyword;
mod kinds;
#[cfg(feature = "json-project")]
mod merged;
mod number;
#[cfg(feature = "validation")]
mod pattern;
#[cfg(feature = "json-project")]
mod print;
#[cfg(feature = "json-project")]
pub(crate) mod read;
mod reading;
#[cfg(feature = "json-project")]
mod sample;
#[cfg(feature = "project")]
pub mod shape;
#[cfg(feature = "json-project")]
pub mod subset;
#[cfg(feature = "validation")]
mod validator;

#[cfg(feature = "project")]
pub(crate) use canonical::canonical;
#[cfg(feature = "json-project")]
pub use graph::{Graph, JsonSchema, NodeId};
pub use kinds::Kinds;
#[cfg(feature = "json-project")]
pub(crate) use merged::Set;
pub use number::Exact;
#[cfg(feature = "validation")]
pub use pattern::Pattern;
#[cfg(feature = "json-project")]
pub use print::Detail;
pub use reading::Reading;
#[cfg(feature = "validation")]
pub use validator::{Validator, Violation, string_format};

/// The draft in which schemas are printed.
pub const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

/// What stands before a definition's name in a printed reference.
pub const DEFINITIONS: &str = "#/$defs/";

/// `name` as one step of a JSON pointer, with its slash.
pub fn pointer_step(name: &str) -> String {
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}
