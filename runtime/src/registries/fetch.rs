//! Looks up ids for consumers, so that a burst of one id makes one request.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::time::Instant;

use super::body::Unreadable;
use super::{Body, Registry, RegistryError, SchemaId, stored};
use crate::{BoxError, Message};

/// Ids whose last failure is remembered.
const MOST_FAILURES: usize = 1024;

/// Each id's turn to ask, which holds how the last turn failed.
#[derive(Default)]
pub(super) struct Turns(Mutex<BTreeMap<SchemaId, Arc<tokio::sync::Mutex<Option<Failure>>>>>);

struct Failure {
    error: RegistryError,
    asked: Instant,
    answered: Instant,
}

impl Failure {
    /// Whether it also answers for a message that `arrived`, and has been `waiting` for its turn.
    ///
    /// An id is registered before it is used, so "no such id" holds for every message that was already
    /// here. An outage holds only for those that waited on that very request.
    fn answers(&self, arrived: Instant, waiting: Instant) -> bool {
        if self.error.is_permanent() { self.asked >= arrived } else { self.answered > waiting }
    }
}

impl Turns {
    fn of(&self, id: SchemaId) -> Arc<tokio::sync::Mutex<Option<Failure>>> {
        let mut turns = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if turns.len() >= MOST_FAILURES {
            turns.retain(|_, turn| Arc::strong_count(turn) > 1);
        }
        Arc::clone(turns.entry(id).or_default())
    }
}

impl Registry {
    /// Makes the schema `id` known, for a message that `arrived` with it.
    pub(crate) async fn learn(&self, id: SchemaId, arrived: Instant) -> Result<(), RegistryError> {
        let (turn, waiting) = (self.turns.of(id), Instant::now());
        let mut last = turn.lock().await;
        if self.writers.get(id).is_some() {
            return Ok(());
        }
        if let Some(failure) = last.as_ref().filter(|failure| failure.answers(arrived, waiting)) {
            return Err(failure.error.clone());
        }
        let asked = Instant::now();
        let fetched = async { stored::complete(&*self.api, self.api.by_id(id).await?).await }.await;
        let writer = self.or_from_disk(&format!("{id:?}"), fetched).and_then(stored::Stored::into_writer);
        let learnt = (writer.map(|writer| self.writers.insert(id, writer)))
            .map_err(|error| error.within(format!("cannot get the schema id {id} from {}", self.api.name())));
        *last = learnt.clone().err().map(|error| Failure { error, asked, answered: Instant::now() });
        learnt
    }

    /// The body of `message` in any framing, with its schema. The error is a [`RegistryError`], or a
    /// [`ReceiveError`](crate::ReceiveError) if the frame is damaged.
    #[doc(hidden)]
    pub async fn body<'m>(&self, message: &'m Message) -> Result<Body<'m>, BoxError> {
        let arrived = Instant::now();
        loop {
            match Body::within(message, &self.writers) {
                Err(Unreadable::Unknown(id)) => self.learn(id, arrived).await?,
                other => return Ok(other.map_err(crate::ReceiveError::from)?),
            }
        }
    }
}
