//! Reads Avro primitives from a slice, within limits.

use super::{Fault, text};
use crate::limits::{EMPTY_ITEMS, VALUE_DEPTH};

/// What an array or map item takes from the budget. A field of no width takes 1.
const ITEM_COST: usize = 16;

/// A cursor over one encoded value.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    /// Work still allowed. It starts in proportion to the input, so that a few bytes which declare
    /// many items cost neither time nor memory.
    budget: usize,
    depth: usize,
    records: usize,
}

impl<'a> Reader<'a> {
    /// Starts at the first byte.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, budget: (bytes.len() + EMPTY_ITEMS).saturating_mul(ITEM_COST), depth: 0, records: 0 }
    }

    /// What has not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Goes on reading from `bytes`, and gives what was left, to come back to.
    #[inline]
    pub fn jump(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        std::mem::replace(&mut self.rest, bytes)
    }

    /// Runs `read` on a copy of this reader, and goes on from where that got to. A function that is
    /// not inlined is given the copy, so that its caller can keep the reader in registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn aside<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = Self { ..*self };
        let outcome = read(&mut copy);
        (self.rest, self.budget) = (copy.rest, copy.budget);
        outcome
    }

    /// Fails unless everything has been read.
    #[inline]
    pub fn finish(&self) -> Result<(), Fault> {
        if self.rest.is_empty() { Ok(()) } else { Err(Fault::TrailingBytes) }
    }

    /// Steps into a container or a recursive record.
    #[inline]
    pub fn descend(&mut self) -> Result<(), Fault> {
        self.depth += 1;
        if self.depth > VALUE_DEPTH { Err(Fault::TooDeep) } else { Ok(()) }
    }

    /// Steps back out.
    #[inline]
    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Steps into a record, for a walk that cannot tell which records are recursive. The bound is
    /// looser, so that such a walk accepts what generated code does.
    #[inline]
    pub(crate) fn enter_record(&mut self) -> Result<(), Fault> {
        self.records += 1;
        if self.records > 2 * VALUE_DEPTH { Err(Fault::TooDeep) } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn leave_record(&mut self) {
        self.records -= 1;
    }

    /// Accounts for work that used up no input.
    #[inline]
    pub(crate) fn charge(&mut self, cost: usize) -> Result<(), Fault> {
        self.budget = self.budget.checked_sub(cost).ok_or(Fault::TooManyItems)?;
        Ok(())
    }

    /// The next `length` bytes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        let (taken, rest) = self.rest.split_at_checked(length).ok_or(Fault::Truncated)?;
        self.rest = rest;
        Ok(taken)
    }

    /// A `fixed` of `N` bytes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fixed<const N: usize>(&mut self) -> Result<&'a [u8; N], Fault> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(Fault::Truncated)?;
        self.rest = rest;
        Ok(taken)
    }

    /// A `boolean`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn boolean(&mut self) -> Result<bool, Fault> {
        match self.fixed()? {
            [0] => Ok(false),
            [1] => Ok(true),
            _ => Err(Fault::InvalidBoolean),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn varint(&mut self) -> Result<u64, Fault> {
        match *self.rest {
            [low @ ..0x80, ref rest @ ..] => {
                self.rest = rest;
                Ok(low.into())
            }
            [low, high @ ..0x80, ref rest @ ..] => {
                self.rest = rest;
                Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
            }
            _ => {
                let (value, length) = long_varint(self.rest);
                if length > 10 {
                    return Err(if self.rest.len() < 10 { Fault::Truncated } else { Fault::Overflow });
                }
                self.take(length)?;
                Ok(value)
            }
        }
    }

    /// A `long`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn long(&mut self) -> Result<i64, Fault> {
        let zigzag = self.varint()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// An `int`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn int(&mut self) -> Result<i32, Fault> {
        i32::try_from(self.long()?).map_err(|_| Fault::Overflow)
    }

    /// A `float`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn float(&mut self) -> Result<f32, Fault> {
        Ok(f32::from_le_bytes(*self.fixed()?))
    }

    /// A `double`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn double(&mut self) -> Result<f64, Fault> {
        Ok(f64::from_le_bytes(*self.fixed()?))
    }

    /// The number of a branch or a symbol. A negative one comes out too large for any.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn index(&mut self) -> Result<usize, Fault> {
        Ok(usize::try_from(self.varint()?.rotate_right(1)).unwrap_or(usize::MAX))
    }

    /// A `bytes`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn bytes(&mut self) -> Result<&'a [u8], Fault> {
        let length = self.index()?;
        self.take(length).map_err(|fault| if length > isize::MAX as usize { Fault::NegativeLength } else { fault })
    }

    /// A `string`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn string(&mut self) -> Result<&'a str, Fault> {
        text::validate(self.bytes()?)
    }

    /// How many items the next block of an array or map holds. Zero ends it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn block(&mut self) -> Result<usize, Fault> {
        let count = self.long()?;
        if count < 0 {
            // The block's size in bytes, which only helps a reader that trusts it.
            self.long()?;
        }
        let count = usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX);
        self.charge(count.saturating_mul(ITEM_COST))?;
        Ok(count)
    }

    /// Calls `item` once for each item of an array or entry of a map.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.descend()?;
        while let count @ 1.. = self.block()? {
            for _ in 0..count {
                item(self)?;
            }
        }
        self.ascend();
        Ok(())
    }
}

/// The varint at the start of `bytes`, and its length, which is above 10 if there is none.
/// Plain integers come back in registers, where a `Result` would not.
#[inline(never)]
fn long_varint(bytes: &[u8]) -> (u64, usize) {
    if let Some(word) = bytes.first_chunk().map(|word| u64::from_le_bytes(*word)) {
        let stops = !word & 0x8080_8080_8080_8080;
        if stops != 0 {
            // Keep the bytes up to the first without a continuation bit, then close up the gaps.
            let bits = word & (stops ^ (stops - 1));
            let bits = (bits & 0x007f_007f_007f_007f) | (bits & 0x7f00_7f00_7f00_7f00) >> 1;
            let bits = (bits & 0x0000_3fff_0000_3fff) | (bits & 0x3fff_0000_3fff_0000) >> 2;
            let bits = (bits & 0x0000_0000_0fff_ffff) | (bits & 0x0fff_ffff_0000_0000) >> 4;
            return (bits, stops.trailing_zeros() as usize / 8 + 1);
        }
    }
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        // The tenth byte has room for one bit.
        if byte < if index == 9 { 2 } else { 0x80 } {
            return (value, index + 1);
        }
    }
    (0, usize::MAX)
}
