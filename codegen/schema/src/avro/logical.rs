//! Logical types: which apply where, and which values they can hold.

use std::fmt;

use super::Kind;
use crate::json::{Member, lookup};
use crate::limits::DECIMAL_DIGITS;

/// What a count of time counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// Milliseconds.
    Millis,
    /// Microseconds.
    Micros,
    /// Nanoseconds.
    Nanos,
}

impl TimeUnit {
    /// How many make a second.
    pub const fn per_second(self) -> i64 {
        match self {
            Self::Millis => 1_000,
            Self::Micros => 1_000_000,
            Self::Nanos => 1_000_000_000,
        }
    }
}

/// The meaning that a schema gives to an underlying type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logical {
    /// A decimal of `precision` digits, `scale` of them after the point.
    Decimal {
        /// The most digits.
        precision: u32,
        /// Digits after the point.
        scale: u32,
    },
    /// A decimal that carries its own scale.
    BigDecimal,
    /// A UUID, as text or as 16 bytes.
    Uuid,
    /// Days since 1970.
    Date,
    /// Time since midnight.
    Time(TimeUnit),
    /// An instant.
    Timestamp(TimeUnit),
    /// A date and time in no particular zone.
    LocalTimestamp(TimeUnit),
    /// Months, days and milliseconds.
    Duration,
}

/// Every logical type without parameters, and what it annotates.
const PLAIN: [(&str, Logical, &str); 12] = [
    ("big-decimal", Logical::BigDecimal, "bytes"),
    ("uuid", Logical::Uuid, "a string or a fixed of 16 bytes"),
    ("date", Logical::Date, "an int"),
    ("time-millis", Logical::Time(TimeUnit::Millis), "an int"),
    ("time-micros", Logical::Time(TimeUnit::Micros), "a long"),
    ("timestamp-millis", Logical::Timestamp(TimeUnit::Millis), "a long"),
    ("timestamp-micros", Logical::Timestamp(TimeUnit::Micros), "a long"),
    ("timestamp-nanos", Logical::Timestamp(TimeUnit::Nanos), "a long"),
    ("local-timestamp-millis", Logical::LocalTimestamp(TimeUnit::Millis), "a long"),
    ("local-timestamp-micros", Logical::LocalTimestamp(TimeUnit::Micros), "a long"),
    ("local-timestamp-nanos", Logical::LocalTimestamp(TimeUnit::Nanos), "a long"),
    ("duration", Logical::Duration, "a fixed of 12 bytes"),
];

/// Days either side of 1970 that chrono's types hold, rounded down.
const DAYS_IN_RANGE: i64 = 95_000_000;

impl Logical {
    /// The logical type that `attributes` give to `kind`, whose size is `fixed_size` if it is a
    /// fixed. The error says why one that is named does not apply. Names that other tools have
    /// made up are no error.
    pub(crate) fn read(attributes: &[Member], kind: &Kind, fixed_size: usize) -> Result<Option<Self>, String> {
        let Some(name) = lookup(attributes, "logicalType").and_then(|name| name.as_str()) else { return Ok(None) };
        if name == "decimal" {
            return Self::read_decimal(attributes, kind, fixed_size).map(Some);
        }
        let Some(&(_, logical, base)) = PLAIN.iter().find(|(known, ..)| *known == name) else {
            let known = PLAIN.iter().map(|(known, ..)| *known).chain(["decimal"]);
            return crate::diagnostic::closest(name, known)
                .map_or(Ok(None), |nearest| Err(format!("did you mean `{nearest}`?")));
        };
        let applies = match logical {
            Self::BigDecimal => matches!(kind, Kind::Bytes),
            Self::Uuid => matches!((kind, fixed_size), (Kind::String, _) | (Kind::Fixed(_), 16)),
            Self::Duration => matches!((kind, fixed_size), (Kind::Fixed(_), 12)),
            Self::Date | Self::Time(TimeUnit::Millis) => matches!(kind, Kind::Int),
            _ => matches!(kind, Kind::Long),
        };
        if applies { Ok(Some(logical)) } else { Err(format!("`{name}` annotates {base}")) }
    }

