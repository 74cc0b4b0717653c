//! The thread that polls Kafka. It goes on through slow handlers, so the group never evicts it.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use rdkafka::bindings::{rd_kafka_header_get_all, rd_kafka_message_headers};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{BorrowedMessage, Message as _};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::sync::{mpsc, oneshot};

use super::settings::refused;
use super::subscription::{Assigned, Batch, Shared, State, lane};
use crate::transports::{Delivery, Origin, Signal, Token, lock};
use crate::{Error, Headers, Message};

const POLL: Duration = Duration::from_millis(50);
const BATCH_EVENTS: usize = 256;
const BATCH_BYTES: usize = 1 << 20;

/// A pause throws away what was prefetched, so a full lane first gets this long to drain.
const GRACE: Duration = Duration::from_millis(100);

pub(super) fn vanished() -> Error {
    Error::Transport("the thread that polls Kafka has stopped".to_owned())
}

/// Joins the group. The receiver hears when the member has committed and left.
pub(super) fn spawn(
    config: &ClientConfig,
    topic: &str,
    shared: Arc<Shared>,
    batches: mpsc::Sender<Batch>,
) -> Result<oneshot::Receiver<Result<(), Error>>, Error> {
    let member = Member { topic: topic.to_owned(), shared, batches, generation: AtomicU32::new(0) };
    let consumer: BaseConsumer<Member> = config.create_with_context(member).map_err(refused)?;
    consumer
        .subscribe(&[topic])
        .map_err(|error| Error::Transport(format!("cannot subscribe to `{topic}`: {error}")))?;
    let (left, hears) = oneshot::channel();
    let run = move || {
        let member = Arc::clone(consumer.context());
        while !lock(&member.shared.state).closing {
            member.poll(&consumer);
        }
        let committed = member.commit(&consumer).map_err(|error| {
            Error::Transport(format!("the last commit failed, so some events will be delivered again: {error}"))
        });
        drop(consumer);
        let _ = left.send(committed);
    };
    std::thread::Builder::new()
        .name("eventsmith-kafka".to_owned())
        .spawn(run)
        .map_err(|error| Error::Transport(error.to_string()))?;
    Ok(hears)
}

struct Member {
    topic: String,
    shared: Arc<Shared>,
    batches: mpsc::Sender<Batch>,
    generation: AtomicU32,
}

impl Member {
    /// If the engine has gone, `closing` is set, and what is unsent is never committed.
    fn tell(&self, batch: Batch) {
        let _ = self.batches.blocking_send(batch);
    }

    fn poll(&self, consumer: &BaseConsumer<Self>) {
        self.apply_pauses(consumer);
        self.store_offsets(consumer);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_EVENTS && bytes < BATCH_BYTES {
            match consumer.poll(if batch.is_empty() { POLL } else { Duration::ZERO }) {
                Some(Ok(received)) => {
                    let Some(delivery) = self.deliver(&received) else { continue };
                    bytes += delivery.message.size();
                    batch.push(Signal::Delivered(delivery));
                }
                Some(Err(error)) => {
                    self.judge(&error);
                    break;
                }
                None => break,
            }
        }
        if batch.is_empty() { self.pass_markers(consumer) } else { self.tell(Ok(batch)) }
    }

    /// A transaction's marker takes an offset and is never delivered. A commit that stayed before
    /// it would look like lost events once retention had emptied the partition.
    fn pass_markers(&self, consumer: &BaseConsumer<Self>) {
        for element in consumer.position().iter().flat_map(TopicPartitionList::elements) {
            if let (Offset::Offset(position), Some(assigned)) =
                (element.offset(), lock(&self.shared.state).partitions.get_mut(&element.partition()))
            {
                assigned.progress.reach(position as u64);
            }
        }
    }

