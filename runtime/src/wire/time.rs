//! Codecs for dates, times and durations.
//!
//! What is finer than a field's unit is cut off, towards the past, as the JVM's Avro does: a clock
//! reading can then be stored in any of them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Utc};

use super::scalars::{codecs, scalar};
use super::{Decode, Describe, Encode, Fault, Reader, Result, SchemaText, Source, Writer};

/// Milliseconds in a second.
pub const MILLIS: i64 = 1_000;
/// Microseconds in a second.
pub const MICROS: i64 = 1_000_000;
/// Nanoseconds in a second.
pub const NANOS: i64 = 1_000_000_000;

/// 1970-01-01, counted from the year 1.
const EPOCH_DAY: i32 = 719_163;

codecs! {
    /// A `date`.
    Date = r#"{"type":"int","logicalType":"date"}"#;
}

pub(super) fn days(date: &NaiveDate) -> i32 {
    date.num_days_from_ce() - EPOCH_DAY
}

scalar!(Date, NaiveDate, |value, out| out.long(days(value).into()), |input, _| {
    input.int()?.checked_add(EPOCH_DAY).and_then(NaiveDate::from_num_days_from_ce_opt).ok_or(Fault::TimeOutOfRange)
});

/// A time that is stored as a count of units, of which `UNIT` make a second.
pub(super) trait Counted<T>: Describe {
    fn count(value: &T) -> Option<i64>;
    fn from_count(count: i64) -> Option<T>;
}

/// A leap second has no count of its own, and is stored as the last moment of the second before.
#[cfg_attr(not(debug_assertions), inline(always))]
fn count<const UNIT: i64>(seconds: i64, nanos: u32) -> Option<i64> {
    let fraction = i64::from(nanos).min(NANOS - 1) / (NANOS / UNIT);
    i64::try_from(i128::from(seconds) * i128::from(UNIT) + i128::from(fraction)).ok()
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn instant<const UNIT: i64>(count: i64) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp(count.div_euclid(UNIT), (count.rem_euclid(UNIT) * (NANOS / UNIT)) as u32)
}

macro_rules! counted {
    ($(#[doc = $doc:literal])+ $codec:ident, $name:literal, $rust:ty, |$value:ident| $count:expr, |$number:ident| $back:expr) => {
        $(#[doc = $doc])+
        #[derive(Debug)]
        pub enum $codec<const UNIT: i64> {}

        impl<const UNIT: i64> Describe for $codec<UNIT> {
            fn describe(schema: &mut SchemaText) {
                let unit = match UNIT {
                    MILLIS => "millis",
                    MICROS => "micros",
                    _ => "nanos",
                };
                let underlying = if $name == "time" && UNIT == MILLIS { "int" } else { "long" };
                schema.push(&format!(r#"{{"type":"{underlying}","logicalType":"{}-{unit}"}}"#, $name));
            }
        }

        impl<const UNIT: i64> Counted<$rust> for $codec<UNIT> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn count($value: &$rust) -> Option<i64> {
                $count
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn from_count($number: i64) -> Option<$rust> {
                $back
            }
        }

        impl<const UNIT: i64> Encode<$rust> for $codec<UNIT> {
            #[inline]
            fn write(value: &$rust, out: &mut Writer) -> Result {
                out.long(Self::count(value).ok_or(Fault::TimeOutOfRange)?);
                Ok(())
            }
        }

        impl<'a, const UNIT: i64> Decode<'a, $rust> for $codec<UNIT> {
            #[inline]
            fn read(input: &mut Reader<'a>, _: impl Source<'a>) -> Result<$rust> {
                Self::from_count(input.long()?).ok_or(Fault::TimeOutOfRange)
            }
        }
    };
}

counted! {
    /// A `time-millis` or a `time-micros`.
    Time, "time", NaiveTime,
    |time| count::<UNIT>(time.num_seconds_from_midnight().into(), time.nanosecond()),
    |number| Some(instant::<UNIT>(number).filter(|_| (0..86_400 * UNIT).contains(&number))?.time())
}

counted! {
    /// A `timestamp-millis`, `timestamp-micros` or `timestamp-nanos`.
    Timestamp, "timestamp", DateTime<Utc>,
    |time| count::<UNIT>(time.timestamp(), time.timestamp_subsec_nanos()),
    |number| instant::<UNIT>(number)
}

counted! {
    /// A `local-timestamp-millis`, `local-timestamp-micros` or `local-timestamp-nanos`.
    LocalTimestamp, "local-timestamp", NaiveDateTime,
    |time| Timestamp::<UNIT>::count(&time.and_utc()),
    |number| Some(instant::<UNIT>(number)?.naive_utc())
}

/// Avro's `duration`. Its parts stay apart, since months and days vary in length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Duration {
    /// Months.
    pub months: u32,
    /// Days.
    pub days: u32,
    /// Milliseconds.
    pub millis: u32,
}

impl Describe for Duration {
    fn describe(schema: &mut SchemaText) {
        schema.fixed::<Self>("Duration", 12, r#","logicalType":"duration""#);
    }
}

scalar!(
    Duration,
    Duration,
    |value, out| out.raw([value.months, value.days, value.millis].map(u32::to_le_bytes).as_flattened()),
    |input, _| {
        let mut part = || input.fixed().map(|bytes| u32::from_le_bytes(*bytes));
        Ok(Duration { months: part()?, days: part()?, millis: part()? })
    }
);

macro_rules! in_units {
    ($($alias:ident = $codec:ty,)+) => {$(
        #[doc = concat!("A `", stringify!($codec), "`.")]
        pub type $alias = $codec;
    )+};
}

in_units! {
    TimeMillis = Time<MILLIS>,
    TimeMicros = Time<MICROS>,
    TimestampMillis = Timestamp<MILLIS>,
    TimestampMicros = Timestamp<MICROS>,
    TimestampNanos = Timestamp<NANOS>,
    LocalTimestampMillis = LocalTimestamp<MILLIS>,
    LocalTimestampMicros = LocalTimestamp<MICROS>,
    LocalTimestampNanos = LocalTimestamp<NANOS>,
}
