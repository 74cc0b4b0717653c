//! Codecs for numbers, text, bytes and UUIDs.

use super::{Decode, Describe, Encode, Fault, Reader, Result, SchemaText, Source, Writer};

/// Declares codecs whose schema is a fixed text.
macro_rules! codecs {
    ($($(#[doc = $doc:literal])+ $codec:ident = $schema:literal;)+) => {$(
        $(#[doc = $doc])+
        #[derive(Debug)]
        pub enum $codec {}

        impl Describe for $codec {
            const HAS_NULL: bool = matches!($schema.as_bytes(), b"\"null\"");

            fn describe(schema: &mut SchemaText) {
                schema.push($schema);
            }
        }
    )+};
}

/// Implements [`Encode`] and [`Decode`] from an expression for each.
macro_rules! scalar {
    ($codec:ty, $rust:ty, |$value:ident, $out:ident| $write:expr, |$input:ident, $from:tt| $read:expr) => {
        impl Encode<$rust> for $codec {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn write($value: &$rust, $out: &mut Writer) -> Result {
                $write;
                Ok(())
            }
        }

        impl<'a> Decode<'a, $rust> for $codec {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn read($input: &mut Reader<'a>, $from: impl Source<'a>) -> Result<$rust> {
                $read
            }
        }
    };
}

pub(super) use {codecs, scalar};

codecs! {
    /// `null`.
    Null = r#""null""#;
    /// `boolean`.
    Boolean = r#""boolean""#;
    /// `int`.
    Int = r#""int""#;
    /// `long`.
    Long = r#""long""#;
    /// `float`.
    Float = r#""float""#;
    /// `double`.
    Double = r#""double""#;
    /// `bytes`.
    Bytes = r#""bytes""#;
    /// `string`.
    Text = r#""string""#;
    /// A UUID as text.
    Uuid = r#"{"type":"string","logicalType":"uuid"}"#;
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn narrow<W, N: TryFrom<W>>(wide: Result<W>) -> Result<N> {
    N::try_from(wide?).map_err(|_| Fault::OutOfRange)
}

scalar!(Null, (), |_value, _out| {}, |_input, _| Ok(()));
scalar!(Boolean, bool, |value, out| out.boolean(*value), |input, _| input.boolean());
scalar!(Int, i32, |value, out| out.long((*value).into()), |input, _| input.int());
scalar!(Int, i16, |value, out| out.long((*value).into()), |input, _| narrow(input.int()));
scalar!(Int, i8, |value, out| out.long((*value).into()), |input, _| narrow(input.int()));
scalar!(Int, u16, |value, out| out.long((*value).into()), |input, _| narrow(input.int()));
scalar!(Int, u8, |value, out| out.long((*value).into()), |input, _| narrow(input.int()));
scalar!(Long, i64, |value, out| out.long(*value), |input, _| input.long());
scalar!(Long, u32, |value, out| out.long((*value).into()), |input, _| narrow(input.long()));
scalar!(Float, f32, |value, out| out.float(*value), |input, from| match from.planned() {
    Some(planned) => planned.float(input),
    None => input.float(),
});
scalar!(Double, f64, |value, out| out.double(*value), |input, from| match from.planned() {
    Some(planned) => planned.double(input),
    None => input.double(),
});
scalar!(Text, char, |value, out| out.bytes(value.encode_utf8(&mut [0; 4]).as_bytes()), |input, _| input
    .string()?
    .parse()
    .map_err(|_| Fault::OutOfRange));
scalar!(Bytes, bytes::Bytes, |value, out| out.bytes(value), |input, _| input
    .bytes()
    .map(bytes::Bytes::copy_from_slice));
scalar!(
    Uuid,
    uuid::Uuid,
    |value, out| out.bytes(value.as_hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes()),
    |input, _| uuid::Uuid::try_parse_ascii(input.bytes()?).map_err(|_| Fault::InvalidUuid)
);
scalar!(FixedUuid, uuid::Uuid, |value, out| out.raw(value.as_bytes()), |input, _| Ok(uuid::Uuid::from_bytes(
    *input.fixed()?
)));

/// Implements a codec for a growable buffer.
macro_rules! buffer {
    ($codec:ty, $rust:ty, $read:ident, $append:ident) => {
        impl Encode<$rust> for $codec {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn write(value: &$rust, out: &mut Writer) -> Result {
                out.bytes(value.as_ref());
                Ok(())
            }
        }

        impl<'a> Decode<'a, $rust> for $codec {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn read(input: &mut Reader<'a>, _: impl Source<'a>) -> Result<$rust> {
                Ok(input.$read()?.into())
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn read_into(value: &mut $rust, input: &mut Reader<'a>, _: impl Source<'a>) -> Result {
                value.clear();
                value.$append(input.$read()?);
                Ok(())
            }
        }
    };
}

buffer!(Bytes, Vec<u8>, bytes, extend_from_slice);
buffer!(Text, String, string, push_str);
#[cfg(feature = "compact-str")]
buffer!(Text, compact_str::CompactString, string, push_str);

impl<'a> Decode<'a, &'a [u8]> for Bytes {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(input: &mut Reader<'a>, _: impl Source<'a>) -> Result<&'a [u8]> {
        input.bytes()
    }
}

impl<'a> Decode<'a, &'a str> for Text {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(input: &mut Reader<'a>, _: impl Source<'a>) -> Result<&'a str> {
        input.string()
    }
}

/// A `fixed` of `N` bytes.
#[derive(Debug)]
pub enum Fixed<const N: usize> {}

impl<const N: usize> Describe for Fixed<N> {
    fn describe(schema: &mut SchemaText) {
        schema.fixed::<Self>(&format!("Fixed{N}"), N, "");
    }
}

impl<const N: usize> Encode<[u8; N]> for Fixed<N> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write(value: &[u8; N], out: &mut Writer) -> Result {
        out.raw(value);
        Ok(())
    }
}

impl<'a, const N: usize> Decode<'a, [u8; N]> for Fixed<N> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(input: &mut Reader<'a>, _: impl Source<'a>) -> Result<[u8; N]> {
        input.fixed().copied()
    }
}

/// A UUID as 16 bytes.
#[derive(Debug)]
pub enum FixedUuid {}

impl Describe for FixedUuid {
    fn describe(schema: &mut SchemaText) {
        schema.fixed::<Self>("Uuid", 16, r#","logicalType":"uuid""#);
    }
}