    fn deliver(&self, received: &BorrowedMessage<'_>) -> Option<Delivery> {
        let origin = Origin {
            partition: received.partition(),
            offset: received.offset() as u64,
            timestamp: received.timestamp().to_millis(),
        };
        let message = Message {
            key: received.key().map(Bytes::copy_from_slice),
            payload: received.payload().map(Bytes::copy_from_slice),
            headers: headers(received),
        };
        let mut state = lock(&self.shared.state);
        let assigned = state.partitions.get_mut(&origin.partition)?;
        assigned.progress.deliver(origin.offset);
        Some(Delivery { lane: assigned.lane, token: Token(origin.offset), origin, message })
    }

    /// librdkafka recovers from most errors by itself. These it cannot, or only by losing events.
    fn judge(&self, error: &KafkaError) {
        use RDKafkaErrorCode::*;
        let cause = match error.rdkafka_error_code() {
            Some(AutoOffsetReset) => {
                "the group's position is no longer in the log, so events have been lost; reset its offsets to go on"
                    .to_owned()
            }
            Some(
                Fatal
                | TopicAuthorizationFailed
                | GroupAuthorizationFailed
                | InconsistentGroupProtocol
                | NotImplemented
                | BadCompression,
            ) => error.to_string(),
            _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => error.to_string(),
            _ => return tracing::warn!(topic = self.topic, %error, "waiting for Kafka"),
        };
        self.tell(Err(Error::Transport(format!("cannot consume `{}`: {cause}", self.topic))));
    }

    fn list(&self, offsets: impl Iterator<Item = (i32, Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&self.topic, partition, offset)
                .expect("offsets from the broker are not negative");
        }
        list
    }

    fn apply_pauses(&self, consumer: &BaseConsumer<Self>) {
        let about_to_pause = |state: &mut State| {
            !state.closing && state.partitions.values().any(|assigned| assigned.wants_pause && !assigned.is_paused)
        };
        let (mut state, _) = self
            .shared
            .changed
            .wait_timeout_while(lock(&self.shared.state), GRACE, about_to_pause)
            .unwrap_or_else(PoisonError::into_inner);
        let changing = state.partitions.iter_mut().filter(|(_, assigned)| assigned.wants_pause != assigned.is_paused);
        let changes: Vec<(i32, bool)> = changing
            .map(|(partition, assigned)| {
                (*partition, !std::mem::replace(&mut assigned.is_paused, assigned.wants_pause))
            })
            .collect();
        drop(state);
        for (partition, pause) in changes {
            let list = self.list([(partition, Offset::Invalid)].into_iter());
            if let Err(error) = if pause { consumer.pause(&list) } else { consumer.resume(&list) } {
                self.judge(&error);
            }
        }
    }

    /// Hands librdkafka what its next timed commit should record.
    fn store_offsets(&self, consumer: &BaseConsumer<Self>) {
        let mut state = lock(&self.shared.state);
        let moved =
            state.partitions.iter_mut().filter(|(_, assigned)| assigned.progress.resume_at() != assigned.stored);
        let list = self.list(moved.filter_map(|(partition, assigned)| {
            assigned.stored = assigned.progress.resume_at();
            Some((*partition, Offset::Offset(assigned.stored? as i64)))
        }));
        drop(state);
        if let Some(Err(error)) = (list.count() > 0).then(|| consumer.store_offsets(&list)) {
            tracing::warn!(topic = self.topic, %error, "cannot store offsets");
        }
    }

    fn commit(&self, consumer: &BaseConsumer<Self>) -> KafkaResult<()> {
        self.store_offsets(consumer);
        match consumer.commit_consumer_state(CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::NoOffset)) => Ok(()),
            outcome => outcome,
        }
    }

    fn assign(&self, consumer: &BaseConsumer<Self>, partitions: &TopicPartitionList) -> KafkaResult<()> {
        let starts = self.starting_points(consumer, partitions);
        let generation = self.generation.fetch_add(1, Ordering::Relaxed);
        let mut signals = Vec::new();
        for partition in starts.elements().iter().map(|element| element.partition()) {
            let lane = lane(partition, generation);
            let assigned = Assigned {
                lane,
                progress: Default::default(),
                stored: None,
                wants_pause: false,
                is_paused: false,
                released: false,
            };
            lock(&self.shared.state).partitions.insert(partition, assigned);
            signals.push(Signal::Assigned(lane));
        }
        self.tell(Ok(signals));
        match consumer.rebalance_protocol() {
            RebalanceProtocol::Cooperative => consumer.incremental_assign(&starts)?,
            _ => consumer.assign(&starts)?,
        }
        // A pause outlives the assignment in which it was made.
        consumer.resume(&starts)
    }

    /// The group's committed offsets, or the start of the log where it has none.
    fn starting_points(&self, consumer: &BaseConsumer<Self>, partitions: &TopicPartitionList) -> TopicPartitionList {
        while partitions.count() > 0 && !lock(&self.shared.state).closing {
            let committed = consumer.committed_offsets(partitions.clone(), Duration::from_secs(5));
            match committed
                .and_then(|list| list.elements().iter().try_for_each(|element| element.error()).map(|()| list.clone()))
            {
                Ok(list) => {
                    let start = |offset| if let Offset::Offset(_) = offset { offset } else { Offset::Beginning };
                    return self
                        .list(list.elements().iter().map(|element| (element.partition(), start(element.offset()))));
                }
                Err(error) => self.judge(&error),
            }
            std::thread::sleep(GRACE);
        }
        partitions.clone()
    }

    /// Waits until the engine has stopped work in `partitions`, and commits it before they move.
    fn revoke(&self, consumer: &BaseConsumer<Self>, partitions: &TopicPartitionList) -> KafkaResult<()> {
        let numbers: Vec<i32> = partitions.elements().iter().map(|element| element.partition()).collect();
        let unreleased = |state: &State| -> Vec<_> {
            numbers
                .iter()
                .filter_map(|number| state.partitions.get(number))
                .filter(|assigned| !assigned.released)
                .map(|assigned| assigned.lane)
                .collect()
        };
        let lanes = unreleased(&lock(&self.shared.state));
        self.tell(Ok(lanes.into_iter().map(Signal::Revoked).collect()));
        drop(
            self.shared
                .changed
                .wait_while(lock(&self.shared.state), |state| !state.closing && !unreleased(state).is_empty()),
        );
        if let Some(Err(error)) = (!consumer.assignment_lost()).then(|| self.commit(consumer)) {
            tracing::warn!(topic = self.topic, %error, "cannot commit before a rebalance; the next owner repeats some events");
        }
        lock(&self.shared.state).partitions.retain(|number, _| !numbers.contains(number));
        match consumer.rebalance_protocol() {
            RebalanceProtocol::Cooperative => consumer.incremental_unassign(partitions),
            _ => consumer.unassign(),
        }
    }
}

