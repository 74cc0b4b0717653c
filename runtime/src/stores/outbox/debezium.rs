//! Stages events in the layout that Debezium's outbox router reads from PostgreSQL's log.

use sqlx::Postgres;
use uuid::Uuid;

use super::Staging;
use crate::message::header;
use crate::produce::{Outgoing, Publishable};
use crate::stores::StoreError;
use crate::{Producer, PublishError, Topic};

/// The headers that have a column, in the order of [`INSERT`]'s parameters from `$5`.
const HEADERS: [&str; 12] = [
    header::TYPE,
    header::SPEC_VERSION,
    header::SOURCE,
    header::TIME,
    header::VERSION,
    header::CONTENT_TYPE,
    header::SCHEMA,
    header::READABLE_FROM,
    header::CORRELATION_ID,
    header::CAUSATION_ID,
    header::TRACEPARENT,
    header::TRACESTATE,
];

const INSERT: &str = "INSERT INTO eventsmith_outbox_debezium (id, aggregatetype, aggregateid, payload, type, specversion, \
    source, time, dataversion, contenttype, dataschema, readablefrom, correlationid, causationid, traceparent, tracestate) \
    VALUES ($1::uuid, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)";

/// Stages the events of the topic `T` for Debezium, in place of our relay.
#[derive(Debug)]
pub struct DebeziumProducer<T>(Producer<T>);

impl<T> Clone for DebeziumProducer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Topic> Producer<T> {
    /// A producer that stages in `eventsmith_outbox_debezium`.
    pub fn for_debezium(&self) -> DebeziumProducer<T> {
        DebeziumProducer(self.clone())
    }
}

impl<T: Topic> DebeziumProducer<T> {
    /// As [`Producer::stage`]. What the layout cannot carry is refused: an id that is not a UUID, a
    /// key that is not short text, and a header that has no column.
    pub async fn stage(
        &self,
        transaction: &mut impl Staging<Database = Postgres>,
        event: impl Publishable<T>,
    ) -> Result<String, StoreError> {
        let outgoing = transaction.attribute(self.0.prepare(event).await?);
        self.stage_prepared(transaction, outgoing).await
    }

    /// As [`Producer::stage_prepared`].
    pub async fn stage_prepared(
        &self,
        transaction: &mut impl Staging<Database = Postgres>,
        outgoing: Outgoing,
    ) -> Result<String, StoreError> {
        self.0.check(&outgoing)?;
        let (id, message) = (outgoing.id(), outgoing.message());
        let refuse = |what: &str| PublishError::Refused(format!("Debezium's outbox layout cannot carry {what}"));
        // PostgreSQL would respell any other form, and consumers would see another id.
        if !id.parse::<Uuid>().is_ok_and(|uuid| uuid.to_string() == id) {
            return Err(refuse("an id that is not a UUID in lower case with hyphens").into());
        }
        let key = message.key.as_deref().and_then(text).filter(|key| key.chars().count() <= 255);
        let key = key.ok_or_else(|| refuse("a key that is not text of up to 255 characters"))?;
        let has_column = |name: &str| name == header::ID || HEADERS.contains(&name);
        if let Some((name, _)) =
            message.headers.iter().find(|(name, value)| !has_column(name) || value.and_then(text).is_none())
        {
            return Err(refuse(&format!("the header `{name}`")).into());
        }
        let insert = sqlx::query(INSERT).bind(id).bind(outgoing.topic()).bind(key).bind(message.payload.as_deref());
        let insert = HEADERS.iter().fold(insert, |insert, name| insert.bind(message.headers.text(name)));
        insert.execute(transaction.connection()).await?;
        // The log keeps the insert, and the router passes over deletes.
        let delete = sqlx::query("DELETE FROM eventsmith_outbox_debezium WHERE id = $1::uuid").bind(id);
        delete.execute(transaction.connection()).await?;
        Ok(id.to_owned())
    }
}

/// `bytes`, if a text column can hold them.
fn text(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}
