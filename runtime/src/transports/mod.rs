//! The trait that every bus implements, and the buses.
//!
//! It speaks of ordered lanes and opaque tokens rather than partitions and offsets, so that queues
//! with leases fit under the same engine as logs.

pub mod admin;
#[cfg(feature = "aws")]
mod aws;
mod capabilities;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "tokio")]
mod memory;
#[cfg(feature = "nats")]
mod nats;
#[cfg(any(feature = "aws", feature = "nats"))]
mod parts;
#[cfg(feature = "tokio")]
mod progress;
mod scan;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

#[cfg(feature = "aws")]
pub use aws::Aws;
pub use capabilities::{Capabilities, Promise};
use chrono::{DateTime, Utc};
#[cfg(feature = "kafka")]
pub use kafka::{KafkaConfig, OAuthToken};
#[cfg(feature = "tokio")]
pub use memory::Memory;
pub use scan::{Pages, Scan, Stored};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use {aws::fuzzing::check_aws, nats::fuzzing::check_nats};

use crate::{Error, Message};

/// A future that a trait object can return.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A bus.
pub trait Transport: Debug + Send + Sync {
    /// Its `messaging.system` in metrics and traces.
    fn system(&self) -> &'static str {
        "other"
    }

    /// What it can promise.
    fn capabilities(&self) -> Capabilities;

    /// Succeeds once `topic` can be written to.
    fn confirm_topic<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<(), Error>>;

    /// The same, but creates the topic if it is missing and that is allowed.
    fn ensure_topic<'a>(&'a self, topic: Companion<'a>) -> BoxFuture<'a, Result<(), Error>> {
        self.confirm_topic(topic.name)
    }

    /// How long `topic` keeps a message. `None` is for ever.
    fn retention<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<Option<Duration>, Error>> {
        Box::pin(
            async move { Err(Error::Transport(format!("this bus does not say how long `{topic}` keeps messages"))) },
        )
    }

    /// Whether `topic` is known to drop a key's earlier messages once it has a later one.
    fn is_compacted<'a>(&'a self, _topic: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    /// Sends a message, waiting for room if need be, and succeeds once the bus has acknowledged it.
    ///
    /// Messages of one key are stored in the order in which their futures are first polled, but one
    /// may fail while a later one succeeds. To rule that out, wait for each before sending the next.
    fn send<'a>(&'a self, topic: &'a str, message: &'a Message) -> BoxFuture<'a, Result<(), SendError>>;

    /// Sends messages, and gives the outcome of each. Only messages of different keys belong in one call.
    fn send_batch<'a>(&'a self, topic: &'a str, messages: &'a [Message]) -> BoxFuture<'a, Vec<Result<(), SendError>>> {
        Box::pin(async move {
            let mut outcomes = Vec::with_capacity(messages.len());
            for message in messages {
                outcomes.push(self.send(topic, message).await);
            }
            outcomes
        })
    }

    /// Waits for sends that go on although their futures were dropped.
    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Has the bus keep the events of `topic` for `group` from now on, whether or not a member runs.
    /// A bus with [history](Capabilities::history) does so anyway.
    fn ensure_group<'a>(&'a self, _topic: &'a str, _group: &'a str) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async { Ok(()) })
    }

    /// Joins a group. A bus with no history refuses one that it has kept no events for.
    fn subscribe<'a>(&'a self, membership: Membership<'a>) -> BoxFuture<'a, Result<Box<dyn Subscription>, Error>>;

    /// Reads what `topic` holds now, outside any group. `None` means that there is no such topic.
    fn scan<'a>(&'a self, topic: &'a str, start: Start) -> BoxFuture<'a, Result<Option<Scan>, Error>>;

    /// The same, but the pass may go on past its `ends` for a while, as messages arrive. A reader that
    /// follows a topic starts each pass where the last one stopped.
    fn follow<'a>(&'a self, topic: &'a str, start: Start) -> BoxFuture<'a, Result<Option<Scan>, Error>> {
        self.scan(topic, start)
    }

    /// Its topics and its groups' positions, for an operator.
    fn admin(&self) -> Result<Box<dyn admin::Admin + '_>, Error> {
        Ok(Box::new(admin::Unable))
    }
}

/// A topic that serves another, as its dead letters do.
#[derive(Clone, Copy, Debug)]
pub struct Companion<'a> {
    /// Its name.
    pub name: &'a str,
    /// The topic whose partitions, replication and size limit it is made after.
    pub of: &'a str,
    /// How much larger its messages may be.
    pub extra_bytes: usize,
    /// How long it keeps them.
    pub retention: Duration,
}

impl Companion<'_> {
    /// Takes how many partitions it has, and how many its main topic has.
    #[cfg(any(feature = "kafka", feature = "nats"))]
    fn warn_if_uneven(&self, partitions: usize, of_main: usize) {
        if partitions != of_main {
            let (topic, main) = (self.name, self.of);
            tracing::warn!(
                topic,
                main,
                "the topics differ in partitions, so a key's events may go to different members"
            );
        }
    }
}

/// What a consumer asks to be given.
#[derive(Clone, Debug)]
pub struct Membership<'a> {
    /// The topic.
    pub topic: &'a str,
    /// Its replays, which are read from the oldest. The member that has a key in `topic` has it there too.
    pub replay_topic: Option<&'a str>,
    /// The group.
    pub group: &'a str,
    /// Where to start in a partition for which the group has no position.
    pub start: Start,
}

