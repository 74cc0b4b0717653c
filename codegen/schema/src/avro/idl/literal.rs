//! IDL's values: JSON, with Java's numbers and escapes.

use super::scanner::Scanner;
use super::{Parsed, SyntaxError};
use crate::json::{Json, Member, Value};

impl Scanner<'_> {
    pub fn literal(&mut self) -> Parsed<Json> {
        let start = self.here();
        let value = if self.eat('[') {
            Value::Array(self.nested(|scanner| scanner.separated(']', Self::literal))?)
        } else if self.eat('{') {
            Value::Object(self.nested(|scanner| scanner.separated('}', Self::member))?)
        } else if self.rest().starts_with('"') {
            Value::String(self.string()?)
        } else {
            let rest = self.rest();
            let word = &rest[..rest
                .find(|letter: char| !letter.is_ascii_alphanumeric() && !".+-".contains(letter))
                .unwrap_or(rest.len())];
            let value = scalar(word).ok_or_else(|| self.expected("a JSON value"))?;
            self.advance(word.len());
            value
        };
        Ok(Json::at(self.since(start), value))
    }

    fn member(&mut self) -> Parsed<Member> {
        let start = self.here();
        let key = self.string()?;
        let key_span = self.since(start);
        self.expect(':')?;
        Ok(Member { key, key_span, json: self.literal()? })
    }

    pub fn string(&mut self) -> Parsed<String> {
        let Some(inside) = self.rest().strip_prefix('"') else { return Err(self.expected("a string")) };
        let malformed = |message: &str| SyntaxError {
            span: self.here(),
            message: message.to_owned(),
            fix: r#"end it with `"`, and write a backslash as `\\`"#.to_owned(),
        };
        // `\u` escapes are UTF-16 units, and a pair of them may make one character.
        let mut units = Vec::new();
        let mut letters = inside.chars();
        loop {
            match letters.next() {
                None | Some('\n') => return Err(malformed("this string never ends")),
                Some('"') => break,
                Some('\\') => {
                    let (unit, length) =
                        escape(letters.as_str()).ok_or_else(|| malformed("this string has an unknown escape"))?;
                    units.push(unit);
                    letters = letters.as_str()[length..].chars();
                }
                Some(letter) => units.extend_from_slice(letter.encode_utf16(&mut [0; 2])),
            }
        }
        let text = String::from_utf16(&units).map_err(|_| malformed("this string has half of a surrogate pair"))?;
        self.advance(self.rest().len() - letters.as_str().len());
        Ok(text)
    }
}

/// The UTF-16 unit that `text`, just after a backslash, stands for, and the length of the escape.
fn escape(text: &str) -> Option<(u16, usize)> {
    let unit = match text.bytes().next()? {
        b'u' => return Some((u16::from_str_radix(text.get(1..5)?, 16).ok()?, 5)),
        b'0'..=b'7' => {
            let length = text.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
            return Some((u16::from_str_radix(&text[..length], 8).ok()?, length));
        }
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        itself @ (b'\\' | b'"' | b'\'' | b'/') => itself,
        _ => return None,
    };
    Some((unit.into(), 1))
}

fn scalar(word: &str) -> Option<Value> {
    let (sign, magnitude) =
        word.strip_prefix('-').map_or((1, word.trim_start_matches('+')), |magnitude| (-1, magnitude));
    let digits = magnitude.trim_end_matches(['l', 'L']);
    let integer = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => i128::from_str_radix(hex, 16),
        None => i128::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    Some(match (word, integer) {
        ("null", _) => Value::Null,
        ("true", _) => Value::Bool(true),
        ("false", _) => Value::Bool(false),
        _ if matches!(magnitude, "NaN" | "Infinity") => Value::String(word.to_owned()),
        (_, Ok(integer)) => Value::Number(integer.checked_mul(sign)?.to_string()),
        _ => {
            let float = word.trim_end_matches(['f', 'F', 'd', 'D']).parse().ok()?;
            Value::Number(serde_json::Number::from_f64(float)?.to_string())
        }
    })
}
