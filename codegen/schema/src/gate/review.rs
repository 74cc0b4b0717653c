//! Holds a whole project against a lock.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::compare::Comparison;
use super::{Breaks, Entry, Example, Finding, Level, Lock, Reading, Revision, Rule};
use crate::avro::{Kind, Name};
use crate::diagnostic::Diagnostics;
use crate::parallel;
use crate::project::{AnySchema, Contract, Inputs, Project};
use crate::report::Report;

/// What came of comparing today's schemas with those released.
#[derive(Debug)]
pub struct Review {
    /// All that breaks, and warnings.
    pub findings: Vec<Finding>,
    /// The lock that would record today's schemas.
    pub next: Lock,
    /// For each entry of that lock that has a past, the name that it was released under.
    pub(super) released_as: HashMap<Name, Name>,
}

impl Review {
    /// Compares `project` with `released`.
    pub fn of(project: &Project, released: &Lock, diagnostics: &mut Diagnostics) -> Self {
        Self::of_contracts(project, project.contracts(), released, None, diagnostics)
    }

    /// Whether the gate passes.
    pub fn passes(&self) -> bool {
        !self.findings.iter().any(Finding::is_error)
    }

    fn of_contracts<'a>(
        project: &'a Project,
        mut contracts: Vec<Contract<'a>>,
        released: &Lock,
        level: Option<Level>,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        // A type that was locked while it stood alone stays locked once another type uses it.
        let listed: HashSet<Name> = contracts.iter().map(|contract| contract.name.clone()).collect();
        let absorbed = released.entries().filter(|entry| !entry.retired && !listed.contains(&entry.name));
        contracts.extend(
            absorbed.filter_map(|entry| Some(project.contract(entry.name.clone(), project.schema(&entry.name)?, None))),
        );

        let families = Families::of(project, released);
        let (mut pairs, mut released_as) = (Vec::new(), HashMap::new());
        let mut unclaimed: BTreeMap<&Name, &Entry> = released.entries.iter().collect();
        for mut contract in contracts {
            contract.level = level.unwrap_or(contract.level);
            let by_name = project.history(&contract.name, &contract.aliases, released);
            let found = by_name.or_else(|| families.same_event(&contract, project));
            let past = found.and_then(|entry| unclaimed.remove(&entry.name));
            released_as.extend(past.map(|past| (contract.name.clone(), past.name.clone())));
            pairs.push((contract, past));
        }
        let judge = |(contract, past): (Contract<'_>, Option<&Entry>)| {
            let (current, mut unreadable) = (Revision::of(&contract.schema), Diagnostics::default());
            let found = compare(&contract, &current, past, &families, &mut unreadable);
            (found, unreadable, Entry::following(past, &contract, current))
        };
        let (mut findings, mut next) = (Vec::new(), Vec::new());
        for (found, unreadable, entry) in parallel::map(pairs, |_| 1, judge) {
            findings.extend(found);
            diagnostics.append(unreadable);
            next.push(entry);
        }
        for entry in unclaimed.into_values() {
            let is_missed = !entry.retired && level != Some(Level::None);
            findings.extend(is_missed.then(|| deleted(entry, "it is gone", diagnostics)));
            next.push(entry.clone());
        }
        Self { findings, next: next.into_iter().collect(), released_as }
    }
}

/// The versions of each event type, released or not.
#[derive(Default)]
struct Families<'a> {
    released: HashMap<&'a str, Vec<&'a Entry>>,
    newest: HashMap<&'a str, u32>,
}

impl<'a> Families<'a> {
    fn of(project: &'a Project, lock: &'a Lock) -> Self {
        let mut families = Self::default();
        let locked = lock.entries().filter_map(|entry| Some((entry, entry.event.as_ref()?)));
        for (entry, event) in locked.clone() {
            families.released.entry(&event.wire_type).or_default().push(entry);
        }
        let versions = locked
            .map(|(_, event)| (&event.wire_type, event.version))
            .chain(project.events.iter().map(|event| (&event.wire_type, event.version)));
        for (wire_type, version) in versions {
            let newest = families.newest.entry(wire_type).or_default();
            *newest = version.max(*newest);
        }
        families
    }

    fn members(&self, contract: &Contract<'_>) -> &[&'a Entry] {
        contract.event.and_then(|event| self.released.get(event.wire_type.as_str())).map_or(&[], Vec::as_slice)
    }

