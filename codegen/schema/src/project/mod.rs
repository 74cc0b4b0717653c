//! A folder of schemas, with its settings and its lock: read, linked and checked.

mod any_schema;
mod avro_files;
mod config;
mod event;
mod family;
#[cfg(feature = "json-project")]
mod json_files;
#[cfg_attr(not(feature = "json-project"), path = "no_json_types.rs")]
mod json_types;
mod key;
mod operations;
mod pii;
mod settings;
mod survey;
mod text;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use any_schema::{AnySchema, Marks};
pub use config::{CONFIG_FILE, Config, RustSettings};
pub use event::Event;
#[cfg(not(feature = "json-project"))]
pub(crate) use json_types::JSON_FIX;
pub use json_types::{JsonType, JsonTypes};
pub use key::{Key, KeyPart, Record};
pub use operations::{Consumption, Operations, Service, TopicConfig};
pub use survey::EXPORT_MARK;
use survey::Survey;
#[cfg(feature = "json-project")]
pub(crate) use text::identity;
pub(crate) use text::read_text;

use crate::avro::read::{Document, link};
use crate::avro::{Kind, Name, Node, Schema, TypeId, Types};
use crate::diagnostic::Code;
use crate::gate::{Entry, LOCK_FILE, Level, Lock};
use crate::json_schema::Reading;
use crate::report::Report;

/// Where a project's schemas are.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Schema files, and folders of them. The settings and the lock lie in or beside the first.
    pub paths: Vec<PathBuf>,
    /// Further files and folders, from which only what is referred to is taken.
    pub includes: Vec<PathBuf>,
}

impl Inputs {
    /// One file or folder.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { paths: vec![path.into()], includes: Vec::new() }
    }

    /// The folder of the settings and the lock.
    pub fn folder(&self) -> &Path {
        let first = self.paths.first().map_or(Path::new(""), PathBuf::as_path);
        if first.is_dir() { first } else { first.parent().unwrap_or(first) }
    }

    /// The lock's path, whether or not it exists.
    pub fn lock_path(&self) -> PathBuf {
        text::file_in(self.folder(), LOCK_FILE)
    }

    /// Whether there is any schema here, sound or broken.
    pub fn has_schemas(&self) -> bool {
        self.paths.iter().any(|path| !Survey::of(path, usize::MAX, &mut Report::default()).is_empty())
    }

    /// A file that is named on its own may lean on its neighbours.
    fn folders_of_lone_files(&self) -> impl Iterator<Item = PathBuf> {
        self.paths.iter().filter(|path| path.is_file()).filter_map(|path| Some(Path::new(".").join(path.parent()?)))
    }

    /// The project's own schemas, and the events whose exported files are passed over.
    fn survey(&self, exports: Exports, report: &mut Report) -> (Survey, Vec<Name>) {
        let surveys: Vec<Survey> = self.paths.iter().map(|path| Survey::of(path, usize::MAX, report)).collect();
        let has_json = surveys.iter().any(|survey| !survey.json.is_empty());
        let (mut own, mut exported) = (Survey::default(), Vec::new());
        for (path, mut survey) in self.paths.iter().zip(surveys) {
            if survey.is_empty() && !has_json && path.is_dir() && !self.lock_path().exists() {
                let fix = "add an .avsc, .avdl or .avpr file or a JSON Schema, or check the path";
                text::unreadable(path, "it holds no schema", fix, report);
            }
            if exports == Exports::PassOver {
                exported.extend(survey.take_exports(path));
            }
            own.avro.extend(survey.avro);
            own.json.extend(survey.json);
        }
        let names = exported.iter().filter_map(|file| Some(Name::new(&file.path.file_stem()?.to_string_lossy(), "")));
        (own, names.collect())
    }

    /// Whether these are all of the folder's schemas, so that one which is absent has been deleted.
    pub fn is_whole(&self) -> bool {
        self.paths.first().is_some_and(|first| first.is_dir())
    }
}

/// What to do with schemas that were exported from derived events.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exports {
    Read,
    /// The crate has those types already, and must build before a test can bring them up to date.
    PassOver,
}

/// One Avro file.
#[derive(Clone, Debug)]
pub struct SchemaFile {
    /// Where it is.
    pub path: PathBuf,
    /// Whether it was taken from the include paths, and so belongs to someone else.
    pub included: bool,
    /// The schema that it stands for. A protocol has none.
    pub main: Option<Node>,
    /// The types that it defines.
    pub defined: Vec<TypeId>,
}

