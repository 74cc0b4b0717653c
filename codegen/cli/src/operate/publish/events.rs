//! Turns JSON into the messages of one topic.

use eventsmith::produce::{Outgoing, UntypedEvent, UntypedProducer};
use eventsmith::{BoxError, Bus};
use eventsmith_schema::diagnostic::suggest;
use eventsmith_schema::json::Json;
use eventsmith_schema::json_schema::Validator;
use eventsmith_schema::project::{AnySchema, Event, Project};

use super::key;
use crate::encode;
use crate::messages::filter::is_called;

pub struct Events<'a> {
    project: &'a Project,
    topic: &'a str,
    /// In the order in which the producer has them.
    pub all: Vec<Kind<'a>>,
    pub producer: UntypedProducer,
}

/// One version of an event.
pub struct Kind<'a> {
    pub event: &'a Event,
    pub schema: AnySchema,
    validator: Option<Validator>,
}

impl<'a> Events<'a> {
    /// It asks the bus nothing, and its registry for the schemas' ids.
    pub async fn new(project: &'a Project, topic: &'a str, bus: &Bus) -> Result<Self, BoxError> {
        let (mut all, mut described) = (Vec::<Kind>::new(), Vec::<UntypedEvent>::new());
        for event in project.events.iter().filter(|event| event.topic == topic) {
            let schema = project.schema(&event.name).ok_or("an event has no schema")?;
            let previous = all.last().zip(described.last()).filter(|(kind, _)| kind.event.wire_type == event.wire_type);
            let readable_from = match (previous, &schema) {
                (Some((old, previous)), AnySchema::Json(_)) if schema.only_adds_to(&old.schema) => {
                    previous.readable_from
                }
                _ => event.version,
            };
            let validator = if let AnySchema::Json(schema) = &schema { Some(schema.validator()?) } else { None };
            described.push(UntypedEvent {
                wire_type: event.wire_type.clone(),
                version: event.version,
                readable_from,
                subject: event.subject.as_ref().map(|subject| subject.path.clone()),
                schema: schema.clone(),
            });
            all.push(Kind { event, schema, validator });
        }
        // A message's topic lives as long as the program.
        let producer = UntypedProducer::new(bus, topic.to_owned().leak(), described).await?;
        Ok(Self { project, topic, all, producer })
    }

    /// The one event that has this name; or with a `version`, this type on the wire. With no name, the topic's only one.
    pub fn find(&self, name: Option<&str>, version: Option<u32>) -> Result<usize, String> {
        let those = |fits: &dyn Fn(&Event, &str) -> bool| -> Vec<usize> {
            let is_it = |event: &Event| {
                version.is_none_or(|version| version == event.version) && name.is_none_or(|name| fits(event, name))
            };
            (0..self.all.len()).filter(|&index| is_it(self.all[index].event)).collect()
        };
        let mut found = those(&|event, name| is_called(event.name.full(), name));
        if found.is_empty() {
            found = those(&|event, name| is_called(&event.wire_type, name));
        }
        let names =
            |indexes: &[usize]| indexes.iter().map(|&index| self.all[index].event.name.full()).collect::<Vec<_>>();
        match (found.as_slice(), name) {
            ([only], _) => Ok(*only),
            ([], _) => {
                let (name, version) =
                    (name.unwrap_or_default(), version.map(|version| format!(" in version {version}")));
                let hint = suggest(name, self.all.iter().map(|kind| kind.event.name.short()));
                Err(format!("the topic `{}` has no event `{name}`{}; {hint}", self.topic, version.unwrap_or_default()))
            }
            (several, _) => Err(format!("say which event this is, with --type: {}", names(several).join(", "))),
        }
    }

    /// The message for `json`, which stands in `line`, as the event at `index`.
    pub async fn prepare(&self, index: usize, json: &Json, line: &str) -> Result<Outgoing, BoxError> {
        let Kind { event, schema, validator } = &self.all[index];
        let (key, body) = if let AnySchema::Avro(schema) = schema {
            let datum = encode::datum(schema, json, line)?;
            (key::of_datum(self.project, event, &datum)?, datum)
        } else {
            let document = json.to_string().into_bytes();
            validator.iter().try_for_each(|validator| validator.check(&document))?;
            (key::of_document(self.project, event, json)?, document)
        };
        Ok(self.producer.prepare(index, &key, &body).await?)
    }
}
