//! The emitters. Schema files and derives are both lowered to the descriptions here, so that both
//! get the same code. Emitting cannot fail.

mod codec;
mod event;
mod json;
mod key;
mod topic;

pub use codec::{Branch, Content, Member, Shape, TypeImpls};
pub use event::{EventFormat, EventImpl, KeyField};
#[cfg(feature = "build")]
pub(crate) use json::kinds;
pub use json::{JsonField, JsonImpl, JsonObject, JsonShape, JsonVariant, Presence, json_event};
pub use topic::{Family, TopicStubs};

use crate::names::Ident;
pub use crate::rust::Rust;
use crate::rust::rust;

/// How emitted code reaches the runtime.
#[derive(Clone, Debug)]
pub struct Paths {
    /// The runtime crate.
    pub runtime: Rust,
    /// Its `wire` module.
    pub wire: Rust,
    /// Its `json` module.
    pub json: Rust,
}

impl Paths {
    /// Paths that start at `runtime`.
    pub fn from_crate(runtime: Rust) -> Self {
        Self { wire: rust!("{runtime}::wire", runtime), json: rust!("{runtime}::json", runtime), runtime }
    }
}

const OK: Rust = Rust::ours("::core::result::Result::Ok");
const ERR: Rust = Rust::ours("::core::result::Result::Err");
pub(crate) const SOME: Rust = Rust::ours("::core::option::Option::Some");
pub(crate) const NONE: Rust = Rust::ours("::core::option::Option::None");
pub(crate) const DEFAULT: Rust = Rust::ours("::core::default::Default::default()");

/// Makes the enum `ident` from what its `variant` holds.
pub(crate) fn conversion(ident: &Ident, variant: &Ident, held: &Rust) -> Rust {
    rust!(
        "impl ::core::convert::From<{held}> for {ident} {{
            fn from(value: {held}) -> Self {{
                Self::{variant}(value)
            }}
        }}",
        ident,
        variant,
        held,
    )
}
