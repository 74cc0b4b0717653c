//! Personal data in events.

use std::fmt;
use std::marker::PhantomData;

use crate::wire::{Decode, Describe, Encode, Fault, Reader, Result, SchemaText, Source, Writer};

/// The value of a field that is marked as personal data. `Debug` never shows it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Pii<T> {
    /// The value itself.
    Clear(T),
    /// Ciphertext, in the field's own type so that the payload keeps its shape.
    Sealed(T),
    /// The person has been forgotten.
    Erased,
}

impl<T> Pii<T> {
    /// The value, if it is in the clear.
    pub fn expose(&self) -> Option<&T> {
        if let Self::Clear(value) = self { Some(value) } else { None }
    }

    /// The same state, around another type.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Pii<U> {
        match self {
            Self::Clear(value) => Pii::Clear(convert(value)),
            Self::Sealed(value) => Pii::Sealed(convert(value)),
            Self::Erased => Pii::Erased,
        }
    }
}

impl<T> From<T> for Pii<T> {
    fn from(value: T) -> Self {
        Self::Clear(value)
    }
}

impl From<&str> for Pii<String> {
    fn from(value: &str) -> Self {
        Self::Clear(value.to_owned())
    }
}

impl<T: Default> Default for Pii<T> {
    fn default() -> Self {
        Self::Clear(T::default())
    }
}

impl<T> fmt::Debug for Pii<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Clear(_) => "<redacted>",
            Self::Sealed(_) => "<sealed>",
            Self::Erased => "<erased>",
        })
    }
}

/// Serde is used to store and to send, so it gets the value itself, and refuses to make one up.
impl<T: serde::Serialize> serde::Serialize for Pii<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.expose()
            .ok_or_else(|| serde::ser::Error::custom("this personal data is sealed or erased"))?
            .serialize(serializer)
    }
}

impl<'de, T: serde::Deserialize<'de>> serde::Deserialize<'de> for Pii<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::Clear)
    }
}

/// The codec of a [`Pii`]. It writes what the value holds: sealing is a step outside the codecs.
#[derive(Debug)]
pub struct Personal<C>(PhantomData<C>);

impl<C: Describe> Describe for Personal<C> {
    fn describe(schema: &mut SchemaText) {
        C::describe(schema);
    }
}

impl<C: Encode<T>, T> Encode<Pii<T>> for Personal<C> {
    #[inline]
    fn write(value: &Pii<T>, out: &mut Writer) -> Result {
        match value {
            Pii::Clear(value) | Pii::Sealed(value) => C::write(value, out),
            Pii::Erased => Err(Fault::Erased),
        }
    }
}

impl<'a, C: Decode<'a, T>, T> Decode<'a, Pii<T>> for Personal<C> {
    #[inline]
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<Pii<T>> {
        C::read(input, from).map(Pii::Clear)
    }

    #[inline]
    fn read_into(value: &mut Pii<T>, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        match value {
            Pii::Clear(value) => C::read_into(value, input, from),
            _ => Self::read(input, from).map(|read| *value = read),
        }
    }
}
