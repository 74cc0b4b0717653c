//! Several schemas that hold for one value, seen as one: what `allOf` and `$ref` add up to.

use std::collections::HashSet;

use super::canonical;
use super::graph::{Entry, Keyword, kind_of};
use super::keyword::IN_PLACE;
use super::validator::WIDTHS;
use super::{Exact, Graph, Kinds, NodeId};
use crate::json::Json;
use crate::source::Span;

/// The values that every one of some schemas allows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Set {
    pub(super) nodes: Vec<NodeId>,
    pub(super) kinds: Kinds,
    /// Choices that need no further look: a branch of each is among the nodes.
    pub(super) settled: Vec<Choice>,
    /// Choices that still hold, and are not to be split into their branches.
    pub(super) deferred: Vec<Choice>,
}

/// An `anyOf` or a `oneOf`; or, once settled, an `if`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Choice {
    pub node: NodeId,
    pub keyword: &'static str,
}

impl Choice {
    pub fn branches(self, graph: &Graph) -> &[NodeId] {
        graph[self.node].get(self.keyword).map_or(&[], Keyword::list)
    }

    pub fn is_exclusive(self) -> bool {
        self.keyword == "oneOf"
    }
}

impl Set {
    pub fn of(nodes: impl IntoIterator<Item = NodeId>) -> Self {
        Self { nodes: nodes.into_iter().collect(), kinds: Kinds::ALL, settled: Vec::new(), deferred: Vec::new() }
    }

    /// Only those of `kinds`.
    pub(super) fn only(&self, kinds: Kinds) -> Self {
        Self { kinds: self.kinds & kinds, ..self.clone() }
    }

    /// Those that take `branch` of `choice`.
    pub(super) fn taking(&self, choice: Choice, branch: NodeId) -> Self {
        let mut set = self.clone();
        set.nodes.push(branch);
        set.settled.push(choice);
        set
    }
}

/// A limit on numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Bound {
    pub value: Exact,
    pub exclusive: bool,
    pub keyword: &'static str,
    pub span: Span,
}

/// A [`Set`], ready for questions.
#[derive(Clone, Debug)]
pub(crate) struct Merged<'g> {
    pub(super) graph: &'g Graph,
    pub(super) set: Set,
    /// Every schema that holds, each before those that it brings in.
    pub(super) flat: Vec<NodeId>,
    pub(super) kinds: Kinds,
    /// The only values allowed, if `enum` or `const` lists them.
    pub(super) values: Option<Vec<&'g Json>>,
}

impl Graph {
    pub(crate) fn merge(&self, set: Set) -> Merged<'_> {
        let flat = self.reach(&set.nodes, Keyword::is_conjunction);
        let mut merged = Merged { graph: self, kinds: set.kinds, set, flat, values: None };
        for id in merged.flat.clone() {
            merged.kinds = if self[id].never { Kinds::NONE } else { merged.kinds };
            for keyword in &self[id].keywords {
                let listed = match (keyword.name(), keyword.value()) {
                    ("type", Some(json)) => {
                        let names = json.as_array().unwrap_or(std::slice::from_ref(json)).iter();
                        let kinds = names.filter_map(|name| Kinds::named(name.as_str()?));
                        merged.kinds = merged.kinds & kinds.fold(Kinds::NONE, Kinds::with);
                        continue;
                    }
                    ("const", Some(json)) => std::slice::from_ref(json),
                    ("enum", Some(json)) => json.as_array().unwrap_or_default(),
                    _ => continue,
                };
                let mut allowed: HashSet<String> = listed.iter().map(canonical).collect();
                merged
                    .values
                    .get_or_insert_with(|| listed.iter().collect())
                    .retain(|value| allowed.remove(&canonical(value)));
            }
        }
        if let Some(values) = &mut merged.values {
            values.retain(|value| kind_of(value).meets(merged.kinds));
            merged.kinds = values.iter().map(|value| kind_of(value)).fold(Kinds::NONE, Kinds::with);
        }
        merged
    }
}

