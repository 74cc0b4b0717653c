//! Writes Avro primitives to a buffer.

use std::mem::MaybeUninit;

use super::Fault;
use crate::limits::{EMPTY_ITEMS, VALUE_DEPTH};

/// Appends one value to a buffer. It keeps a [`Reader`](super::Reader)'s limits, so that what is
/// written can be read.
#[derive(Debug, Default)]
pub struct Writer {
    buffer: Vec<u8>,
    items: usize,
    depth: usize,
}

impl Writer {
    /// Appends to `buffer`.
    #[inline]
    pub fn new(buffer: Vec<u8>) -> Self {
        Self { buffer, items: 0, depth: 0 }
    }

    /// The buffer, with all that was written.
    #[inline]
    pub fn into_bytes(self) -> Vec<u8> {
        self.buffer
    }

    /// The buffer so far.
    #[inline]
    pub fn written(&self) -> &[u8] {
        &self.buffer
    }

    /// Fails if the value that began at offset `start` has more items than a reader accepts.
    #[inline]
    pub fn finish(&self, start: usize) -> Result<(), Fault> {
        if self.items > self.buffer.len() - start + EMPTY_ITEMS { Err(Fault::TooManyItems) } else { Ok(()) }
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

    /// Bytes as they are: a `fixed`, or a value that is already encoded.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// A `boolean`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn boolean(&mut self, value: bool) {
        self.buffer.push(value.into());
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn varint(&mut self, value: u64) {
        if value < 0x80 {
            self.buffer.push(value as u8);
        } else if value < 1 << 14 {
            self.raw(&[value as u8 | 0x80, (value >> 7) as u8]);
        } else {
            self.long_varint(value);
        }
    }

    /// Spreads seven bits to a byte all at once, stores the whole word, and takes back the excess.
    #[inline(never)]
    fn long_varint(&mut self, value: u64) {
        const CONTINUATIONS: u64 = 0x8080_8080_8080_8080;
        let bits = (value & 0x0000_0000_0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
        let bits = (bits & 0x0000_3fff_0000_3fff) | (bits & 0x0fff_c000_0fff_c000) << 2;
        let bits = (bits & 0x007f_007f_007f_007f) | (bits & 0x3f80_3f80_3f80_3f80) << 1;
        match value >> 56 {
            0 => {
                let unused = bits.leading_zeros() as usize / 8;
                let end = self.buffer.len() + 8 - unused;
                self.raw(&(bits | CONTINUATIONS >> 8 >> (8 * unused)).to_le_bytes());
                self.buffer.truncate(end);
            }
            top => {
                self.raw(&(bits | CONTINUATIONS).to_le_bytes());
                self.raw(&[top as u8, 1][..1 + (top >> 7) as usize]);
            }
        }
    }

    /// A `long` or an `int`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn long(&mut self, value: i64) {
        self.varint(((value << 1) ^ (value >> 63)) as u64);
    }

    /// A length, or the number of a branch or a symbol.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn index(&mut self, index: usize) {
        self.varint((index as u64) << 1);
    }

    /// A `float`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn float(&mut self, value: f32) {
        self.raw(&value.to_le_bytes());
    }

    /// A `double`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn double(&mut self, value: f64) {
        self.raw(&value.to_le_bytes());
    }

    /// A `bytes` or a `string`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn bytes(&mut self, bytes: &[u8]) {
        let (length, end) = (bytes.len(), self.buffer.len() + 1 + bytes.len());
        // Ids and names take no call. All else does, since this is repeated for every field.
        let (8..=32, Some((prefix, room))) =
            (length, self.buffer.spare_capacity_mut().first_chunk_mut::<33>().and_then(|room| room.split_first_mut()))
        else {
            return self.other_bytes(bytes);
        };
        prefix.write((length << 1) as u8);
        if length < 16 {
            copy_ends::<8>(bytes, &mut room[..length])
        } else {
            copy_ends::<16>(bytes, &mut room[..length])
        }
        // SAFETY: the length's byte is written above, and `copy_ends` has from `N` to `2 * N` bytes.
        unsafe { self.buffer.set_len(end) };
    }

    #[inline(never)]
    fn other_bytes(&mut self, bytes: &[u8]) {
        self.index(bytes.len());
        self.raw(bytes);
    }

    /// An array or a map, as one block, with `write` called for each item.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn items<I: ExactSizeIterator, E: From<Fault>>(
        &mut self,
        items: I,
        mut write: impl FnMut(I::Item, &mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.descend()?;
        if items.len() > 0 {
            self.items = self.items.saturating_add(items.len());
            self.index(items.len());
            for item in items {
                write(item, self)?;
            }
        }
        self.buffer.push(0);
        self.ascend();
        Ok(())
    }
}

/// Copies the first and the last `N` bytes, which overlap and so cover up to `2 * N`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn copy_ends<const N: usize>(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    if let (Some(first), Some(last)) = (from.first_chunk::<N>(), from.last_chunk::<N>()) {
        to[..N].copy_from_slice(&first.map(MaybeUninit::new));
        to[from.len() - N..].copy_from_slice(&last.map(MaybeUninit::new));
    }
}

#[cfg(test)]
mod tests {
    use super::super::Reader;
    use super::*;

    #[test]
    fn bytes_of_every_length_are_copied_whole() {
        for length in 0..=200 {
            let (bytes, mut writer): (Vec<u8>, _) = ((1..=length).collect(), Writer::new(Vec::with_capacity(33)));
            writer.bytes(&bytes);
            let mut reader = Reader::new(writer.written());
            assert_eq!((reader.bytes(), reader.finish()), (Ok(bytes.as_slice()), Ok(())));
        }
    }

    #[test]
    fn longs_of_every_length_match_the_bytewise_encoding() {
        let edges = (0..64).flat_map(|shift| [-1, 0, 1].map(|step| (1i64 << shift).wrapping_add(step)));
        for value in edges.flat_map(|value| [value, value.wrapping_neg()]) {
            let mut expected = Vec::new();
            let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
            while zigzag >= 0x80 {
                expected.push(zigzag as u8 | 0x80);
                zigzag >>= 7;
            }
            expected.push(zigzag as u8);

            let mut writer = Writer::default();
            writer.long(value);
            assert_eq!(writer.written(), expected);
            // With bytes behind it the reader takes its word-at-a-time path.
            for padding in [0, 9] {
                let bytes = [expected.clone(), vec![0xff; padding]].concat();
                let mut reader = Reader::new(&bytes);
                assert_eq!((reader.long(), reader.rest().len()), (Ok(value), padding));
            }
            let cut = &expected[..expected.len() - 1];
            assert_eq!(Reader::new(cut).long(), Err(Fault::Truncated));
        }
    }
}
