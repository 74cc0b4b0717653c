//! The compatibility gate: compares today's schemas with those released, which the lock holds.

mod compare;
#[cfg(feature = "json-project")]
mod compare_json;
mod example;
mod finding;
#[cfg(feature = "workflow")]
mod git;
#[cfg_attr(not(feature = "workflow"), expect(dead_code, reason = "it also serves writing the lock"))]
mod lock;
mod lock_file;
#[cfg_attr(not(feature = "workflow"), expect(dead_code, reason = "it also serves writing the lock"))]
mod review;
#[cfg(feature = "workflow")]
mod workflow;

pub use crate::Level;
pub use crate::json_schema::Reading;
pub use example::{Example, Sample, sample};
pub use finding::{Breaks, Finding, Rule};
pub use lock::{Entry, LOCK_FILE, Lock, LockedEvent, Revision};
pub use review::{Review, diff};
#[cfg(feature = "workflow")]
pub use workflow::{Gate, GateError};

/// What to add where a break was found against the folder's own lock, which may be ahead of what is released.
pub const UNRELEASED_HINT: &str =
    "If what this breaks was only locked on this branch, run `eventsmith lock --against BASE_BRANCH`.";
