//! Compares two revisions of a JSON Schema, and words what it finds.

use super::compare::Comparison;
use super::{Breaks, Example, Finding, Level, Reading, Rule, Sample};
use crate::json_schema::JsonSchema;
use crate::json_schema::subset::{Change, Difference, differences, gaps_in_full};

/// The default reading, as findings name it.
const DECLARED_ONLY: &str = "producers write only declared properties, and consumers pass over unknown ones";

impl Comparison<'_> {
    /// Compares `new` with one released revision, each way that its level asks for. A registry would
    /// compare it with the last.
    pub fn json_revision(&mut self, old: &JsonSchema, new: &JsonSchema, is_last: bool) {
        let (level, reading) = (self.contract.level, self.contract.reading);
        let ways = [
            (level.is_backward(), old, new, Breaks::NewConsumers),
            (level.is_forward(), new, old, Breaks::OldConsumers),
        ];
        let seen = |reading: Reading| {
            let asked = ways.iter().filter(|(is_asked, ..)| *is_asked);
            asked
                .flat_map(|&(_, writer, reader, who)| {
                    // Only a property that the new schema has dropped is a finding.
                    let compare = if who == Breaks::NewConsumers { differences } else { gaps_in_full };
                    compare(writer, reader, reading).into_iter().map(move |one| (one, who))
                })
                .collect::<Vec<_>>()
        };
        let mut found = seen(reading);
        // One change is told once, by its worst effect.
        found.sort_by_key(|(difference, _)| !difference.change.is_gap());
        for (difference, who) in &found {
            let is_told =
                |(other, _): &(Difference, Breaks)| other.change.is_gap() && other.pointer == difference.pointer;
            let worded = match &difference.change {
                Change::Reworded(keyword) if is_last && !found.iter().any(is_told) => {
                    Some(reworded(difference, keyword, *who))
                }
                _ => word(difference, *who, level),
            };
            worded.into_iter().for_each(|worded| self.add_json(worded, difference, *who));
        }
        if is_last && reading == Reading::Declared {
            for (difference, who) in seen(Reading::Strict).iter().filter(|(difference, _)| difference.witness.is_some())
            {
                let is_told = found.iter().any(|(other, by)| {
                    other.change.is_gap()
                        && (&other.pointer, by) == (&difference.pointer, who)
                        && other.change == difference.change
                });
                only_strictly(difference, *who)
                    .filter(|_| !is_told)
                    .into_iter()
                    .for_each(|worded| self.add_json(worded, difference, *who));
            }
        }
    }

    fn add_json(&mut self, (rule, message, remedy): Worded, difference: &Difference, who: Breaks) {
        let (old, new) = match who {
            Breaks::NewConsumers => (difference.writer_span, difference.reader_span),
            Breaks::OldConsumers => (difference.reader_span, difference.writer_span),
        };
        let breaks = match (rule, &difference.change) {
            (Rule::RegistryWouldRefuse, _) => Vec::new(),
            (_, Change::Dropped { .. }) => vec![Breaks::OldConsumers, Breaks::NewConsumers],
            _ => vec![who],
        };
        if let Some(found) = self.findings.iter_mut().find(|found| (found.rule, &found.message) == (rule, &message)) {
            found.breaks.extend(breaks);
            found.breaks.sort();
            found.breaks.dedup();
            return;
        }
        let outcome = match (&difference.refusal, &difference.change) {
            (Some(refusal), _) if rule == Rule::RegistryWouldRefuse => format!("strict validation fails: {refusal}"),
            (Some(refusal), _) => format!("validation fails: {refusal}"),
            (_, Change::PiiMark { on_reader: true }) => {
                "it is read with clear text where ciphertext is expected".to_owned()
            }
            (_, Change::PiiMark { .. }) => "once it is encrypted, the ciphertext is taken for the value".to_owned(),
            _ => format!("it is read with no field for `{}`", difference.pointer),
        };
        let example = difference.witness.as_ref().map(|json| Example {
            read_by: who,
            event: Sample::of_json(json),
            fails: difference.refusal.is_some(),
            outcome,
        });
        let schema = self.contract.name.to_string();
        self.push(Finding { rule, schema, message, breaks, old, new: new.unwrap_or_default(), fix: remedy, example });
    }
}

/// A rule, a message and a remedy.
type Worded = (Rule, String, String);

fn subject(difference: &Difference) -> String {
    if difference.pointer.is_empty() {
        "the event".to_owned()
    } else {
        format!("`{}`", difference.pointer.escape_debug())
    }
}

/// The levels at which a registry looks the way that `who` reads.
fn registry(who: Breaks) -> &'static str {
    match who {
        Breaks::NewConsumers => "a Confluent registry at BACKWARD, its default, or at FULL",
        Breaks::OldConsumers => "a Confluent registry at FORWARD or FULL",
    }
}

fn reworded(difference: &Difference, keyword: &str, who: Breaks) -> Worded {
    let message = format!(
        "`{keyword}` of {} changed and refuses no event, but {} compares it as written, and may refuse the change",
        subject(difference),
        registry(who)
    );
    (Rule::RegistryWouldRefuse, message, "if you use such a registry, keep the keyword as it was".to_owned())
}