impl<'g> Merged<'g> {
    /// Every keyword that holds, with the schema that has it.
    pub(super) fn keywords(&self) -> impl Iterator<Item = (NodeId, &'g Keyword)> {
        let graph = self.graph;
        self.flat.iter().flat_map(move |&id| graph[id].keywords.iter().map(move |keyword| (id, keyword)))
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &'g Keyword> {
        let graph = self.graph;
        self.flat.iter().filter_map(move |&id| graph[id].get(name))
    }

    /// The nearest keyword called `name`.
    pub(super) fn first(&self, name: &str) -> Option<&'g Keyword> {
        self.all(name).next()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.first(name).is_some()
    }

    /// Whether a `type`, an `enum` or a `const` says what kind of value this is.
    pub(crate) fn is_typed(&self) -> bool {
        self.values.is_some() || self.has("type")
    }

    /// Where the keyword `name` is, or else the schema that says most.
    pub(super) fn span(&self, name: &str) -> Option<Span> {
        let schema = || self.set.nodes.last().map(|&id| self.graph[id].span);
        self.first(name).map(|keyword| keyword.span).or_else(schema)
    }

    pub(super) fn is_personal(&self) -> bool {
        self.flat.iter().any(|&id| self.graph.is_personal(id))
    }

    /// The keywords that can refuse a value of `kinds`, other than `type` and the settled choices.
    pub(super) fn assertions(&self, kinds: Kinds) -> impl Iterator<Item = (NodeId, &'g Keyword)> {
        self.keywords().filter(move |(node, keyword)| {
            let is_settled = self.set.settled.contains(&Choice { node: *node, keyword: keyword.name() });
            keyword.spec.bears_on(kinds) && keyword.name() != "type" && !keyword.is_conjunction() && !is_settled
        })
    }

    /// Whether every value of `kinds` is allowed.
    pub(super) fn allows_all(&self, kinds: Kinds) -> bool {
        (kinds - self.kinds).is_empty() && self.assertions(kinds).next().is_none()
    }

    /// The choices that are neither settled nor deferred.
    pub(super) fn choices(&self) -> Vec<Choice> {
        let all = self.assertions(Kinds::ALL).map(|(node, keyword)| Choice { node, keyword: keyword.name() });
        all.filter(|choice| matches!(choice.keyword, "anyOf" | "oneOf") && !self.set.deferred.contains(choice))
            .collect()
    }

    /// The values that take each branch of `choice`.
    pub(super) fn split(&self, choice: Choice) -> Vec<Self> {
        choice.branches(self.graph).iter().map(|&branch| self.graph.merge(self.set.taking(choice, branch))).collect()
    }

    pub(super) fn only(&self, kinds: Kinds) -> Self {
        self.graph.merge(self.set.only(kinds))
    }

    /// The tightest of the keywords called `name`, each a least count.
    pub(super) fn least(&self, name: &str) -> u64 {
        self.counts(name).max().unwrap_or(0)
    }

    /// The tightest of the keywords called `name`, each a greatest count.
    pub(super) fn most(&self, name: &str) -> Option<u64> {
        self.counts(name).min()
    }

    fn counts(&self, name: &str) -> impl Iterator<Item = u64> {
        let count = |number: Exact| number.integer().and_then(|count| count.try_into().ok()).unwrap_or(u64::MAX);
        self.all(name).filter_map(Keyword::number).map(count)
    }

    fn bounds(&self, names: [&'static str; 2], of_width: fn(i128, i128) -> i128) -> impl Iterator<Item = Bound> {
        self.keywords().filter_map(move |(_, keyword)| {
            let width = || WIDTHS.iter().find(|(name, ..)| keyword.text() == Some(name));
            let value = match keyword.name() {
                "format" => width().map(|&(_, least, most)| of_width(least, most).into())?,
                name if names.contains(&name) => keyword.number()?,
                _ => return None,
            };
            Some(Bound { value, exclusive: keyword.name() == names[1], keyword: keyword.name(), span: keyword.span })
        })
    }

    pub(super) fn lower_bound(&self) -> Option<Bound> {
        self.bounds(["minimum", "exclusiveMinimum"], |least, _| least)
            .max_by_key(|bound| (bound.value.clone(), bound.exclusive))
    }

    pub(super) fn upper_bound(&self) -> Option<Bound> {
        self.bounds(["maximum", "exclusiveMaximum"], |_, most| most)
            .min_by_key(|bound| (bound.value.clone(), !bound.exclusive))
    }

    /// The least and the greatest integer within the bounds. Past an `i128`, there is no saying.
    pub(super) fn integer_range(&self) -> (Option<i128>, Option<i128>) {
        let least =
            |Bound { value, exclusive, .. }| if exclusive { value.floor()?.checked_add(1) } else { value.ceiling() };
        let most =
            |Bound { value, exclusive, .. }| if exclusive { value.ceiling()?.checked_sub(1) } else { value.floor() };
        (self.lower_bound().and_then(least), self.upper_bound().and_then(most))
    }

    /// The distinct texts of the keywords called `name`.
    pub(super) fn texts(&self, name: &str) -> Vec<&'g str> {
        distinct(self.all(name).filter_map(Keyword::text))
    }

    pub(super) fn wants_unique_items(&self) -> bool {
        self.all("uniqueItems").any(|keyword| keyword.value().and_then(Json::as_bool) == Some(true))
    }

    /// How many positions have a schema of their own.
    pub(super) fn prefix_length(&self) -> usize {
        self.all("prefixItems").map(|keyword| keyword.list().len()).max().unwrap_or(0)
    }

    /// What the item at `index` may be.
    pub(super) fn item(&self, index: usize) -> Self {
        let own = self.flat.iter().filter_map(|&id| {
            let at = |name: &str, index: usize| self.graph[id].get(name)?.list().get(index).copied();
            at("prefixItems", index).or_else(|| at("items", 0))
        });
        self.graph.merge(Set::of(own))
    }

    /// The most items, by `maxItems` or by a position that nothing may take.
    pub(super) fn most_items(&self) -> Option<u64> {
        let barred = (0..=self.prefix_length()).find(|&index| self.item(index).kinds.is_empty());
        self.most("maxItems").into_iter().chain(barred.map(|index| index as u64)).min()
    }

    pub(super) fn required(&self) -> Vec<&'g str> {
        distinct(self.all("required").flat_map(Keyword::texts))
    }

    fn declarations(&self) -> impl Iterator<Item = &'g Entry> {
        // What a schema builds on comes first, as a base class's fields do.
        let (own, inherited) = self.flat.split_at(self.flat.len().min(1));
        let graph = self.graph;
        inherited.iter().chain(own).filter_map(move |&id| graph[id].get("properties")).flat_map(Keyword::entries)
    }

    /// The properties that are declared, or at least required.
    pub(crate) fn names(&self) -> Vec<&'g str> {
        distinct(self.declarations().map(|entry| entry.name.as_str()).chain(self.required()))
    }

    /// The schema under which `name` is declared, and where that name is.
    pub(crate) fn declaration(&self, name: &str) -> Option<(NodeId, Span)> {
        self.declarations().find(|entry| entry.name == name).map(|entry| (entry.node, entry.span))
    }

    /// The sources of `patternProperties`.
    pub(super) fn name_patterns(&self) -> Vec<&'g str> {
        distinct(self.all("patternProperties").flat_map(Keyword::entries).map(|entry| entry.name.as_str()))
    }

    /// What the property `name` may be.
    pub(super) fn property(&self, name: &str) -> Self {
        self.member(Some(name), |pattern| self.graph.patterns[pattern].is_match(name))
    }

    /// What a property may be that is not declared, and matches the patterns that `matches` picks.
    pub(super) fn undeclared(&self, matches: impl Fn(&str) -> bool) -> Self {
        self.member(None, matches)
    }

    fn member(&self, name: Option<&str>, matches: impl Fn(&str) -> bool) -> Self {
        let graph = self.graph;
        let own = |id: NodeId| {
            let entries = |keyword: &str| graph[id].get(keyword).map_or(&[][..], Keyword::entries);
            let declared = entries("properties").iter().find(|entry| Some(entry.name.as_str()) == name);
            let matched = entries("patternProperties").iter().filter(|entry| matches(&entry.name));
            let mut nodes: Vec<NodeId> = declared.into_iter().chain(matched).map(|entry| entry.node).collect();
            nodes.extend(
                graph[id].get("additionalProperties").filter(|_| nodes.is_empty()).map_or(&[][..], Keyword::list),
            );
            nodes
        };
        let mut nodes: Vec<NodeId> = self.flat.iter().flat_map(|&id| own(id)).collect();
        for (id, keyword) in self.keywords().filter(|(_, keyword)| keyword.name() == "unevaluatedProperties") {
            if self.evaluators(id).is_some_and(|evaluators| evaluators.into_iter().all(|id| own(id).is_empty())) {
                nodes.extend(keyword.list());
            }
        }
        graph.merge(Set::of(nodes))
    }

    /// The schemas whose properties count as evaluated for `id`, if that is so for every value.
    pub(super) fn evaluators(&self, id: NodeId) -> Option<Vec<NodeId>> {
        let all = self.graph.reach(&[id], Keyword::is_conjunction);
        let depends_on_value = |node: NodeId, keyword: &Keyword| match keyword.name() {
            "not" => false,
            "unevaluatedProperties" => node != id,
            name => IN_PLACE.contains(&name) && !keyword.is_conjunction(),
        };
        let varies =
            all.iter().any(|&node| self.graph[node].keywords.iter().any(|keyword| depends_on_value(node, keyword)));
        (!varies).then_some(all)
    }

    /// The keywords of every schema for this value, under whatever condition it holds.
    pub(super) fn conditional_keywords(&self) -> impl Iterator<Item = (NodeId, &'g Keyword)> {
        let graph = self.graph;
        let is_open = |keyword: &Keyword| {
            let is_settled =
                |choice: &Choice| graph[choice.node].get(choice.keyword).is_some_and(|own| std::ptr::eq(own, keyword));
            IN_PLACE.contains(&keyword.name()) && keyword.name() != "not" && !self.set.settled.iter().any(is_settled)
        };
        graph
            .reach(&self.flat, is_open)
            .into_iter()
            .flat_map(move |id| graph[id].keywords.iter().map(move |keyword| (id, keyword)))
    }

    /// The properties that any of those speaks of.
    pub(crate) fn mentioned(&self) -> HashSet<&'g str> {
        let keywords = self.conditional_keywords().map(|(_, keyword)| keyword);
        let names = keywords.flat_map(|keyword| -> Vec<&'g str> {
            match keyword.name() {
                "properties" => keyword.entries().iter().map(|entry| entry.name.as_str()).collect(),
                "required" => keyword.texts().collect(),
                "dependentRequired" => {
                    let lists = keyword.value().and_then(Json::as_object).unwrap_or_default().iter();
                    lists.flat_map(|list| list.json.as_array().unwrap_or_default()).filter_map(Json::as_str).collect()
                }
                _ => Vec::new(),
            }
        });
        names.collect()
    }

    /// Whether the two plainly share no value. `false` may only mean that this cannot tell.
    pub(super) fn is_disjoint(&self, other: &Self) -> bool {
        self.differs(other, 2)
    }

    fn differs(&self, other: &Self, depth: usize) -> bool {
        let shared = self.kinds & other.kinds;
        let by_property = |name: &str| self.property(name).differs(&other.property(name), depth - 1);
        shared.is_empty()
            || self.lists_other_values(other)
            || (shared == Kinds::OBJECT
                && depth > 0
                && self.required().into_iter().chain(other.required()).any(by_property))
    }

    /// Whether both list their values, and no value is on both lists.
    pub(super) fn lists_other_values(&self, other: &Self) -> bool {
        self.values.as_ref().zip(other.values.as_ref()).is_some_and(|(ours, theirs)| {
            let ours: HashSet<String> = ours.iter().map(|value| canonical(value)).collect();
            !theirs.iter().any(|value| ours.contains(&canonical(value)))
        })
    }

    /// Its values, if it lists them and all are strings.
    pub(super) fn strings(&self) -> Option<Vec<&'g str>> {
        self.values.as_ref()?.iter().map(|value| value.as_str()).collect()
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    texts.filter(|text| seen.insert(*text)).collect()
}
