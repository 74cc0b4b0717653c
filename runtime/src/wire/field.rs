//! The codec that a derive gives to each Rust type.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use super::{
    Array, Boolean, Boxed, Bytes, Date, Describe, Double, Duration, Fixed, Float, Int, Long, MICROS, MILLIS, Map,
    Nullable, Text,
};

/// A type that can be a field of a derived struct. `As` carries what the field's attributes add,
/// down through options and collections to the type that needs it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of an event",
    label = "no Avro type for this",
    note = "for a type of your own, add `#[derive(eventsmith::Avro)]`; to leave the field out, add `#[event(skip)]`",
    note = "a decimal needs `#[event(precision = 12, scale = 2)]`, a `Pii` goes with `#[event(pii)]`, and only a time takes `unit`"
)]
pub trait Field<As = Plain> {
    /// Its codec.
    type Codec: Describe;
    /// The codec of a `Vec` of it, which for `u8` is not an array.
    type List: Describe;
}

/// A field with no attribute that bears on its type.
#[derive(Debug)]
pub enum Plain {}

/// A field with `#[event(pii)]`.
#[derive(Debug)]
pub enum Marked {}

/// A field with `#[event(unit = …)]`.
#[derive(Debug)]
pub enum Unit<const PER_SECOND: i64> {}

macro_rules! fields {
    ($([$($generics:tt)*] $rust:ty, $attribute:ty => $codec:ty;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Field<$attribute> for $rust {
            type Codec = $codec;
            type List = Array<$codec>;
        }
    )+};
}

fields! {
    [] bool, Plain => Boolean;
    [] i8, Plain => Int;
    [] i16, Plain => Int;
    [] i32, Plain => Int;
    [] u16, Plain => Int;
    [] i64, Plain => Long;
    [] u32, Plain => Long;
    [] f32, Plain => Float;
    [] f64, Plain => Double;
    [] char, Plain => Text;
    [] String, Plain => Text;
    [] bytes::Bytes, Plain => Bytes;
    [const N: usize] [u8; N], Plain => Fixed<N>;
    [] uuid::Uuid, Plain => super::Uuid;
    [] Duration, Plain => Duration;
    [] NaiveDate, Plain => Date;
    [] NaiveTime, Plain => super::Time<MICROS>;
    [] NaiveTime, Unit<MILLIS> => super::Time<MILLIS>;
    [] NaiveTime, Unit<MICROS> => super::Time<MICROS>;
    [] DateTime<Utc>, Plain => super::Timestamp<MICROS>;
    [const UNIT: i64] DateTime<Utc>, Unit<UNIT> => super::Timestamp<UNIT>;
    [] NaiveDateTime, Plain => super::LocalTimestamp<MICROS>;
    [const UNIT: i64] NaiveDateTime, Unit<UNIT> => super::LocalTimestamp<UNIT>;
    [const P: u32, const S: u32] rust_decimal::Decimal, super::Decimal<P, S> => super::Decimal<P, S>;
    [] crate::Pii<String>, Marked => super::Personal<Text>;
    [] crate::Pii<Vec<u8>>, Marked => super::Personal<Bytes>;
    [A, T: Field<A>] Vec<T>, A => T::List;
    [A, T: Field<A>] Option<T>, A => Nullable<T::Codec>;
    [A, T: Field<A>] Box<T>, A => Boxed<T::Codec>;
    [A, T: Field<A>] BTreeMap<String, T>, A => Map<T::Codec>;
    [A, T: Field<A>, S] HashMap<String, T, S>, A => Map<T::Codec>;
}

#[cfg(feature = "compact-str")]
fields! {
    [] compact_str::CompactString, Plain => Text;
}

#[cfg(feature = "bigdecimal")]
fields! {
    [] bigdecimal::BigDecimal, Plain => super::BigDecimal;
    [const P: u32, const S: u32] bigdecimal::BigDecimal, super::Decimal<P, S> => super::Decimal<P, S>;
}

#[diagnostic::do_not_recommend]
impl Field for u8 {
    type Codec = Int;
    type List = Bytes;
}
