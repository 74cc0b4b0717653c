//! Schemas as nodes that point at one another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::keyword::{Role, Spec};
use super::{Exact, Kinds, Pattern};
use crate::json::{Json, Value};
use crate::source::Span;

/// One schema in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) u32);

/// Every schema that a set of files holds or refers to.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    /// Every pattern, by its source.
    pub(super) patterns: HashMap<String, Pattern>,
}

/// One schema.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub(super) span: Span,
    /// The way to it in its file.
    pub(super) pointer: String,
    /// What it is called, if it is a file's root or something refers to it.
    pub(super) label: Option<String>,
    /// The namespace of its file.
    pub(super) namespace: Arc<str>,
    /// Whether it is the schema `false`.
    pub(super) never: bool,
    pub(super) keywords: Vec<Keyword>,
}

#[derive(Clone, Debug)]
pub(super) struct Keyword {
    pub spec: &'static Spec,
    pub span: Span,
    pub operand: Operand,
}

#[derive(Clone, Debug)]
pub(super) enum Operand {
    Value(Json),
    One(NodeId),
    List(Vec<NodeId>),
    Map(Vec<Entry>),
}

/// A schema under a name or a pattern.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub name: String,
    pub span: Span,
    pub node: NodeId,
}

impl Keyword {
    pub fn name(&self) -> &'static str {
        self.spec.name
    }

    pub fn value(&self) -> Option<&Json> {
        if let Operand::Value(json) = &self.operand { Some(json) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        self.value()?.as_str()
    }

    pub fn number(&self) -> Option<Exact> {
        exact(self.value()?)
    }

    /// The strings of a list.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.value().and_then(Json::as_array).unwrap_or_default().iter().filter_map(Json::as_str)
    }

    pub fn entries(&self) -> &[Entry] {
        if let Operand::Map(entries) = &self.operand { entries } else { &[] }
    }

    /// The schemas of a list, or the one.
    pub fn list(&self) -> &[NodeId] {
        match &self.operand {
            Operand::One(node) => std::slice::from_ref(node),
            Operand::List(nodes) => nodes,
            _ => &[],
        }
    }

    pub fn children(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.list().iter().copied().chain(self.entries().iter().map(|entry| entry.node))
    }

    /// Whether all of its schemas hold, as those of `allOf` do, and the only branch of a choice.
    pub fn is_conjunction(&self) -> bool {
        self.spec.role == Role::Conjunction || (matches!(self.name(), "anyOf" | "oneOf") && self.list().len() == 1)
    }
}

impl Node {
    pub(super) fn get(&self, name: &str) -> Option<&Keyword> {
        self.keywords.iter().find(|keyword| keyword.name() == name)
    }

    /// Whether it says nothing about what is valid.
    pub(super) fn allows_anything(&self) -> bool {
        !self.never && self.keywords.iter().all(|keyword| matches!(keyword.spec.role, Role::Prose | Role::Meaning))
    }
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl Graph {
    /// Where `node` is written.
    pub fn span(&self, node: NodeId) -> Span {
        self[node].span
    }

    /// The value of the keyword `name` on `node` itself.
    pub(crate) fn value(&self, node: NodeId, name: &str) -> Option<&Json> {
        self[node].get(name)?.value()
    }

    /// Gives `node` the keyword `name`, on behalf of a setting.
    pub(crate) fn set(&mut self, node: NodeId, name: &str, value: Json) {
        let keywords = &mut self.nodes[node.0 as usize].keywords;
        keywords.retain(|keyword| keyword.name() != name);
        keywords.extend(Spec::of(name).map(|spec| Keyword { spec, span: value.span, operand: Operand::Value(value) }));
    }

    pub(crate) fn allows_anything(&self, node: NodeId) -> bool {
        self[node].allows_anything()
    }

    /// `roots` and all that they lead to by the keywords that `follow` picks, each parent before its children.
    pub(super) fn reach(&self, roots: &[NodeId], follow: impl Fn(&Keyword) -> bool) -> Vec<NodeId> {
        let (mut waiting, mut seen, mut found): (Vec<_>, _, _) =
            (roots.iter().rev().copied().collect(), HashSet::new(), Vec::new());
        while let Some(id) = waiting.pop() {
            if seen.insert(id) {
                found.push(id);
                let followed = self[id].keywords.iter().rev().filter(|keyword| follow(keyword));
                waiting.extend(followed.flat_map(|keyword| keyword.children().rev()));
            }
        }
        found
    }

    /// `root` and every schema inside it.
    pub(crate) fn reachable(&self, root: NodeId) -> Vec<NodeId> {
        self.reach(&[root], |_| true)
    }

    pub(super) fn is_personal(&self, node: NodeId) -> bool {
        self.value(node, "x-pii").and_then(Json::as_bool) == Some(true)
    }
}

/// A schema, with all that it refers to.
#[derive(Clone, Debug)]
pub struct JsonSchema {
    pub(super) graph: Arc<Graph>,
    pub(super) root: NodeId,
}

impl JsonSchema {
    /// The schema at `root`.
    pub fn new(graph: &Arc<Graph>, root: NodeId) -> Self {
        Self { graph: Arc::clone(graph), root }
    }

    /// Where it is written.
    pub fn span(&self) -> Span {
        self.graph[self.root].span
    }

    /// Its `title`.
    pub fn title(&self) -> Option<&str> {
        self.graph.value(self.root, "title")?.as_str()
    }

    /// Its branches, if it is a choice and asks for nothing else but a type.
    pub(crate) fn alternatives(&self) -> Vec<Self> {
        let asks = |keyword: &&Keyword| !matches!(keyword.spec.role, Role::Prose | Role::Meaning);
        let asked = self.graph[self.root].keywords.iter().filter(asks).filter(|keyword| keyword.name() != "type");
        match asked.collect::<Vec<_>>()[..] {
            [choice] if matches!(choice.name(), "anyOf" | "oneOf") => {
                choice.list().iter().map(|&branch| Self::new(&self.graph, branch)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether anything in it is marked as personal data.
    pub fn has_pii(&self) -> bool {
        self.graph.reachable(self.root).into_iter().any(|node| self.graph.is_personal(node))
    }
}

pub(super) fn exact(json: &Json) -> Option<Exact> {
    if let Value::Number(text) = &json.value { Some(Exact::parse(text)) } else { None }
}

pub(super) fn kind_of(json: &Json) -> Kinds {
    match &json.value {
        Value::Null => Kinds::NULL,
        Value::Bool(_) => Kinds::BOOLEAN,
        Value::Number(text) if Exact::parse(text).is_integer() => Kinds::INTEGER,
        Value::Number(_) => Kinds::FRACTION,
        Value::String(_) => Kinds::STRING,
        Value::Array(_) => Kinds::ARRAY,
        Value::Object(_) => Kinds::OBJECT,
    }
}
