//! Generates eventsmith event types from schemas, in `build.rs`.
//!
//! ```no_run
//! // build.rs
//! fn main() -> eventsmith_codegen::Result<()> {
//!     eventsmith_codegen::compile("schemas")
//! }
//! ```
//!
//! The crate then takes in the code with `eventsmith::include_events!();`. Settings go in
//! `schemas/eventsmith.toml`, so that `eventsmith generate` writes the very same code.
//!
//! The build runs again when anything in the schema folder changes. It fails on a change that
//! breaks `eventsmith.lock`, never writes the lock, and never touches the network.
#![allow(clippy::needless_doctest_main, reason = "a build script is its `main`")]

#[cfg(feature = "build")]
mod build;
#[doc(hidden)]
pub mod emit;
#[cfg(feature = "build")]
#[doc(hidden)]
pub mod generate;
#[doc(hidden)]
pub mod names;
mod rust;

#[cfg(feature = "build")]
pub use build::{Build, Error, Result, compile};
