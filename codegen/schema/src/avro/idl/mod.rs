//! Avro IDL, in both its syntaxes, read into the JSON that an `.avsc` would hold. Each part keeps
//! its place in the IDL, so later checks point there.

mod declarations;
mod literal;
mod scanner;

use super::read::Document;
use crate::diagnostic::{Code, Diagnostics};
use crate::source::{FileId, Span};

/// A file that an IDL file imports.
#[derive(Clone, Debug)]
pub struct Import {
    /// The path, as written.
    pub path: String,
    /// Whether it is IDL. Otherwise it is a schema or a protocol, in JSON.
    pub is_idl: bool,
    /// Where the path was written.
    pub span: Span,
}

/// Parses one `.avdl` file. Messages are read and left out: they describe calls, not events.
pub fn parse(text: &str, file: FileId, diagnostics: &mut Diagnostics) -> Option<(Document, Vec<Import>)> {
    let parsed = declarations::Parser::new(scanner::Scanner::new(text, file), diagnostics).file();
    parsed.map_err(|error| diagnostics.error(Code::Syntax, error.span, error.message, error.fix)).ok()
}

struct SyntaxError {
    span: Span,
    message: String,
    fix: String,
}

type Parsed<T> = Result<T, SyntaxError>;
