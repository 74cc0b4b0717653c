//! Reads files as text, and reports those that cannot be.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Code, Diagnostics};
use crate::limits::SCHEMA_BYTES;
use crate::parallel;
use crate::report::Report;
use crate::source::{FileId, Span};

/// Room for all of a usual schema, so that one call reads it.
const USUAL_BYTES: usize = 16 << 10;

/// The start of a file. It is longer than `limit` if the file is.
fn read_bytes(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_BYTES);
    std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    bytes.shrink_to_fit();
    Ok(bytes)
}

/// Adds a file of up to `limit` bytes to the report's sources, or reports why not.
pub(crate) fn read_text(path: &Path, limit: usize, report: &mut Report) -> Option<FileId> {
    admit(path, read_bytes(path, limit), limit, report)
}

/// A schema's file. It is read only once, since it may be a pipe.
pub(super) struct Unparsed {
    pub path: PathBuf,
    bytes: OnceCell<io::Result<Vec<u8>>>,
}

impl Unparsed {
    pub fn at(path: PathBuf) -> Self {
        Self { path, bytes: OnceCell::new() }
    }

    /// What can be read of it.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| read_bytes(&self.path, SCHEMA_BYTES)).as_deref().unwrap_or_default()
    }
}

/// Parses each of the `wanted` schemas that is not among those `seen`, under whatever path. Each comes
/// with a note of the caller's. One that gives `None` has been reported.
pub(super) fn parse_unseen<Note: Send, Parsed: Send>(
    wanted: Vec<(Unparsed, Note)>,
    seen: &mut HashSet<PathBuf>,
    report: &mut Report,
    parse: impl Fn(Note, &str, FileId, &mut Diagnostics) -> Option<Parsed> + Sync,
) -> Vec<Option<(PathBuf, Parsed)>> {
    let read = |(Unparsed { path, bytes }, note): (Unparsed, Note)| {
        (identity(&path), bytes.into_inner().unwrap_or_else(|| read_bytes(&path, SCHEMA_BYTES)), path, note)
    };
    let admit_once = |(identity, bytes, path, note): (_, _, PathBuf, Note)| {
        seen.insert(identity).then(|| (admit(&path, bytes, SCHEMA_BYTES, report), path, note))
    };
    let texts = parallel::map(wanted, |_| 1, read).into_iter().filter_map(admit_once).collect();
    let parse = |(file, path, note): (Option<FileId>, PathBuf, Note)| {
        let mut found = Diagnostics::default();
        let parsed = file.and_then(|file| parse(note, report.sources.text(file), file, &mut found));
        (Some(path).zip(parsed), found)
    };
    let (parsed, found): (Vec<_>, Vec<_>) = parallel::map(texts, |_| 1, parse).into_iter().unzip();
    found.into_iter().for_each(|found| report.diagnostics.append(found));
    parsed
}

/// What two paths to one file have in common.
pub(crate) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn admit(path: &Path, bytes: io::Result<Vec<u8>>, limit: usize, report: &mut Report) -> Option<FileId> {
    match bytes {
        Ok(bytes) if bytes.len() <= limit => match String::from_utf8(bytes) {
            // UTF-16 with no byte-order mark can pass for UTF-8 in which every other letter is NUL.
            Ok(text) if text.bytes().take(2).any(|byte| byte == 0) => not_utf_8(path, text.as_bytes(), 0, report),
            Ok(text) => return Some(report.sources.add(path, text)),
            Err(error) => not_utf_8(path, error.as_bytes(), error.utf8_error().valid_up_to(), report),
        },
        Ok(_) => {
            let span = Span::new(report.sources.add(path, String::new()), 0..0);
            report.diagnostics.error(
                Code::LimitExceeded,
                span,
                format!("{} is over the limit of {} MiB", path.display(), limit >> 20),
                "split it",
            );
        }
        Err(error) => unreadable(path, error, "check the path and its permissions", report),
    }
    None
}

/// Shows the file up to the first byte that is wrong, at `offset`.
fn not_utf_8(path: &Path, bytes: &[u8], offset: usize, report: &mut Report) {
    let file = report.sources.add(path, String::from_utf8_lossy(&bytes[..offset]).into_owned() + "\u{fffd}");
    let end = report.sources.text(file).len();
    let span = Span::new(file, end - '\u{fffd}'.len_utf8()..end);
    let message = format!("cannot read {}: it is not UTF-8 text", path.display());
    report.diagnostics.error(Code::Unreadable, span, message, "save it as UTF-8");
}

/// The file called `name` in `folder`, in whatever case it was saved: one system tells cases apart and
/// another does not, and settings or a lock that only some could see would be worse than either.
pub(super) fn file_in(folder: &Path, name: &str) -> PathBuf {
    let exact = folder.join(name);
    let respelt = || {
        let names =
            std::fs::read_dir(Path::new(".").join(folder)).ok()?.filter_map(|entry| Some(entry.ok()?.file_name()));
        Some(folder.join(names.filter(|found| found.eq_ignore_ascii_case(name)).min()?))
    };
    if exact.exists() { exact } else { respelt().unwrap_or(exact) }
}

pub(super) fn unreadable(path: &Path, why: impl std::fmt::Display, fix: &str, report: &mut Report) {
    let span = Span::new(report.sources.add(path, String::new()), 0..0);
    report.diagnostics.error(Code::Unreadable, span, format!("cannot read {}: {why}", path.display()), fix);
}
