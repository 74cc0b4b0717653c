//! JSON that remembers where each part stood, and keeps numbers as they were written.

use std::collections::HashMap;
use std::fmt::{self, Write};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;

use crate::diagnostic::{Code, Diagnostics};
use crate::limits::SCHEMA_NESTING;
use crate::source::{FileId, Span};

/// A JSON value and its place.
#[derive(Clone, Debug)]
pub struct Json {
    /// The value.
    pub value: Value,
    /// Where it was written.
    pub span: Span,
}

/// The kinds of JSON value.
#[derive(Clone, Debug)]
pub enum Value {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number, with all of its digits.
    Number(String),
    /// A string.
    String(String),
    /// An array.
    Array(Vec<Json>),
    /// An object, in the order written.
    Object(Vec<Member>),
}

/// One entry of an object.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its name.
    pub key: String,
    /// Where the name was written.
    pub key_span: Span,
    /// Its value.
    pub json: Json,
}

impl Member {
    /// An entry whose name stands where its value does.
    pub fn new(key: &str, json: Json) -> Self {
        Self { key: key.to_owned(), key_span: json.span, json }
    }
}

/// The value of the entry named `key`.
pub fn lookup<'a>(members: &'a [Member], key: &str) -> Option<&'a Json> {
    members.iter().rev().find(|member| member.key == key).map(|member| &member.json)
}

/// A computed object.
pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
    Value::Object(members.into_iter().map(|(key, json)| Member::new(key, json)).collect()).into()
}

/// A computed array.
pub fn array(items: impl IntoIterator<Item = Json>) -> Json {
    Value::Array(items.into_iter().collect()).into()
}

/// A computed string.
pub fn string(text: impl Into<String>) -> Json {
    Value::String(text.into()).into()
}

/// A computed number.
pub fn number(value: impl ToString) -> Json {
    Value::Number(value.to_string()).into()
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("every string has a JSON form")
}

/// Writes the same, with no copy of a string that has nothing to escape.
fn write_string(out: &mut impl Write, text: &str) -> fmt::Result {
    if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        return out.write_str(&quote(text));
    }
    ["\"", text, "\""].into_iter().try_for_each(|part| out.write_str(part))
}

/// JSON with comments, as the JVM's Avro reads it, and nothing looser.
const DIALECT: jsonc_parser::ParseOptions = jsonc_parser::ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

impl Json {
    /// Parses `text`. Gives `None` after a syntax error; a repeated key is reported and read on.
    pub fn parse(text: &str, file: FileId, diagnostics: &mut Diagnostics) -> Option<Self> {
        match jsonc_parser::parse_to_ast(text, &Default::default(), &DIALECT) {
            Ok(jsonc_parser::ParseResult { value: Some(value), .. }) => Some(adopt(value, file, diagnostics)),
            Ok(_) => {
                diagnostics.error(
                    Code::Syntax,
                    Span::new(file, 0..0),
                    "there is no JSON here",
                    "write a JSON value, or delete the file",
                );
                None
            }
            Err(error) => {
                let boundary = |offset: usize| (0..=offset).rev().find(|&at| text.is_char_boundary(at)).unwrap_or(0);
                let span = Span::new(file, boundary(error.range().start)..boundary(error.range().end));
                if matches!(error.kind(), jsonc_parser::errors::ParseErrorKind::NestingDepthExceeded) {
                    let message = format!("this nests more than {SCHEMA_NESTING} levels deep");
                    diagnostics.error(Code::LimitExceeded, span, message, "flatten it, or look for missing brackets");
                    return None;
                }
                let fix = "look for a stray or missing comma, quote or bracket here or just before";
                diagnostics.error(Code::Syntax, span, format!("not valid JSON: {}", error.kind()), fix);
                None
            }
        }
    }

    /// A value that stands at `span`.
    pub fn at(span: Span, value: Value) -> Self {
        Self { value, span }
    }

    /// A string that stands at `span`.
    pub fn string(span: Span, text: impl Into<String>) -> Self {
        Self::at(span, Value::String(text.into()))
    }