    /// The released version closest to `contract`, which is the one whose key it must keep.
    fn nearest(&self, contract: &Contract<'_>) -> Option<&'a Entry> {
        let version = contract.event?.version;
        self.members(contract)
            .iter()
            .copied()
            .min_by_key(|entry| entry.event.as_ref().map(|event| event.version.abs_diff(version)))
    }

    /// The entry that consumers would take `contract` for, whatever it is called now.
    fn same_event(&self, contract: &Contract<'_>, project: &Project) -> Option<&'a Entry> {
        let version = contract.event?.version;
        let same_version = |entry: &&Entry| entry.event.as_ref().is_some_and(|event| event.version == version);
        self.members(contract).iter().copied().find(same_version).filter(|entry| !project.defines(&entry.name))
    }

    fn next_version(&self, contract: &Contract<'_>) -> String {
        if matches!(&contract.schema, AnySchema::Avro(schema) if schema.named().is_none()) {
            return "a new version".to_owned();
        }
        let (stem, version) = contract.name.family();
        let newest =
            contract.event.and_then(|event| self.newest.get(event.wire_type.as_str())).copied().unwrap_or(version);
        format!("{}V{}", stem.short(), newest.saturating_add(1))
    }
}

fn compare(
    contract: &Contract<'_>,
    current: &Revision,
    past: Option<&Entry>,
    families: &Families<'_>,
    diagnostics: &mut Diagnostics,
) -> Vec<Finding> {
    if contract.level == Level::None {
        return Vec::new();
    }
    let mut comparison = Comparison { contract, next_version: families.next_version(contract), findings: Vec::new() };
    let routed = past.filter(|past| past.event.is_some()).or_else(|| families.nearest(contract));
    match (routed.and_then(|entry| Some((entry, entry.event.as_ref()?))), contract.event) {
        (Some((entry, old)), Some(event)) => {
            comparison.routing(entry, old, event, past.is_some_and(|past| past.event.is_some()))
        }
        (Some((entry, _)), None) => comparison.findings.push(deleted(entry, "it has lost its `x-event`", diagnostics)),
        (None, _) => {}
    }
    let revisions = past.map_or(&[][..], |past| &past.revisions);
    // What is already released has passed, by the level of its day.
    if revisions.last().is_some_and(|last| last.id != current.id) {
        let depth = if contract.level.is_transitive() { revisions.len() } else { 1 };
        for (age, old) in
            revisions.iter().rev().take(depth).filter_map(|revision| revision.schema(diagnostics)).enumerate()
        {
            comparison.revision(&old, age == 0);
        }
    }
    comparison.findings
}

fn deleted(entry: &Entry, how: &str, diagnostics: &mut Diagnostics) -> Finding {
    let last = entry.revisions.last().and_then(|revision| revision.schema(diagnostics));
    Finding {
        rule: Rule::EventDeleted,
        schema: entry.name.to_string(),
        message: format!("this was released, and {how}"),
        breaks: vec![Breaks::OldConsumers, Breaks::NewConsumers],
        old: Some(entry.span),
        new: entry.span,
        fix: format!(
            "bring it back; or, once nothing writes or reads it, delete its schema and run `eventsmith lock --retire {}`",
            entry.name
        ),
        example: last.and_then(|schema| {
            Example::any(&schema, Breaks::NewConsumers, "new consumers have no type for it".to_owned())
        }),
    }
}

/// Compares two files or two folders, at `level` and by `reading`, or else by each schema's own.
/// Gives `None` if either could not be read.
pub fn diff(
    old: &Inputs,
    new: &Inputs,
    level: Option<Level>,
    reading: Option<Reading>,
    report: &mut Report,
) -> Option<Vec<Finding>> {
    let entry = |contract: &Contract<'_>| Entry::following(None, contract, Revision::of(&contract.schema));
    let before = Project::read(old, &Lock::default(), report);
    let released: Lock = before.iter().flat_map(Project::contracts).map(|contract| entry(&contract)).collect();
    let (mut after, before) = Project::read(new, &released, report).zip(before)?;
    after.config.reading = reading.unwrap_or(after.config.reading);
    let diagnostics = &mut report.diagnostics;
    match sole_contract(&before, old).zip(sole_contract(&after, new)) {
        Some((old, mut new)) => {
            new.level = level.unwrap_or(new.level);
            Some(compare(&new, &Revision::of(&new.schema), Some(&entry(&old)), &Families::default(), diagnostics))
        }
        None => Some(Review::of_contracts(&after, after.contracts(), &released, level, diagnostics).findings),
    }
}

/// The one schema that a file stands for, which is compared whatever it is called. A list is a
/// union, unless its events or its references show it to be a set of definitions.
fn sole_contract<'a>(project: &'a Project, inputs: &Inputs) -> Option<Contract<'a>> {
    let main = project.main();
    let (name, is_list_of_types) = match &main {
        AnySchema::Avro(schema) => {
            let listed: Vec<_> = schema.root().children().iter().filter_map(|branch| branch.id()).collect();
            let is_protocol = project.files.first().is_none_or(|file| file.main.is_none());
            let is_set = matches!(schema.root().kind, Kind::Union(_))
                && (is_protocol || project.types.outermost(&listed).len() < listed.len());
            (schema.named().map(|named| &named.name), is_set)
        }
        #[cfg(feature = "json-project")]
        AnySchema::Json(_) => {
            let root = project
                .json
                .roots
                .iter()
                .find(|root| Some(root.node) == project.json.files.first().map(|(_, node)| *node));
            (root.map(|root| &root.name), root.is_none())
        }
    };
    let name = name.cloned().unwrap_or_else(|| Name::new("schema", ""));
    let event = project.events.iter().find(|event| event.name == name);
    let has_other_events = project.events.len() > usize::from(event.is_some());
    (!inputs.is_whole() && !is_list_of_types && !has_other_events).then(|| project.contract(name, main, event))
}
