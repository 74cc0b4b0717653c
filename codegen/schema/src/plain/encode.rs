//! Plain JSON to Avro datums.

use num_bigint::Sign;

use super::{Shape, accepts, logical, named_branch};
use crate::avro::read::{bytes_from_text, float_from_json};
use crate::avro::{Kind, Logical, Named, Node, Schema, Types};
use crate::binary::{Fault, Writer};
use crate::diagnostic::suggest;
use crate::json::{Json, Member, Value};
use crate::source::Span;

/// Why a JSON value is not a value of the schema.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{message}", if .path.is_empty() { String::new() } else { format!("at `{}`: ", .path.trim_start_matches('.')) })]
pub struct Mismatch {
    /// Where the offending value was written.
    pub span: Span,
    path: String,
    message: String,
}

impl Mismatch {
    fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, path: String::new(), message: message.into() }
    }

    fn inside(mut self, step: impl std::fmt::Display) -> Self {
        self.path = format!("{step}{}", self.path);
        self
    }
}

impl From<Fault> for Mismatch {
    fn from(fault: Fault) -> Self {
        Self::new(Span::default(), fault.to_string())
    }
}

/// The datum for `json`.
pub fn encode(schema: &Schema, json: &Json) -> Result<Vec<u8>, Mismatch> {
    let mut out = Writer::default();
    let attempts_left = 10_000 + 100 * json.span.range().len();
    Encoder { types: schema.types(), attempts_left }.value(schema.root(), json, &mut out)?;
    out.finish(0)?;
    Ok(out.into_bytes())
}

struct Encoder<'a> {
    types: &'a Types,
    /// Trying every branch of unions within unions could take exponential time.
    attempts_left: usize,
}

