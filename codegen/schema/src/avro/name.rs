//! Full names of named types.

use std::fmt;

/// A type's name with its namespace, such as `shop.orders.OrderCreated`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    /// `name` as written inside `namespace`. A name with a dot is already full.
    pub fn new(name: &str, namespace: &str) -> Self {
        if name.contains('.') || namespace.is_empty() {
            Self(name.strip_prefix('.').unwrap_or(name).to_owned())
        } else {
            Self(format!("{namespace}.{name}"))
        }
    }

    /// The full name.
    pub fn full(&self) -> &str {
        &self.0
    }

    /// The name without its namespace.
    pub fn short(&self) -> &str {
        self.0.rsplit_once('.').map_or(&self.0, |(_, short)| short)
    }

    /// The namespace, which is empty if there is none.
    pub fn namespace(&self) -> &str {
        self.0.rsplit_once('.').map_or("", |(namespace, _)| namespace)
    }

    /// The name without a version suffix, and the version: `OrderCreatedV2` is version 2 of
    /// `OrderCreated`, and a name with no suffix is version 1.
    pub fn family(&self) -> (Self, u32) {
        let suffixed = self.short().rsplit_once('V').and_then(|(stem, digits)| {
            let version = digits.parse().ok().filter(|_| !stem.is_empty() && !digits.starts_with('0'))?;
            Some((Self::new(stem.strip_suffix('_').unwrap_or(stem), self.namespace()), version))
        });
        suffixed.unwrap_or_else(|| (self.clone(), 1))
    }

    /// Whether `word` can be a field, a symbol or one part of a name. Like the JVM's Avro, this
    /// takes letters of any script.
    pub fn is_valid_word(word: &str) -> bool {
        word.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::borrow::Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}
