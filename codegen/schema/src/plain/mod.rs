//! Plain JSON to and from Avro datums, for people and for tools.
//!
//! Logical types are written as people write them, and a union's value stands bare unless that
//! would be ambiguous. `docs/commands.md` has the table. Decoding and encoding again loses nothing.

mod decode;
mod encode;
mod logical;

pub use decode::{decode, to_json};
pub use encode::{Mismatch, encode};

use crate::avro::{Kind, Logical, Node};

/// The kinds of JSON value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// Whether [`encode`] takes any JSON of this shape as a `node`, inside a union.
fn accepts(node: &Node, shape: Shape) -> bool {
    match (&node.kind, node.logical) {
        (_, Some(Logical::Duration)) | (Kind::Record(_) | Kind::Map(_), _) => shape == Shape::Object,
        (_, Some(Logical::Uuid)) => shape == Shape::String,
        // Floats take a string for NaN and the infinities, which `decode` always wraps.
        (_, Some(_)) => matches!(shape, Shape::String | Shape::Number),
        (Kind::Int | Kind::Long | Kind::Float | Kind::Double, _) => shape == Shape::Number,
        (Kind::Bytes | Kind::String | Kind::Enum(_) | Kind::Fixed(_), _) => shape == Shape::String,
        (Kind::Null, _) => shape == Shape::Null,
        (Kind::Boolean, _) => shape == Shape::Boolean,
        (Kind::Array(_), _) => shape == Shape::Array,
        (Kind::Union(_), _) => false,
    }
}

/// The branch that `{"key": …}` names: by its full name, or by a short name that only it has.
fn named_branch(types: &crate::avro::Types, branches: &[Node], key: &str) -> Option<usize> {
    branches.iter().position(|branch| types.branch_name(branch) == key).or_else(|| {
        let mut short =
            (0..branches.len()).filter(|&index| branches[index].id().is_some_and(|id| types[id].name.short() == key));
        short.next().filter(|_| short.next().is_none())
    })
}
