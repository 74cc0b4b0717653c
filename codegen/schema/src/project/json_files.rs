//! Reads JSON Schema files, and finds those that they refer to.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::Inputs;
use super::survey::Survey;
use super::text::{Unparsed, parse_unseen};
use crate::diagnostic::Diagnostics;
use crate::json::Json;
use crate::json_schema::read::{Document, Files};
use crate::json_schema::shape::naming;
use crate::report::Report;

/// How far below a file that is named on its own its `$id` references are looked for.
const NEIGHBOURHOOD: usize = 3;

/// The JSON Schema files of a project.
pub(super) struct JsonFiles<'a> {
    pub report: &'a mut Report,
    inputs: &'a Inputs,
    includes: &'a [PathBuf],
    /// The files that were read because another refers to them.
    pub watched: Vec<PathBuf>,
    /// Whether every file was read and could be parsed.
    pub complete: bool,
}

impl<'a> JsonFiles<'a> {
    pub fn new(inputs: &'a Inputs, includes: &'a [PathBuf], report: &'a mut Report) -> Self {
        Self { report, inputs, includes, watched: Vec::new(), complete: true }
    }

    /// The documents in `files`, each once.
    pub fn read(&mut self, files: Vec<Unparsed>) -> Vec<Document> {
        let parse = |(), text: &str, file, diagnostics: &mut Diagnostics| Json::parse(text, file, diagnostics);
        let parsed =
            parse_unseen(files.into_iter().map(|file| (file, ())).collect(), &mut HashSet::new(), self.report, parse);
        self.complete &= parsed.iter().all(Option::is_some);
        let mut folders: HashMap<Option<PathBuf>, PathBuf> = HashMap::new();
        let document = |(path, json): (PathBuf, Json)| {
            let folder = folders.entry(path.parent().map(Path::to_owned)).or_insert_with(|| self.folder_of(&path));
            let name = naming::of_document(&json, &path, folder);
            Document { path, json, label: name.short().to_owned(), namespace: name.namespace().into() }
        };
        parsed.into_iter().flatten().map(document).collect()
    }

    /// The folder of `path` within the schema folder or the include path that holds it.
    fn folder_of(&self, path: &Path) -> PathBuf {
        let real = |path: &Path| Path::new(".").join(path).canonicalize().ok();
        let folder = path.parent().and_then(real).unwrap_or_default();
        let tops = self
            .inputs
            .paths
            .iter()
            .chain(self.includes)
            .map(|top| if top.is_dir() { top } else { top.parent().unwrap_or(top) });
        let within = tops.filter_map(real).find_map(|top| Some(folder.strip_prefix(top).ok()?.to_owned()));
        // An export's name is its type's, wherever it is put.
        within.filter(|_| !folder.join(super::EXPORT_MARK).exists()).unwrap_or_default()
    }
}

impl Files for JsonFiles<'_> {
    fn open(&mut self, path: &Path) -> Option<Document> {
        self.watched.push(path.to_owned());
        self.read(vec![Unparsed::at(path.to_owned())]).pop()
    }

    fn built_in(&mut self, uri: &str, text: String) -> Option<Document> {
        let file = self.report.sources.add(uri, text);
        let json = Json::parse(self.report.sources.text(file), file, &mut self.report.diagnostics)?;
        Some(Document { path: uri.into(), json, label: "MetaSchema".to_owned(), namespace: "json_schema_org".into() })
    }

    fn identified(&mut self) -> Vec<(String, PathBuf)> {
        // A file named on its own may lean on the files of the folder above too.
        let neighbours = self
            .inputs
            .folders_of_lone_files()
            .flat_map(|folder| [(folder.clone(), NEIGHBOURHOOD), (folder.join(".."), 1)]);
        let places = self.includes.iter().map(|path| (path.clone(), usize::MAX)).chain(neighbours);
        let found = places.flat_map(|(path, depth)| Survey::of(&path, depth, &mut Report::default()).json);
        found.filter_map(|(file, id)| Some((id?, file.path))).collect()
    }

    fn mirror(&mut self, url_path: &str) -> Option<PathBuf> {
        let steps: Vec<&std::ffi::OsStr> = Path::new(url_path)
            .components()
            .filter_map(|step| if let Component::Normal(name) = step { Some(name) } else { None })
            .collect();
        let tails = (0..steps.len()).map(|start| steps[start..].iter().collect::<PathBuf>());
        let mut candidates = tails.flat_map(|tail| self.includes.iter().map(move |folder| folder.join(&tail)));
        candidates.find(|candidate| candidate.is_file())
    }

    fn diagnostics(&mut self) -> &mut Diagnostics {
        &mut self.report.diagnostics
    }
}
