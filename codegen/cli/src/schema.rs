//! `eventsmith schema`, and reading one schema for the other commands.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use eventsmith_schema::avro::{Form, Schema};
use eventsmith_schema::diagnostic::suggest;
use eventsmith_schema::gate::Lock;
use eventsmith_schema::project::Project;
use eventsmith_schema::report::Report;

use crate::output::Reporting;
use crate::{Failure, Includes, Outcome};

/// Which of a file's types is meant, and where its references are.
#[derive(Args)]
pub struct Choice {
    /// One named type of the file, in place of the schema that the file stands for
    #[arg(long = "type", value_name = "NAME")]
    name: Option<String>,
    #[command(flatten)]
    includes: Includes,
    #[command(flatten)]
    reporting: Reporting,
}

impl Choice {
    pub fn read(&self, path: &Path) -> Outcome<Schema> {
        let mut report = Report::default();
        let project = Project::read(&self.includes.with(&[path.to_owned()]), &Lock::default(), &mut report);
        // On success standard output is for the result, so warnings go to people whatever the format.
        let reporting = if project.is_some() { Reporting::default() } else { self.reporting };
        reporting.conclude(&mut report, &[])?;
        let project = project.ok_or(Failure::Reported)?;
        let Some(name) = &self.name else { return Ok(project.main_schema()) };
        let types = &project.types;
        let mut by_short_name = types.iter().filter(|(_, named)| named.name.short() == name).map(|(id, _)| id);
        let id = types.find(name).or_else(|| by_short_name.next().filter(|_| by_short_name.next().is_none()));
        let names: Vec<&str> = types.iter().map(|(_, named)| named.name.full()).collect();
        Ok(Schema::of(
            types,
            id.ok_or_else(|| format!("no one type is named `{name}`; {}", suggest(name, names.iter().copied())))?,
        ))
    }
}

#[derive(Args)]
pub struct Print {
    /// An .avsc, .avdl or .avpr file
    file: PathBuf,
    /// Print Avro's Parsing Canonical Form
    #[arg(long)]
    canonical: bool,
    /// Print the CRC-64-AVRO of that form, as 16 hex digits of the number
    #[arg(long, conflicts_with = "canonical")]
    fingerprint: bool,
    #[command(flatten)]
    choice: Choice,
}

impl Print {
    pub fn run(self) -> Outcome {
        let schema = self.choice.read(&self.file)?;
        let text = match (self.canonical, self.fingerprint) {
            (true, _) => schema.to_json(Form::Canonical),
            (_, true) => format!("{:016x}", schema.fingerprint()),
            _ => schema.to_pretty_json(Form::Full),
        };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }
}