impl SchemaFile {
    /// The file's stem and its schema, if that has no name and is more than a list of named types.
    pub fn unnamed_schema(&self) -> Option<(String, &Node)> {
        let main = self.main.as_ref().filter(|main| !self.included && main.id().is_none())?;
        let only_lists_types =
            matches!(&main.kind, Kind::Union(branches) if branches.iter().all(|branch| branch.id().is_some()));
        (!only_lists_types).then_some((self.path.file_stem()?.to_string_lossy().into_owned(), main))
    }
}

/// A schema that the lock holds: an event, a type that no other uses, or a file's unnamed schema.
#[derive(Clone, Debug)]
pub struct Contract<'a> {
    /// The type's name, or else its file's.
    pub name: Name,
    /// The names that it had before.
    pub aliases: Vec<Name>,
    /// The schema.
    pub schema: AnySchema,
    /// Its topic and key, if it is an event.
    pub event: Option<&'a Event>,
    /// The changes that it allows.
    pub level: Level,
    /// How it is compared, if it is a JSON Schema.
    pub reading: Reading,
}

/// Schemas that have passed every check.
#[derive(Debug)]
pub struct Project {
    /// Every named Avro type.
    pub types: Arc<Types>,
    /// The JSON Schemas.
    pub json: JsonTypes,
    /// The Avro files, those of [`Inputs::paths`] first.
    pub files: Vec<SchemaFile>,
    /// The events, by type and then version.
    pub events: Vec<Event>,
    /// The settings.
    pub config: Config,
    /// The files and folders whose content decided all of this.
    pub watched: Vec<PathBuf>,
    /// The derived events whose exported schemas were passed over.
    pub exported: Vec<Name>,
}

impl Project {
    /// Reads `inputs` and the lock beside them to generate code, which leaves out the schemas that
    /// were exported from derived events. Gives `None` if `report` has gained an error.
    pub fn open(inputs: &Inputs, report: &mut Report) -> Option<(Self, Lock)> {
        let lock = Lock::open(&inputs.lock_path(), report);
        let project = Self::load(inputs, lock.as_ref().unwrap_or(&Lock::default()), Exports::PassOver, report);
        project.zip(lock)
    }

    /// Reads `inputs`. Events take their type on the wire from `lock`, so that it survives a rename.
    pub fn read(inputs: &Inputs, lock: &Lock, report: &mut Report) -> Option<Self> {
        Self::load(inputs, lock, Exports::Read, report)
    }

    fn load(inputs: &Inputs, lock: &Lock, exports: Exports, report: &mut Report) -> Option<Self> {
        let config = Config::open(inputs.folder(), report);
        let includes: Vec<PathBuf> = inputs.includes.iter().chain(&config.includes).cloned().collect();
        let (own, exported) = inputs.survey(exports, report);
        let json =
            JsonTypes::read(own.json.into_iter().map(|(file, _)| file).collect(), inputs, &includes, &config, report);
        let loaded = avro_files::load(own.avro, inputs, &includes, report);
        let watched = [&inputs.paths, &includes, config.path.as_slice(), &loaded.watched, &json.watched].concat();
        let diagnostics = &mut report.diagnostics;
        let documents: Vec<&Document> = loaded.files.iter().map(|file| &file.document).collect();
        let (mut types, linked) = link(&documents, diagnostics);
        let files: Vec<SchemaFile> = (loaded.files.into_iter().zip(linked))
            .map(|(file, linked)| SchemaFile {
                path: file.path,
                included: file.included,
                main: linked.main,
                defined: linked.defined,
            })
            .collect();

        for (root, id) in json.roots.iter().filter_map(|root| Some((root, types.find(root.name.full())?))) {
            let (message, fix) =
                (format!("`{}` is both a JSON Schema and an Avro type", root.name), "give one of them another name");
            diagnostics
                .error(Code::ConflictingDefinition, json.schema_of(root).span(), message, fix)
                .related(types[id].span, "the Avro type");
        }
        // A setting for a type that is absent is only a mistake if every schema was read.
        let names: Vec<&Name> =
            types.iter().map(|(_, named)| &named.name).chain(json.roots.iter().map(|root| &root.name)).collect();
        let all_read = inputs.is_whole() && exported.is_empty() && loaded.complete && json.complete;
        config.check_names(&names, all_read, diagnostics);
        pii::apply(&mut types, &config, diagnostics);
        let mut events = event::read_all(&types, &files, &json, &config, diagnostics);
        family::settle(
            &mut events,
            &|name| types.find(name.full()).is_some() || json.find(name).is_some(),
            lock,
            diagnostics,
        );
        // A topic may be that of an event which has an error, or was not read.
        if inputs.is_whole() && exported.is_empty() && !diagnostics.has_errors() {
            config.operations.check_topics(&events.iter().map(|event| event.topic.as_str()).collect(), diagnostics);
        }
        (!diagnostics.has_errors()).then(|| Self {
            types: Arc::new(types),
            files,
            events,
            config,
            json,
            watched,
            exported,
        })
    }

