//! `check` and `lock`, as the command and the test helpers both run them.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Entry, Finding, Lock, Review, Rule, git};
use crate::avro::Name;
use crate::diagnostic::suggest;
use crate::project::{Inputs, Project};
use crate::report::Report;

/// Why the gate could not run.
#[derive(Debug, thiserror::Error)]
pub enum GateError {
    /// The schemas or the lock have errors, which are in the report.
    #[error("the schemas could not be read")]
    Reported,
    /// A file was named where the whole folder is needed.
    #[error("{0} is not a folder; the lock covers a whole schema folder")]
    NotAFolder(PathBuf),
    /// The base branch could not be read.
    #[error("cannot read the lock at `{reference}`: {cause}\nCheck the name; in CI, fetch that branch first.")]
    Git {
        /// What was asked for.
        reference: String,
        /// What git said.
        cause: String,
    },
    /// What was to be retired cannot be.
    #[error("cannot retire `{name}`: {cause}")]
    Retire {
        /// What was asked for.
        name: String,
        /// Why not.
        cause: String,
    },
    /// The lock could not be written.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, std::io::Error),
}

/// A run of the gate over one schema folder.
#[derive(Clone, Copy, Debug)]
pub struct Gate<'a> {
    /// The folder.
    pub inputs: &'a Inputs,
    /// The branch whose lock says what is released. Without one, the folder's own lock does.
    pub against: Option<&'a str>,
}

impl Gate<'_> {
    /// Finds what breaks a released schema, and what is not yet locked.
    pub fn check(self, report: &mut Report) -> Result<Vec<Finding>, GateError> {
        let working = Lock::open(&self.inputs.lock_path(), report);
        let base = self.base(report)?;
        let project =
            Project::read(self.inputs, base.as_ref().or(working.as_ref()).unwrap_or(&Lock::default()), report);
        let (project, working) = project.zip(working).ok_or(GateError::Reported)?;
        let released = base.as_ref().unwrap_or(&working);
        let Review { mut findings, next } = review(&project, released, &retired_in(&working), report)?;

        let command =
            self.against.map_or("eventsmith lock".to_owned(), |base| format!("eventsmith lock --against {base}"));
        let broken: HashSet<String> =
            findings.iter().filter(|finding| finding.is_error()).map(|finding| finding.schema.clone()).collect();
        for wanted in next.entries().filter(|entry| !broken.contains(entry.name.full())) {
            let past = released.entries.get(&wanted.name);
            findings.extend(unrecorded(wanted, working.entries.get(&wanted.name), past, base.is_some(), &command));
        }
        Ok(findings)
    }

    /// Records today's schemas, unless one of them breaks. Gives the review and whether the file
    /// changed. The entries named in `retire` must be gone from the folder.
    pub fn lock(self, retire: &[String], report: &mut Report) -> Result<(Review, bool), GateError> {
        let path = self.inputs.lock_path();
        let base = self.base(report)?;
        // A lock that is rebuilt from the base branch may be in any state, as after a merge.
        let working =
            if base.is_some() { Lock::open(&path, &mut Report::default()) } else { Lock::open(&path, report) };
        let project =
            Project::read(self.inputs, base.as_ref().or(working.as_ref()).unwrap_or(&Lock::default()), report);
        let (project, released) = project.zip(base.as_ref().or(working.as_ref())).ok_or(GateError::Reported)?;

        let mut retiring = working.as_ref().map(retired_in).unwrap_or_default();
        for name in retire {
            retiring.insert(retirable(name, released, &project)?);
        }
        let review = review(&project, released, &retiring, report)?;
        let alike = |lock: &Lock| {
            lock.entries.len() == review.next.entries.len()
                && lock.entries().zip(review.next.entries()).all(|(old, new)| old.same_as(new))
        };
        let changes = review.passes() && !(path.exists() && working.as_ref().is_some_and(alike));
        if changes {
            review.next.write(&path).map_err(|error| GateError::Write(path, error))?;
        }
        Ok((review, changes))
    }

    /// The lock on the base branch, which is empty if nothing has been released there.
    fn base(self, report: &mut Report) -> Result<Option<Lock>, GateError> {
        if let Some(first) = self.inputs.paths.first().filter(|first| first.is_file()) {
            return Err(GateError::NotAFolder(first.clone()));
        }
        let Some(reference) = self.against else { return Ok(None) };
        let Some((name, text)) = git::lock_at(reference, self.inputs.folder())? else {
            return Ok(Some(Lock::default()));
        };
        Lock::parse(report.sources.add(name, text), report).map(Some).ok_or(GateError::Reported)
    }
}

fn review(
    project: &Project,
    released: &Lock,
    retiring: &HashSet<Name>,
    report: &mut Report,
) -> Result<Review, GateError> {
    let review = Review::of(project, released, retiring, &mut report.diagnostics);
    if report.diagnostics.has_errors() { Err(GateError::Reported) } else { Ok(review) }
}

fn retired_in(lock: &Lock) -> HashSet<Name> {
    lock.entries().filter(|entry| entry.retired).map(|entry| entry.name.clone()).collect()
}

/// The entry that `name` means, in full or by a short name that only it has.
fn retirable(name: &str, released: &Lock, project: &Project) -> Result<Name, GateError> {
    let refuse = |cause: String| Err(GateError::Retire { name: name.to_owned(), cause });
    let mut meant: Vec<&Name> = released.entries.keys().filter(|entry| entry.full() == name).collect();
    if meant.is_empty() {
        meant.extend(released.entries.keys().filter(|entry| entry.short() == name));
    }
    match meant[..] {
        [] => refuse(format!("it is not in the lock; {}", suggest(name, released.entries.keys().map(Name::full)))),
        [only] if project.types.find(only.full()).is_some() => {
            refuse("its schema is still there; delete that first".to_owned())
        }
        [only] => Ok(only.clone()),
        _ => refuse("several types have that name; give it in full".to_owned()),
    }
}

/// A finding if the working lock's entry, `held`, does not record `wanted`.
fn unrecorded(
    wanted: &Entry,
    held: Option<&Entry>,
    released: Option<&Entry>,
    on_base_branch: bool,
    command: &str,
) -> Option<Finding> {
    let keeps = |released: &Entry| {
        held.is_some_and(|held| held.revision_ids().take(released.revisions.len()).eq(released.revision_ids()))
    };
    // Revisions that only ever stood on this branch may lie between the released ones and today's.
    let is_current = |held: &Entry| {
        (&held.event, held.retired, held.revision_ids().last())
            == (&wanted.event, wanted.retired, wanted.revision_ids().last())
    };
    let (rule, message) = match released {
        Some(released) if on_base_branch && !keeps(released) => {
            (Rule::LockRewritten, "the lock does not hold the revisions that the base branch has released")
        }
        _ if held.is_some_and(is_current) => return None,
        Some(_) => (Rule::NotLocked, "it has a compatible change that is not in the lock yet"),
        None => (Rule::NotLocked, "it is not in the lock yet"),
    };
    Some(Finding {
        rule,
        schema: wanted.name.to_string(),
        message: message.to_owned(),
        breaks: Vec::new(),
        old: released.map(|released| released.span),
        new: wanted.span,
        fix: format!("run `{command}`, and commit the lock"),
        example: None,
    })
}
