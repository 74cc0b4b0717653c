//! Moves through IDL text: blanks, comments, punctuation and words.

use super::{Parsed, SyntaxError};
use crate::limits::SCHEMA_NESTING;
use crate::source::{FileId, Span};

/// A name or a keyword.
pub(super) struct Word {
    pub text: String,
    /// Backticks keep a word from being a keyword.
    pub quoted: bool,
    pub span: Span,
}

pub(super) struct Scanner<'a> {
    text: &'a str,
    file: FileId,
    /// Always at the start of a token, or of a comment that never ends.
    position: usize,
    previous_end: usize,
    /// The doc comment just before the next token.
    doc: Option<&'a str>,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, file: FileId) -> Self {
        let mut scanner = Self { text, file, position: 0, previous_end: 0, doc: None, depth: 0 };
        scanner.advance(0);
        scanner
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    /// Takes a token of `length` bytes, and the blanks and comments behind it.
    pub fn advance(&mut self, length: usize) -> Span {
        let span = Span::new(self.file, self.position..self.position + length);
        self.position += length;
        self.previous_end = self.position;
        self.doc = None;
        loop {
            let rest = self.rest().trim_start();
            self.position = self.text.len() - rest.len();
            if rest.starts_with("//") {
                self.position += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else if let Some((comment, _)) = rest.strip_prefix("/*").and_then(|inside| inside.split_once("*/")) {
                self.doc = comment.strip_prefix('*').or(self.doc);
                self.position += comment.len() + 4;
            } else {
                return span;
            }
        }
    }

    /// The place of the next character.
    pub fn here(&self) -> Span {
        Span::new(self.file, self.position..self.position + self.rest().chars().next().map_or(0, char::len_utf8))
    }

    /// From `start` to the end of the last token taken.
    pub fn since(&self, start: Span) -> Span {
        Span::new(self.file, start.range().start..self.previous_end)
    }

    /// The doc comment before the next token, without its stars and common indent.
    pub fn doc(&self) -> Option<String> {
        let mut lines = self.doc?.trim_end().lines();
        let first = lines.next().unwrap_or_default();
        let later: Vec<&str> = lines.collect();
        let starred = later.iter().all(|line| line.trim().is_empty() || line.trim_start().starts_with('*'));
        let blanks = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let indent = later.iter().filter(|line| !line.trim().is_empty()).map(|line| blanks(line)).min().unwrap_or(0);
        let later = later.iter().map(|line| match line.trim_start().strip_prefix('*').filter(|_| starred) {
            Some(text) => text.strip_prefix(' ').unwrap_or(text),
            None => &line[indent.min(blanks(line))..],
        });
        let doc = std::iter::once(first).chain(later).collect::<Vec<_>>().join("\n");
        Some(doc.trim().to_owned()).filter(|doc| !doc.is_empty())
    }

    pub fn eat(&mut self, mark: char) -> bool {
        let found = self.rest().starts_with(mark);
        if found {
            self.advance(1);
        }
        found
    }

    pub fn expect(&mut self, mark: char) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    /// The next word as written, with any dots, dashes and backticks.
    pub fn peek_word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(|letter: char| !letter.is_alphanumeric() && !"_.-`".contains(letter)).unwrap_or(rest.len())]
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        let found = self.peek_word() == keyword;
        if found {
            self.advance(keyword.len());
        }
        found
    }

    pub fn word(&mut self, what: &str) -> Parsed<Word> {
        let written = self.peek_word();
        if !written.starts_with(|first: char| first.is_alphabetic() || "_`".contains(first)) {
            return Err(self.expected(what));
        }
        Ok(Word { text: written.replace('`', ""), quoted: written.contains('`'), span: self.advance(written.len()) })
    }

    /// Items between commas, up to and with `close`.
    pub fn separated<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(',') {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Runs `inner` one level deeper, within the limit.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        if self.depth > SCHEMA_NESTING / 2 {
            return Err(SyntaxError {
                span: self.here(),
                message: format!("this is nested more than {} deep", SCHEMA_NESTING / 2),
                fix: "flatten it".to_owned(),
            });
        }
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    pub fn expected(&self, what: &str) -> SyntaxError {
        let found = match (self.peek_word(), self.rest().chars().next()) {
            (_, None) => "the end of the file".to_owned(),
            _ if self.rest().starts_with("/*") => "a comment that never ends".to_owned(),
            ("", Some(mark)) => format!("`{mark}`"),
            (word, _) => format!("`{word}`"),
        };
        SyntaxError {
            span: self.here(),
            message: format!("expected {what}, found {found}"),
            fix: format!("write {what} before this"),
        }
    }
}
