//! `eventsmith.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::event::{EVENT_KEYS, EventSettings};
use super::operations::Operations;
use super::settings::Settings;
use crate::avro::Name;
use crate::diagnostic::{Code, Diagnostics, closest};
use crate::gate::Level;
use crate::json::{Json, Member, Value};
use crate::json_schema::Reading;
use crate::limits::SCHEMA_BYTES;
use crate::report::Report;
use crate::source::{FileId, Span};

/// The name of the settings file, in the schema folder.
pub const CONFIG_FILE: &str = "eventsmith.toml";

/// A project's settings.
#[derive(Debug, Default)]
pub struct Config {
    /// The changes allowed where an event sets no level of its own.
    pub level: Level,
    /// How JSON Schemas are compared.
    pub reading: Reading,
    /// How to write the Rust code.
    pub rust: RustSettings,
    /// The topics' settings, and the services.
    pub operations: Operations,
    pub(super) path: Option<PathBuf>,
    pub(super) includes: Vec<PathBuf>,
    pub(super) overrides: BTreeMap<Name, Override>,
}

/// The `[rust]` table.
#[derive(Debug)]
pub struct RustSettings {
    /// Paths of further derives for every type.
    pub derives: Vec<(String, Span)>,
    /// Whether strings are `CompactString`.
    pub compact_strings: bool,
    /// Whether to generate borrowed views.
    pub views: bool,
    /// Whether types have serde's traits.
    pub serde: bool,
}

impl Default for RustSettings {
    fn default() -> Self {
        Self { derives: Vec::new(), compact_strings: false, views: true, serde: true }
    }
}

/// What `[events."full.Name"]` says about a schema that someone else owns.
#[derive(Debug)]
pub(super) struct Override {
    pub span: Span,
    pub event: EventSettings,
    pub level: Option<Level>,
    pub pii: Vec<(String, Span)>,
}

impl Config {
    /// The settings in `folder`, or the defaults. Mistakes go to `report`.
    pub(super) fn open(folder: &Path, report: &mut Report) -> Self {
        let path = super::text::file_in(folder, CONFIG_FILE);
        if !path.exists() {
            refuse_stray_file(folder, report);
            return Self::default();
        }
        let Some(file) = super::read_text(&path, SCHEMA_BYTES, report) else { return Self::default() };
        let (table, errors) = DeTable::parse_recoverable(report.sources.text(file));
        for error in &errors {
            let span = Span::new(file, error.span().unwrap_or_default());
            let (code, message, fix) = match report.sources.text(file).get(span.range()) {
                Some(key) if error.message() == "duplicate key" => {
                    (Code::DuplicateKey, format!("the key `{key}` appears twice"), "keep one")
                }
                _ => (Code::InvalidConfig, format!("not valid TOML: {}", error.message()), "mend this line"),
            };
            report.diagnostics.error(code, span, message, fix);
        }
        let json = to_json(&Spanned::new(table.span(), DeValue::Table(table.into_inner())), file);
        let config =
            if errors.is_empty() { Self::read(&json, folder, &mut report.diagnostics) } else { Self::default() };
        Self { path: Some(path), ..config }
    }

    fn read(json: &Json, folder: &Path, diagnostics: &mut Diagnostics) -> Self {
        let mut settings = Settings::new(
            json,
            CONFIG_FILE,
            &["compatibility", "strict", "include", "rust", "events", "topics", "services"],
            Code::InvalidConfig,
            diagnostics,
        );
        let mut config = Self { level: settings.level().unwrap_or_default(), ..Self::default() };
        if let Some((true, _)) = settings.typed("strict", "true or false", Json::as_bool) {
            config.reading = Reading::Strict;
        }
        config.includes =
            settings.texts("include").unwrap_or_default().into_iter().map(|(path, _)| folder.join(path)).collect();
        if let Some(table) = settings.get("rust") {
            let mut rust = Settings::new(
                table,
                "[rust]",
                &["derives", "strings", "views", "serde"],
                Code::InvalidConfig,
                settings.diagnostics,
            );
            config.rust = RustSettings {
                derives: rust.texts("derives").unwrap_or_default(),
                compact_strings: rust.choice("strings", &["std", "compact"]) == Some(1),
                views: rust.typed("views", "true or false", Json::as_bool).is_none_or(|(views, _)| views),
                serde: rust.typed("serde", "true or false", Json::as_bool).is_none_or(|(serde, _)| serde),
            };
        }
        config.operations = Operations::read(&mut settings);
        for Member { key, key_span, json } in
            settings.tables("events", r#"a table for each type, as [events."shop.Order"]"#)
        {
            let known = [&EVENT_KEYS[..], &["pii"]].concat();
            let mut table = Settings::new(json, "this table", &known, Code::InvalidConfig, settings.diagnostics);
            let event = EventSettings::read(&mut table);
            let pii = table.texts("pii").unwrap_or_default();
            config.overrides.insert(Name::new(key, ""), Override { span: *key_span, level: event.level, event, pii });
        }
        config
    }

    /// Reports settings for types that do not exist, if `all_read` says that this can be known.
    pub(super) fn check_names(&self, defined: &[&Name], all_read: bool, diagnostics: &mut Diagnostics) {
        let known: std::collections::HashSet<&Name> = defined.iter().copied().collect();
        for (name, settings) in self.overrides.iter().filter(|(name, _)| all_read && !known.contains(name)) {
            let names = || defined.iter().copied();
            let nearest = names()
                .find(|other| other.short() == name.short())
                .map(Name::full)
                .or_else(|| closest(name.full(), names().map(Name::full)));
            let fix = nearest.map_or("give a type's full name, or remove the table".to_owned(), |nearest| {
                format!("did you mean `{nearest}`?")
            });
            diagnostics.error(Code::InvalidConfig, settings.span, format!("no type is named `{name}`"), fix);
        }
    }
}

/// Cargo cannot watch for a file to appear beside `Cargo.toml` without watching the whole crate,
/// so settings live with the schemas. One that lies there instead must not be ignored in silence.
fn refuse_stray_file(folder: &Path, report: &mut Report) {
    let Some(crate_root) =
        folder.parent().filter(|parent| parent.join("Cargo.toml").exists() && parent.join(CONFIG_FILE).exists())
    else {
        return;
    };
    if let Some(file) = super::read_text(&crate_root.join(CONFIG_FILE), SCHEMA_BYTES, report) {
        let fix = format!("move it to {}", folder.join(CONFIG_FILE).display());
        report.diagnostics.error(
            Code::InvalidConfig,
            Span::new(file, 0..0),
            "these settings are not in the schema folder",
            fix,
        );
    }
}

/// TOML as JSON, so that one reader serves this file and `x-event`.
fn to_json(toml: &Spanned<DeValue<'_>>, file: FileId) -> Json {
    let value = match toml.get_ref() {
        DeValue::String(text) => Value::String(text.to_string()),
        DeValue::Integer(number) => Value::Number(number.to_string()),
        DeValue::Float(number) => Value::Number(number.to_string()),
        DeValue::Boolean(value) => Value::Bool(*value),
        DeValue::Datetime(time) => Value::String(time.to_string()),
        DeValue::Array(items) => Value::Array(items.iter().map(|item| to_json(item, file)).collect()),
        DeValue::Table(table) => Value::Object(
            table
                .iter()
                .map(|(key, value)| Member {
                    key: key.get_ref().to_string(),
                    key_span: Span::new(file, key.span()),
                    json: to_json(value, file),
                })
                .collect(),
        ),
    };
    Json::at(Span::new(file, toml.span()), value)
}
