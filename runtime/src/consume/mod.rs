//! Consuming: handlers, their context, and the engine that runs them.

mod context;
#[cfg(feature = "tokio")]
mod dead_letter;
#[cfg(feature = "tokio")]
mod engine;
mod handler;
#[cfg(feature = "tokio")]
mod run;
#[cfg(feature = "tokio")]
mod service;
#[cfg(feature = "tokio")]
mod work;

use std::marker::PhantomData;
use std::time::Duration;

pub use context::{Context, NoStore, Store};
#[cfg(feature = "tokio")]
pub(crate) use dead_letter::DEAD_LETTER_ROOM;
pub use handler::{Dispatch, FailureKind, HandlerError};
#[cfg(feature = "tokio")]
pub use service::Closures;

#[cfg(feature = "tokio")]
pub(crate) use work::waiting_for_the_bus;

use crate::Bus;
use crate::transports::BoxFuture;

/// Runs a handler over the topic `T`, as one member of a group.
///
/// Events of one key are handled in order, one at a time, and different keys concurrently. A
/// position is committed only when all before it are handled or are in `<topic>.DLQ`. After a
/// crash, what was not committed is delivered again.
#[cfg_attr(
    not(feature = "tokio"),
    expect(dead_code, reason = "generated code names this type, and only `run` needs tokio")
)]
pub struct Consumer<T> {
    bus: Bus,
    group: String,
    limits: Limits,
    shutdown: Option<BoxFuture<'static, ()>>,
    topic: PhantomData<fn() -> T>,
}

#[derive(Clone, Debug)]
struct Limits {
    concurrency: usize,
    retry_delays: Vec<Duration>,
    handler_timeout: Duration,
    shutdown_deadline: Duration,
}

impl<T> Consumer<T> {
    /// A member of `group`. Each group gets every event, and a new one starts at the oldest.
    pub fn new(bus: &Bus, group: &str) -> Self {
        let limits = Limits {
            concurrency: 256,
            retry_delays: [1, 5, 25].map(Duration::from_secs).into(),
            handler_timeout: Duration::from_secs(60),
            shutdown_deadline: Duration::from_secs(25),
        };
        Self { bus: bus.clone(), group: group.to_owned(), limits, shutdown: None, topic: PhantomData }
    }

    /// How many handlers may run at once: 256 by default.
    pub fn concurrency(mut self, handlers: usize) -> Self {
        self.limits.concurrency = handlers;
        self
    }

    /// The wait before each retry, give or take a fifth: 1 s, 5 s and 25 s by default. After the
    /// last retry the event is dead-lettered.
    pub fn retry_delays(mut self, delays: impl IntoIterator<Item = Duration>) -> Self {
        self.limits.retry_delays = delays.into_iter().collect();
        self
    }

    /// How long one attempt may take before it is cancelled and has failed: 60 s by default.
    pub fn handler_timeout(mut self, timeout: Duration) -> Self {
        self.limits.handler_timeout = timeout;
        self
    }

    /// How long stopping may take: 25 s by default.
    pub fn shutdown_deadline(mut self, deadline: Duration) -> Self {
        self.limits.shutdown_deadline = deadline;
        self
    }

    /// Stops when `signal` completes, in place of SIGTERM and SIGINT.
    pub fn until(mut self, signal: impl Future + Send + 'static) -> Self {
        self.shutdown = Some(Box::pin(async { drop(signal.await) }));
        self
    }
}

impl<T> std::fmt::Debug for Consumer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Consumer").field("group", &self.group).field("limits", &self.limits).finish_non_exhaustive()
    }
}
