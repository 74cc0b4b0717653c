//! What a topic may be called.

/// Kafka allows 249 characters, and `.REPLAY` must still fit behind the name.
const LONGEST: usize = 242;

/// How to name a topic, for when [`is_valid`] says no.
pub const RULE: &str =
    "a topic's name has 1 to 242 ASCII letters, digits, `.`, `_` and `-`, and starts with a letter, a digit or `_`";

/// Whether `name` can be a topic on every bus.
pub fn is_valid(name: &str) -> bool {
    name.len() <= LONGEST
        && name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}
