//! Rust source, put together from templates. A user's text can enter it only as a literal, as an
//! identifier or as a doc comment.
//!
//! A template need only break its lines. Margins and blank lines are set when a file is written.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::{self, Write};

/// The longest list that stays on one line.
const LIST_WIDTH: usize = 80;

/// Most pieces that are added to stay within this many bytes.
const ROOM_TO_GROW: usize = 512;

/// Fills in a template, as `format!` does. Each name in it must be listed after it, and must be [`ToRust`].
macro_rules! rust {
    ($template:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        // `concat!` stops the template from capturing a variable that is not listed.
        $crate::rust::Rust::filled(format_args!(
            concat!($template), $($name = $crate::rust::Spliced(&$crate::rust::rust!(@ $name $($value)?))),*
        ))
    };
    (@ $name:ident) => { $name };
    (@ $name:ident $value:expr) => { $value };
}
pub(crate) use rust;

/// A piece of source: a type, an expression, statements or items.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rust(Cow<'static, str>);

impl Rust {
    pub(crate) fn filled(arguments: fmt::Arguments<'_>) -> Self {
        // Growing each of the many small pieces in place would cost more than copying it once.
        thread_local!(static DRAFT: RefCell<String> = const { RefCell::new(String::new()) });
        let write = |draft: &mut String| {
            draft.clear();
            draft.write_fmt(arguments).expect("writing to a string cannot fail");
            Cow::Owned(draft.clone())
        };
        Self(arguments.as_str().map_or_else(|| DRAFT.with_borrow_mut(write), Cow::Borrowed))
    }

    /// Source that is written in this crate, and so is no user's.
    pub(crate) const fn ours(source: &'static str) -> Self {
        Self(Cow::Borrowed(source))
    }

    /// `$_` and `number`, for a derive to replace with tokens that know their place in the user's file.
    pub fn placeholder(number: usize) -> Self {
        // With no blank, a `<` before it would fuse with one that the tokens start with, and take its place.
        rust!(" $_{number}", number)
    }

    /// One line of a doc comment, with its line break.
    #[cfg(feature = "build")]
    pub(crate) fn doc(markdown: &str) -> Self {
        let mut line = String::with_capacity(markdown.len() + 5) + if markdown.is_empty() { "///" } else { "/// " };
        line.extend(markdown.split(is_unsafe_in_source).chain(["\n"]));
        Self(line.into())
    }

    /// JSON as a raw string literal. Whatever could end the literal or its line, or make rustc refuse
    /// it, can only stand inside a JSON string, and is escaped there.
    pub(crate) fn json(json: &str) -> Self {
        if json.is_ascii() && !json.contains('#') {
            return Self(["r#\"", json, "\"#"].concat().into());
        }
        let mut escaped = String::with_capacity(json.len());
        for letter in json.chars() {
            if is_unsafe_in_source(letter) || (letter == '#' && escaped.ends_with("\"#")) {
                escaped += &format!("\\u{:04x}", u32::from(letter));
            } else {
                escaped.push(letter);
            }
        }
        let hashes = if escaped.contains("\"#") { "##" } else { "#" };
        Self(format!("r{hashes}\"{escaped}\"{hashes}").into())
    }

    /// `items` with `separator` between them.
    pub(crate) fn joined(items: impl IntoIterator<Item: ToRust>, separator: &'static str) -> Self {
        let mut all = Self::default();
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                all.push(Self::ours(separator));
            }
            all.push(item);
        }
        all
    }

    /// Adds `more` at the end.
    pub(crate) fn push(&mut self, more: impl ToRust) {
        if let Cow::Borrowed(start) = self.0 {
            self.0 = Cow::Owned(String::with_capacity(ROOM_TO_GROW) + start);
        }
        more.write(self.0.to_mut()).expect("writing to a string cannot fail");
    }

    /// Adds `line` and a line break.
    pub(crate) fn push_line(&mut self, line: impl ToRust) {
        self.push(line);
        self.0.to_mut().push('\n');
    }

    /// The source.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// `items`, each on lines of its own.
pub(crate) fn lines(items: impl IntoIterator<Item: ToRust>) -> Rust {
    Rust::joined(items, "\n")
}

/// `items` with commas, to stand between brackets: on one line if they fit, and else a line each.
pub(crate) fn list(items: impl IntoIterator<Item: ToRust>) -> Rust {
    let (mut all, mut count) = (rust!("\n"), 0);
    for item in items {
        all.push(item);
        all.push(rust!(",\n"));
        count += 1;
    }
    let inner = all.0.get(1..all.0.len().saturating_sub(2)).unwrap_or_default();
    match count {
        0 | 1 => Rust(inner.to_owned().into()),
        _ if inner.len() <= LIST_WIDTH && inner.lines().count() == count => Rust(inner.replace('\n', " ").into()),
        _ => all,
    }
}

/// Line breaks, and the invisible or reordering characters that rustc and clippy refuse in source.
pub(crate) fn is_unsafe_in_source(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// What may stand in a template.
pub(crate) trait ToRust {
    fn write(&self, out: &mut impl Write) -> fmt::Result;
}

pub(crate) struct Spliced<'a, T: ?Sized>(pub &'a T);

impl<T: ToRust + ?Sized> fmt::Display for Spliced<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write(f)
    }
}

impl ToRust for Rust {
    fn write(&self, out: &mut impl Write) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl<T: ToRust + ?Sized> ToRust for &T {
    fn write(&self, out: &mut impl Write) -> fmt::Result {
        (**self).write(out)
    }
}

impl<T: ToRust> ToRust for Option<T> {
    fn write(&self, out: &mut impl Write) -> fmt::Result {
        self.as_ref().map_or(Ok(()), |value| value.write(out))
    }
}

impl ToRust for [u8] {
    fn write(&self, out: &mut impl Write) -> fmt::Result {
        write!(out, "b\"{}\"", self.escape_ascii())
    }
}

/// `Debug` writes each of these as a literal, on one line. A float must be finite.
macro_rules! as_literals {
    ($($kind:ty),*) => {$(
        impl ToRust for $kind {
            fn write(&self, out: &mut impl Write) -> fmt::Result {
                write!(out, "{self:?}")
            }
        }
    )*};
}
as_literals!(str, String, bool, u32, u64, usize, i64, i128, f32, f64);
