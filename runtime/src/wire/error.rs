//! Errors of encoding and decoding. They name a place and a cause, and never quote the data.

use eventsmith_schema::avro::{Place, Schema, locate};
use eventsmith_schema::resolve::Plan;

use super::Fault;

/// Bytes that are not a value of the schema.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct DecodeError(Box<Detail>);

/// A value that its schema cannot hold.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct EncodeError(Box<Detail>);

#[derive(Clone, Debug)]
struct Detail {
    fault: Fault,
    place: Place,
    message: String,
}

fn subject(schema: &Schema, place: &Place) -> String {
    let name = schema.types().describe(schema.root());
    if place.path.is_empty() { name } else { format!("`{}` of {name}", place.path) }
}

impl DecodeError {
    /// The error for `fault`, met with `unread` of `bytes` left, which were written with `schema`.
    #[cold]
    #[doc(hidden)]
    pub fn new(fault: Fault, schema: &Schema, bytes: &[u8], unread: usize) -> Self {
        let until = if fault.is_structural() { usize::MAX } else { bytes.len().saturating_sub(unread) };
        Self::at(fault, schema, locate(schema, bytes, until), &fault.to_string())
    }

    /// The same, where the bytes were being read under `plan`.
    #[cold]
    #[doc(hidden)]
    pub fn planned(fault: Fault, plan: &Plan, bytes: &[u8], unread: usize) -> Self {
        let (place, cause) = plan.explain(fault, bytes, bytes.len().saturating_sub(unread));
        Self::at(fault, plan.reader(), place, &cause)
    }

    fn at(fault: Fault, schema: &Schema, place: Place, cause: &str) -> Self {
        let message = format!("cannot decode {} at byte {}: {cause}", subject(schema, &place), place.offset);
        Self(Box::new(Detail { fault, place, message }))
    }

    /// The cause.
    pub fn fault(&self) -> Fault {
        self.0.fault
    }

    /// The way to the value at fault, such as `items[2].price`.
    pub fn path(&self) -> &str {
        &self.0.place.path
    }

    /// Where that value starts.
    pub fn offset(&self) -> usize {
        self.0.place.offset
    }
}

impl EncodeError {
    /// What was `written` ends where the value at fault would have begun.
    #[cold]
    pub(super) fn new(fault: Fault, schema: &Schema, written: &[u8]) -> Self {
        let place = locate(schema, written, usize::MAX);
        Self(Box::new(Detail { fault, message: format!("cannot encode {}: {fault}", subject(schema, &place)), place }))
    }

    /// The cause.
    pub fn fault(&self) -> Fault {
        self.0.fault
    }

    /// The way to the value at fault, such as `items[2].price`.
    pub fn path(&self) -> &str {
        &self.0.place.path
    }
}

/// Text that is none of an enum's symbols.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a symbol of this enum")]
pub struct UnknownSymbol(pub String);
