//! A schema's docs as rustdoc. They were not written as Markdown, so they stay text: nothing in
//! them becomes a doctest, a link or HTML.

use proc_macro2::TokenStream;
use quote::quote;

use crate::emit::is_deceptive;

pub(super) fn rustdoc(doc: Option<&str>) -> TokenStream {
    let text = doc.unwrap_or_default().trim().replace("\r\n", "\n");
    let lines = text.split_terminator(['\n', '\r']).map(line);
    quote!(#(#[doc = #lines])*)
}

/// Indentation would start a code block, so runs of blanks become one.
fn line(text: &str) -> String {
    let spans_are_closed = !text.contains("``") && text.matches('`').count().is_multiple_of(2);
    let (mut line, mut in_code) = (String::new(), false);
    for word in text.split_whitespace() {
        line.push(' ');
        for letter in word.chars().filter(|&letter| !letter.is_control() && !is_deceptive(letter)) {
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
