//! Partition keys, in the bytes that the JVM's serializers write. `docs/wire.md` has the table.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use super::time::{Counted, days};
use super::{
    Boolean, Bytes, Date, Field, Fixed, FixedUuid, Int, LocalTimestamp, Long, MILLIS, Text, Time, Timestamp, Uuid,
};

/// A codec whose values can be part of a key.
#[diagnostic::on_unimplemented(
    message = "this field cannot be a partition key",
    label = "not a key",
    note = "a key is a string, an integer, a UUID, bytes, a date or time, a plain enum, or a newtype of one; never optional, a float or personal data"
)]
pub trait KeyPart<T = Self> {
    /// The name of the encoding. Keys of one encoding and value have the same bytes.
    const ENCODING: &'static str;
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
    pub fn part<C: KeyPart<T>, T>(self, value: &T) -> Self {
        self.write(value, C::write_key)
    }

    #[inline]
    fn write<T>(mut self, value: &T, write: fn(&T, &mut Vec<u8>)) -> Self {
        let start = self.bytes.len();
        write(value, &mut self.bytes);
        if self.composite {
            let length = (self.bytes.len() - start) as u32;
            self.bytes.splice(start..start, length.to_be_bytes());
        }
        self
    }

    /// Adds the `field` of `event`.
    #[inline]
    pub fn field<E, T>(self, field: KeyField<E, T>, event: &E) -> Self {
        self.write((field.reach)(event), field.write)
    }

    /// The key.
    #[inline]
    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

/// The way from an event `E` to a field of its key. A derive cannot name a nested field's type, so
/// it is inferred from the way there.
#[derive(Debug)]
pub struct KeyField<E, T> {
    /// The name of the field's encoding.
    pub encoding: &'static str,
    reach: fn(&E) -> &T,
    write: fn(&T, &mut Vec<u8>),
}

/// A field of the event itself, whose codec is `C`.
pub const fn own_key<C: KeyPart<T>, E, T>(reach: fn(&E) -> &T) -> KeyField<E, T> {
    KeyField { encoding: C::ENCODING, reach, write: C::write_key }
}

/// A field of a nested struct, whose attributes are out of sight.
pub const fn nested_key<E, T: Field<Codec: KeyPart<T>>>(reach: fn(&E) -> &T) -> KeyField<E, T> {
    const { assert!(!T::Codec::HAS_UNIT, "a time in a nested struct cannot be a key; move it into the event") };
    own_key::<T::Codec, E, T>(reach)
}

macro_rules! key_parts {
    ($([$($generics:tt)*] $codec:ty, $rust:ty, $encoding:expr, $has_unit:literal, |$value:ident| $bytes:expr;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> KeyPart<$rust> for $codec {
            const ENCODING: &'static str = $encoding;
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
    [T: AsRef<str>] Text, T, "string", false, |text| text.as_ref().as_bytes();
    [T: AsRef<[u8]>] Bytes, T, "bytes", false, |bytes| bytes.as_ref();
    [const N: usize] Fixed<N>, [u8; N], "bytes", false, |bytes| bytes;
    [T: Copy + Into<i32>] Int, T, "int", false, |number| &(*number).into().to_be_bytes();
    [T: Copy + Into<i64>] Long, T, "long", false, |number| &(*number).into().to_be_bytes();
    [] Boolean, bool, "boolean", false, |flag| &[u8::from(*flag)];
    [] Uuid, uuid::Uuid, "string", false, |id| id.as_hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes();
    [] FixedUuid, uuid::Uuid, "string", false, |id| id.as_hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes();
    [] Date, NaiveDate, "int", false, |date| &days(date).to_be_bytes();
    [const UNIT: i64] Time<UNIT>, NaiveTime, if UNIT == MILLIS { "int" } else { "long" }, true, |time| &Self::count(time).unwrap_or(0).to_be_bytes()[if UNIT == MILLIS { 4 } else { 0 }..];
    [const UNIT: i64] Timestamp<UNIT>, DateTime<Utc>, "long", true, |time| &Self::count(time).unwrap_or(0).to_be_bytes();
    [const UNIT: i64] LocalTimestamp<UNIT>, NaiveDateTime, "long", true, |time| &Self::count(time).unwrap_or(0).to_be_bytes();
}
