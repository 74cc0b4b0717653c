//! Reads the lock as it stands on another branch.

use std::path::Path;
use std::process::Command;

use super::{GateError, LOCK_FILE};

/// The name and the text of `folder`'s lock at `reference`, if it had one.
pub(super) fn lock_at(reference: &str, folder: &Path) -> Result<Option<(String, String)>, GateError> {
    let git = |arguments: &[&str]| {
        let failure = |cause: String| GateError::Git { reference: reference.to_owned(), cause };
        let output = Command::new("git").arg("-C").arg(Path::new(".").join(folder)).args(arguments).output();
        let output = output.map_err(|error| failure(format!("cannot run git: {error}")))?;
        if !output.status.success() {
            return Err(failure(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
        }
        String::from_utf8(output.stdout).map_err(|error| failure(error.to_string()))
    };
    // Only the commit's id is passed on, so that the user's text is never taken for an option.
    let commit = git(&["rev-parse", "--verify", "--end-of-options", &format!("{reference}^{{commit}}")])?;
    let commit = commit.trim();
    let mut listed = git(&["ls-tree", "-z", "--name-only", "--full-name", commit, "--", LOCK_FILE])?;
    if listed.is_empty() {
        // Moving the folder must not wipe its history.
        listed = git(&[
            "diff",
            "-z",
            "--name-only",
            "--no-relative",
            "--no-renames",
            "--diff-filter=D",
            commit,
            "--",
            &format!(":(top,glob)**/{LOCK_FILE}"),
        ])?;
    }
    match listed.split_terminator('\0').collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [path] => Ok(Some((format!("{reference}:{path}"), git(&["cat-file", "blob", &format!("{commit}:{path}")])?))),
        _ => Err(GateError::Git {
            reference: reference.to_owned(),
            cause: "several locks have moved; move one folder at a time".to_owned(),
        }),
    }
}
