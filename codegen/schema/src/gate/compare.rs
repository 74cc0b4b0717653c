//! Compares one contract with its released self, and words what it finds.

use super::{Breaks, Entry, Example, Finding, Level, LockedEvent, Rule};
use crate::avro::{Logical, Schema};
use crate::project::{AnySchema, Contract, Event};
use crate::resolve::{Change, Difference, Plan, Turn};

pub(super) struct Comparison<'a> {
    pub contract: &'a Contract<'a>,
    /// What to call the next version, in fixes.
    pub next_version: String,
    pub findings: Vec<Finding>,
}

impl Comparison<'_> {
    /// Compares the schema with one released revision, each way that its level asks for.
    #[cfg_attr(not(feature = "json-project"), expect(unused, reason = "there is then one format"))]
    pub fn revision(&mut self, old: &AnySchema, is_last: bool) {
        match (old, &self.contract.schema) {
            (AnySchema::Avro(old), AnySchema::Avro(new)) => self.avro_revision(old, new),
            #[cfg(feature = "json-project")]
            (AnySchema::Json(old), AnySchema::Json(new)) => self.json_revision(old, new, is_last),
            (_, new) if self.findings.iter().all(|found| found.rule != Rule::FormatChanged) => self.push(Finding {
                rule: Rule::FormatChanged,
                schema: self.contract.name.to_string(),
                message: format!("the schema changed from {} to {}", old.language(), new.language()),
                breaks: vec![Breaks::OldConsumers, Breaks::NewConsumers],
                old: Some(old.span()),
                new: new.span(),
                fix: "keep the format".to_owned(),
                example: Example::any(new, Breaks::OldConsumers, "it is not in the format that they read".to_owned()),
            }),
            _ => {}
        }
    }

    /// Adds a finding about the schema itself, which a new version would always answer.
    pub fn push(&mut self, mut finding: Finding) {
        if finding.is_error() {
            finding.fix += &format!(", or keep this schema as it was and make this `{}`", self.next_version);
        }
        self.findings.push(finding);
    }

    fn avro_revision(&mut self, old: &Schema, new: &Schema) {
        let level = self.contract.level;
        let backward = level.is_backward().then(|| (Plan::new(old, new), Breaks::NewConsumers));
        let forward = level.is_forward().then(|| (Plan::new(new, old), Breaks::OldConsumers));
        let plans = || backward.iter().chain(&forward);
        // One change is seen from both sides and in every past revision. It is told once, by its
        // worst effect: a failure, then a value that may fail, then a loss.
        let gravity = |change: &Change| if change.is_gap() { 0 } else { 1 + u8::from(*change != Change::Narrowed) };
        let mut seen: Vec<_> = plans()
            .flat_map(|(plan, who)| plan.differences().iter().map(move |difference| (plan, difference, *who)))
            .collect();
        seen.sort_by_key(|(_, difference, _)| gravity(&difference.change));
        for (plan, difference, who) in seen {
            let Some((rule, message, remedy)) = word(difference, who, level) else { continue };
            let (old, new) = match who {
                Breaks::NewConsumers => (difference.writer_span, difference.reader_span),
                Breaks::OldConsumers => (difference.reader_span, difference.writer_span),
            };
            let finding = Finding {
                rule,
                schema: self.contract.name.to_string(),
                message,
                breaks: vec![who],
                old: Some(old),
                new,
                fix: remedy.to_owned(),
                example: None,
            };
            match self.findings.iter_mut().find(|found| repeats(found, &finding)) {
                Some(found) if difference.change.is_gap() || matches!(difference.change, Change::PiiMark { .. }) => {
                    found.breaks.extend((!found.breaks.contains(&who)).then_some(who));
                    found.breaks.sort();
                }
                Some(_) => {}
                None => self.add(finding, plan, difference, forward.as_ref().map(|(plan, _)| plan)),
            }
        }
    }

    fn add(&mut self, mut finding: Finding, plan: &Plan, difference: &Difference, forward: Option<&Plan>) {
        // New consumers follow an alias. It is the old ones that lose the field, and read its default.
        let lost_to_old = forward.filter(|_| matches!(difference.change, Change::Renamed(_))).and_then(|forward| {
            Some((
                forward,
                forward
                    .differences()
                    .iter()
                    .find(|other| other.change == Change::Dropped && other.writer_span == finding.new)?,
            ))
        });
        let ((plan, shown), read_by) =
            lost_to_old.map_or(((plan, difference), finding.breaks[0]), |lost| (lost, Breaks::OldConsumers));
        finding.example = Example::of(plan, shown, read_by);
        finding.breaks =
            if difference.change == Change::Dropped { vec![Breaks::OldConsumers, read_by] } else { vec![read_by] };
        self.push(finding);
    }

    /// Compares what consumers rely on outside the payload. `released` is this event's own entry,
    /// or that of another version in its family.
    pub fn routing(&mut self, released: &Entry, old: &LockedEvent, event: &Event, is_same_version: bool) {
        let new = LockedEvent::from(event);
        let same_fields = old.key.len() == new.key.len()
            && event.key.parts.iter().zip(&old.key).all(|(part, path)| part.was_called(path));
        let identity = |event: &LockedEvent| format!("`{}` version {}", event.wire_type, event.version);
        let reordered = "it goes to another partition than its entity's earlier events, and can overtake them";
        let subjects = old
            .subject
            .as_ref()
            .zip(event.subject.as_ref())
            .filter(|(old, new)| is_same_version && !new.was_called(old));
        let changes = [
            (old.topic != new.topic).then(|| {
                (
                    Rule::TopicChanged,
                    event.topic_span,
                    "topic",
                    [&old.topic, &new.topic].map(|topic| format!("`{topic}`")),
                    "it goes to a topic that its consumers do not read",
                )
            }),
            (!same_fields).then(|| {
                (
                    Rule::KeyChanged,
                    event.key.span,
                    "key",
                    [&old.key, &new.key].map(|key| format!("`{}`", key.join(", "))),
                    reordered,
                )
            }),
            (old.key_encoding != new.key_encoding).then(|| {
                (
                    Rule::KeyEncodingChanged,
                    event.key.span,
                    "key's encoding",
                    [old.key_encoding.clone(), new.key_encoding.clone()],
                    reordered,
                )
            }),
            (is_same_version && identity(old) != identity(&new)).then(|| {
                (
                    Rule::EventTypeChanged,
                    event.span,
                    "type on the wire",
                    [identity(old), identity(&new)],
                    "its consumers take it for another event",
                )
            }),
            subjects.map(|(old, new)| {
                (
                    Rule::SubjectChanged,
                    event.span,
                    "subject",
                    [old, &new.path].map(|path| format!("`{path}`")),
                    "its personal data is looked up under another person's key",
                )
            }),
        ];
        for (rule, span, what, [was, is], outcome) in changes.into_iter().flatten() {
            self.findings.push(Finding {
                rule,
                schema: self.contract.name.to_string(),
                message: format!("the {what} changed from {was} to {is}"),
                breaks: vec![Breaks::OldConsumers, Breaks::NewConsumers],
                old: Some(released.span),
                new: span,
                fix: format!("keep {was} in `x-event`, or declare a new event under another name and retire this one"),
                example: Example::any(&self.contract.schema, Breaks::OldConsumers, outcome.to_owned()),
            });
        }
    }
}

