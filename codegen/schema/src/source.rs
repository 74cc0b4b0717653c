//! The text of the files that were read, and positions in it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// One file among [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);

/// A run of bytes in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The file.
    pub file: FileId,
    start: u32,
    end: u32,
}

impl Span {
    /// The bytes `range` of `file`.
    pub fn new(file: FileId, range: Range<usize>) -> Self {
        // Files are far below 4 GiB: see `limits`.
        Self { file, start: range.start as u32, end: range.end as u32 }
    }

    /// The offsets of the bytes in the file's text.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Every file that one run has read.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
}

#[derive(Clone, Debug)]
struct File {
    path: PathBuf,
    text: String,
    /// Where each line starts, worked out when the first place in the file is shown.
    lines: OnceLock<Vec<usize>>,
}

impl Sources {
    /// Adds a file. A leading byte-order mark is not part of its text.
    pub fn add(&mut self, path: impl Into<PathBuf>, mut text: String) -> FileId {
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        self.files.push(File { path: path.into(), text, lines: OnceLock::new() });
        FileId(self.files.len() as u32 - 1)
    }

    /// The path that the file was added under.
    pub fn path(&self, file: FileId) -> &Path {
        &self.files[file.0 as usize].path
    }

    /// The file's text.
    pub fn text(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].text
    }

    /// Where `span` starts, as people count.
    pub fn locate(&self, span: Span) -> Location<'_> {
        let (File { path, text, lines }, start) = (&self.files[span.file.0 as usize], span.start as usize);
        let lines = lines
            .get_or_init(|| [0].into_iter().chain(text.match_indices('\n').map(|(newline, _)| newline + 1)).collect());
        let line = lines.partition_point(|&line_start| line_start <= start);
        let (line_start, line_end) = (lines[line - 1], lines.get(line).map_or(text.len(), |next| next - 1));
        Location {
            path,
            line,
            column: text[line_start..start].chars().count() + 1,
            source_line: text[line_start..line_end].trim_end_matches('\r'),
        }
    }
}

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The file.
    pub path: &'a Path,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The whole line.
    pub source_line: &'a str,
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.path.display(), self.line, self.column)
    }
}
