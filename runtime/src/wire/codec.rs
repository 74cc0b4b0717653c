//! The traits of a codec.

use super::{Fault, Reader, Result, SchemaText, Source, Writer};

/// The position of null in a union that has none.
pub const NO_NULL: usize = usize::MAX;

/// A codec's schema.
pub trait Describe {
    /// How many branches it brings to a union. Only a union brings other than one.
    const BRANCHES: usize = 1;
    /// Whether null is among its values, so that it cannot stand in an `Option`.
    const HAS_NULL: bool = false;

    /// Whether it is a record, which has a quicker way to follow the usual plan.
    const IS_RECORD: bool = false;

    /// Writes the schema.
    fn describe(schema: &mut SchemaText);
}

/// Writes a `T`.
pub trait Encode<T = Self>: Describe {
    /// Writes `value`.
    fn write(value: &T, out: &mut Writer) -> Result;

    /// Writes `value` with its branch number, in a union that has null at `null`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write_branch(value: &T, out: &mut Writer, null: usize) -> Result {
        write_index(0, out, null);
        Self::write(value, out)
    }
}

/// Writes the schema of the codec `C`.
pub fn describe<C: Describe>(schema: &mut SchemaText) {
    schema.nested(C::describe, std::any::type_name::<C>());
}

/// Writes `value` with the codec `C`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn write<C: Encode<T>, T>(value: &T, out: &mut Writer) -> Result {
    C::write(value, out)
}

/// Writes the number of the branch that is at `index` when null is not counted.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn write_index(index: usize, out: &mut Writer, null: usize) {
    out.index(index + usize::from(index >= null));
}

/// Reads a `T`, which may borrow from the input.
pub trait Decode<'a, T = Self>: Describe {
    /// Reads a value that was written as `from` says.
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<T>;

    /// Reads into `value`, keeping what it has allocated.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_into(value: &mut T, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        *value = Self::read(input, from)?;
        Ok(())
    }

    /// Reads the branch that is at `index` when null is not counted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_branch(index: usize, input: &mut Reader<'a>, from: impl Source<'a>) -> Result<T> {
        if index == 0 { from.read::<Self, T>(input) } else { Err(Fault::InvalidBranch) }
    }

    /// Reads that branch into `value`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_branch_into(value: &mut T, index: usize, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        if index == 0 { from.read_into::<Self, T>(value, input) } else { Err(Fault::InvalidBranch) }
    }
}
