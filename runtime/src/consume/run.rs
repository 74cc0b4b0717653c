//! Starts a consumer: checks its settings, joins the group, and listens for the signal to stop.

use std::marker::PhantomData;

use super::engine::Engine;
use super::service::{Handled, Service};
use super::work::Worker;
use super::{Consumer, Dispatch, NoStore, dead_letter};
use crate::transports::BoxFuture;
use crate::{Error, ReceiveTopic, Topic};

impl<T: Topic> Consumer<T> {
    /// Handles events until SIGTERM, SIGINT or [`until`](Self::until). It then finishes the attempts
    /// that are running, commits, and leaves the group.
    pub async fn run<H: Send + Sync + 'static>(self, handler: H) -> Result<(), Error>
    where
        T: Dispatch<H, NoStore> + ReceiveTopic,
    {
        self.serve(Handled::<T, H>(handler, PhantomData)).await
    }

    pub(super) async fn serve(self, service: impl Service) -> Result<(), Error> {
        let transport = &self.bus.transport;
        let capabilities = transport.capabilities();
        let mistakes = [
            (self.group.is_empty(), "a consumer's group needs a name"),
            (self.limits.concurrency == 0, "a consumer's concurrency is at least 1"),
            (!capabilities.ordered, "this bus does not keep a key's events in order, which handlers rely on"),
        ];
        if let Some((_, mistake)) = mistakes.into_iter().find(|(made, _)| *made) {
            return Err(Error::Config(mistake.to_owned()));
        }
        let shutdown = self
            .shutdown
            .map_or_else(termination, Ok)
            .map_err(|error| Error::Config(format!("cannot listen for signals: {error}")))?;
        transport.confirm_topic(T::NAME).await?;
        transport.confirm_topic(&dead_letter::topic(T::NAME)).await?;
        let subscription = transport.subscribe(T::NAME, &self.group).await?;
        let worker = Worker::new(service, self.bus, self.limits);
        Engine::new(worker, subscription, T::NAME, &self.group).run(shutdown, capabilities.lease).await
    }
}

#[cfg(unix)]
fn termination() -> std::io::Result<BoxFuture<'static, ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(Box::pin(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }))
}

#[cfg(windows)]
fn termination() -> std::io::Result<BoxFuture<'static, ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(Box::pin(async move {
        interrupt.recv().await;
    }))
}
