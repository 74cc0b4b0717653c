//! Kafka, through librdkafka.

mod member;
mod producer;
mod settings;
mod subscription;

use producer::KafkaProducer;
use settings::Settings;

use super::{BoxFuture, Capabilities, SendError, Subscription, Transport};
use crate::consume::DEAD_LETTER_ROOM;
use crate::{Error, Message};

pub(super) struct Kafka {
    settings: Settings,
    producer: KafkaProducer,
}

impl Kafka {
    /// `address` is what follows `kafka://`.
    pub fn new(address: &str) -> Result<Self, Error> {
        let settings = Settings::parse(address)?;
        Ok(Self { producer: KafkaProducer::new(&settings)?, settings })
    }
}

/// Settings may hold passwords, so only the brokers are shown.
impl std::fmt::Debug for Kafka {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Kafka").field(&self.settings.brokers).finish()
    }
}

impl Transport for Kafka {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            ordered: true,
            lease: None,
            max_message_bytes: self.settings.message_max_bytes.saturating_sub(DEAD_LETTER_ROOM),
        }
    }

    fn confirm_topic<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(self.producer.confirm_topic(topic, &self.settings.brokers))
    }

    fn send<'a>(&'a self, topic: &'a str, message: &'a Message) -> BoxFuture<'a, Result<(), SendError>> {
        Box::pin(self.producer.send(topic, message))
    }

    fn subscribe<'a>(&'a self, topic: &'a str, group: &'a str) -> BoxFuture<'a, Result<Box<dyn Subscription>, Error>> {
        Box::pin(async move {
            Ok(Box::new(subscription::KafkaSubscription::start(&self.settings, topic, group)?) as Box<dyn Subscription>)
        })
    }
}
