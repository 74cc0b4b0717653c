//! A schema's docs as rustdoc. They were not written as Markdown, so they stay text: nothing in
//! them becomes a doctest, a link or HTML.

use crate::rust::{Rust, is_unsafe_in_source};

/// The comment's lines, each with its line break.
pub(super) fn rustdoc(doc: Option<&str>) -> Rust {
    let text = doc.unwrap_or_default().trim().replace("\r\n", "\n");
    Rust::joined(text.split_terminator(['\n', '\r']).map(|text| Rust::doc(&line(text))), "")
}

/// Indentation would start a code block, so runs of blanks become one.
fn line(text: &str) -> String {
    let text = text.replace(|letter: char| !letter.is_whitespace() && is_unsafe_in_source(letter), "");
    let spans_are_closed = !text.contains("``") && text.matches('`').count().is_multiple_of(2);
    let (mut line, mut in_code) = (String::new(), false);
    for word in text.split_whitespace() {
        line.extend((!line.is_empty()).then_some(' '));
        for letter in word.chars() {
            if letter == '`' && spans_are_closed {
                in_code = !in_code;
            } else if !in_code && "`~[]<>\\".contains(letter) {
                line.push('\\');
            }
            line.push(letter);
        }
    }
    line
}