    fn read_decimal(attributes: &[Member], kind: &Kind, fixed_size: usize) -> Result<Self, String> {
        let most_digits = match kind {
            Kind::Bytes => DECIMAL_DIGITS,
            Kind::Fixed(_) => ((8.0 * fixed_size as f64 - 1.0) * std::f64::consts::LOG10_2) as usize,
            _ => return Err("`decimal` annotates bytes or a fixed".to_owned()),
        };
        let most_digits = most_digits.min(DECIMAL_DIGITS) as u32;
        let precision = lookup(attributes, "precision").and_then(|digits| digits.as_number());
        let scale = lookup(attributes, "scale").map_or(Some(0), |digits| digits.as_number());
        match (precision.filter(|digits| (1..=most_digits).contains(digits)), scale) {
            (Some(precision), Some(scale)) if scale <= precision => Ok(Self::Decimal { precision, scale }),
            (Some(precision), _) => Err(format!("give `scale` as a number from 0 to the precision, {precision}")),
            (None, _) => Err(format!("give `precision` as a number from 1 to {most_digits}")),
        }
    }

    /// The value of `logicalType`.
    pub fn name(self) -> &'static str {
        PLAIN.iter().find(|(_, logical, _)| *logical == self).map_or("decimal", |(name, ..)| name)
    }

    /// Whether an underlying number is a value of this type.
    pub fn holds_number(self, number: i64) -> bool {
        match self {
            Self::Date => number.unsigned_abs() <= DAYS_IN_RANGE as u64,
            Self::Time(unit) => (0..86_400 * unit.per_second()).contains(&number),
            Self::Timestamp(unit) | Self::LocalTimestamp(unit) => {
                Self::Date.holds_number(number / unit.per_second() / 86_400)
            }
            _ => false,
        }
    }

    /// Whether underlying bytes, or a string's, are a value of this type.
    pub(crate) fn holds_bytes(self, bytes: &[u8], kind: &Kind) -> bool {
        match self {
            Self::Uuid if matches!(kind, Kind::String) => uuid::Uuid::try_parse_ascii(bytes).is_ok(),
            Self::Decimal { precision, .. } => match (Self::unscaled(bytes), 10u128.checked_pow(precision)) {
                (Some(unscaled), Some(bound)) => unscaled.unsigned_abs() < bound,
                (_, bound) => bound.is_none() && bytes.len() <= DECIMAL_DIGITS,
            },
            Self::BigDecimal => Self::split_big_decimal(bytes).is_ok(),
            _ => true,
        }
    }

    /// The two's-complement integer in a decimal's bytes, if it fits in 128 bits.
    #[inline]
    pub fn unscaled(bytes: &[u8]) -> Option<i128> {
        let sign = bytes.first().map_or(0, |&first| i128::from(first as i8) >> 7);
        bytes.iter().try_fold(sign, |value, &byte| (value >> 119 == sign).then_some(value << 8 | i128::from(byte)))
    }

    /// The bytes of the unscaled integer, and the scale, that a `big-decimal` holds.
    pub fn split_big_decimal(bytes: &[u8]) -> Result<(&[u8], i32), crate::binary::Fault> {
        let mut reader = crate::binary::Reader::new(bytes);
        let (unscaled, scale) = (reader.bytes()?, reader.int()?);
        reader.finish()?;
        if unscaled.len().max(scale.unsigned_abs() as usize) > DECIMAL_DIGITS {
            return Err(crate::binary::Fault::DecimalTooLarge);
        }
        Ok((unscaled, scale))
    }
}

impl fmt::Display for Logical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            other => f.write_str(other.name()),
        }
    }
}
