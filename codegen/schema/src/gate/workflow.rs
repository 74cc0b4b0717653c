//! `check` and `lock`, as the command and the test helpers both run them.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Entry, Finding, Lock, Reading, Review, Rule, git};
use crate::avro::Name;
use crate::diagnostic::suggest;
use crate::project::{Contract, Inputs, Project};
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
    /// How to compare JSON Schemas, in place of what the settings say.
    pub reading: Option<Reading>,
}

impl Gate<'_> {
    /// Finds what breaks a released schema, and what is not yet locked.
    pub fn check(self, report: &mut Report) -> Result<Vec<Finding>, GateError> {
        let working = Lock::open(&self.inputs.lock_path(), report);
        let base = self.base(report)?.map(|base| base.retiring(|name| is_retired(working.as_ref(), name)));
        let (released, working) = (base.as_ref().or(working.as_ref()), working.as_ref());
        let Review { mut findings, next, released_as } = self.review(released, working, report)?.1;
        let (released, working) = released.zip(working).ok_or(GateError::Reported)?;

        let broken: HashSet<String> =
            findings.iter().filter(|finding| finding.is_error()).map(|finding| finding.schema.clone()).collect();
        for wanted in next.entries().filter(|entry| !broken.contains(entry.name.full())) {
            let past = released.entries.get(released_as.get(&wanted.name).unwrap_or(&wanted.name));
            let held = working.entries.get(&wanted.name).or_else(|| working.entries.get(&past?.name));
            findings
                .extend(flaw(wanted, held, past).map(|(rule, message)| self.unrecorded(rule, wanted, past, message)));
        }
        // An entry that only this branch ever had would read as a deleted event once it is merged.
        for stray in working
            .entries()
            .filter(|entry| !next.entries.contains_key(&entry.name) && !released.entries.contains_key(&entry.name))
        {
            findings.push(self.unrecorded(
                Rule::NotLocked,
                stray,
                None,
                "it is in the lock, but is neither released nor in the schemas",
            ));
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
        let released = base.or_else(|| working.clone());
        let retiring = released.iter().flat_map(|released| retire.iter().map(|name| entry_named(name, released)));
        let retiring = retiring.collect::<Result<Vec<Name>, GateError>>()?;
        let released =
            released.map(|lock| lock.retiring(|name| retiring.contains(name) || is_retired(working.as_ref(), name)));

        let (project, review) = self.review(released.as_ref(), working.as_ref(), report)?;
        if let Some(name) = retiring.iter().find(|name| project.defines(name)) {
            return Err(GateError::Retire {
                name: name.to_string(),
                cause: "its schema is still there; delete that first".to_owned(),
            });
        }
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

    /// Reads the schemas even if the lock could not be read, so that one run reports all.
    fn review(
        self,
        released: Option<&Lock>,
        working: Option<&Lock>,
        report: &mut Report,
    ) -> Result<(Project, Review), GateError> {
        let project = Project::read(self.inputs, released.unwrap_or(&Lock::default()), report);
        let (mut project, released) = project.zip(released).ok_or(GateError::Reported)?;
        project.config.reading = self.reading.unwrap_or(project.config.reading);
        let mut review = Review::of(&project, released, &mut report.diagnostics);
        let deletions = review.findings.iter_mut().filter(|finding| finding.rule == Rule::EventDeleted);
        for (finding, base) in deletions.filter_map(|finding| Some((finding, self.against?))) {
            let never_seen = working.is_some_and(|working| !working.entries.contains_key(finding.schema.as_str()));
            finding.fix = finding.fix.replace("eventsmith lock", &self.lock_command());
            if never_seen {
                finding.fix =
                    format!("if `{base}` has only just added it, merge that branch first; else {}", finding.fix);
            }
        }
        if report.diagnostics.has_errors() { Err(GateError::Reported) } else { Ok((project, review)) }
    }

    /// The lock on the base branch, which is empty if nothing has been released there.
    fn base(self, report: &mut Report) -> Result<Option<Lock>, GateError> {
        if let Some(first) = self.inputs.paths.first().filter(|first| first.is_file()) {
            return Err(GateError::NotAFolder(first.clone()));
        }
        let Some(reference) = self.against else { return Ok(None) };
        let branch = git::Branch::find(reference, self.inputs.folder())?;
        let mut read = |path: &str| {
            Lock::parse(report.sources.add(format!("{reference}:{path}"), branch.read(path)?), report)
                .ok_or(GateError::Reported)
        };
        if let Some(path) = branch.own_lock()? {
            return read(&path).map(Some);
        }
        // Moving schemas must not wipe their history: it is in the lock that knows most of them.
        let left_behind =
            branch.locks_that_lost_files()?.iter().map(|path| read(path)).collect::<Result<Vec<Lock>, GateError>>()?;
        let project = (!left_behind.is_empty())
            .then(|| Project::read(self.inputs, &Lock::default(), &mut Report::default()))
            .flatten();
        let contracts = project.as_ref().map(|project| (project, project.contracts()));
        let known = |lock: &Lock| {
            let has_history = |project: &Project, contract: &Contract<'_>| {
                project.history(&contract.name, &contract.aliases, lock).is_some()
            };
            contracts
                .iter()
                .flat_map(|(project, all)| all.iter().filter(|contract| has_history(project, contract)))
                .count()
        };
        Ok(Some(left_behind.into_iter().filter(|lock| known(lock) > 0).max_by_key(known).unwrap_or_default()))
    }

    fn lock_command(self) -> String {
        self.against.map_or("eventsmith lock".to_owned(), |base| format!("eventsmith lock --against {base}"))
    }

    fn unrecorded(self, rule: Rule, entry: &Entry, released: Option<&Entry>, message: &str) -> Finding {
        Finding {
            rule,
            schema: entry.name.to_string(),
            message: message.to_owned(),
            breaks: Vec::new(),
            old: released.map(|released| released.span),
            new: entry.span,
            fix: format!("run `{}`, and commit the lock", self.lock_command()),
            example: None,
        }
    }
}

