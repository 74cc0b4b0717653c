//! `x-event`: what makes a record an event.

use std::collections::BTreeSet;

use super::key::Records;
use super::settings::Settings;
use super::{Config, JsonTypes, Key, KeyPart, Record, SchemaFile};
use crate::avro::{Name, TypeId, Types};
use crate::diagnostic::{Code, Diagnostics};
use crate::gate::Level;
use crate::json::{Json, lookup};
use crate::source::Span;
use crate::topic;

/// A record that is published to a topic.
#[derive(Clone, Debug)]
pub struct Event {
    /// The record.
    pub record: Record,
    /// Its name.
    pub name: Name,
    /// The names that it had before.
    pub aliases: Vec<Name>,
    /// Where it is declared.
    pub span: Span,
    /// Its topic.
    pub topic: String,
    /// Where the topic was named.
    pub topic_span: Span,
    /// Its partition key.
    pub key: Key,
    /// The field that says whose personal data it holds.
    pub subject: Option<KeyPart>,
    /// The record's name without its version suffix.
    pub family: Name,
    /// Its version in that family, from 1.
    pub version: u32,
    /// The `ce_type` of every version in the family.
    pub wire_type: String,
    pub(super) declared_type: Option<String>,
    pub(super) level: Option<Level>,
}

pub(super) const EVENT_KEYS: [&str; 6] = ["topic", "key", "subject", "version", "type", "compatibility"];

/// An event's settings, before they are checked against its fields.
#[derive(Clone, Debug, Default)]
pub(super) struct EventSettings {
    topic: Option<(String, Span)>,
    key: Option<Vec<(String, Span)>>,
    subject: Option<(String, Span)>,
    version: Option<u32>,
    wire_type: Option<String>,
    pub level: Option<Level>,
}

impl EventSettings {
    pub fn read(settings: &mut Settings<'_, '_>) -> Self {
        let printable = |json: &Json| {
            json.as_str().filter(|text| !text.is_empty() && !text.contains(char::is_control)).map(str::to_owned)
        };
        Self {
            topic: settings.text("topic"),
            key: settings.texts("key"),
            subject: settings.text("subject"),
            version: settings
                .typed("version", "a whole number from 1", |json| json.as_number().filter(|&version| version > 0))
                .map(|(version, _)| version),
            wire_type: settings.typed("type", "a line of text", printable).map(|(text, _)| text),
            level: settings.level(),
        }
    }

    /// Whether these settings alone make a type an event.
    pub fn publishes(&self) -> bool {
        self.topic.is_some() || self.key.is_some()
    }

    /// These settings, with any that they lack from `fallback`.
    fn or(self, fallback: Self) -> Self {
        Self {
            topic: self.topic.or(fallback.topic),
            key: self.key.or(fallback.key),
            subject: self.subject.or(fallback.subject),
            version: self.version.or(fallback.version),
            wire_type: self.wire_type.or(fallback.wire_type),
            level: self.level.or(fallback.level),
        }
    }
}

/// A type that may be an event.
struct Candidate<'a> {
    record: Record,
    name: &'a Name,
    aliases: &'a [Name],
    span: Span,
    /// Its `x-event`, if it is the project's own.
    declared: Option<&'a Json>,
    has_pii: Box<dyn Fn() -> bool + 'a>,
}

/// The events that the project's own files and its settings declare.
pub(super) fn read_all(
    types: &Types,
    files: &[SchemaFile],
    json: &JsonTypes,
    config: &Config,
    diagnostics: &mut Diagnostics,
) -> Vec<Event> {
    let own: BTreeSet<TypeId> =
        files.iter().filter(|file| !file.included).flat_map(|file| file.defined.iter().copied()).collect();
    let of_avro = types.iter().map(|(id, named)| Candidate {
        record: Record::Avro(id),
        name: &named.name,
        aliases: &named.aliases,
        span: named.span,
        declared: lookup(&named.attributes, "x-event").filter(|_| own.contains(&id)),
        has_pii: Box::new(move || types.has_pii(&types.node(id))),
    });
    let of_json = json.roots.iter().map(|root| Candidate {
        record: Record::Json(root.shape),
        name: &root.name,
        aliases: &root.aliases,
        span: json.schema_of(root).span(),
        declared: json.event_of(root),
        has_pii: Box::new(|| json.schema_of(root).has_pii()),
    });
    let (mut events, records) = (Vec::new(), Records { types, shapes: &json.shapes });
    for candidate in of_avro.chain(of_json) {
        let (declared, overridden) = (candidate.declared, config.overrides.get(candidate.name));
        let publishes = overridden.filter(|found| found.event.publishes());
        let Some(span) = declared.map(|json| json.span).or(publishes.map(|found| found.span)) else { continue };

        // A misspelt `topic` is one mistake, and is not also reported as a missing one.
        let mut mistakes = Diagnostics::default();
        let declared = declared.map(|json| {
            EventSettings::read(&mut Settings::new(json, "`x-event`", &EVENT_KEYS, Code::InvalidEvent, &mut mistakes))
        });
        let settings = overridden.map(|found| found.event.clone()).unwrap_or_default().or(declared.unwrap_or_default());
        if !records.is_record(candidate.record) {
            let (what, fix) = match candidate.record {
                Record::Avro(_) => ("a record", "only a record can be an event"),
                Record::Json(_) => (
                    "an object with `properties`",
                    "declare the key's property here, or make each branch an event of its own",
                ),
            };
            mistakes.error(Code::InvalidEvent, span, format!("`{}` is not {what}", candidate.name), fix);
        }
        if !mistakes.has_errors() {
            events.extend(check(&candidate, settings, span, records, &mut mistakes));
        }
        diagnostics.append(mistakes);
    }
    events
}

fn check(
    candidate: &Candidate<'_>,
    settings: EventSettings,
    span: Span,
    records: Records<'_>,
    diagnostics: &mut Diagnostics,
) -> Option<Event> {
    let Candidate { record, name, .. } = *candidate;
    match &settings.topic {
        None => {
            _ = diagnostics.error(
                Code::InvalidEvent,
                span,
                format!("`{}` names no topic", name.short()),
                r#"add "topic": "orders""#,
            )
        }
        Some((topic, span)) if !topic::is_valid(topic) => {
            _ = diagnostics.error(Code::InvalidEvent, *span, format!("`{topic}` cannot be a topic"), topic::RULE)
        }
        Some(_) => {}
    }
    let key = records.key(record, settings.key.as_deref().unwrap_or_default(), span, diagnostics);
    if settings.subject.is_none() && (candidate.has_pii)() {
        let fix = r#"name the field that identifies the person: "subject": "customer_id""#;
        diagnostics.error(
            Code::InvalidPii,
            span,
            format!("`{}` holds personal data, and does not say whose", name.short()),
            fix,
        );
    }
    let subject = settings.subject.and_then(|(path, span)| records.part(record, &path, span, "subject", diagnostics));
    let (stem, suffix) = name.family();
    let version = settings.version.unwrap_or(suffix);
    let family = if version == suffix { stem } else { name.clone() };
    let (topic, topic_span) = settings.topic?;
    Some(Event {
        record,
        name: name.clone(),
        aliases: candidate.aliases.to_vec(),
        span: candidate.span,
        topic,
        topic_span,
        key: key?,
        subject,
        wire_type: family.to_string(),
        family,
        version,
        declared_type: settings.wire_type,
        level: settings.level,
    })
}
