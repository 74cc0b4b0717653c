//! A project's JSON Schemas: which of them are types, what those are called, and which the lock holds.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::json_files::JsonFiles;
use super::text::Unparsed;
use super::{AnySchema, Config, Inputs};
use crate::avro::Name;
use crate::diagnostic::{Code, Diagnostics, suggest};
use crate::json::{Json, Value};
use crate::json_schema::read::{Document, link};
use crate::json_schema::shape::{Root, ShapeId, Shapes, lower, naming};
use crate::json_schema::{Graph, JsonSchema, NodeId, Set};
use crate::report::Report;
use crate::source::Span;

/// A file's root, or a definition that stands for itself.
#[derive(Clone, Debug)]
pub struct JsonType {
    /// Its name.
    pub name: Name,
    /// The names that it had before.
    pub aliases: Vec<Name>,
    /// Its schema.
    pub node: NodeId,
    /// Its Rust type.
    pub shape: ShapeId,
}

/// All of a project's JSON Schemas.
#[derive(Debug, Default)]
pub struct JsonTypes {
    /// The schemas.
    pub graph: Arc<Graph>,
    /// Those that are types in their own right, by name.
    pub roots: Vec<JsonType>,
    /// Their Rust types, and those of their parts.
    pub shapes: Shapes,
    /// The root of each of the project's own files.
    pub files: Vec<(PathBuf, NodeId)>,
    /// The files that were read because another refers to them.
    pub(super) watched: Vec<PathBuf>,
    /// Whether every file was read and could be parsed.
    pub(super) complete: bool,
}

/// A root, with what to call it should its name be taken.
struct Candidate {
    root: Root,
    fallback: Name,
}

impl JsonTypes {
    /// Reads the project's `own` files, which were found in `inputs`, and those that they need.
    pub(super) fn read(
        own: Vec<Unparsed>,
        inputs: &Inputs,
        includes: &[PathBuf],
        config: &Config,
        report: &mut Report,
    ) -> Self {
        let mut files = JsonFiles::new(inputs, includes, report);
        let types = Self::link(files.read(own), &mut files, config);
        Self { watched: files.watched, complete: files.complete, ..types }
    }

    fn link(documents: Vec<Document>, files: &mut JsonFiles<'_>, config: &Config) -> Self {
        let names: Vec<(PathBuf, Name)> = documents
            .iter()
            .map(|document| (document.path.clone(), Name::new(&document.label, &document.namespace)))
            .collect();
        let (mut graph, linked) = link(documents, files);
        let diagnostics = &mut files.report.diagnostics;
        if diagnostics.has_errors() {
            files.complete = false;
            return Self::default();
        }
        let mut candidates = Vec::new();
        for ((path, name), linked) in names.iter().zip(&linked) {
            let candidate = |node: NodeId, short: &str, fallback: String| Candidate {
                root: Root { node, name: Name::new(short, name.namespace()), is_event: false },
                fallback: Name::new(&fallback, name.namespace()),
            };
            if linked.definitions.is_empty()
                || !graph.allows_anything(linked.root)
                || graph.value(linked.root, "x-event").is_some()
            {
                let stem = naming::camel(&path.file_stem().unwrap_or_default().to_string_lossy());
                let fallback = if stem.starts_with(name.short()) { stem } else { format!("{}{stem}", name.short()) };
                candidates.push(candidate(linked.root, name.short(), fallback));
            }
            for (key, node) in &linked.definitions {
                let title = graph.value(*node, "title").and_then(|title| naming::of_title(title.as_str()?));
                let short = title
                    .or(Some(naming::camel(key)).filter(|own| !own.is_empty()))
                    .unwrap_or_else(|| "Definition".to_owned());
                candidates.push(candidate(*node, &short, format!("{}{}", name.short(), naming::camel(key))));
            }
        }
        let mut roots = settle_names(candidates);
        roots.iter_mut().for_each(|root| apply_settings(root, &mut graph, config, diagnostics));
        let (shapes, ids) = lower(&graph, &roots, diagnostics);
        let roots = roots.into_iter().zip(ids).map(|(Root { node, name, .. }, shape)| {
            let aliases = graph
                .value(node, "x-aliases")
                .and_then(Json::as_array)
                .unwrap_or_default()
                .iter()
                .filter_map(Json::as_str);
            JsonType { aliases: aliases.map(|alias| Name::new(alias, name.namespace())).collect(), name, node, shape }
        });
        let files = names.into_iter().zip(linked).map(|((path, _), linked)| (path, linked.root)).collect();
        Self { roots: roots.collect(), graph: Arc::new(graph), shapes, files, ..Self::default() }
    }

