//! The peers, each through its best API, with what can be set up once set up once.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::writer::datum::GenericDatumWriter;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const FAST: &str = "serde_avro_fast";
pub const APACHE: &str = "apache-avro";

pub struct Peers {
    pub fast: serde_avro_fast::Schema,
    pub apache: apache_avro::Schema,
}

impl Peers {
    pub fn new(schema: &str) -> Self {
        Self { fast: schema.parse().unwrap(), apache: apache_avro::Schema::parse_str(schema).unwrap() }
    }

    pub fn fast_encoder<T: Serialize>(&self) -> impl FnMut(&T, &mut Vec<u8>) {
        let mut config = serde_avro_fast::ser::SerializerConfig::new(&self.fast);
        move |event, buffer| _ = serde_avro_fast::to_datum(event, buffer, &mut config).unwrap()
    }

    pub fn apache_encoder<T: Serialize>(&self) -> impl FnMut(&T, &mut Vec<u8>) {
        let writer = GenericDatumWriter::builder(&self.apache).validate(false).build().unwrap();
        move |event, buffer| _ = writer.write_ser(buffer, event).unwrap()
    }

    #[inline]
    pub fn fast_decode<'a, T: serde::Deserialize<'a>>(&self, bytes: &'a [u8]) -> T {
        serde_avro_fast::from_datum_slice(bytes, &self.fast).unwrap()
    }

    pub fn apache_decoder<T: DeserializeOwned>(&self) -> impl Fn(&[u8]) -> T {
        let reader = GenericDatumReader::builder(&self.apache).build().unwrap();
        move |mut bytes| reader.read_deser(&mut bytes).unwrap()
    }
}
