//! A file's name on the first line, and then the file. It gives code that parses or a diagnostic, and never a panic.
#![no_main]

use std::sync::LazyLock;

use eventsmith_codegen::generate::generate;
use eventsmith_schema::project::Inputs;
use eventsmith_schema::report::{self, Report};

const NAMES: [&str; 6] = ["a.avsc", "a.avdl", "a.avpr", "a.json", "eventsmith.toml", "eventsmith.lock"];

/// What settings and locks can speak of.
const EVENT: &str = r#"{"type": "record", "name": "bank.Closed", "x-event": {"topic": "accounts", "key": ["account"]},
    "fields": [{"name": "account", "type": "string"}]}"#;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (name, text) = eventsmith_fuzz::split(input, b'\n');
    let Some(name) = NAMES.into_iter().find(|known| known.as_bytes() == name) else { return };
    let event = name.starts_with("eventsmith").then_some(("event.avsc", EVENT.as_bytes()));
    let files = || [(name, text)].into_iter().chain(event).map(|(name, text)| (FOLDER.path().join(name), text));
    files().for_each(|(path, text)| std::fs::write(path, text).unwrap());

    let mut found = Report::default();
    let generated = generate(&Inputs::at(FOLDER.path()), &mut found);
    let mut entries = found.take_entries();
    assert!(generated.is_some() || !entries.is_empty(), "no code, and no reason");
    generated.iter().for_each(|generated| _ = syn::parse_file(&generated.code.to_string()).unwrap());
    entries.extend(generated.iter().flat_map(|generated| &generated.findings).map(|finding| finding.entry()));
    report::human(&entries, &found.sources);
    files().for_each(|(path, _)| std::fs::remove_file(path).unwrap());
});
