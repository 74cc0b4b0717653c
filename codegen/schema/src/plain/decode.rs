//! Avro datums to plain JSON.

use serde::Serialize;

use super::{Shape, accepts, logical, named_branch};
use crate::avro::{Kind, Logical, Node, Schema, Types};
use crate::binary::{Fault, Reader};
use crate::limits::DECIMAL_DIGITS;

/// Reads one value, and appends it to `out` as UTF-8 JSON on one line.
pub fn decode(schema: &Schema, reader: &mut Reader<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
    Printer { types: schema.types(), out }.value(schema.root(), reader)
}

/// The JSON for `datum`, which holds exactly one value.
pub fn to_json(schema: &Schema, datum: &[u8]) -> Result<String, Fault> {
    let (mut reader, mut out) = (Reader::new(datum), Vec::new());
    decode(schema, &mut reader, &mut out)?;
    reader.finish()?;
    String::from_utf8(out).map_err(|_| Fault::InvalidUtf8)
}

struct Printer<'a> {
    types: &'a Types,
    out: &'a mut Vec<u8>,
}

impl Printer<'_> {
    fn put(&mut self, scalar: impl Serialize) {
        serde_json::to_writer(&mut *self.out, &scalar).expect("writing to memory cannot fail");
    }

    fn key(&mut self, key: &str) {
        self.put(key);
        self.out.push(b':');
    }

    /// Ends a list in which each item was followed by a comma.
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }

    fn float(&mut self, value: impl Serialize + Into<f64> + Copy) {
        match value.into() {
            f64::INFINITY => self.put("Infinity"),
            f64::NEG_INFINITY => self.put("-Infinity"),
            other if other.is_nan() => self.put("NaN"),
            _ => self.put(value),
        }
    }

    fn integer(&mut self, number: i64, logical: Option<Logical>) {
        match logical.and_then(|logical| logical::time_to_text(logical, number)) {
            Some(text) => self.put(text),
            None => self.put(number),
        }
    }

    fn bytes(&mut self, bytes: &[u8], logical: Option<Logical>) -> Result<(), Fault> {
        match logical {
            Some(Logical::Decimal { .. }) if bytes.len() > DECIMAL_DIGITS => return Err(Fault::DecimalTooLarge),
            Some(Logical::Decimal { scale, .. }) => self.put(logical::decimal_to_text(bytes, scale.into())),
            Some(Logical::BigDecimal) => {
                let (unscaled, scale) = Logical::split_big_decimal(bytes).map_err(|_| Fault::DecimalTooLarge)?;
                self.put(logical::decimal_to_text(unscaled, scale.into()));
            }
            Some(Logical::Uuid) => self.put(uuid::Uuid::from_slice(bytes).map_err(|_| Fault::InvalidUuid)?.to_string()),
            Some(Logical::Duration) => {
                let [months, days, millis] = [0, 1, 2].map(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
                self.out.extend(format!(r#"{{"months":{months},"days":{days},"millis":{millis}}}"#).bytes());
            }
            _ => self.put(bytes.iter().map(|&byte| char::from(byte)).collect::<String>()),
        }
        Ok(())
    }

    fn value(&mut self, node: &Node, reader: &mut Reader<'_>) -> Result<(), Fault> {
        let types = self.types;
        match &node.kind {
            Kind::Null => self.put(()),
            Kind::Boolean => self.put(reader.boolean()?),
            Kind::Int => self.integer(reader.int()?.into(), node.logical),
            Kind::Long => self.integer(reader.long()?, node.logical),
            Kind::Float => self.float(reader.float()?),
            Kind::Double => self.float(reader.double()?),
            Kind::String => self.put(reader.string()?),
            Kind::Bytes => self.bytes(reader.bytes()?, node.logical)?,
            Kind::Fixed(id) => self.bytes(reader.take(types[*id].size())?, node.logical)?,
            Kind::Enum(id) => self.put(types[*id].symbols().get(reader.index()?).ok_or(Fault::InvalidSymbol)?),
            Kind::Union(branches) => self.branch(branches, reader)?,
            Kind::Array(items) => {
                self.out.push(b'[');
                reader.items(|reader| self.item(None, items, reader))?;
                self.close(b']');
            }
            Kind::Map(values) => {
                self.out.push(b'{');
                reader.items(|reader| self.item(Some(reader.string()?), values, reader))?;
                self.close(b'}');
            }
            Kind::Record(id) => {
                self.out.push(b'{');
                types.each_field(*id, reader, |field, reader| self.item(Some(&field.name), &field.node, reader))?;
                self.close(b'}');
            }
        }
        Ok(())
    }

    fn item(&mut self, key: Option<&str>, node: &Node, reader: &mut Reader<'_>) -> Result<(), Fault> {
        key.into_iter().for_each(|key| self.key(key));
        self.value(node, reader)?;
        self.out.push(b',');
        Ok(())
    }

    fn branch(&mut self, branches: &[Node], reader: &mut Reader<'_>) -> Result<(), Fault> {
        let index = reader.index()?;
        let branch = branches.get(index).ok_or(Fault::InvalidBranch)?;
        let looks_wrapped =
            self.sole_key(branch, reader).is_some_and(|key| named_branch(self.types, branches, key).is_some());
        let start = self.out.len();
        self.value(branch, reader)?;
        let shape = match self.out[start] {
            b'n' => Shape::Null,
            b't' | b'f' => Shape::Boolean,
            b'"' => Shape::String,
            b'[' => Shape::Array,
            b'{' => Shape::Object,
            _ => Shape::Number,
        };
        if looks_wrapped || branches.iter().enumerate().any(|(other, node)| accepts(node, shape) != (other == index)) {
            let opening = format!("{{{}:", crate::json::quote(self.types.branch_name(branch)));
            self.out.splice(start..start, opening.bytes());
            self.out.push(b'}');
        }
        Ok(())
    }

    /// The key of the object that `reader` is at, if it may be the only one.
    fn sole_key<'k>(&'k self, node: &Node, reader: &Reader<'k>) -> Option<&'k str> {
        match &node.kind {
            Kind::Record(id) => <&[_; 1]>::try_from(self.types[*id].fields()).ok().map(|[field]| field.name.as_str()),
            Kind::Map(_) => {
                let mut ahead = reader.clone();
                (ahead.block() == Ok(1)).then(|| ahead.string().ok())?
            }
            _ => None,
        }
    }
}
