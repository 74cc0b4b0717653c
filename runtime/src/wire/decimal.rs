//! Codecs for decimals. An amount that does not fit its field is refused, never rounded.

use eventsmith_schema::avro::Logical;

use super::{Decode, Describe, Encode, Fault, Reader, Result, SchemaText, Source, Writer};

/// A `decimal`, in `bytes` or, if `SIZE` is not 0, in a `fixed` of that size.
#[derive(Debug)]
pub enum Decimal<const PRECISION: u32, const SCALE: u32, const SIZE: usize = 0> {}

impl<const PRECISION: u32, const SCALE: u32, const SIZE: usize> Describe for Decimal<PRECISION, SCALE, SIZE> {
    fn describe(schema: &mut SchemaText) {
        let logical = format!(r#","logicalType":"decimal","precision":{PRECISION},"scale":{SCALE}"#);
        match SIZE {
            0 => schema.push(&format!(r#"{{"type":"bytes"{logical}}}"#)),
            _ => schema.fixed::<Self>(&format!("Decimal{PRECISION}_{SCALE}"), SIZE, &logical),
        }
    }
}

impl<const PRECISION: u32, const SCALE: u32, const SIZE: usize> Decimal<PRECISION, SCALE, SIZE> {
    /// Writes a two's-complement integer that is within the precision, and so within `SIZE`.
    #[inline]
    fn write_unscaled(digits: &[u8], out: &mut Writer) -> Result {
        if SIZE == 0 {
            out.bytes(digits);
        } else {
            let sign = if digits[0] < 0x80 { 0 } else { 0xff };
            out.raw([sign; SIZE].get(digits.len()..).ok_or(Fault::DecimalTooLarge)?);
            out.raw(digits);
        }
        Ok(())
    }

    #[inline]
    fn read_unscaled<'a>(input: &mut Reader<'a>) -> Result<&'a [u8]> {
        if SIZE == 0 { input.bytes() } else { input.take(SIZE) }
    }
}

impl<const PRECISION: u32, const SCALE: u32, const SIZE: usize> Encode<rust_decimal::Decimal>
    for Decimal<PRECISION, SCALE, SIZE>
{
    #[inline]
    fn write(value: &rust_decimal::Decimal, out: &mut Writer) -> Result {
        const { assert!(PRECISION <= 28, "`Decimal` holds 28 digits; use `BigDecimal`") };
        let value = if value.scale() > SCALE { value.normalize() } else { *value };
        let missing_places = SCALE.checked_sub(value.scale()).ok_or(Fault::DecimalTooFine)?;
        let unscaled = if missing_places == 0 {
            Some(value.mantissa())
        } else {
            value.mantissa().checked_mul(10i128.pow(missing_places))
        };
        let unscaled = unscaled
            .filter(|unscaled| unscaled.unsigned_abs() < const { 10u128.pow(PRECISION) })
            .ok_or(Fault::DecimalTooLarge)?;
        let sign_bits = (unscaled ^ (unscaled >> 127)).leading_zeros() as usize;
        Self::write_unscaled(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..], out)
    }
}

impl<'a, const PRECISION: u32, const SCALE: u32, const SIZE: usize> Decode<'a, rust_decimal::Decimal>
    for Decimal<PRECISION, SCALE, SIZE>
{
    #[inline]
    fn read(input: &mut Reader<'a>, _: impl Source<'a>) -> Result<rust_decimal::Decimal> {
        let unscaled = Logical::unscaled(Self::read_unscaled(input)?).ok_or(Fault::DecimalTooLarge)?;
        rust_decimal::Decimal::try_from_i128_with_scale(unscaled, SCALE).map_err(|_| Fault::DecimalTooLarge)
    }
}

#[cfg(feature = "bigdecimal")]
pub use big::BigDecimal;

#[cfg(feature = "bigdecimal")]
mod big {
    use bigdecimal::num_bigint::BigInt;
    use eventsmith_schema::limits::DECIMAL_DIGITS;

    use super::super::scalars::{codecs, scalar};
    use super::*;

    codecs! {
        /// A `big-decimal`, which carries its scale.
        BigDecimal = r#"{"type":"bytes","logicalType":"big-decimal"}"#;
    }

    /// Keeps `1e999999999` from being written out in full.
    fn within_limit(value: &bigdecimal::BigDecimal) -> Result<&bigdecimal::BigDecimal> {
        let size = value.digits().max(value.fractional_digit_count().unsigned_abs());
        if size <= DECIMAL_DIGITS as u64 { Ok(value) } else { Err(Fault::DecimalTooLarge) }
    }

    scalar!(
        BigDecimal,
        bigdecimal::BigDecimal,
        |value, out| {
            let ((unscaled, scale), mut inner) = (within_limit(value)?.as_bigint_and_scale(), Writer::default());
            inner.bytes(&unscaled.to_signed_bytes_be());
            inner.long(scale);
            out.bytes(inner.written())
        },
        |input, _| {
            let (unscaled, scale) = Logical::split_big_decimal(input.bytes()?).map_err(|_| Fault::DecimalTooLarge)?;
            Ok(bigdecimal::BigDecimal::new(BigInt::from_signed_bytes_be(unscaled), scale.into()))
        }
    );

    impl<const PRECISION: u32, const SCALE: u32, const SIZE: usize> Encode<bigdecimal::BigDecimal>
        for Decimal<PRECISION, SCALE, SIZE>
    {
        fn write(value: &bigdecimal::BigDecimal, out: &mut Writer) -> Result {
            let rescaled = within_limit(value)?.with_scale(SCALE.into());
            if rescaled != *value {
                return Err(Fault::DecimalTooFine);
            }
            if rescaled.digits() > PRECISION.into() {
                return Err(Fault::DecimalTooLarge);
            }
            Self::write_unscaled(&rescaled.into_bigint_and_scale().0.to_signed_bytes_be(), out)
        }
    }

    impl<'a, const PRECISION: u32, const SCALE: u32, const SIZE: usize> Decode<'a, bigdecimal::BigDecimal>
        for Decimal<PRECISION, SCALE, SIZE>
    {
        fn read(input: &mut Reader<'a>, _: impl Source<'a>) -> Result<bigdecimal::BigDecimal> {
            let unscaled = Some(Self::read_unscaled(input)?)
                .filter(|bytes| bytes.len() <= DECIMAL_DIGITS.max(SIZE))
                .ok_or(Fault::DecimalTooLarge)?;
            Ok(bigdecimal::BigDecimal::new(BigInt::from_signed_bytes_be(unscaled), SCALE.into()))
        }
    }
}