fn is_retired(lock: Option<&Lock>, name: &Name) -> bool {
    lock.and_then(|lock| lock.entries.get(name)).is_some_and(|entry| entry.retired)
}

/// The entry that `name` means, in full or by a short name that only it has.
fn entry_named(name: &str, released: &Lock) -> Result<Name, GateError> {
    let refuse = |cause: String| Err(GateError::Retire { name: name.to_owned(), cause });
    let mut meant: Vec<&Name> = released.entries.keys().filter(|entry| entry.full() == name).collect();
    if meant.is_empty() {
        meant.extend(released.entries.keys().filter(|entry| entry.short() == name));
    }
    match meant[..] {
        [] => refuse(format!("it is not in the lock; {}", suggest(name, released.entries.keys().map(Name::full)))),
        [only] => Ok(only.clone()),
        _ => refuse("several types have that name; give it in full".to_owned()),
    }
}

/// What is wrong, if the working lock's entry, `held`, does not record `wanted`.
fn flaw(wanted: &Entry, held: Option<&Entry>, released: Option<&Entry>) -> Option<(Rule, &'static str)> {
    let keeps = |released: &Entry| {
        held.is_some_and(|held| held.revision_ids().take(released.revisions.len()).eq(released.revision_ids()))
    };
    // Revisions that only ever stood on this branch may lie between the released ones and today's.
    let is_current = |held: &Entry| {
        (&held.event, held.retired, held.revision_ids().last())
            == (&wanted.event, wanted.retired, wanted.revision_ids().last())
    };
    Some(match released {
        Some(released) if !keeps(released) => {
            (Rule::LockRewritten, "the lock does not hold the revisions that the base branch has released")
        }
        _ if held.is_some_and(is_current) => return None,
        Some(_) => (Rule::NotLocked, "it has a compatible change that is not in the lock yet"),
        None => (Rule::NotLocked, "it is not in the lock yet"),
    })
}

impl Lock {
    /// Replaces the file at `path` in one step, so that a crash leaves the old lock or the new.
    fn write(&self, path: &Path) -> std::io::Result<()> {
        // Opened as any new file is, since a temporary file would be private to its owner.
        let create = |path: &Path| std::fs::File::create_new(path);
        let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        let mut draft = tempfile::Builder::new().prefix(".eventsmith-lock").make_in(folder, create)?;
        draft.write_all(self.to_text().as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    }
}