/// Where to start reading.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// At the oldest message.
    #[default]
    Oldest,
    /// At the first message stored at this time or later, or else at the end.
    Time(DateTime<Utc>),
    /// At these offsets, by partition. A partition that is left out starts at its oldest message.
    Offsets(BTreeMap<i32, u64>),
}

/// Why a send failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SendError {
    /// The message is certainly not on the bus.
    #[error("{0}")]
    NotSent(String),
    /// It is over the bus's limit, and never will be.
    #[error("the message is over the broker's size limit")]
    TooLarge,
    /// The bus refuses it, and will until an operator acts: access is denied, or the topic is missing.
    #[error("{0}")]
    Refused(String),
    /// It may be on the bus.
    #[error("{0}")]
    FateUnknown(String),
}

/// One member's share of a group's work.
pub trait Subscription: Send {
    /// The next signal. An error ends the subscription.
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Signal, Error>>;

    /// Says that a delivery is finished with. Acknowledgements may come in any order; a delivery
    /// that has none is delivered again to the lane's next owner.
    fn acknowledge(&mut self, lane: Lane, token: Token);

    /// Renews the lease on deliveries that are still in hand.
    fn extend(&mut self, _lane: Lane, _tokens: &[Token]) {}

    /// Stops or restarts deliveries in a lane. Some that are on their way may still come.
    fn set_paused(&mut self, lane: Lane, paused: bool);

    /// Answers [`Signal::Revoked`]: work in the lane has stopped, and its next owner may start.
    fn release(&mut self, lane: Lane);

    /// For each partition of the main topic that this member has, how many messages are unfinished or
    /// yet to come. An error means that the bus cannot be reached.
    fn lag(&self) -> BoxFuture<'static, Result<BTreeMap<i32, u64>, Error>> {
        Box::pin(async { Ok(BTreeMap::new()) })
    }

    /// Records what was acknowledged, trying for no longer than `within`, and leaves the group.
    fn close(self: Box<Self>, within: Duration) -> BoxFuture<'static, Result<(), Error>>;
}

/// What a subscription has to say.
#[derive(Debug)]
pub enum Signal {
    /// This member now owns a lane.
    Assigned(Lane),
    /// A message has arrived. One in a lane that has been revoked is to be ignored.
    Delivered(Delivery),
    /// The lane is wanted elsewhere. Finish what is running, and [release](Subscription::release) it.
    Revoked {
        /// The lane.
        lane: Lane,
        /// How soon its next owner may start whatever happens. Zero if it is lost already.
        within: Duration,
    },
    /// Nothing more can be delivered in the lane without skipping messages.
    Broken {
        /// The lane.
        lane: Lane,
        /// Why, and what an operator can do.
        reason: String,
    },
}

/// An ordered run of messages that one member owns. A lane that is lost and won again is a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lane(pub u64);

/// Names a delivery to its transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Token(pub u64);

/// A message, as received.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// The lane that it came in.
    pub lane: Lane,
    /// What to acknowledge it with.
    pub token: Token,
    /// Where it is stored.
    pub origin: Origin,
    /// Whether that is in the replay topic.
    pub from_replay_topic: bool,
    /// The message.
    pub message: Message,
}

/// Where a message is stored. It is the same on every delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The partition, or what the bus has in its place.
    pub partition: i32,
    /// The position there.
    pub offset: u64,
    /// When it was stored, in milliseconds since 1970.
    pub timestamp: Option<i64>,
}

pub(crate) async fn open(url: &str) -> Result<Arc<dyn Transport>, Error> {
    // The URL may hold a password, so errors quote only its scheme.
    let parts = url.trim().split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest));
    Err(Error::Config(match parts.as_ref().map(|(scheme, rest)| (scheme.as_str(), *rest)) {
        #[cfg(feature = "tokio")]
        Some(("memory", name)) => return Ok(Memory::shared(name)),
        #[cfg(feature = "kafka")]
        Some(("kafka", address)) => return Ok(Arc::new(kafka::Kafka::new(KafkaConfig::from_address(address)?)?)),
        #[cfg(feature = "nats")]
        Some(("nats", address)) => return Ok(Arc::new(nats::Nats::new(address)?)),
        #[cfg(not(feature = "nats"))]
        Some(("nats", _)) => "`nats://` needs the `nats` feature of eventsmith".to_owned(),
        #[cfg(feature = "aws")]
        Some(("aws", address)) => return Ok(Arc::new(Aws::open(address).await?)),
        #[cfg(not(feature = "aws"))]
        Some(("aws", _)) => "`aws://` needs the `aws` feature of eventsmith".to_owned(),
        #[cfg(not(feature = "tokio"))]
        Some(("memory", _)) => "`memory://` needs the `tokio` feature of eventsmith".to_owned(),
        #[cfg(not(feature = "kafka"))]
        Some(("kafka", _)) => "`kafka://` needs the `kafka` feature of eventsmith".to_owned(),
        Some((scheme, _)) => {
            format!("no bus has the scheme `{scheme}://`; use `memory://`, `kafka://`, `nats://` or `aws://`")
        }
        None => "a bus's URL starts with its scheme, as in `memory://` or `kafka://localhost:9092`".to_owned(),
    }))
}

/// Locks state that stays sound if a holder panics.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
