//! Lowers the types of JSON Schemas to their Rust declarations and to the descriptions of their codecs.

mod items;
mod names;
mod statics;
mod ty;

pub(super) use items::Lowering;
pub(super) use names::JsonLayout;
pub(super) use statics::{SHARED_MODULE, Statics};
