//! ECMA-262 regular expressions, as `pattern` and `patternProperties` take them.

use jsonschema_regex::Sequence;

/// The most that a compiled pattern may take. One such as `^.{1,65535}$` needs more than the usual.
pub(super) const COMPILED_BYTES: usize = 256 << 20;

/// A compiled pattern.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// Most patterns are a run of ASCII classes, which needs no engine.
    quick: Option<Sequence>,
    regex: fancy_regex::Regex,
}

impl Pattern {
    /// Compiles `source`, or says why it is no regular expression.
    pub fn new(source: &str) -> Result<Self, String> {
        let translated = jsonschema_regex::to_rust_regex(source).map_err(|()| "ECMA-262 has no such syntax")?;
        let regex = fancy_regex::RegexBuilder::new(&translated)
            .delegate_size_limit(COMPILED_BYTES)
            .build()
            .map_err(|error| error.to_string())?;
        Ok(Self { quick: Sequence::compile(&translated), regex })
    }

    /// Whether it matches anywhere in `text`. A search that backtracks past the engine's limit fails.
    #[inline]
    pub fn is_match(&self, text: &str) -> bool {
        let quickly = self.quick.as_ref().and_then(|sequence| sequence.is_match(text.as_bytes()));
        quickly.unwrap_or_else(|| self.regex.is_match(text).unwrap_or(false))
    }
}

/// `source` with the escapes that JavaScript does without unless it is in Unicode mode: of a brace that
/// starts no count, and of a hyphen beside a class such as `\w`.
#[cfg(feature = "json-project")]
pub(super) fn fully_escaped(source: &str) -> String {
    let is_class = |text: &str| ["\\w", "\\d", "\\s", "\\W", "\\D", "\\S"].contains(&text);
    let (mut escaped, mut rest, mut previous, mut in_class) = (String::new(), source, "", false);
    while let Some(first) = rest.chars().next() {
        let braced = rest.find('}').map(|end| &rest[..=end]);
        let is_count = |text: &&str| {
            text[1..].starts_with(|digit: char| digit.is_ascii_digit())
                && text[1..text.len() - 1].chars().all(|letter| letter.is_ascii_digit() || letter == ',')
        };
        let token = match first {
            '\\' if ["\\p{", "\\P{", "\\u{"].iter().any(|start| rest.starts_with(start)) => braced,
            '\\' => rest.chars().nth(1).map(|second| &rest[..1 + second.len_utf8()]),
            '{' if !in_class => braced.filter(is_count),
            _ => None,
        };
        let token = token.unwrap_or(&rest[..first.len_utf8()]);
        rest = &rest[token.len()..];
        let is_stray = match token {
            "-" => in_class && (is_class(previous) || rest.get(..2).is_some_and(is_class)),
            "[" => in_class,
            "{" | "}" | "]" => !in_class,
            _ => false,
        };
        in_class = (in_class || token == "[") && token != "]";
        escaped.extend([if is_stray { "\\" } else { "" }, token]);
        previous = token;
    }
    escaped
}
