//! Dates, times and decimals as text.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Timelike, Utc};
use num_bigint::{BigInt, Sign};

use crate::avro::{Logical, TimeUnit};
use crate::limits::DECIMAL_DIGITS;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// `number` in ISO 8601, unless it is out of range.
pub(super) fn time_to_text(logical: Logical, number: i64) -> Option<String> {
    let instant = |unit: TimeUnit| {
        let nanos = number.rem_euclid(unit.per_second()) * (NANOS_PER_SECOND / unit.per_second());
        DateTime::<Utc>::from_timestamp(number.div_euclid(unit.per_second()), nanos as u32)
    };
    Some(match Some(logical).filter(|logical| logical.holds_number(number))? {
        Logical::Date => DateTime::<Utc>::from_timestamp(number * SECONDS_PER_DAY, 0)?.date_naive().to_string(),
        Logical::Time(unit) => instant(unit)?.time().to_string(),
        Logical::Timestamp(unit) => instant(unit)?.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        Logical::LocalTimestamp(unit) => format!("{:?}", instant(unit)?.naive_utc()),
        _ => return None,
    })
}

/// The number for an ISO 8601 `text`. The error says what was expected.
pub(super) fn time_from_text(logical: Logical, text: &str) -> Result<i64, &'static str> {
    let count = |seconds: i64, nanos: u32, unit: TimeUnit| {
        let nanos_per_unit = NANOS_PER_SECOND / unit.per_second();
        if i64::from(nanos) >= NANOS_PER_SECOND {
            return Err("a time that is not a leap second");
        }
        if i64::from(nanos) % nanos_per_unit != 0 {
            return Err("a time no finer than the type's unit");
        }
        let count = i128::from(seconds) * i128::from(unit.per_second()) + i128::from(i64::from(nanos) / nanos_per_unit);
        i64::try_from(count).map_err(|_| "a time within the type's range")
    };
    let since_epoch = |instant: DateTime<Utc>, unit| count(instant.timestamp(), instant.timestamp_subsec_nanos(), unit);
    match logical {
        Logical::Time(unit) => {
            let time: NaiveTime = text.parse().map_err(|_| "a time such as 09:30:00")?;
            count(time.num_seconds_from_midnight().into(), time.nanosecond(), unit)
        }
        Logical::Timestamp(unit) => {
            since_epoch(text.parse().map_err(|_| "an instant with its zone, such as 2025-01-31T09:30:00Z")?, unit)
        }
        Logical::LocalTimestamp(unit) => since_epoch(
            text.parse::<NaiveDateTime>()
                .map_err(|_| "a date and time with no zone, such as 2025-01-31T09:30:00")?
                .and_utc(),
            unit,
        ),
        _ => {
            let date: NaiveDate = text.parse().map_err(|_| "a date such as 2025-01-31")?;
            Ok(date.and_time(NaiveTime::MIN).and_utc().timestamp() / SECONDS_PER_DAY)
        }
    }
}

/// A decimal with exactly `scale` places. A negative scale is written as an exponent.
pub(super) fn decimal_to_text(unscaled: &[u8], scale: i64) -> String {
    let unscaled = BigInt::from_signed_bytes_be(unscaled);
    let Ok(places @ 1..) = usize::try_from(scale) else {
        return if scale == 0 { unscaled.to_string() } else { format!("{unscaled}e{}", -scale) };
    };
    let digits = format!("{:01$}", unscaled.magnitude(), places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    format!("{}{whole}.{fraction}", if unscaled.sign() == Sign::Minus { "-" } else { "" })
}

/// The unscaled integer and the scale of a decimal as written.
pub(super) fn decimal_from_text(text: &str) -> Option<(BigInt, i64)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
    let plain_digits =
        whole.trim_start_matches(['-', '+']).bytes().chain(fraction.bytes()).all(|digit| digit.is_ascii_digit());
    let within_limit = mantissa.len() <= 3 * DECIMAL_DIGITS && scale.unsigned_abs() <= DECIMAL_DIGITS as u64;
    Some(((plain_digits && within_limit).then(|| format!("{whole}{fraction}"))?.parse().ok()?, scale))
}

/// The unscaled integer of `text` at `scale`, if it fits without rounding.
pub(super) fn rescale(text: &str, precision: u32, scale: u32) -> Option<BigInt> {
    let (unscaled, written_scale) = decimal_from_text(text)?;
    let shift = i64::from(scale) - written_scale;
    let factor = BigInt::from(10).pow(shift.unsigned_abs() as u32);
    let exact = if shift >= 0 {
        unscaled * factor
    } else {
        (&unscaled % &factor == BigInt::ZERO).then(|| unscaled / factor)?
    };
    (exact.magnitude() < BigInt::from(10).pow(precision).magnitude()).then_some(exact)
}