    /// The type called `name`.
    pub fn find(&self, name: &Name) -> Option<&JsonType> {
        self.roots.binary_search_by(|root| root.name.cmp(name)).ok().map(|index| &self.roots[index])
    }

    /// The properties that the type called `name` speaks of, under whatever condition, sorted.
    pub fn properties(&self, name: &Name) -> Vec<&str> {
        let mut names: Vec<&str> =
            self.graph.merge(Set::of(self.find(name).map(|root| root.node))).mentioned().into_iter().collect();
        names.sort_unstable();
        names
    }

    /// The schema `node`, with all that it refers to.
    pub fn schema(&self, node: NodeId) -> JsonSchema {
        JsonSchema::new(&self.graph, node)
    }

    /// The schema of `root`.
    pub(super) fn schema_of(&self, root: &JsonType) -> AnySchema {
        AnySchema::Json(self.schema(root.node))
    }

    /// The `x-event` of `root`.
    pub(super) fn event_of(&self, root: &JsonType) -> Option<&Json> {
        self.graph.value(root.node, "x-event")
    }

    /// The schema that the first file stands for.
    pub(super) fn main(&self) -> Option<AnySchema> {
        self.files.first().map(|(_, root)| AnySchema::Json(self.schema(*root)))
    }

    /// The types that no other uses. Of those that only use one another, that is all.
    pub(super) fn outermost(&self) -> Vec<&JsonType> {
        let nodes: HashSet<NodeId> = self.roots.iter().map(|root| root.node).collect();
        let used_by =
            |root: &JsonType| self.graph.reachable(root.node).into_iter().filter(|node| nodes.contains(node)).collect();
        let uses: HashMap<NodeId, HashSet<NodeId>> = self.roots.iter().map(|root| (root.node, used_by(root))).collect();
        let inner: HashSet<&NodeId> =
            uses.iter().flat_map(|(user, used)| used.iter().filter(|node| !uses[node].contains(user))).collect();
        self.roots.iter().filter(|root| !inner.contains(&root.node)).collect()
    }
}

/// Gives each root a name of its own, and sorts them by it. All that want one name give it up, so that
/// none depends on the order of the files.
fn settle_names(candidates: Vec<Candidate>) -> Vec<Root> {
    let mut wanted: HashMap<Name, usize> = HashMap::new();
    candidates.iter().for_each(|candidate| *wanted.entry(candidate.root.name.clone()).or_default() += 1);
    let mut taken = HashSet::new();
    let settle = |Candidate { root, fallback }: Candidate| {
        let name = if wanted[&root.name] > 1 { fallback } else { root.name };
        let numbered = (2u32..).map(|number| Name::new(&format!("{}_{number}", name.short()), name.namespace()));
        let free = std::iter::once(name.clone()).chain(numbered).find(|name| taken.insert(name.clone()));
        Root { name: free.unwrap_or(name), ..root }
    };
    let mut roots: Vec<Root> = candidates.into_iter().map(settle).collect();
    roots.sort_by(|one, other| one.name.cmp(&other.name));
    roots
}

/// Marks the properties that the settings list, and makes an event an object if it does not say so.
fn apply_settings(root: &mut Root, graph: &mut Graph, config: &Config, diagnostics: &mut Diagnostics) {
    let settings = config.overrides.get(&root.name);
    root.is_event =
        graph.value(root.node, "x-event").is_some() || settings.is_some_and(|settings| settings.event.publishes());
    let merged = graph.merge(Set::of([root.node]));
    let mut marks: Vec<(NodeId, Span)> = Vec::new();
    for (wanted, span) in settings.iter().flat_map(|settings| &settings.pii) {
        match merged.declaration(wanted) {
            Some((node, _)) => marks.push((node, *span)),
            None => {
                let message = format!("`{}` has no property `{wanted}`", root.name);
                diagnostics.error(Code::InvalidConfig, *span, message, suggest(wanted, merged.names()));
            }
        }
    }
    if root.is_event && !merged.is_typed() {
        graph.set(root.node, "type", Json::string(graph.span(root.node), "object"));
    }
    marks.into_iter().for_each(|(node, span)| graph.set(node, "x-pii", Json::at(span, Value::Bool(true))));
}