/// Whether two findings tell of one change.
fn repeats(found: &Finding, other: &Finding) -> bool {
    let same_change = match found.rule {
        // Only the old schema still has the field under that name.
        Rule::FieldRenamed | Rule::FieldRemoved => found.old == other.old,
        // Several of these can share their places.
        Rule::EnumSymbolAdded | Rule::EnumSymbolRemoved | Rule::FieldAddedWithoutDefault => false,
        _ => (found.old, found.new) == (other.old, other.new),
    };
    found.rule == other.rule && (same_change || (found.new, &found.message) == (other.new, &other.message))
}

/// The rule, the message and a remedy, if `level` minds `difference` where `who` is the reader.
fn word(difference: &Difference, who: Breaks, level: Level) -> Option<(Rule, String, &'static str)> {
    let backward = who == Breaks::NewConsumers;
    let additive = backward && level == Level::Additive;
    let subject = difference.subject();
    let (old, new) = if backward {
        (&difference.writer_type, &difference.reader_type)
    } else {
        (&difference.reader_type, &difference.writer_type)
    };
    let beside = |name: &str| {
        if difference.path.is_empty() { format!("`{name}`") } else { format!("`{}.{name}`", difference.path) }
    };
    let retyped = format!("{subject} changed from {old} to {new}");
    let is_one_branch = matches!(difference.route.last(), Some(Turn::Branch(_)));
    let add_beside = "add a new field with a default beside the old one";
    Some(match &difference.change {
        Change::MissingField { name, .. } if backward => (
            Rule::FieldAddedWithoutDefault,
            format!("{} is new, and has no default", beside(name)),
            "give it a default",
        ),
        Change::MissingField { name, writer_calls_it: Some(now) } => {
            (Rule::FieldRenamed, format!("{} was renamed to `{now}`", beside(name)), "keep the name")
        }
        Change::MissingField { name, .. } => {
            (Rule::FieldRemoved, format!("{} was removed", beside(name)), "keep the field")
        }
        Change::Dropped if additive => (Rule::FieldRemoved, format!("{subject} was removed"), "keep the field"),
        Change::Renamed(now) if additive => {
            (Rule::FieldRenamed, format!("{subject} was renamed to `{now}`"), "keep the name")
        }
        Change::WrongType if !is_one_branch => (Rule::TypeChanged, retyped, add_beside),
        Change::Widened | Change::Narrowed if level == Level::Additive => (Rule::TypeChanged, retyped, add_beside),
        Change::Narrowed => (Rule::ValuesMayNotFit, retyped, "make sure that every value ever written fits both types"),
        Change::WrongName if backward => (Rule::TypeRenamed, format!("{old} was renamed to {new}"), "keep the name"),
        Change::WrongName => (
            Rule::TypeRenamed,
            format!("{old} was renamed to {new}, and old consumers do not know its aliases"),
            "keep the name",
        ),
        Change::WrongSize => (Rule::FixedSizeChanged, retyped, add_beside),
        Change::MissingBranch | Change::WrongType if backward => {
            (Rule::UnionBranchRemoved, format!("{subject} can no longer be {old}"), "keep the branch")
        }
        Change::MissingBranch | Change::WrongType => {
            (Rule::UnionBranchAdded, format!("{subject} can now be {new}"), add_beside)
        }
        Change::MissingSymbol(symbol) if !backward => (
            Rule::EnumSymbolAdded,
            format!("{new} has the new symbol `{symbol}`, and had no default"),
            "add a new field whose enum has a `default`",
        ),
        Change::MissingSymbol(symbol) | Change::SymbolDefaulted(symbol) if additive || difference.change.is_gap() => {
            (Rule::EnumSymbolRemoved, format!("{new} has lost the symbol `{symbol}`"), "keep the symbol")
        }
        Change::OtherDefault if backward => (
            Rule::DefaultChanged,
            format!("{subject} has another default"),
            "make sure that it is right for old events which lack the field, since they now read as this",
        ),
        Change::OtherMeaning(from, to) => (meaning_rule(*from, *to), retyped, add_beside),
        Change::PiiMark { on_reader } if *on_reader == backward => (
            Rule::PiiMarkAdded,
            format!("{subject} is now marked as personal data"),
            "add a new field that has the mark",
        ),
        Change::PiiMark { .. } => {
            (Rule::PiiMarkRemoved, format!("{subject} is no longer marked as personal data"), "keep the mark")
        }
        _ => return None,
    })
}

fn meaning_rule(from: Logical, to: Logical) -> Rule {
    use Logical::{Date, Decimal, LocalTimestamp, Time, Timestamp};
    match (from, to) {
        (Decimal { .. }, Decimal { .. }) => Rule::DecimalChanged,
        (Time(_), Time(_)) | (Timestamp(_), Timestamp(_)) | (LocalTimestamp(_), LocalTimestamp(_)) => {
            Rule::TimeUnitChanged
        }
        (Date, Timestamp(_) | LocalTimestamp(_)) | (Timestamp(_) | LocalTimestamp(_), Date) => Rule::TimeUnitChanged,
        _ => Rule::LogicalTypeChanged,
    }
}
