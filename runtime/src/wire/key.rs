//! Partition keys, in the bytes that the JVM's serializers write. `docs/wire.md` has the table.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use super::time::{Counted, days};
use super::{
    Boolean, Bytes, Date, Field, Fixed, FixedUuid, Int, LocalTimestamp, Long, MILLIS, Text, Time, Timestamp, Uuid,
};

/// A codec whose values can be part of a key.
#[diagnostic::on_unimplemented(
    message = "`{T}` cannot be a partition key",
    label = "not a key",
    note = "a key is a string, an integer, a UUID, bytes, a date or time, a plain enum, or a newtype of one; never optional, a float or personal data"
)]
pub trait KeyPart<T = Self> {
    /// Whether the bytes depend on a unit that the Rust type does not tell.
    const HAS_UNIT: bool = false;

    /// Appends the bytes.
    fn write_key(value: &T, key: &mut Vec<u8>);
}

/// A key being written.
#[derive(Debug)]
pub struct Key {
    bytes: Vec<u8>,
    composite: bool,
}

impl Key {
    /// Starts a key of `parts` fields.
    #[inline]
    pub fn of(parts: usize) -> Self {
        Self { bytes: Vec::new(), composite: parts > 1 }
    }

    /// Adds a field. Among several, each has its length before it, so that no two keys run together.
    #[inline]
    pub fn part<C: KeyPart<T>, T>(mut self, value: &T) -> Self {
        let start = self.bytes.len();
        C::write_key(value, &mut self.bytes);
        if self.composite {
            let length = (self.bytes.len() - start) as u32;
            self.bytes.splice(start..start, length.to_be_bytes());
        }
        self
    }

    /// Adds a field of a nested struct, whose attributes a derive cannot see.
    #[inline]
    pub fn nested<T: Field<Codec: KeyPart<T>>>(self, value: &T) -> Self {
        const { assert!(!T::Codec::HAS_UNIT, "a time in a nested struct cannot be a key; move it into the event") };
        self.part::<T::Codec, T>(value)
    }

    /// The key.
    #[inline]
    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

macro_rules! key_parts {
    ($([$($generics:tt)*] $codec:ty, $rust:ty, $has_unit:literal, |$value:ident| $bytes:expr;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> KeyPart<$rust> for $codec {
            const HAS_UNIT: bool = $has_unit;

            #[inline]
            fn write_key($value: &$rust, key: &mut Vec<u8>) {
                key.extend_from_slice($bytes);
            }
        }
    )+};
}

// A time that has no count cannot be encoded, so its key is never sent.
key_parts! {
    [T: AsRef<str>] Text, T, false, |text| text.as_ref().as_bytes();
    [T: AsRef<[u8]>] Bytes, T, false, |bytes| bytes.as_ref();
    [const N: usize] Fixed<N>, [u8; N], false, |bytes| bytes;
    [T: Copy + Into<i32>] Int, T, false, |number| &(*number).into().to_be_bytes();
    [T: Copy + Into<i64>] Long, T, false, |number| &(*number).into().to_be_bytes();
    [] Boolean, bool, false, |flag| &[u8::from(*flag)];
    [] Uuid, uuid::Uuid, false, |id| id.as_hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes();
    [] FixedUuid, uuid::Uuid, false, |id| id.as_hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes();
    [] Date, NaiveDate, false, |date| &days(date).to_be_bytes();
    [const UNIT: i64] Time<UNIT>, NaiveTime, true, |time| &Self::count(time).unwrap_or(0).to_be_bytes()[if UNIT == MILLIS { 4 } else { 0 }..];
    [const UNIT: i64] Timestamp<UNIT>, DateTime<Utc>, true, |time| &Self::count(time).unwrap_or(0).to_be_bytes();
    [const UNIT: i64] LocalTimestamp<UNIT>, NaiveDateTime, true, |time| &Self::count(time).unwrap_or(0).to_be_bytes();
}