impl Encoder<'_> {
    fn value(&mut self, node: &Node, json: &Json, out: &mut Writer) -> Result<(), Mismatch> {
        let types = self.types;
        let expected = |what: &str| Mismatch::new(json.span, format!("expected {what}, found {}", json.kind()));
        let wrong_type = || expected(&types.describe(node));
        match (&node.kind, &json.value) {
            (Kind::Union(branches), _) => self.branch(node, branches, json, out)?,
            (Kind::Null, Value::Null) => {}
            (Kind::Boolean, Value::Bool(value)) => out.boolean(*value),
            (Kind::Int | Kind::Long, _) => {
                out.long(integer(node, json).map_err(|what| what.map_or_else(wrong_type, expected))?)
            }
            (Kind::Float, _) => out.float(float::<f32>(json).ok_or_else(wrong_type)?),
            (Kind::Double, _) => out.double(float(json).ok_or_else(wrong_type)?),
            (Kind::String, Value::String(text)) if node.logical.is_none() || uuid::Uuid::try_parse(text).is_ok() => {
                out.bytes(text.as_bytes())
            }
            (Kind::String, Value::String(_)) => return Err(Mismatch::new(json.span, "this string is not a UUID")),
            (Kind::Bytes, _) => out.bytes(&bytes(node.logical, None, json).ok_or_else(wrong_type)?),
            (Kind::Fixed(id), _) => {
                let size = types[*id].size();
                let fitting = bytes(node.logical, Some(size), json).filter(|bytes| bytes.len() == size);
                out.raw(&fitting.ok_or_else(|| {
                    if node.logical.is_some() { wrong_type() } else { expected(&format!("a string of {size} bytes")) }
                })?);
            }
            (Kind::Enum(id), Value::String(text)) => {
                let symbols = types[*id].symbols();
                let unknown = || {
                    Mismatch::new(
                        json.span,
                        format!("`{text}` is not a symbol; {}", suggest(text, symbols.iter().map(String::as_str))),
                    )
                };
                out.index(symbols.iter().position(|symbol| symbol == text).ok_or_else(unknown)?);
            }
            (Kind::Array(inner), Value::Array(items)) => {
                out.items(items.iter().enumerate(), |(index, item), out| {
                    self.value(inner, item, out).map_err(|error| error.inside(format_args!("[{index}]")))
                })?;
            }
            (Kind::Map(inner), Value::Object(members)) => {
                out.items(members.iter(), |Member { key, json, .. }, out| {
                    out.bytes(key.as_bytes());
                    self.value(inner, json, out).map_err(|error| error.inside(format_args!(".{key}")))
                })?
            }
            (Kind::Record(id), Value::Object(members)) => self.record(&types[*id], members, json.span, out)?,
            _ => return Err(wrong_type()),
        }
        Ok(())
    }

    fn record(&mut self, record: &Named, members: &[Member], span: Span, out: &mut Writer) -> Result<(), Mismatch> {
        let fields = record.fields();
        let mut given = vec![None; fields.len()];
        let mut next = 0;
        for member in members {
            // Members mostly come in the schema's order, so the search starts behind the last.
            let Some(index) = (next..fields.len()).chain(0..next).find(|&index| fields[index].name == member.key)
            else {
                let hint = suggest(&member.key, fields.iter().map(|field| field.name.as_str()));
                return Err(Mismatch::new(
                    member.key_span,
                    format!("{} has no field `{}`; {hint}", record.name.short(), member.key),
                ));
            };
            given[index] = Some(&member.json);
            next = index + 1;
        }
        for (field, json) in fields.iter().zip(given) {
            match (json, &field.default_datum, field.node.null_branch()) {
                (Some(json), ..) => {
                    self.value(&field.node, json, out).map_err(|error| error.inside(format_args!(".{}", field.name)))?
                }
                (None, Some(default), _) => out.raw(default),
                (None, None, Some(null)) => out.index(null),
                _ => return Err(Mismatch::new(span, format!("`{}` is missing, and has no default", field.name))),
            }
        }
        Ok(())
    }

    fn branch(&mut self, union: &Node, branches: &[Node], json: &Json, out: &mut Writer) -> Result<(), Mismatch> {
        let mut wrapper_mismatch = None;
        if let Some([wrapper]) = json.as_object()
            && let Some(index) = named_branch(self.types, branches, &wrapper.key)
        {
            match self.attempt(index, branches, &wrapper.json) {
                Ok(datum) => {
                    out.raw(&datum);
                    return Ok(());
                }
                Err(mismatch) => wrapper_mismatch = Some(mismatch),
            }
        }
        let candidates = candidates(branches, json);
        if let ([only], None) = (candidates.as_slice(), &wrapper_mismatch) {
            out.index(*only);
            return self.value(&branches[*only], json, out);
        }
        let mut fitting: Vec<(usize, Vec<u8>)> =
            candidates.iter().filter_map(|&index| Some((index, self.attempt(index, branches, json).ok()?))).collect();
        // A whole number that an integer takes is not meant as a float.
        let is_float = |index: usize| matches!(branches[index].kind, Kind::Float | Kind::Double);
        if fitting.iter().any(|(index, _)| matches!(branches[*index].kind, Kind::Int | Kind::Long)) {
            fitting.retain(|(index, _)| !is_float(*index));
        }
        let name = |index: usize| self.types.branch_name(&branches[index]);
        match fitting.as_slice() {
            _ if self.attempts_left == 0 => {
                Err(Mismatch::new(json.span, r#"too many branches could hold this; name them, as {"branch": value}"#))
            }
            [(_, datum)] => {
                out.raw(datum);
                Ok(())
            }
            [(first, _), (second, _), ..] => {
                let (first, second) = (name(*first), name(*second));
                Err(Mismatch::new(
                    json.span,
                    format!(r#"this could be {first} or {second}; write {{"{first}": …}} or {{"{second}": …}}"#),
                ))
            }
            [] => Err(wrapper_mismatch.unwrap_or_else(|| {
                Mismatch::new(json.span, format!("{} fits no branch of {}", json.kind(), self.types.describe(union)))
            })),
        }
    }

    fn attempt(&mut self, index: usize, branches: &[Node], json: &Json) -> Result<Vec<u8>, Mismatch> {
        self.attempts_left = self
            .attempts_left
            .checked_sub(1)
            .ok_or_else(|| Mismatch::new(json.span, "too many branches were tried"))?;
        let mut out = Writer::default();
        out.index(index);
        self.value(&branches[index], json, &mut out)?;
        Ok(out.into_bytes())
    }
}

/// The branches that take JSON of this shape.
fn candidates(branches: &[Node], json: &Json) -> Vec<usize> {
    let shape = match json.value {
        Value::Null => Shape::Null,
        Value::Bool(_) => Shape::Boolean,
        Value::Number(_) => Shape::Number,
        Value::String(_) => Shape::String,
        Value::Array(_) => Shape::Array,
        Value::Object(_) => Shape::Object,
    };
    (0..branches.len()).filter(|&index| accepts(&branches[index], shape)).collect()
}

/// The error is what was expected, where there is more to say than the type's name.
fn integer(node: &Node, json: &Json) -> Result<i64, Option<&'static str>> {
    let number = match (&json.value, node.logical) {
        (Value::String(text), Some(logical)) => logical::time_from_text(logical, text)?,
        (Value::Number(_), _) => json.as_number().ok_or("a whole number of up to 64 bits")?,
        _ => return Err(None),
    };
    if matches!(node.kind, Kind::Int) && i32::try_from(number).is_err() {
        Err(Some("a whole number of up to 32 bits"))
    } else {
        Ok(number)
    }
}

/// A string stands only for what JSON has no number for, and a number must stay finite.
fn float<T: std::str::FromStr + Into<f64> + Copy>(json: &Json) -> Option<T> {
    float_from_json(json).filter(|&value: &T| value.into().is_finite() == json.as_str().is_none())
}

/// The content of a `bytes`, or of a fixed of `size`.
fn bytes(logical: Option<Logical>, size: Option<usize>, json: &Json) -> Option<Vec<u8>> {
    match (logical, &json.value) {
        (None, Value::String(text)) => bytes_from_text(text),
        (Some(Logical::Uuid), Value::String(text)) => Some(uuid::Uuid::try_parse(text).ok()?.as_bytes().to_vec()),
        (Some(Logical::Decimal { precision, scale }), Value::String(text) | Value::Number(text)) => {
            let unscaled = logical::rescale(text, precision, scale)?;
            let digits = unscaled.to_signed_bytes_be();
            let padding = if unscaled.sign() == Sign::Minus { 0xff } else { 0 };
            Some([vec![padding; size.unwrap_or(0).saturating_sub(digits.len())], digits].concat())
        }
        (Some(Logical::BigDecimal), Value::String(text) | Value::Number(text)) => {
            let ((unscaled, scale), mut out) = (logical::decimal_from_text(text)?, Writer::default());
            out.bytes(&unscaled.to_signed_bytes_be());
            out.long(scale);
            Some(out.into_bytes())
        }
        (Some(Logical::Duration), Value::Object(members)) if members.len() == 3 => {
            let parts =
                ["months", "days", "millis"].map(|part| Some(json.get(part)?.as_number::<u32>()?.to_le_bytes()));
            Some(parts.into_iter().collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}
