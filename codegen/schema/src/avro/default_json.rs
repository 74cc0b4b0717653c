//! Writes an encoded value the way a schema writes a default.

use super::read::encode_default;
use super::{Kind, Node, Schema, Types};
use crate::binary::{Fault, Reader};
use crate::json::{Json, Member, Value};

impl Schema {
    /// The JSON that, as a default of this type, stands for `datum`. A union's default names no
    /// branch, so the error may be that an earlier branch would take it.
    pub fn default_json(&self, datum: &[u8]) -> Result<String, String> {
        let json =
            self.types().default_value(self.root(), &mut Reader::new(datum)).map_err(|fault| fault.to_string())?;
        match encode_default(self.types(), self.root(), &json) {
            Some(again) if again == datum => Ok(json.to_string()),
            _ => Err(format!("{json} would be taken for an earlier branch of its union; put its variant first")),
        }
    }
}

impl Types {
    fn default_value(&self, node: &Node, reader: &mut Reader<'_>) -> Result<Json, Fault> {
        let bytes = |bytes: &[u8]| Value::String(bytes.iter().map(|&byte| char::from(byte)).collect());
        let float = |text: String| match text.as_str() {
            "NaN" => Value::String(text),
            "inf" | "-inf" => Value::String(text.replace("inf", "Infinity")),
            _ => Value::Number(text),
        };
        let value = match &node.kind {
            Kind::Null => Value::Null,
            Kind::Boolean => Value::Bool(reader.boolean()?),
            Kind::Int | Kind::Long => Value::Number(reader.long()?.to_string()),
            Kind::Float => float(format!("{:?}", reader.float()?)),
            Kind::Double => float(format!("{:?}", reader.double()?)),
            Kind::String => Value::String(reader.string()?.to_owned()),
            Kind::Bytes => bytes(reader.bytes()?),
            Kind::Fixed(id) => bytes(reader.take(self[*id].size())?),
            Kind::Enum(id) => {
                Value::String(self[*id].symbols().get(reader.index()?).ok_or(Fault::InvalidSymbol)?.clone())
            }
            Kind::Union(branches) => {
                return self.default_value(branches.get(reader.index()?).ok_or(Fault::InvalidBranch)?, reader);
            }
            Kind::Array(inner) => {
                let mut items = Vec::new();
                reader.items(|reader| self.default_value(inner, reader).map(|item| items.push(item)))?;
                Value::Array(items)
            }
            Kind::Map(inner) => {
                let mut members = Vec::new();
                reader.items(|reader| {
                    reader.string().and_then(|key| {
                        self.default_value(inner, reader).map(|json| members.push(Member::new(key, json)))
                    })
                })?;
                Value::Object(members)
            }
            Kind::Record(id) => {
                let fields = self[*id]
                    .fields()
                    .iter()
                    .map(|field| Ok(Member::new(&field.name, self.default_value(&field.node, reader)?)));
                Value::Object(fields.collect::<Result<_, Fault>>()?)
            }
        };
        Ok(value.into())
    }
}
