//! Publishing.

mod outgoing;
#[cfg(feature = "tokio")]
mod pipeline;
mod stamp;
#[cfg(feature = "registry")]
mod untyped;

use std::marker::PhantomData;

use outgoing::Framer;
pub use outgoing::{Outgoing, Publishable};
#[cfg(feature = "tokio")]
pub use pipeline::{BatchError, Pipeline};
#[cfg(feature = "registry")]
#[doc(hidden)]
pub use untyped::{UntypedEvent, UntypedProducer};

use crate::consume::{Context, Store};
use crate::privacy::PrivacyError;
use crate::transports::SendError;
use crate::{Bus, EncodeError, Error, Topic};

/// Why an event was not published, or may not have been.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// The event holds a value that its schema cannot.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The event holds a value that its JSON Schema does not allow.
    #[error(transparent)]
    Invalid(#[from] crate::json::Error),
    /// The event can never be published as it is.
    #[error("{0}")]
    Refused(String),
    /// Its personal data could not be sealed, and nothing was sent.
    #[error(transparent)]
    Privacy(#[from] PrivacyError),
    /// The event did not reach the bus.
    #[error("the event was not sent: {cause}")]
    NotSent {
        /// What the transport said.
        cause: String,
        /// The message, to [`send`](Producer::send) again.
        outgoing: Box<Outgoing>,
    },
    /// The bus may or may not have stored the event.
    #[error("the event may or may not have been stored: {cause}")]
    FateUnknown {
        /// What the transport said.
        cause: String,
        /// The message. Sending it again keeps its id, so that consumers can tell a duplicate.
        outgoing: Box<Outgoing>,
    },
}

impl PublishError {
    fn from_send(error: SendError, outgoing: Outgoing) -> Self {
        let outgoing = Box::new(outgoing);
        match error {
            SendError::TooLarge => Self::Refused(format!(
                "the event takes {} bytes with its headers, which is over the size limit of the topic `{}`",
                outgoing.message.size(),
                outgoing.topic
            )),
            SendError::NotSent(cause) | SendError::Refused(cause) => Self::NotSent { cause, outgoing },
            SendError::FateUnknown(cause) => Self::FateUnknown { cause, outgoing },
        }
    }

    /// The message, if sending it again could help.
    pub fn into_outgoing(self) -> Option<Outgoing> {
        match self {
            Self::NotSent { outgoing, .. } | Self::FateUnknown { outgoing, .. } => Some(*outgoing),
            Self::Encode(_) | Self::Invalid(_) | Self::Refused(_) | Self::Privacy(_) => None,
        }
    }
}

/// Publishes the events of the topic `T`, and no others. Clones share one connection.
#[derive(Debug)]
pub struct Producer<T> {
    framer: Framer,
    topic: PhantomData<fn() -> T>,
}

impl<T> Clone for Producer<T> {
    fn clone(&self) -> Self {
        Self { framer: self.framer.clone(), topic: PhantomData }
    }
}

impl<T: Topic> Producer<T> {
    /// Confirms that the bus can be reached and has the topic, and that its registry has the schemas.
    pub async fn new(bus: &Bus) -> Result<Self, Error> {
        bus.transport.confirm_topic(T::NAME).await?;
        Self::unconfirmed(bus).await
    }

    /// A producer that has not asked the bus anything, for a service that must start while it is down.
    pub async fn unconfirmed(bus: &Bus) -> Result<Self, Error> {
        #[cfg(feature = "registry")]
        if let Some(registry) = &bus.registry {
            let frames = registry.frames_of::<T>().await.map_err(|error| Error::Registry(error.to_string()))?;
            return Ok(Self { framer: Framer { bus: bus.clone(), frames: frames.into() }, topic: PhantomData });
        }
        Ok(Self { framer: Framer { bus: bus.clone(), frames: [].into() }, topic: PhantomData })
    }

    /// The bus that it publishes to.
    pub fn bus(&self) -> &Bus {
        &self.framer.bus
    }

    /// Publishes `&event`, or `(&older, &newer)` for two versions of one event in one message.
    /// `Ok` holds the event's id, and means that the broker has acknowledged it.
    pub async fn publish(&self, event: impl Publishable<T>) -> Result<String, PublishError> {
        self.send(self.prepare(event).await?).await
    }

    /// Publishes from a handler. The id follows from the event being handled, so that handling it
    /// again repeats the id; its correlation id and `traceparent` are passed on.
    pub async fn publish_from<S: Store>(
        &self,
        cx: &mut Context<S>,
        event: impl Publishable<T>,
    ) -> Result<String, PublishError> {
        self.send(self.prepare(event).await?.caused_by(cx)).await
    }

    /// Publishes a message with no payload, which deletes `key` from a compacted topic. The key is
    /// as [`Event::key`](crate::Event::key) gives it; for a string, that is the string.
    pub async fn tombstone(&self, key: impl AsRef<[u8]>) -> Result<String, PublishError> {
        self.publish(self.prepare_tombstone(key)).await
    }

    /// Encodes an event, seals its personal data and gives it a fresh id, without sending it.
    pub async fn prepare(&self, event: impl Publishable<T>) -> Result<Outgoing, PublishError> {
        #[cfg(feature = "encryption")]
        if let Some(keys) = &self.bus().keys {
            let _turn = keys.turn(&event.partition_key()).await;
            loop {
                match event.clone().into_outgoing(&self.framer) {
                    Err(PublishError::Privacy(PrivacyError::NotFetched(wanted))) => {
                        Box::pin(keys.fetch(wanted)).await?
                    }
                    outcome => return outcome,
                }
            }
        }
        event.into_outgoing(&self.framer)
    }

    /// The same, for a [tombstone](Self::tombstone).
    pub fn prepare_tombstone(&self, key: impl AsRef<[u8]>) -> Outgoing {
        Outgoing::tombstone(T::NAME, key.as_ref(), self.bus())
    }

    /// Refuses a message that is over the bus's size limit, or is for another topic.
    pub(crate) fn check(&self, outgoing: &Outgoing) -> Result<(), PublishError> {
        outgoing.check(self.bus(), T::NAME)
    }

    /// Sends a message that was prepared, or that a failed attempt handed back.
    pub async fn send(&self, outgoing: Outgoing) -> Result<String, PublishError> {
        self.check(&outgoing)?;
        #[cfg(not(feature = "tokio"))]
        let sending = self.bus().transport.send(outgoing.topic, &outgoing.message);
        #[cfg(feature = "tokio")]
        let sending = crate::consume::waiting_for_the_bus(self.bus().send(outgoing.topic, &outgoing.message));
        match sending.await {
            Ok(()) => Ok(outgoing.id().to_owned()),
            Err(error) => Err(PublishError::from_send(error, outgoing)),
        }
    }
}
