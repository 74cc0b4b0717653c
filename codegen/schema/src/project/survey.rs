//! Finds the schemas in a folder, and tells them from the other JSON there.

use std::path::{Path, PathBuf};

use super::text::{Unparsed, unreadable};
use crate::diagnostic::Diagnostics;
use crate::json::Json;
use crate::json_schema::Kinds;
use crate::parallel;
use crate::report::Report;

const AVRO_EXTENSIONS: [&str; 3] = ["avsc", "avpr", "avdl"];

/// The hidden file that marks a folder as written from derived events.
pub const EXPORT_MARK: &str = ".eventsmith-export";

/// The schemas in a file or a folder, sorted.
#[derive(Default)]
pub(super) struct Survey {
    pub avro: Vec<Unparsed>,
    /// Each with the `$id` of its root, if it has one.
    pub json: Vec<(Unparsed, Option<String>)>,
}

enum Language {
    Avro,
    Json { id: Option<String> },
}

impl Survey {
    /// Looks at `path` if it is a file, and else at the files in it, down to `depth`.
    pub fn of(path: &Path, depth: usize, report: &mut Report) -> Self {
        let files = walk(path, depth, report);
        let look = |file: PathBuf| {
            let (is_named, file) = (file.as_os_str() == path.as_os_str(), Unparsed::at(file));
            Some((language(&file, is_named)?, file))
        };
        let mut survey = Self::default();
        for found in parallel::map(files, |file| usize::from(!is_avro(file)), look).into_iter().flatten() {
            match found {
                (Language::Avro, file) => survey.avro.push(file),
                (Language::Json { id }, file) => survey.json.push((file, id)),
            }
        }
        survey
    }

    pub fn is_empty(&self) -> bool {
        self.avro.is_empty() && self.json.is_empty()
    }

    /// Takes out the files that were written from derived events, and gives them. `top` was surveyed.
    pub fn take_exports(&mut self, top: &Path) -> Vec<Unparsed> {
        let is_export = |Unparsed { path: file, .. }: &Unparsed| {
            file.parent().is_some_and(|folder| file != top && folder != top && folder.join(EXPORT_MARK).exists())
        };
        let of_json = self.json.extract_if(.., |(file, _)| is_export(file)).map(|(file, _)| file);
        self.avro.extract_if(.., |file| is_export(file)).chain(of_json).collect()
    }
}

/// The files that could be schemas. Hidden entries, which editors and macOS leave about, and Cargo's
/// output are passed over.
fn walk(path: &Path, depth: usize, report: &mut Report) -> Vec<PathBuf> {
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_cache = |entry: &walkdir::DirEntry| entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
    let could_be_schema = |file: &Path| is_avro(file) || has_json_extension(file) || file.extension().is_none();
    // The entries of one folder differ only in their names, and whole paths are quicker to compare.
    let walk = walkdir::WalkDir::new(path).max_depth(depth).follow_links(true);
    let walk = walk.sort_by(|one, other| one.path().as_os_str().cmp(other.path().as_os_str()));
    let mut found = Vec::new();
    for entry in
        walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !(is_hidden(entry.path()) || is_cache(entry)))
    {
        match entry {
            Ok(entry) if entry.depth() == 0 && !entry.file_type().is_dir() => found.push(entry.into_path()),
            // Opening a pipe that lies about would wait for ever.
            Ok(entry) if entry.file_type().is_file() && could_be_schema(entry.path()) => found.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let place = error.path().unwrap_or(path);
                let matters = error.depth() == 0 || (!is_hidden(place) && (is_avro(place) || place.is_dir()));
                if let Some(cause) = error.io_error().filter(|_| matters) {
                    unreadable(place, cause, "check the path and its permissions", report);
                }
            }
        }
    }
    found
}

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn is_avro(path: &Path) -> bool {
    AVRO_EXTENSIONS.iter().any(|extension| has_extension(path, extension))
}

fn has_json_extension(path: &Path) -> bool {
    has_extension(path, "json") || has_extension(path, "jsonc")
}

/// The language of `file`, if it is a schema, as one that was named always is. One that is broken
/// counts if it has a schema's words, so that it is reported.
fn language(unparsed: &Unparsed, is_named: bool) -> Option<Language> {
    let file = &unparsed.path;
    if is_avro(file) {
        return Some(Language::Avro);
    }
    // Whatever its encoding and its size, this is good enough to tell what it is.
    let text = String::from_utf8_lossy(unparsed.bytes()).replace('\0', "");
    let text = text.trim_start_matches(['\u{feff}', '\u{fffd}']);
    let is_broken_schema = || {
        let starts_as_one = has_json_extension(file) || text.trim_start().starts_with('{');
        (starts_as_one && has_a_schemas_words(text) && !is_json_lines(text))
            || file.file_stem().is_some_and(|stem| has_extension(Path::new(stem), "schema"))
    };
    match Json::parse(text, Default::default(), &mut Diagnostics::default()) {
        Some(json) if reads_as_avro(&json) => {
            (is_named || (has_json_extension(file) && defines_an_avro_type(&json))).then_some(Language::Avro)
        }
        Some(json) => (is_named || reads_as_schema(&json)).then(|| {
            let id = ["$id", "id"].iter().find_map(|key| json.get(key)?.as_str());
            Language::Json { id: id.map(str::to_owned) }
        }),
        None if is_named => Some(Language::Avro),
        None => is_broken_schema().then_some(Language::Json { id: None }),
    }
}

