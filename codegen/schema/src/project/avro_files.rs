//! Reads Avro files, follows their imports, and takes from the include paths what they lack.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::Inputs;
use super::survey::{Survey, has_extension};
use super::text::{Unparsed, parse_unseen};
use crate::avro::Name;
use crate::avro::idl::{self, Import};
use crate::avro::read::{Document, Outline};
use crate::diagnostic::{Code, Diagnostics};
use crate::json::Json;
use crate::report::Report;
use crate::source::FileId;

pub(super) struct LoadedFile {
    pub path: PathBuf,
    pub included: bool,
    pub document: Document,
}

pub(super) struct Loaded {
    pub files: Vec<LoadedFile>,
    /// The files that were read because another refers to them.
    pub watched: Vec<PathBuf>,
    /// Whether every file was read and could be parsed.
    pub complete: bool,
}

/// Reads the project's `own` files, which were found in `inputs`, and those that they need.
pub(super) fn load(own: Vec<Unparsed>, inputs: &Inputs, includes: &[PathBuf], report: &mut Report) -> Loaded {
    let loaded = Loaded { files: Vec::new(), watched: Vec::new(), complete: true };
    let mut loader = Loader { report, includes, seen: HashSet::new(), loaded };
    loader.add(own.into_iter().map(|file| by_extension(file, false)).collect());
    let included: Vec<Unparsed> =
        includes.iter().flat_map(|path| Survey::of(path, usize::MAX, loader.report).avro).collect();
    let folders: Vec<PathBuf> = inputs.folders_of_lone_files().collect();
    if !(included.is_empty() && folders.is_empty()) {
        let neighbours =
            || folders.iter().flat_map(|folder| Survey::of(folder, 1, &mut Report::default()).avro).collect();
        loader.fill_gaps(|| included, neighbours);
    }
    loader.loaded
}

/// How a file is to be read.
#[derive(Clone, Copy)]
struct Role {
    is_idl: bool,
    included: bool,
}

fn by_extension(file: Unparsed, included: bool) -> (Unparsed, Role) {
    let is_idl = has_extension(&file.path, "avdl");
    (file, Role { is_idl, included })
}

fn parse(role: Role, text: &str, file: FileId, diagnostics: &mut Diagnostics) -> Option<(Role, Document, Vec<Import>)> {
    let (document, imports) = match role.is_idl {
        true => idl::parse(text, file, diagnostics)?,
        false => (Document::from_json(Json::parse(text, file, diagnostics)?), Vec::new()),
    };
    Some((role, document, imports))
}

struct Loader<'a> {
    report: &'a mut Report,
    includes: &'a [PathBuf],
    seen: HashSet<PathBuf>,
    loaded: Loaded,
}

impl Loader<'_> {
    /// Adds files and all that they import, each only once.
    fn add(&mut self, mut waiting: Vec<(Unparsed, Role)>) {
        while !waiting.is_empty() {
            for parsed in parse_unseen(std::mem::take(&mut waiting), &mut self.seen, self.report, parse) {
                self.loaded.complete &= parsed.is_some();
                let Some((path, (Role { included, .. }, document, imports))) = parsed else { continue };
                let file = LoadedFile { path, included, document };
                waiting.extend(imports.iter().filter_map(|import| self.find(import, &file)));
                self.loaded.files.push(file);
            }
        }
    }

    fn find(&mut self, import: &Import, importer: &LoadedFile) -> Option<(Unparsed, Role)> {
        let beside = importer.path.parent().map(|folder| (folder, importer.included));
        let folders = beside.into_iter().chain(self.includes.iter().map(|folder| (folder.as_path(), true)));
        let found =
            folders.map(|(folder, included)| (folder.join(&import.path), included)).find(|(path, _)| path.is_file());
        match &found {
            Some((path, _)) => self.loaded.watched.push(path.clone()),
            None => {
                let fix = "give a path from this file's folder, or add the folder with `--include`";
                self.report.diagnostics.error(
                    Code::Unreadable,
                    import.span,
                    format!("cannot find `{}`", import.path),
                    fix,
                );
            }
        }
        found.map(|(path, included)| (Unparsed::at(path), Role { is_idl: import.is_idl, included }))
    }

    /// Adds files that define what is referred to and not yet defined, until none is left.
    fn fill_gaps(&mut self, included: impl FnOnce() -> Vec<Unparsed>, neighbours: impl FnOnce() -> Vec<Unparsed>) {
        let included = std::cell::LazyCell::new(|| definers(included()));
        let neighbours = std::cell::LazyCell::new(|| definers(neighbours()));
        let (mut defined, mut examined) = (HashSet::new(), 0);
        while examined < self.loaded.files.len() {
            let mut references = Vec::new();
            for file in &self.loaded.files[examined..] {
                let outline = Outline::of(&file.document);
                defined.extend(outline.declarations.into_iter().map(|declaration| declaration.name));
                references.extend(outline.references);
            }
            examined = self.loaded.files.len();
            for meanings in references.iter().filter(|meanings| !meanings.iter().any(|name| defined.contains(name))) {
                let found = meanings
                    .iter()
                    .find_map(|name| included.get(name))
                    .or_else(|| meanings.iter().find_map(|name| neighbours.get(name)));
                for path in found.into_iter().flat_map(|definers| &definers.paths) {
                    self.loaded.watched.push(path.clone());
                    self.add(vec![by_extension(Unparsed::at(path.clone()), true)]);
                }
            }
        }
    }
}

/// The files that define one name: those where it stands at the top, if there are any. All of them
/// are read, so that a disagreement is reported rather than settled by chance.
#[derive(Default)]
struct Definers {
    top_level: bool,
    paths: Vec<PathBuf>,
}

/// Mistakes in these files matter only once one is needed, and are reported then.
fn definers(files: Vec<Unparsed>) -> HashMap<Name, Definers> {
    let mut index: HashMap<Name, Definers> = HashMap::new();
    let wanted = files.into_iter().map(|file| by_extension(file, true)).collect();
    let parsed = parse_unseen(wanted, &mut HashSet::new(), &mut Report::default(), parse);
    for (path, (_, document, _)) in parsed.into_iter().flatten() {
        for declaration in Outline::of(&document).declarations {
            let definers = index.entry(declaration.name).or_default();
            if declaration.top_level && !definers.top_level {
                *definers = Definers { top_level: true, paths: Vec::new() };
            }
            if declaration.top_level == definers.top_level {
                definers.paths.push(path.clone());
            }
        }
    }
    index
}