impl rdkafka::ClientContext for Member {}

impl ConsumerContext for Member {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let outcome = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => self.assign(consumer, partitions),
            _ => self.revoke(consumer, partitions),
        };
        if let Err(error) = outcome {
            self.tell(Err(Error::Transport(format!("cannot rebalance `{}`: {error}", self.topic))));
        }
    }
}

/// rdkafka's own accessor panics on a name that is not UTF-8, and any producer can send one.
fn headers(received: &BorrowedMessage<'_>) -> Headers {
    const OK: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
    let mut headers = Headers::default();
    let (mut list, mut name, mut value, mut size) = (std::ptr::null_mut(), std::ptr::null(), std::ptr::null(), 0);
    // SAFETY: librdkafka sets the pointers whenever it returns OK: to a NUL-terminated name, and to
    // null or `size` bytes. They live as long as `received`, and are copied here.
    unsafe {
        if rd_kafka_message_headers(received.ptr(), &mut list) == OK {
            let mut index = 0;
            while rd_kafka_header_get_all(list, index, &mut name, &mut value, &mut size) == OK {
                let bytes = (!value.is_null()).then(|| std::slice::from_raw_parts(value.cast::<u8>(), size));
                headers.push_nullable(&CStr::from_ptr(name).to_string_lossy(), bytes);
                index += 1;
            }
        }
    }
    headers
}
