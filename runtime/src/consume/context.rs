//! What a handler is told about the event in hand.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::Headers;
use crate::message::header;
use crate::transports::{Delivery, Origin};

/// Where a handler's effects are kept.
pub trait Store: Send + Sync + 'static {
    /// What a handler writes through.
    type Transaction: Send;
}

/// The store of a consumer that has none. A crash can make it handle an event twice.
#[derive(Debug)]
pub enum NoStore {}

impl Store for NoStore {
    type Transaction = ();
}

/// A delivery, and whose it is.
#[derive(Debug)]
pub(super) struct Envelope {
    pub topic: &'static str,
    pub group: Arc<str>,
    pub delivery: Delivery,
}

impl Envelope {
    /// The producer's id for the event, which Debezium calls `id`. Failing that, a hash of where the
    /// message is stored, with its time and content, since a recreated topic reuses offsets.
    pub fn id(&self) -> Cow<'_, str> {
        let Delivery { message, origin, .. } = &self.delivery;
        let given =
            [header::ID, "id"].into_iter().find_map(|name| message.headers.text(name).filter(|id| !id.is_empty()));
        given.map(Cow::Borrowed).unwrap_or_else(|| {
            let place = format!("{}/{}/{}", origin.partition, origin.offset, origin.timestamp.unwrap_or(-1));
            hashed_id(&[self.topic.as_bytes(), place.as_bytes(), message.payload.as_deref().unwrap_or_default()]).into()
        })
    }
}

/// A UUIDv5 of `parts`, each after its length, so that no two lists run together.
fn hashed_id(parts: &[&[u8]]) -> String {
    let name: Vec<u8> = parts
        .iter()
        .flat_map(|part| (part.len() as u32).to_be_bytes().into_iter().chain(part.iter().copied()))
        .collect();
    Uuid::new_v5(&Uuid::NAMESPACE_OID, &name).to_string()
}

/// The metadata of the event being handled, and the handler's transaction.
#[derive(Debug)]
pub struct Context<S: Store = NoStore> {
    pub(super) envelope: Arc<Envelope>,
    pub(super) attempt: u32,
    pub(super) transaction: S::Transaction,
    /// How many events of each type and key this attempt has published.
    pub(super) published: HashMap<(Vec<u8>, Vec<u8>), u32>,
}

impl<S: Store> Context<S> {
    /// The event's id, which is the same on every delivery.
    pub fn id(&self) -> Cow<'_, str> {
        self.envelope.id()
    }

    /// The service that published it.
    pub fn source(&self) -> Option<&str> {
        self.headers().text(header::SOURCE)
    }

    /// When it was published.
    pub fn time(&self) -> Option<DateTime<Utc>> {
        self.headers()
            .text(header::TIME)
            .and_then(|time| time.parse().ok())
            .or_else(|| DateTime::from_timestamp_millis(self.origin().timestamp?))
    }

    /// Its W3C `traceparent`, if it has a valid one.
    pub fn traceparent(&self) -> Option<&str> {
        self.headers().text(header::TRACEPARENT).filter(|text| is_traceparent(text))
    }

    /// Its partition key.
    pub fn key(&self) -> Option<&[u8]> {
        self.envelope.delivery.message.key.as_deref()
    }

    /// All of its headers.
    pub fn headers(&self) -> &Headers {
        &self.envelope.delivery.message.headers
    }

    /// Where it is stored.
    pub fn origin(&self) -> Origin {
        self.envelope.delivery.origin
    }

    /// Which attempt this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The store's transaction.
    pub fn transaction(&mut self) -> &mut S::Transaction {
        &mut self.transaction
    }

    /// The id of the next event of this type and key that the handler publishes.
    pub(crate) fn derive_id(&mut self, wire_type: &[u8], key: &[u8]) -> String {
        let ordinal =
            *self.published.entry((wire_type.into(), key.into())).and_modify(|count| *count += 1).or_default();
        let (group, source) = (self.envelope.group.as_bytes(), self.source().unwrap_or_default().as_bytes());
        hashed_id(&[group, source, self.id().as_bytes(), wire_type, key, &ordinal.to_be_bytes()])
    }
}

/// Later versions of the header may add fields after the first four.
fn is_traceparent(text: &str) -> bool {
    let fields: Vec<&str> = text.splitn(5, '-').collect();
    let is_hex = |field: &str, length: usize| {
        field.len() == length && field.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id = |field: &str, length: usize| is_hex(field, length) && field.bytes().any(|digit| digit != b'0');
    match fields[..] {
        ["ff", ..] | ["00", _, _, _, _] => false,
        [version, trace, parent, flags, ..] => {
            is_hex(version, 2) && is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2)
        }
        _ => false,
    }
}
