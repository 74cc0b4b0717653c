//! Rust names for a schema's names.

use std::collections::HashSet;
use std::fmt;

use heck::{ToSnakeCase, ToUpperCamelCase};

use crate::rust::{Rust, ToRust, rust};

/// Whether `word` is a keyword of some edition, and so is written as `r#word`.
#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "abstract" | "as" | "async" | "await" | "become" | "box" | "break" | "const" | "continue" | "do" |
        "dyn" | "else" | "enum" | "extern" | "false" | "final" | "fn" | "for" | "gen" | "if" |
        "impl" | "in" | "let" | "loop" | "macro" | "match" | "mod" | "move" | "mut" | "override" |
        "priv" | "pub" | "ref" | "return" | "static" | "struct" | "trait" | "true" | "try" | "type" |
        "typeof" | "unsafe" | "unsized" | "use" | "virtual" | "where" | "while" | "yield"
    )
}

/// The name of a field, a method or a module.
pub fn snake(name: &str) -> String {
    // Most names are such already, and recasing takes longer than all else that is done with them.
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    spellable(if name.split('_').all(is_word) { name.to_owned() } else { name.to_snake_case() }, "unnamed")
}

/// The name of a variant.
pub fn camel(name: &str) -> String {
    spellable(name.to_upper_camel_case(), "Unnamed")
}

/// The name of a type, which is kept as it is if Rust can live with it: `GLAccountV1`.
pub fn type_name(name: &str) -> String {
    if name.starts_with(char::is_uppercase) && !name.contains('_') {
        spellable(name.to_owned(), "Unnamed")
    } else {
        camel(name)
    }
}

/// `word` with only what an identifier can hold, or `fallback` if that is nothing.
pub fn spellable(mut word: String, fallback: &str) -> String {
    word.retain(unicode_ident::is_xid_continue);
    match word.as_str() {
        "" => fallback.to_owned(),
        // These cannot be raw identifiers.
        "self" | "Self" | "super" | "crate" => word + "_",
        _ if word.starts_with(unicode_ident::is_xid_start) => word,
        _ => format!("_{word}"),
    }
}

/// An identifier, as Rust spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ident(String);

impl Ident {
    /// `word`, less whatever an identifier cannot hold.
    pub fn new(word: impl Into<String>) -> Self {
        let mut word = word.into();
        if !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            word.retain(unicode_ident::is_xid_continue);
        }
        Self(if is_keyword(&word) { format!("r#{word}") } else { word })
    }

    /// The identifier as users say it, without `r#`.
    pub fn plain(&self) -> &str {
        self.0.strip_prefix("r#").unwrap_or(&self.0)
    }
}

impl fmt::Display for Ident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<Ident> for Rust {
    fn from(ident: Ident) -> Self {
        rust!("{ident}", ident)
    }
}

impl ToRust for Ident {
    fn write(&self, out: &mut impl fmt::Write) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Whether `text` is a path such as `schemars::JsonSchema`.
pub fn is_path(text: &str) -> bool {
    let is_identifier = |word: &str| {
        word.starts_with(|first| first == '_' || unicode_ident::is_xid_start(first)) && Ident::new(word).0 == word
    };
    text.strip_prefix("::").unwrap_or(text).split("::").all(is_identifier)
}

/// Names that must differ from one another.
#[derive(Debug, Default)]
pub struct Scope(HashSet<String>);

impl Scope {
    /// `wanted`, or if that is taken the same with the first free number. First come, first
    /// served, so that a field added at the end never takes the name of one before it.
    pub fn claim(&mut self, wanted: &str) -> Ident {
        Ident::new(if self.0.insert(wanted.to_owned()) { wanted.to_owned() } else { self.claim_with(wanted, &[""]) })
    }

    /// Whether nothing has taken `name`.
    pub fn is_free(&self, name: &str) -> bool {
        !self.0.contains(name)
    }

    /// A stem that is free with every one of `suffixes`, all of which are then taken.
    pub fn claim_with(&mut self, wanted: &str, suffixes: &[&str]) -> String {
        let joins_letters = wanted.starts_with(char::is_uppercase) && !wanted.ends_with(char::is_numeric);
        let numbered = (2u32..)
            .map(|number| format!("{}{}{number}", wanted.trim_end_matches('_'), if joins_letters { "" } else { "_" }));
        let is_free = |stem: &String| suffixes.iter().all(|suffix| !self.0.contains(&format!("{stem}{suffix}")));
        let stem = std::iter::once(wanted.to_owned())
            .chain(numbered)
            .find(is_free)
            .expect("there are more numbers than names");
        self.0.extend(suffixes.iter().map(|suffix| format!("{stem}{suffix}")));
        stem
    }
}
