//! NATS JetStream, through async-nats.
//!
//! A topic is a stream with one subject for each partition. A group has a durable pull consumer on each
//! subject, and leases it to one member at a time.

mod admin;
mod connection;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod group;
mod names;
mod publish;
mod pull;
mod scan;
mod settings;
mod streams;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use connection::Connection;
use settings::Settings;
use tokio::sync::OnceCell;

use super::admin::Admin;
use super::{BoxFuture, Capabilities, Companion, Membership, Scan, SendError, Start, Subscription, Transport};
use crate::{Error, Message, dlq};

/// What a server takes in one message by default, which is assumed until it has said.
const USUAL_MAX_PAYLOAD: usize = 1 << 20;

pub(super) struct Nats {
    settings: Arc<Settings>,
    /// Made when it is first needed, so that a service can start while the servers are down.
    connection: OnceCell<Connection>,
    doors: publish::Doors,
}

impl Nats {
    /// `address` is what follows `nats://`.
    pub fn new(address: &str) -> Result<Self, Error> {
        let settings = Arc::new(Settings::parse(address)?);
        Ok(Self { settings, connection: OnceCell::new(), doors: publish::Doors::default() })
    }

    async fn connection(&self) -> Result<&Connection, Error> {
        // Connecting has a large future, which every send would otherwise carry.
        self.connection.get_or_try_init(|| Box::pin(Connection::open(&self.settings))).await
    }
}

/// Settings may hold passwords, so only the servers are shown.
impl std::fmt::Debug for Nats {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Nats").field(&self.settings.servers).finish()
    }
}

impl Transport for Nats {
    fn system(&self) -> &'static str {
        "nats"
    }

    fn capabilities(&self) -> Capabilities {
        let limit = self.connection.get().map_or(USUAL_MAX_PAYLOAD, |connection| connection.client.max_payload());
        Capabilities::of_a_log(limit.saturating_sub(dlq::ROOM + wire::MOST_OVERHEAD))
    }

    fn confirm_topic<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async { self.connection().await?.main_stream(topic).await.map(drop) })
    }

    fn ensure_topic<'a>(&'a self, topic: Companion<'a>) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move { self.connection().await?.ensure_companion(topic).await })
    }

    fn retention<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<Option<Duration>, Error>> {
        Box::pin(async { Ok(self.connection().await?.existing_stream(topic).await?.retention()) })
    }

    fn send<'a>(&'a self, topic: &'a str, message: &'a Message) -> BoxFuture<'a, Result<(), SendError>> {
        Box::pin(async { self.publish(topic, std::slice::from_ref(message)).await.remove(0) })
    }

    fn send_batch<'a>(&'a self, topic: &'a str, messages: &'a [Message]) -> BoxFuture<'a, Vec<Result<(), SendError>>> {
        Box::pin(self.publish(topic, messages))
    }

    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.doors.flush())
    }

    fn subscribe<'a>(&'a self, membership: Membership<'a>) -> BoxFuture<'a, Result<Box<dyn Subscription>, Error>> {
        Box::pin(async {
            // Its own connection, so that neither its acks nor its lease wait behind what is being published.
            let connection = Connection::open(&self.settings).await?;
            Ok(Box::new(group::Member::join(connection, membership).await?) as Box<dyn Subscription>)
        })
    }

    fn scan<'a>(&'a self, topic: &'a str, start: Start) -> BoxFuture<'a, Result<Option<Scan>, Error>> {
        Box::pin(async { scan::start(self.connection().await?, topic, start, false).await })
    }

    fn follow<'a>(&'a self, topic: &'a str, start: Start) -> BoxFuture<'a, Result<Option<Scan>, Error>> {
        Box::pin(async { scan::start(self.connection().await?, topic, start, true).await })
    }

    fn admin(&self) -> Result<Box<dyn Admin + '_>, Error> {
        Ok(Box::new(admin::Operator(self)))
    }
}
