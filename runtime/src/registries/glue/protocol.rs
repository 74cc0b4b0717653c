//! The calls of Glue's API. What Confluent calls a subject, it calls a schema.

use std::time::Duration;

use eventsmith_schema::Level;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::client::Client;
use crate::registries::api::{Answer, Api, Linked, found};
use crate::registries::frame::Layout;
use crate::registries::stored::Stored;
use crate::registries::{AnySchema, RegistryError, SchemaId, SubjectStrategy};

/// Glue checks a new version in the background. It is asked so many times, this far apart.
const POLLS: (u32, Duration) = (120, Duration::from_millis(500));

pub(super) fn is_allowed_in_names(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_$#.".contains(letter)
}

pub(super) struct Protocol {
    client: Client,
    registry: String,
    name: String,
    layout: Layout,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct State {
    schema_version_id: Uuid,
    /// `CreateSchema` has the other name for it.
    #[serde(alias = "SchemaVersionStatus")]
    status: String,
}

impl State {
    fn available(&self) -> Result<SchemaId, RegistryError> {
        match self.status.as_str() {
            "AVAILABLE" => Ok(SchemaId::Glue(self.schema_version_id)),
            other => Err(RegistryError::NotFound(format!("the status of that version is {other}"))),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Version {
    #[serde(flatten)]
    state: State,
    data_format: String,
    schema_definition: String,
}

impl Version {
    fn linked(self) -> Result<Linked, RegistryError> {
        Ok((Stored::new(&self.data_format, self.schema_definition)?, Vec::new()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Summary {
    latest_schema_version: u32,
    compatibility: String,
    /// The first version that a new one is checked against.
    #[serde(default)]
    schema_checkpoint: u32,
}

impl Protocol {
    pub fn new(client: Client, registry: String, layout: Layout) -> Self {
        Self { name: format!("the Glue registry `{registry}` {}", client.place()), client, registry, layout }
    }

    fn schema_id(&self, subject: &str) -> Value {
        json!({ "RegistryName": self.registry, "SchemaName": subject })
    }

    async fn summary(&self, subject: &str) -> Result<Summary, RegistryError> {
        self.client.call("GetSchema", json!({ "SchemaId": self.schema_id(subject) })).await
    }

    async fn version_by_id(&self, id: Uuid) -> Result<Version, RegistryError> {
        self.client.call("GetSchemaVersion", json!({ "SchemaVersionId": id })).await
    }

    async fn with_definition(&self, action: &str, subject: &str, schema: &Stored) -> Result<State, RegistryError> {
        let input = json!({ "SchemaId": self.schema_id(subject), "SchemaDefinition": schema.text() });
        self.client.call(action, input).await
    }

    /// Adds a version, or makes the subject with it.
    async fn submit(&self, subject: &str, schema: &Stored) -> Result<State, RegistryError> {
        let add = || self.with_definition("RegisterSchemaVersion", subject, schema);
        if let Some(state) = found(add().await)? {
            return Ok(state);
        }
        // The level is the one that Glue's own serializers give a new subject.
        let mut input = json!({
            "SchemaName": subject, "Compatibility": "BACKWARD",
            "DataFormat": schema.language(), "SchemaDefinition": schema.text(),
        });
        // Glue makes its default registry when a call names none.
        if self.registry != "default-registry" {
            input["RegistryId"] = json!({ "RegistryName": self.registry });
        }
        match self.client.call("CreateSchema", input).await {
            // Another instance may have made it meanwhile.
            Err(refusal @ RegistryError::Rejected(_)) => found(add().await)?.ok_or(refusal),
            created => created,
        }
    }
}

impl Api for Protocol {
    fn name(&self) -> &str {
        &self.name
    }

    fn layout(&self) -> Layout {
        self.layout
    }

    fn subject(&self, strategy: SubjectStrategy, topic: &str, record: &str) -> String {
        strategy.name(topic, record, "").replace(|letter| !is_allowed_in_names(letter), "_")
    }

    fn spell(&self, schema: &AnySchema) -> Result<Stored, RegistryError> {
        Stored::in_draft_7(schema).map_err(|keyword| {
            RegistryError::Rejected(format!("Glue reads JSON Schema up to draft 7, which has no `{keyword}`"))
        })
    }

    fn by_id(&self, id: SchemaId) -> Answer<'_, Linked> {
        Box::pin(async move {
            let SchemaId::Glue(id) = id else {
                return Err(RegistryError::NotFound("the id is one of Confluent's".to_owned()));
            };
            self.version_by_id(id).await?.linked()
        })
    }

    fn subjects(&self) -> Answer<'_, Vec<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Page {
            #[serde(default)]
            schemas: Vec<Item>,
            next_token: Option<String>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Item {
            schema_name: String,
        }
        Box::pin(async move {
            let mut input = json!({ "RegistryId": { "RegistryName": self.registry }, "MaxResults": 100 });
            let mut names = Vec::new();
            loop {
                let Page { schemas, next_token } = self.client.call("ListSchemas", input.clone()).await?;
                names.extend(schemas.into_iter().map(|item| item.schema_name));
                let Some(token) = next_token.filter(|token| !token.is_empty()) else { return Ok(names) };
                input["NextToken"] = token.into();
            }
        })
    }

    fn newest<'a>(&'a self, subject: &'a str) -> Answer<'a, u32> {
        Box::pin(async move { Ok(self.summary(subject).await?.latest_schema_version) })
    }

    fn version<'a>(&'a self, subject: &'a str, number: u32, _: bool) -> Answer<'a, (SchemaId, Linked)> {
        Box::pin(async move {
            let input =
                json!({ "SchemaId": self.schema_id(subject), "SchemaVersionNumber": { "VersionNumber": number } });
            let version: Version = self.client.call("GetSchemaVersion", input).await?;
            Ok((version.state.available()?, version.linked()?))
        })
    }

    fn look_up<'a>(&'a self, subject: &'a str, schema: &'a Stored) -> Answer<'a, SchemaId> {
        Box::pin(async move { self.with_definition("GetSchemaByDefinition", subject, schema).await?.available() })
    }

    fn register<'a>(&'a self, subject: &'a str, schema: &'a Stored) -> Answer<'a, SchemaId> {
        Box::pin(async move {
            let mut state = self.submit(subject, schema).await?;
            for _ in 0..POLLS.0 {
                match state.status.as_str() {
                    "PENDING" => tokio::time::sleep(POLLS.1).await,
                    "FAILURE" => return Err(RegistryError::Rejected("it fails the compatibility check".to_owned())),
                    _ => return state.available(),
                }
                state = self.version_by_id(state.schema_version_id).await?.state;
            }
            Err(RegistryError::Unavailable("its compatibility check has not ended".to_owned()))
        })
    }

    /// Glue has no dry run, so the subject's level is applied here.
    fn objections<'a>(&'a self, subject: &'a str, schema: &'a Stored) -> Answer<'a, Vec<String>> {
        Box::pin(async move {
            let Summary { latest_schema_version, compatibility, schema_checkpoint } = self.summary(subject).await?;
            let name = compatibility.to_lowercase().replace("_all", "-transitive");
            let Some(level) = Level::ALL.into_iter().find(|level| level.name() == name) else {
                return Ok(vec![format!("the subject's compatibility is {compatibility}, so it takes no new version")]);
            };
            let (new, mut objections) = (schema.parse()?, Vec::new());
            for number in (schema_checkpoint.max(1)..=latest_schema_version).rev().filter(|_| level != Level::None) {
                let Some((_, (old, _))) = found(self.version(subject, number, false).await)? else { continue };
                let old = old.parse()?;
                let ways = [(level.is_backward(), &old, &new, "reading"), (level.is_forward(), &new, &old, "read by")];
                for (_, writer, reader, way) in ways.into_iter().filter(|(applies, ..)| *applies) {
                    let gaps = reader.gaps_in_reading(writer).into_iter();
                    objections.extend(gaps.map(|gap| format!("{compatibility}, {way} version {number}: {gap}")));
                }
                if !level.is_transitive() {
                    break;
                }
            }
            Ok(objections)
        })
    }
}