/// Whether `json` is in Avro's words.
fn reads_as_avro(json: &Json) -> bool {
    let is_avro_type = |name: &str| {
        ["record", "error", "enum", "fixed", "map", "int", "long", "float", "double", "bytes"].contains(&name)
    };
    let has_avro_items = || {
        json.get("items")
            .is_some_and(|items| items.as_str().is_some() || (items.as_object().is_some() && reads_as_avro(items)))
    };
    let has_avro_words = || {
        let is_named = ["fields", "symbols", "size", "values"].iter().any(|key| json.get(key).is_some());
        json.get("type")
            .and_then(Json::as_str)
            .is_some_and(|name| is_avro_type(name) && (is_named || json.get("title").is_none()))
            || ["logicalType", "protocol"].iter().any(|key| json.get(key).and_then(Json::as_str).is_some())
            || has_avro_items()
    };
    json.as_bool().is_none() && (json.as_object().is_none() || (json.get("$schema").is_none() && has_avro_words()))
}

/// Whether `json`, which nobody has said is a schema, is one and not an example or a manifest.
fn reads_as_schema(json: &Json) -> bool {
    let has_any = |json: &Json, keys: &[&str]| keys.iter().any(|key| json.get(key).is_some());
    let is_typed = |json: &Json| {
        let types = json.get("type").map(|types| types.as_array().unwrap_or(std::slice::from_ref(types)));
        types.map(|types| types.iter().all(|name| name.as_str().and_then(Kinds::named).is_some()))
    };
    let is_schema = |json: &Json| {
        is_typed(json).unwrap_or_else(|| {
            has_any(json, &["$ref", "enum", "const", "properties", "required", "allOf", "anyOf", "oneOf"])
        })
    };
    let holds_a_schema = |key: &&str| {
        let members = json.get(key).and_then(Json::as_object).unwrap_or_default().iter().map(|member| &member.json);
        members
            .chain(json.get(key).and_then(Json::as_array).filter(|_| key.ends_with("Of")).unwrap_or_default())
            .any(is_schema)
    };
    // This holds even if every `type` is misspelt.
    let describes_properties = |json: &Json| {
        let properties = json.get("properties").and_then(Json::as_object).unwrap_or_default();
        !properties.is_empty() && properties.iter().all(|member| member.json.get("type").is_some())
    };
    let declared = json.get("$schema").and_then(Json::as_str);
    declared.is_some_and(|uri| uri.contains("json-schema.org") || uri.contains("/jsonschema/"))
        || json.get("x-event").is_some()
        || json.get("$ref").and_then(Json::as_str).is_some()
        || (!has_any(json, &["openapi", "swagger", "asyncapi"])
            && ["properties", "$defs", "definitions", "allOf", "anyOf", "oneOf"].iter().any(holds_a_schema))
        || (has_any(json, &["title", "$id"]) && describes_properties(json))
        || (has_any(json, &["title", "$id"]) && json.get("enum").and_then(Json::as_array).is_some())
        || (is_typed(json) == Some(true)
            && has_any(
                json,
                &[
                    "$id",
                    "title",
                    "properties",
                    "required",
                    "items",
                    "enum",
                    "additionalProperties",
                    "pattern",
                    "format",
                ],
            ))
}

/// An example or a manifest would not.
fn defines_an_avro_type(json: &Json) -> bool {
    json.as_array().unwrap_or(std::slice::from_ref(json)).iter().any(|json| {
        let has = |key: &str| json.get(key).is_some();
        match json.get("type").and_then(Json::as_str) {
            Some("record") => has("name") && has("fields"),
            Some("enum") => has("name") && has("symbols"),
            Some("fixed") => has("name") && has("size"),
            _ => has("protocol") && has("types"),
        }
    })
}

/// Whether text that is not JSON was meant for a schema, in either language.
fn has_a_schemas_words(text: &str) -> bool {
    let has = |word: &&str| text.contains(&format!("\"{word}\""));
    let pairs = [
        ["record", "fields"],
        ["enum", "symbols"],
        ["type", "enum"],
        ["title", "enum"],
        ["type", "items"],
        ["type", "definitions"],
    ];
    text.contains("json-schema.org")
        || ["x-event", "properties", "$defs", "$ref", "$id", "allOf", "anyOf", "oneOf"].iter().any(has)
        || pairs.iter().any(|pair| pair.iter().all(has))
}

fn is_json_lines(text: &str) -> bool {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.take(2).filter(|line| serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok()).count() == 2
}
