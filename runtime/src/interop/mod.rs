//! Working beside the `apache-avro` crate, so that a team can adopt eventsmith a piece at a time.

mod container;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
pub use apache_avro::{self, Codec};
#[doc(hidden)]
pub use container::{Blocks, CONTAINER_MAGIC};
pub use container::{ContainerReader, ContainerWriter};

use crate::wire::Descriptor;
use crate::{Avro, DecodeError, EncodeError};

/// Why a conversion or a container file failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InteropError {
    /// apache-avro refused.
    #[error(transparent)]
    Apache(#[from] apache_avro::Error),
    /// A value does not fit its schema.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// Data does not decode.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// A container file is malformed.
    #[error("not a sound container file: {0}")]
    Container(String),
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Conversions that every generated and derived type has.
pub trait ApacheAvro: Avro {
    /// The schema, as apache-avro reads it.
    fn apache_schema() -> Result<&'static apache_avro::Schema, InteropError> {
        let cell = &Descriptor::of::<Self>().apache_schema;
        if let Some(schema) = cell.get() {
            return Ok(schema);
        }
        let parsed = apache_avro::Schema::parse_str(&Self::schema_json())?;
        Ok(cell.get_or_init(|| parsed))
    }

    /// The value, as apache-avro's.
    fn to_value(&self) -> Result<Value, InteropError> {
        Ok(GenericDatumReader::builder(Self::apache_schema()?).build()?.read_value(&mut self.to_bytes()?.as_slice())?)
    }

    /// The value that apache-avro's stands for, which must be valid for this type's schema.
    fn from_value(value: &Value) -> Result<Self, InteropError> {
        let mut bytes = Vec::new();
        GenericDatumWriter::builder(Self::apache_schema()?).build()?.write_value_ref(&mut bytes, value)?;
        Ok(Self::decode(&bytes)?)
    }
}

impl<T: Avro> ApacheAvro for T {}