    /// The entry named `key`, if this is an object that has one.
    pub fn get(&self, key: &str) -> Option<&Self> {
        lookup(self.as_object()?, key)
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The value, if this is `true` or `false`.
    pub fn as_bool(&self) -> Option<bool> {
        match self.value {
            Value::Bool(value) => Some(value),
            _ => None,
        }
    }

    /// The number, if this is one that `T` can hold.
    pub fn as_number<T: std::str::FromStr>(&self) -> Option<T> {
        match &self.value {
            Value::Number(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    /// The items, if this is an array.
    pub fn as_array(&self) -> Option<&[Self]> {
        match &self.value {
            Value::Array(items) => Some(items),
            _ => None,
        }
    }

    /// The entries, if this is an object.
    pub fn as_object(&self) -> Option<&[Member]> {
        match &self.value {
            Value::Object(members) => Some(members),
            _ => None,
        }
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// How many arrays and objects lie inside one another here.
    pub fn depth(&self) -> usize {
        match &self.value {
            Value::Array(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Value::Object(members) => 1 + members.iter().map(|member| member.json.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// What kind of value this is, for messages: "a string".
    pub fn kind(&self) -> &'static str {
        match self.value {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(_) => "an array",
            Value::Object(_) => "an object",
        }
    }

    /// Indented text that reads well in a diff: what holds no list of objects stays on one line.
    pub fn pretty(&self) -> String {
        self.indented(Spread::Children)
    }

    /// Indented text with a line for each value.
    pub fn expanded(&self) -> String {
        self.indented(Spread::Everything)
    }

    fn indented(&self, spread: Spread) -> String {
        let mut text = String::new();
        self.write(&mut text, Some(0), spread).expect("writing to a string cannot fail");
        text
    }

    fn holds_object_list(&self) -> bool {
        match &self.value {
            Value::Array(items) => items.iter().any(|item| item.get("name").is_some() || item.holds_object_list()),
            Value::Object(members) => members.iter().any(|member| {
                matches!(member.key.as_str(), "fields" | "revisions" | "properties" | "$defs")
                    || member.json.holds_object_list()
            }),
            _ => false,
        }
    }

    /// Writes compactly when `indent` is `None`.
    fn write(&self, out: &mut impl Write, indent: Option<usize>, wanted: Spread) -> fmt::Result {
        let (open, close, items, members): (char, char, &[Self], &[Member]) = match &self.value {
            Value::Null => return out.write_str("null"),
            Value::Bool(value) => return write!(out, "{value}"),
            Value::Number(digits) => return out.write_str(digits),
            Value::String(text) => return write_string(out, text),
            Value::Array(items) => ('[', ']', items, &[]),
            Value::Object(members) => ('{', '}', &[], members),
        };
        let keyed = members.iter().map(|member| (Some(member.key.as_str()), &member.json));
        let (children, is_empty) =
            (items.iter().map(|item| (None, item)).chain(keyed), items.len() + members.len() == 0);
        let spread = indent.filter(|_| !is_empty && (wanted != Spread::ListsOfObjects || self.holds_object_list()));
        let space = if indent.is_some() { " " } else { "" };
        out.write_char(open)?;
        for (index, (key, child)) in children.enumerate() {
            if index > 0 {
                out.write_char(',')?;
            }
            match spread {
                Some(level) => write!(out, "\n{:1$}", "", 2 * (level + 1))?,
                None if index > 0 => out.write_str(space)?,
                None => {}
            }
            if let Some(key) = key {
                write_string(out, key)?;
                out.write_str(if indent.is_some() { ": " } else { ":" })?;
            }
            let inside = match key {
                _ if wanted == Spread::Everything => wanted,
                Some("properties" | "$defs") => Spread::Children,
                _ => Spread::ListsOfObjects,
            };
            child.write(out, indent.map(|level| level + 1), inside)?;
        }
        if let Some(level) = spread {
            write!(out, "\n{:1$}", "", 2 * level)?;
        }
        out.write_char(close)
    }
}

/// What gets a line of its own in indented text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spread {
    ListsOfObjects,
    Children,
    Everything,
}

impl From<Value> for Json {
    /// A value that was computed, and stands in no file.
    fn from(value: Value) -> Self {
        Self::at(Span::default(), value)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, None, Spread::ListsOfObjects)
    }
}

fn adopt(node: ast::Value<'_>, file: FileId, diagnostics: &mut Diagnostics) -> Json {
    let span = Span::new(file, node.start()..node.end());
    let value = match node {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(literal) => Value::Bool(literal.value),
        ast::Value::NumberLit(literal) => Value::Number(literal.value.to_owned()),
        ast::Value::StringLit(literal) => Value::String(literal.value.into_owned()),
        ast::Value::Array(array) => {
            Value::Array(array.elements.into_iter().map(|item| adopt(item, file, diagnostics)).collect())
        }
        ast::Value::Object(object) => {
            let members: Vec<Member> = (object.properties.into_iter())
                .map(|property| Member {
                    key_span: Span::new(file, property.name.start()..property.name.end()),
                    key: property.name.into_string(),
                    json: adopt(property.value, file, diagnostics),
                })
                .collect();
            report_repeated_keys(&members, diagnostics);
            Value::Object(members)
        }
    };
    Json { value, span }
}

/// Reports each key that an object has more than once.
pub(crate) fn report_repeated_keys(members: &[Member], diagnostics: &mut Diagnostics) {
    // Nearly every object is small, and there comparing beats hashing.
    let repeats = |(index, member): (usize, &Member)| members[..index].iter().any(|earlier| earlier.key == member.key);
    if members.len() <= 16 && !members.iter().enumerate().any(repeats) {
        return;
    }
    let mut seen = HashMap::new();
    for member in members {
        let Some(first) = seen.insert(&member.key, member.key_span) else { continue };
        let message = format!("the key `{}` appears twice in this object", member.key);
        // Two docs are common in schemas that the JVM has long accepted, and change no data.
        if member.key == "doc" {
            diagnostics.warning(Code::DuplicateKey, member.key_span, message, "keep one; the last is used");
        } else {
            diagnostics.error(Code::DuplicateKey, member.key_span, message, "keep one").related(first, "first here");
        }
    }
}
