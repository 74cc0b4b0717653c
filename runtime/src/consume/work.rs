//! Sees one event through: attempts, the waits between them, and the dead letter.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::context::Envelope;
use super::service::Service;
use super::{HandlerError, Limits, dead_letter};
use crate::Bus;

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// It was handled, or is safely in the dead letters.
    Settled,
    /// Its lane is stopping, and the next owner will get it.
    Left,
}

pub(super) struct Worker<S> {
    service: S,
    bus: Bus,
    pub limits: Limits,
    /// Held only during an attempt, so that a key which waits to retry holds up no other.
    permits: Semaphore,
}

impl<S: Service> Worker<S> {
    pub fn new(service: S, bus: Bus, limits: Limits) -> Self {
        Self { service, bus, permits: Semaphore::new(limits.concurrency.min(Semaphore::MAX_PERMITS)), limits }
    }

    pub async fn settle(
        self: Arc<Self>,
        envelope: Arc<Envelope>,
        mut stopping: watch::Receiver<bool>,
    ) -> (Arc<Envelope>, Fate) {
        let fate = self.handle(&envelope, &mut stopping).await.map_or(Fate::Left, |()| Fate::Settled);
        (envelope, fate)
    }

    /// Gives `None` if the lane stopped first.
    async fn handle(&self, envelope: &Arc<Envelope>, stopping: &mut watch::Receiver<bool>) -> Option<()> {
        let mut delays = self.limits.retry_delays.iter();
        let mut attempt = 1;
        let error = loop {
            let permit = unless(stopping, self.permits.acquire()).await?;
            let Err(error) = self.attempt(envelope, attempt).await else { return Some(()) };
            drop(permit);
            let Some(delay) = delays.next().filter(|_| !error.is_permanent()) else { break error };
            tracing::warn!(topic = envelope.topic, id = &*envelope.id(), attempt, %error, "the handler failed, and will be retried");
            unless(stopping, sleep(delay.mul_f64(0.8 + 0.4 * fastrand::f64()))).await?;
            attempt += 1;
        };
        tracing::error!(topic = envelope.topic, id = &*envelope.id(), attempt, %error, "dead-lettering an event");
        let (topic, letter) = (dead_letter::topic(envelope.topic), dead_letter::message(envelope, attempt, &error));
        // Nothing is committed past the event until its dead letter is stored, however long that takes.
        while let Err(error) = timely(stopping, self.bus.transport.send(&topic, &letter)).await? {
            tracing::error!(topic, %error, "cannot write a dead letter; trying again");
            unless(stopping, sleep(Duration::from_secs(1))).await?;
        }
        Some(())
    }

    async fn attempt(&self, envelope: &Arc<Envelope>, attempt: u32) -> Result<(), HandlerError> {
        let limit = self.limits.handler_timeout;
        match timeout(limit, AssertUnwindSafe(self.service.call(envelope, attempt)).catch_unwind()).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(panic)) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
                Err(HandlerError::retryable(format!("the handler panicked: {}", text.unwrap_or("no message"))))
            }
            Err(_) => Err(HandlerError::retryable(format!("the handler ran past its timeout of {limit:?}"))),
        }
    }
}

/// The result of `work`, unless the lane is stopping.
async fn unless<T>(stopping: &mut watch::Receiver<bool>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        _ = stopping.wait_for(|stopping| *stopping) => None,
        done = work => Some(done),
    }
}

/// The same, but a stopping lane waits a moment for `work`: a dead letter that is stored and not
/// committed would be written twice.
async fn timely<T>(stopping: &mut watch::Receiver<bool>, work: impl Future<Output = T>) -> Option<T> {
    let mut work = std::pin::pin!(work);
    match unless(stopping, &mut work).await {
        None => timeout(Duration::from_secs(5), work).await.ok(),
        done => done,
    }
}