    /// The events' topics.
    pub fn topics(&self) -> BTreeSet<&str> {
        self.events.iter().map(|event| event.topic.as_str()).collect()
    }

    /// The types that the project's own files define, each once.
    fn own_types(&self) -> Vec<TypeId> {
        let mut own: Vec<TypeId> =
            self.files.iter().filter(|file| !file.included).flat_map(|file| file.defined.iter().copied()).collect();
        own.sort();
        own.dedup();
        own
    }

    /// Whether a type of either language is called `name`.
    pub fn defines(&self, name: &Name) -> bool {
        self.types.find(name.full()).is_some() || self.json.find(name).is_some()
    }

    /// The schema of the type called `name`.
    pub fn schema(&self, name: &Name) -> Option<AnySchema> {
        let avro = self.types.find(name.full()).map(|id| AnySchema::Avro(Schema::of(&self.types, id)));
        avro.or_else(|| Some(self.json.schema_of(self.json.find(name)?)))
    }

    /// The history in `lock` of the type called `name`, which had the names `aliases` before.
    pub fn history<'l>(&self, name: &Name, aliases: &[Name], lock: &'l Lock) -> Option<&'l Entry> {
        lock.entry_for(name, aliases, &|name| self.defines(name))
    }

    /// The schema that the first file stands for, in either language.
    pub fn main(&self) -> AnySchema {
        let json = self.json.main().filter(|_| self.files.iter().all(|file| file.included));
        json.unwrap_or_else(|| AnySchema::Avro(self.main_schema()))
    }

    /// The schema that the first Avro file stands for. For a protocol that is its outermost type, or a
    /// union of them if there are several.
    pub fn main_schema(&self) -> Schema {
        let root = self.files.first().and_then(|file| file.main.clone()).unwrap_or_else(|| {
            let mut roots: Vec<Node> =
                self.types.outermost(&self.own_types()).into_iter().map(|id| self.types.node(id)).collect();
            if roots.len() == 1 { roots.remove(0) } else { Node::new(Kind::Union(roots), Default::default()) }
        });
        Schema::new(Arc::clone(&self.types), root)
    }

    /// The schemas that the lock should hold, by name.
    pub fn contracts(&self) -> Vec<Contract<'_>> {
        let of_avro = self.types.outermost(&self.own_types()).into_iter().map(|id| &self.types[id].name);
        let outermost = of_avro.chain(self.json.outermost().into_iter().map(|root| &root.name));
        let mut events: std::collections::BTreeMap<_, _> = outermost.map(|name| (name, None)).collect();
        events.extend(self.events.iter().map(|event| (&event.name, Some(event))));
        let named =
            events.into_iter().filter_map(|(name, event)| Some(self.contract(name.clone(), self.schema(name)?, event)));
        let unnamed = self.files.iter().filter_map(SchemaFile::unnamed_schema).map(|(stem, node)| {
            let name = Name::new(&format!("{}-file", stem.replace('.', "-")), "");
            self.contract(name, AnySchema::Avro(Schema::new(Arc::clone(&self.types), node.clone())), None)
        });
        named.chain(unnamed).collect()
    }

    /// `schema`, which is called `name`, with the settings that apply to it.
    pub fn contract<'a>(&self, name: Name, schema: AnySchema, event: Option<&'a Event>) -> Contract<'a> {
        let own_level = event.and_then(|event| event.level).or_else(|| self.config.overrides.get(&name)?.level);
        let of_avro = self.types.find(name.full()).map(|id| &self.types[id].aliases);
        let aliases = of_avro.or_else(|| Some(&self.json.find(&name)?.aliases)).cloned().unwrap_or_default();
        Contract {
            name,
            aliases,
            schema,
            event,
            level: own_level.unwrap_or(self.config.level),
            reading: self.config.reading,
        }
    }
}