/// The warning for what breaks only where the sets of valid documents are compared.
fn only_strictly(difference: &Difference, who: Breaks) -> Option<Worded> {
    let (what, why, fix) = match (&difference.change, who) {
        (Change::Constrained, Breaks::NewConsumers) => (
            "is new",
            "the old object is open, so an old event could hold anything there",
            "set `compatibilityPolicy` to LENIENT",
        ),
        (Change::Constrained, Breaks::OldConsumers) => (
            "was removed",
            "the new object is open, so a new event could hold anything there",
            "set `compatibilityPolicy` to LENIENT",
        ),
        (Change::Forbidden(_), Breaks::NewConsumers) => (
            "is no longer allowed",
            "the new object is closed",
            "keep allowing it, or set the subject's level to FORWARD",
        ),
        (Change::Forbidden(_), Breaks::OldConsumers) => {
            ("is new", "the old object is closed", "set the subject's level to BACKWARD")
        }
        _ => return None,
    };
    let message = format!(
        "{} {what}, and {why}: `--strict` refuses that, as does {}. It passes here by the rule that {DECLARED_ONLY}",
        subject(difference),
        registry(who)
    );
    Some((Rule::RegistryWouldRefuse, message, format!("if you use such a registry, {fix}")))
}

/// What to say, if `level` minds `difference` where `who` is the reader.
fn word(difference: &Difference, who: Breaks, level: Level) -> Option<Worded> {
    let (backward, subject) = (who == Breaks::NewConsumers, subject(difference));
    let either = |then: (Rule, String), otherwise: (Rule, String)| if backward { then } else { otherwise };
    let add_beside = "add a new optional property beside the old one";
    let ((rule, message), remedy) = match &difference.change {
        Change::Required(false) if backward => {
            ((Rule::PropertyNowRequired, format!("{subject} is new, and is required")), "make it optional")
        }
        Change::Required(true) if backward => {
            ((Rule::PropertyNowRequired, format!("{subject} is now required")), "leave it optional")
        }
        Change::Required(true) => {
            ((Rule::PropertyNoLongerRequired, format!("{subject} is no longer required")), "keep it required")
        }
        Change::Required(false) => ((Rule::FieldRemoved, format!("{subject} was removed")), "keep the property"),
        Change::Dropped { .. } if backward && level == Level::Additive => {
            ((Rule::FieldRemoved, format!("{subject} was removed")), "keep the property")
        }
        Change::Kinds(written, read) => {
            let (old, new) = if backward { (written, read) } else { (read, written) };
            ((Rule::TypeChanged, format!("{subject} changed from {old} to {new}")), add_beside)
        }
        Change::Value(Some(value)) => (
            either(
                (Rule::EnumSymbolRemoved, format!("{subject} can no longer be {value}")),
                (Rule::EnumSymbolAdded, format!("{subject} can now be {value}")),
            ),
            if backward { "keep allowing it" } else { add_beside },
        ),
        Change::Value(None) => (limit("enum", &subject, backward), "keep the keyword as it was"),
        Change::Limit(keyword) => (limit(keyword, &subject, backward), "keep the keyword as it was"),
        Change::Forbidden(_) => {
            let message =
                if backward { "is no longer allowed" } else { "is new, and the old schema does not allow it" };
            ((Rule::PropertyNotAllowed, format!("{subject} {message}")), "keep the set of properties as it was")
        }
        Change::Constrained => {
            let message = if backward {
                "is new, and the old schema let it hold anything"
            } else {
                "was removed, and may now hold anything"
            };
            (
                (Rule::OpenPropertyChanged, format!("{subject} {message}")),
                "do without `--strict`, if producers write only declared properties",
            )
        }
        Change::NoBranch(keyword) => (
            either(
                (Rule::UnionBranchRemoved, format!("`{keyword}` of {subject} has lost a branch")),
                (Rule::UnionBranchAdded, format!("{subject} has a new branch")),
            ),
            if backward { "keep the branch" } else { add_beside },
        ),
        Change::Overlap => {
            let message = format!(
                "a value of {subject} fits two branches of the {} `oneOf`",
                if backward { "new" } else { "old" }
            );
            ((Rule::BranchesOverlap, message), "give each branch a required property with a `const` of its own")
        }
        Change::OtherDefault if backward => (
            (Rule::DefaultChanged, format!("{subject} has another default")),
            "make sure that it is right for old events which lack the property, since they now read as this",
        ),
        Change::PiiMark { on_reader } if *on_reader == backward => (
            (Rule::PiiMarkAdded, format!("{subject} is now marked as personal data")),
            "add a new property that has the mark",
        ),
        Change::PiiMark { .. } => {
            ((Rule::PiiMarkRemoved, format!("{subject} is no longer marked as personal data")), "keep the mark")
        }
        Change::Dropped { .. } | Change::OtherDefault | Change::Reworded(_) => return None,
    };
    if difference.change.is_gap() && difference.witness.is_none() {
        let message = format!("it cannot be decided whether this breaks an event: {message}");
        return Some((Rule::Undecided, message, "keep that part of the schema as it was".to_owned()));
    }
    Some((rule, message, remedy.to_owned()))
}

fn limit(keyword: &str, subject: &str, backward: bool) -> (Rule, String) {
    match backward {
        true => (Rule::ConstraintTightened, format!("`{keyword}` of {subject} refuses values that were allowed")),
        false => (Rule::ConstraintLoosened, format!("{subject} may hold values that the old `{keyword}` refuses")),
    }
}
