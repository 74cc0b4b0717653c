//! `eventsmith init`.

mod manifest;
mod source;

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use eventsmith_codegen::generate::generate;
use eventsmith_schema::gate::{Gate, GateError, Lock};
use eventsmith_schema::project::{Inputs, Project};
use eventsmith_schema::report::Report;

use crate::output::Reporting;
use crate::{Failure, Outcome};
use manifest::Manifest;
use source::Source;

const SAMPLE: &str = "schemas/OrderPlaced.avsc";
const EXAMPLE: &str = "examples/events.rs";
const GENERATED: &str = "src/events.rs";

#[derive(Args)]
#[command(after_help = "\
In a folder with no Cargo.toml this makes a crate whose program publishes an event and handles it.
In a crate, that program becomes examples/events.rs. Where schemas/ has schemas already, they take
the place of the sample event and its program.

No file is replaced. Cargo.toml gains only the dependencies that it lacks.

With neither --path nor --git, the crates come from the checkout that this command was built in, if
that is still there, and else from the registry.

Examples:
  eventsmith init billing
  eventsmith init --path ../eventsmith
  eventsmith init --git ssh://git.example.com/eventsmith.git --rev v0.1.0")]
pub struct Init {
    /// The crate's folder, which is made if need be
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// A new crate's name [default: the folder's]
    #[arg(long, value_parser = manifest::package_name)]
    name: Option<String>,
    #[command(flatten)]
    source: Source,
}

impl Init {
    pub fn run(self) -> Outcome {
        // All that can be refused comes before the first write.
        let existing = Manifest::open(&self.folder)?;
        let origin = self.source.origin(&self.folder, existing.as_ref())?;
        let inputs = Inputs::at(self.folder.join("schemas"));
        let has_schemas = inputs.has_schemas() || inputs.lock_path().exists();
        if has_schemas {
            reported(|report| Project::read(&inputs, &Lock::default(), report))?;
        }
        let is_new = existing.is_none();
        let mut manifest = existing.unwrap_or_else(|| Manifest::new(&self.folder, self.name.as_deref()));
        let is_empty = is_new && !self.has("src/main.rs") && !self.has("src/lib.rs");
        let program = if is_empty { "src/main.rs" } else { EXAMPLE };
        // Another build script is not ours to edit, so there the code is generated ahead of time.
        let script = manifest.build_script();
        let other_script = std::fs::read(self.folder.join(&script))
            .is_ok_and(|text| !String::from_utf8_lossy(&text).contains("eventsmith_codegen"));
        let has_program = !(has_schemas || self.has(program) || (other_script && self.has(GENERATED)));

        let tokio = r#"version = "1", features = ["macros", "rt-multi-thread", "sync"]"#;
        let had_tokio = manifest.has("dependencies", "tokio") || manifest.has("dev-dependencies", "tokio");
        let runtime = origin.of("runtime");
        manifest.add("dependencies", "eventsmith", &runtime)?;
        if has_program && !had_tokio {
            manifest.add(if is_empty { "dependencies" } else { "dev-dependencies" }, "tokio", tokio)?;
        }
        manifest.add("build-dependencies", "eventsmith-codegen", &origin.of("codegen/emit"))?;
        manifest.add("dev-dependencies", "eventsmith", &format!(r#"{runtime}, features = ["testing"]"#))?;

        if is_new {
            self.create("Cargo.toml", manifest.text())?;
            self.create(".gitignore", "/target\n")?;
        } else if manifest.save()? {
            eprintln!("  updated  Cargo.toml");
        }
        if !has_schemas {
            self.create(SAMPLE, include_str!("templates/OrderPlaced.avsc"))?;
            self.create("schemas/eventsmith.toml", &settings(manifest.package()))?;
        }
        self.lock(&inputs)?;
        self.create(&script, include_str!("templates/build.rs"))?;
        if other_script && has_program {
            let generated = reported(|report| generate(&inputs, report))?;
            self.create(GENERATED, &generated.code.to_string())?;
        }
        if has_program {
            self.create(program, &service(manifest.package(), other_script, had_tokio))?;
        } else if is_empty {
            self.create("src/lib.rs", "//! The events of `schemas/`.\n\neventsmith::include_events!();\n")?;
        }
        self.create("tests/schemas.rs", include_str!("templates/schemas.rs"))?;

        eprintln!("\n{}", origin.describe());
        if other_script {
            eprintln!(
                "{script} does not generate the events. Make it call `eventsmith_codegen::compile(\"schemas\")`, and take them \
                 in with `eventsmith::include_events!()`; or run `eventsmith generate --out {GENERATED}` after each edit."
            );
        }
        let run = if is_empty { "`cargo run` and " } else { "`cargo run --example events` and " };
        eprintln!("Next, in {}: {}`cargo test`.", self.folder.display(), if has_program { run } else { "" });
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.folder.join(name).symlink_metadata().is_ok()
    }

    fn create(&self, name: &str, text: &str) -> Outcome {
        let path = self.folder.join(name);
        let is_new = !self.has(name);
        if is_new {
            path.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()))
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        eprintln!("{:>9}  {name}", if is_new { "created" } else { "kept" });
        Ok(())
    }

    fn lock(&self, inputs: &Inputs) -> Outcome {
        let is_new = !inputs.lock_path().exists();
        if is_new {
            let mut report = Report::default();
            match (Gate { inputs, against: None, reading: None }).lock(&[], &mut report) {
                Ok(_) | Err(GateError::Reported) => Reporting::default().conclude(&mut report, &[])?,
                Err(other) => return Err(other.into()),
            }
        }
        eprintln!("{:>9}  schemas/eventsmith.lock", if is_new { "created" } else { "kept" });
        Ok(())
    }
}

/// What `read` gives, or else its errors, shown.
fn reported<T>(read: impl FnOnce(&mut Report) -> Option<T>) -> Outcome<T> {
    let mut report = Report::default();
    read(&mut report).ok_or_else(|| Reporting::default().conclude(&mut report, &[]).err().unwrap_or(Failure::Reported))
}

fn settings(package: &str) -> String {
    include_str!("templates/eventsmith.toml").replace("my-service", package)
}

fn service(package: &str, is_pregenerated: bool, had_tokio: bool) -> String {
    let mut text = include_str!("templates/service.rs").replace("my-service", package);
    if is_pregenerated {
        text = text.replace("eventsmith::include_events!()", &format!(r#"include!("../{GENERATED}")"#));
    }
    // The crate's own tokio may have no other scheduler.
    if had_tokio {
        text = text.replace("#[tokio::main]", r#"#[tokio::main(flavor = "current_thread")]"#);
    }
    text
}
