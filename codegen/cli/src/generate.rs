//! `eventsmith generate`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use eventsmith_codegen::generate::{generate, is_current, write_if_changed};
use eventsmith_schema::report::Report;

use crate::output::Reporting;
use crate::{Includes, Outcome};

#[derive(Args)]
pub struct Generate {
    /// Schema files or folders [default: schemas]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The Rust file to write, fit for `include!` or `mod`; `-` prints it
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// Write nothing, and fail if the file is stale
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    includes: Includes,
    #[command(flatten)]
    reporting: Reporting,
}

impl Generate {
    pub fn run(self) -> Outcome {
        let mut report = Report::default();
        let Some(generated) = generate(&self.includes.with(&self.paths), &mut report) else {
            return self.reporting.conclude(&mut report, &[]);
        };
        let code = &generated.code;
        let stale = self.check && !is_current(&self.out, code);
        if generated.passes() && !self.check {
            if self.out == Path::new("-") {
                write!(std::io::stdout().lock(), "{code}")?;
            } else {
                write_if_changed(&self.out, code)
                    .map_err(|error| format!("cannot write {}: {error}", self.out.display()))?;
            }
        }
        let problem = stale.then(|| format!("{} is stale; run this again without --check", self.out.display()));
        self.reporting.conclude_with(&mut report, &generated.findings, problem)
    }
}
