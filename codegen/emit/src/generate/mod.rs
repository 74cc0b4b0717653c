//! Schema files to one Rust file: read, check, lower, emit.

mod boxes;
mod code;
mod constructor;
mod defaults;
mod docs;
mod enums;
mod events;
mod file;
mod items;
mod json;
mod layout;
mod margins;
mod ty;

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

pub use code::Code;
use eventsmith_schema::diagnostic;
use eventsmith_schema::gate::{Finding, Review};
use eventsmith_schema::project::{Inputs, Project};
use eventsmith_schema::report::Report;

use crate::names;

/// What a project gives.
#[derive(Debug)]
pub struct Generated {
    /// The types, their codecs and the topics.
    pub code: Code,
    /// What breaks the lock.
    pub findings: Vec<Finding>,
    /// The files and folders that decided the code.
    pub watched: Vec<PathBuf>,
}

impl Generated {
    /// Whether the code keeps faith with the lock, and may be used.
    pub fn passes(&self) -> bool {
        !self.findings.iter().any(Finding::is_error)
    }
}

/// Generates the code for `inputs`. Gives `None` if `report` has gained an error.
pub fn generate(inputs: &Inputs, report: &mut Report) -> Option<Generated> {
    let (project, lock) = Project::open(inputs, report)?;
    let diagnostics = &mut report.diagnostics;
    for (path, span) in project.config.rust.derives.iter().filter(|(path, _)| !names::is_path(path)) {
        let (message, fix) =
            (format!("`{path}` is not the path of a derive"), r#"write one path to a string, such as "Hash""#);
        diagnostics.error(diagnostic::Code::InvalidConfig, *span, message, fix);
    }

    // A schema that was not looked at has not been deleted.
    let lock = lock.retiring(|name| (!inputs.is_whole() || project.exported.contains(name)) && !project.defines(name));
    let has_history = lock.entries().next().is_some();
    let findings = if has_history { Review::of(&project, &lock, diagnostics).findings } else { Vec::new() };
    if diagnostics.has_errors() {
        return None;
    }
    let code = file::render(&layout::Layout::new(&project), &lock);
    let mut watched = project.watched;
    watched.extend(Some(inputs.lock_path()).filter(|lock| lock.exists()));
    Some(Generated { code, findings, watched })
}

/// Whether the file at `path` holds `code`, however git has ended its lines.
pub fn is_current(path: &Path, code: &(impl Display + ?Sized)) -> bool {
    std::fs::read_to_string(path).is_ok_and(|text| {
        let code = code.to_string();
        text == code || text.trim_start_matches('\u{feff}').lines().eq(code.lines())
    })
}

/// Writes `code`, unless the file has it already: a new timestamp would make Cargo rebuild.
pub fn write_if_changed(path: &Path, code: &(impl Display + ?Sized)) -> std::io::Result<()> {
    if is_current(path, code) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut file = BufWriter::with_capacity(1 << 16, std::fs::File::create(path)?);
    write!(file, "{code}")?;
    file.flush()
}

/// Writes `code` to the file at `path`, and in parts beside it, where `include_events!` looks.
pub fn write_for_build(path: &Path, code: &Code) -> std::io::Result<()> {
    let folder = path.with_added_extension("parts");
    code.in_parts().iter().try_for_each(|(name, text)| write_if_changed(&folder.join(name), text))?;
    write_if_changed(path, code)
}
