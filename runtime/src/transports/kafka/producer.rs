//! Sends to Kafka, and reports each message's fate.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::bindings::{rd_kafka_message_status, rd_kafka_msg_status_t};
use rdkafka::error::KafkaError;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::types::RDKafkaErrorCode;
use tokio::sync::oneshot;

use super::settings::{Settings, refused};
use crate::transports::{SendError, lock};
use crate::{Error, Message};

/// How long start-up waits for the brokers, and for a topic that they are creating.
const PATIENCE: Duration = Duration::from_secs(10);

type Receipt = oneshot::Sender<Result<(), SendError>>;

struct Receipts;

impl rdkafka::ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = Box<Receipt>;

    fn delivery(&self, result: &DeliveryResult<'_>, receipt: Box<Receipt>) {
        let outcome = result.as_ref().map(drop).map_err(|(error, message)| {
            // SAFETY: the pointer is to the message being reported, which outlives this call.
            match unsafe { rd_kafka_message_status(message.ptr()) } {
                rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED => not_sent(error),
                _ => SendError::FateUnknown(error.to_string()),
            }
        });
        // The caller may have stopped waiting.
        let _ = receipt.send(outcome);
    }
}

fn not_sent(error: &KafkaError) -> SendError {
    match error.rdkafka_error_code() {
        Some(RDKafkaErrorCode::MessageSizeTooLarge) => SendError::TooLarge,
        _ => SendError::NotSent(error.to_string()),
    }
}

pub(super) struct KafkaProducer {
    config: ClientConfig,
    client: Mutex<Arc<ThreadedProducer<Receipts>>>,
}

impl KafkaProducer {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let config = settings.producer();
        Ok(Self { client: Mutex::new(Arc::new(config.create_with_context(Receipts).map_err(refused)?)), config })
    }

    /// The client, which is replaced once a fatal error has ended it.
    fn client(&self) -> Arc<ThreadedProducer<Receipts>> {
        let mut client = lock(&self.client);
        if let Some((_, cause)) = client.client().fatal_error()
            && let Ok(fresh) = self.config.create_with_context(Receipts)
        {
            tracing::error!(cause, "replacing a Kafka producer after a fatal error");
            // The old one still owes receipts for what it held, and joining its thread takes a while.
            let failed = std::mem::replace(&mut *client, Arc::new(fresh));
            std::thread::spawn(move || failed.flush(PATIENCE));
        }
        Arc::clone(&client)
    }

    /// Queues the message at once, so that the order of the calls is the order on the topic.
    pub fn send(&self, topic: &str, message: &Message) -> impl Future<Output = Result<(), SendError>> + use<> {
        let (receipt, outcome) = oneshot::channel();
        let headers = message
            .headers
            .iter()
            .fold(OwnedHeaders::new_with_capacity(10), |headers, (key, value)| headers.insert(Header { key, value }));
        let mut record: BaseRecord<'_, [u8], [u8], _> =
            BaseRecord::with_opaque_to(topic, Box::new(receipt)).headers(headers);
        (record.key, record.payload) = (message.key.as_deref(), message.payload.as_deref());
        let queued = self.client().send(record).map_err(|(error, _)| not_sent(&error));
        async {
            queued?;
            outcome.await.unwrap_or_else(|_| Err(SendError::FateUnknown("the producer was closed".to_owned())))
        }
    }

    pub async fn confirm_topic(&self, topic: &str, brokers: &str) -> Result<(), Error> {
        let (producer, topic, brokers) = (self.client(), topic.to_owned(), brokers.to_owned());
        let confirm = move || {
            let deadline = Instant::now() + PATIENCE;
            loop {
                let metadata = producer
                    .client()
                    .fetch_metadata(Some(&topic), PATIENCE)
                    .map_err(|error| format!("cannot reach Kafka at {brokers}: {error}"))?;
                let Some(code) = metadata.topics().iter().find_map(|found| found.error()).map(RDKafkaErrorCode::from)
                else {
                    return Ok(());
                };
                // A broker that creates topics on demand answers like this until it has.
                let may_appear =
                    matches!(code, RDKafkaErrorCode::LeaderNotAvailable | RDKafkaErrorCode::UnknownTopicOrPartition);
                if !may_appear || Instant::now() > deadline {
                    return Err(format!("cannot use the topic `{topic}`: {code}; create it, or grant access to it"));
                }
                std::thread::sleep(Duration::from_millis(200));
            }
        };
        tokio::task::spawn_blocking(confirm)
            .await
            .unwrap_or_else(|panic| Err(panic.to_string()))
            .map_err(Error::Transport)
    }
}
