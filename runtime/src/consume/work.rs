//! Sees one event through: attempts, the waits between them, and the dead letter.

use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};

use super::context::Envelope;
use super::service::Service;
use super::{FailureKind, HandlerError, Limits, dead_letter};
use crate::Bus;
use crate::transports::SendError;

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// It was handled, or is safely in the dead letters.
    Settled,
    /// Its lane is stopping, and the next owner will get it.
    Left,
    /// It failed, and is too large for the dead letters.
    Stuck,
}

/// The wait between tries while the bus or a store is down.
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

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
        let fate = self.handle(&envelope, &mut stopping).await.unwrap_or(Fate::Left);
        (envelope, fate)
    }

    /// Gives `None` if the lane stopped first.
    async fn handle(&self, envelope: &Arc<Envelope>, stopping: &mut watch::Receiver<bool>) -> Option<Fate> {
        let mut attempt = 1;
        loop {
            let permit = unless(stopping, self.permits.acquire()).await?;
            let Err(error) = self.attempt(envelope, attempt).await else { return Some(Fate::Settled) };
            drop(permit);
            let delay = match (error.kind(), self.limits.retry_delays.get(attempt as usize - 1)) {
                (FailureKind::Infrastructure, _) => OUTAGE_PAUSE,
                (FailureKind::Retryable, Some(delay)) => *delay,
                _ => return self.dead_letter(envelope, attempt, &error, stopping).await,
            };
            tracing::warn!(topic = envelope.topic, id = &*envelope.id(), attempt, %error, "the handler failed, and will be retried");
            unless(stopping, sleep(delay.mul_f64(0.8 + 0.4 * fastrand::f64()))).await?;
            attempt += u32::from(error.kind() == FailureKind::Retryable);
        }
    }

    /// Nothing is committed past the event until its dead letter is stored, however long that takes.
    async fn dead_letter(
        &self,
        envelope: &Envelope,
        attempts: u32,
        error: &HandlerError,
        stopping: &mut watch::Receiver<bool>,
    ) -> Option<Fate> {
        tracing::error!(topic = envelope.topic, id = &*envelope.id(), attempts, %error, "dead-lettering an event");
        let (topic, letter) = (dead_letter::topic(envelope.topic), dead_letter::message(envelope, attempts, error));
        loop {
            match timely(stopping, self.bus.transport.send(&topic, &letter)).await? {
                Ok(()) => return Some(Fate::Settled),
                Err(SendError::TooLarge) => return Some(Fate::Stuck),
                Err(error) => tracing::error!(topic, %error, "cannot write a dead letter; trying again"),
            }
            unless(stopping, sleep(OUTAGE_PAUSE)).await?;
        }
    }

    async fn attempt(&self, envelope: &Arc<Envelope>, attempt: u32) -> Result<(), HandlerError> {
        let limit = self.limits.handler_timeout;
        let handling = timeout(limit, AssertUnwindSafe(self.service.call(envelope, attempt)).catch_unwind());
        match SENDING_SINCE.scope(Cell::new(None), async { (handling.await, SENDING_SINCE.with(Cell::get)) }).await {
            (Ok(Ok(outcome)), _) => outcome,
            (Ok(Err(panic)), _) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
                Err(HandlerError::retryable(format!("the handler panicked: {}", text.unwrap_or("no message"))))
            }
            (Err(_), Some(since)) if since.elapsed() > limit / 2 => {
                Err(HandlerError::infrastructure("the handler timed out while waiting for the bus"))
            }
            (Err(_), _) => Err(HandlerError::retryable(format!("the handler ran past its timeout of {limit:?}"))),
        }
    }
}

tokio::task_local! {
    /// When the handler began a publish that has not been answered.
    static SENDING_SINCE: Cell<Option<Instant>>;
}

/// Runs a publish. If it is a handler's, an outage that makes it time out is not held against the event.
pub(crate) async fn waiting_for_the_bus<T>(send: impl Future<Output = T>) -> T {
    let _ = SENDING_SINCE.try_with(|since| since.set(Some(Instant::now())));
    let outcome = send.await;
    let _ = SENDING_SINCE.try_with(Cell::take);
    outcome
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
