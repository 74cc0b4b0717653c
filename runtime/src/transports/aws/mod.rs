//! SNS, SQS and EventBridge. Whichever is published to, a group reads a queue of SQS.
//!
//! `<topic>.DLQ` is a standard queue, which deduplicates nothing. A replay goes straight to the queue
//! of the group that failed, and `<topic>.REPLAY` is a standard queue that only records it.

mod account;
mod admin;
mod detail;
mod envelope;
mod eventbridge;
mod failure;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod groups;
mod member;
mod names;
mod outlet;
mod scan;
mod settings;
mod sns;
mod sqs;
mod subscription;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use account::Account;
use aws_config::SdkConfig;
use envelope::Envelope;
use outlet::{Destination, Parcel};
use settings::{Service, Settings};
use subscription::QueueSubscription;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use super::admin::Admin;
use super::{
    BoxFuture, Capabilities, Companion, Membership, Promise, Scan, SendError, Start, Subscription, Transport, lock,
};
use crate::message::header;
use crate::{Error, Message, dlq};

const NO_HISTORY: &str =
    "SQS keeps an event only in the queues that exist when it is published, and only until it is handled";

/// A bus on SNS, SQS or EventBridge. [`Bus::open`](crate::Bus::open) makes one from an `aws://` URL.
pub struct Aws {
    account: Arc<Account>,
    outlets: Mutex<HashMap<Destination, mpsc::UnboundedSender<Vec<Parcel>>>>,
    /// Each message that is on its way holds a receiver.
    sending: watch::Sender<()>,
}

/// What a topic's name says that it is for.
#[derive(PartialEq, Eq)]
enum Target<'a> {
    Events,
    DeadLetters,
    Replays { of: &'a str },
}

fn target(topic: &str) -> Target<'_> {
    match topic.strip_suffix(&dlq::replay_topic("")) {
        Some(of) => Target::Replays { of },
        None if topic.ends_with(&dlq::topic("")) => Target::DeadLetters,
        None => Target::Events,
    }
}

impl Aws {
    /// The bus at `url`, with credentials and settings of your own, for [`Bus::new`](crate::Bus::new).
    /// Start from [`aws::config`](crate::aws::config). The URL's `region` and `endpoint` come first.
    pub fn with_config(url: &str, config: &SdkConfig) -> Result<Self, Error> {
        let address = url.trim().strip_prefix("aws://");
        Self::new(Settings::parse(address.unwrap_or_default())?, config)
    }

    /// `address` is what follows `aws://`.
    pub(super) async fn open(address: &str) -> Result<Self, Error> {
        let (settings, mut loader) = (Settings::parse(address)?, crate::aws::config());
        if let Some(profile) = &settings.profile {
            loader = loader.profile_name(profile);
        }
        // Otherwise the SDK would look for a region, and ask the machine's metadata service in the end.
        if let Some(region) = &settings.region {
            loader = loader.region(aws_config::Region::new(region.clone()));
        }
        // An endpoint that is given here comes before those that the environment has for single services.
        if let Some(endpoint) = &settings.endpoint {
            loader = loader.endpoint_url(endpoint);
        }
        Self::new(settings, &Box::pin(loader.load()).await)
    }

    fn new(settings: Settings, config: &SdkConfig) -> Result<Self, Error> {
        let account = Arc::new(Account::new(settings, config)?);
        Ok(Self { account, outlets: Mutex::default(), sending: watch::Sender::default() })
    }

    /// Where a message for `topic` goes, and in what form.
    fn address(&self, topic: &str, message: &Message) -> (Destination, Envelope) {
        let settings = &self.account.settings;
        if target(topic) != Target::Events {
            return (Destination::Queue(settings.plain_name(topic)), Envelope::new(message, false));
        }
        let name = settings.topic_name(topic);
        match &settings.service {
            Service::Sns => (Destination::Topic(name), Envelope::new(message, true)),
            Service::Sqs { is_fifo } => (Destination::Queue(name), Envelope::new(message, *is_fifo)),
            Service::EventBridge { bus } => (Destination::Bus(bus.clone()), detail::wrap(&name, message)),
        }
    }

    /// Queues the envelopes at once, which fixes their order, and gives a future of their outcomes.
    fn post(
        &self,
        envelopes: impl Iterator<Item = (Destination, Envelope)>,
    ) -> BoxFuture<'static, Vec<Result<(), SendError>>> {
        let (mut parcels, mut replies) = (HashMap::<Destination, Vec<Parcel>>::new(), Vec::new());
        for (destination, envelope) in envelopes {
            let (reply, outcome) = oneshot::channel();
            replies.push(outcome);
            if envelope.size() > destination.largest() {
                let _ = reply.send(Err(SendError::TooLarge));
                continue;
            }
            let parcel = Parcel { envelope, reply, queued: Instant::now(), _flushing: self.sending.subscribe() };
            parcels.entry(destination).or_default().push(parcel);
        }
        let mut outlets = lock(&self.outlets);
        // An outlet ends with the runtime that started it.
        outlets.retain(|_, outlet| !outlet.is_closed());
        for (destination, parcels) in parcels {
            let start = |destination: &Destination| outlet::start(Arc::clone(&self.account), destination.clone());
            let _ = outlets.entry(destination).or_insert_with_key(start).send(parcels);
        }
        Box::pin(async {
            let mut outcomes = Vec::with_capacity(replies.len());
            for reply in replies {
                let stopped = |_| Err(SendError::FateUnknown("the task that sends has stopped".into()));
                outcomes.push(reply.await.unwrap_or_else(stopped));
            }
            outcomes
        })
    }

    /// Sends each replay to its group's queue, and only then records it. So a crash can repeat a
    /// replay, and cannot lose one.
    async fn replay(&self, topic: &str, of: &str, messages: &[Message]) -> Vec<Result<(), SendError>> {
        fn group(message: &Message) -> &str {
            message.headers.text(header::REPLAY_GROUP).unwrap_or_default()
        }
        let settings = &self.account.settings;
        if let Service::Sqs { .. } = settings.service {
            // The queue may have passed to another group, which would drop the replay.
            let groups: std::collections::BTreeSet<&str> = messages.iter().map(group).collect();
            for group in groups {
                if let Err(error) = self.account.claim(&settings.topic_name(of), group).await {
                    return vec![Err(SendError::Refused(error.to_string())); messages.len()];
                }
            }
        }
        let to_groups = messages.iter().map(|message| {
            let queue = Destination::Queue(settings.queue_name(of, group(message)));
            (queue, Envelope::new(message, settings.service.is_fifo()))
        });
        let mut outcomes = self.post(to_groups).await;
        let records = messages.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok()).map(|(message, _)| {
            let mut record = Message { headers: message.headers.clone(), ..Message::default() };
            record.headers.retain(|name| name.starts_with(dlq::REPLAY_PREFIX));
            self.address(topic, &record)
        });
        let recording = self.post(records);
        for (recorded, outcome) in
            recording.await.into_iter().zip(outcomes.iter_mut().filter(|outcome| outcome.is_ok()))
        {
            *outcome = recorded
                .map_err(|error| SendError::FateUnknown(format!("a replay was sent and not recorded: {error}")));
        }
        outcomes
    }
}

impl std::fmt::Debug for Aws {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Aws").field(&self.account.settings.service).finish()
    }
}

impl Transport for Aws {
    fn system(&self) -> &'static str {
        match self.account.settings.service {
            Service::Sns => "aws.sns",
            Service::Sqs { .. } => "aws_sqs",
            Service::EventBridge { .. } => "aws.eventbridge",
        }
    }

    fn capabilities(&self) -> Capabilities {
        let Settings { service, visibility, .. } = &self.account.settings;
        let before_base64 = |largest: usize| (largest - envelope::OVERHEAD) / 4 * 3;
        let order = match service {
            Service::Sns | Service::Sqs { is_fifo: true } => Promise::Kept,
            Service::Sqs { is_fifo: false } => Promise::Withheld("a standard queue of SQS delivers in any order"),
            Service::EventBridge { .. } => Promise::Withheld("EventBridge delivers in any order"),
        };
        // Dead letters and replays go straight to SQS, which has more room than the other two.
        let (several_groups, max_message_bytes) = match service {
            Service::Sns => (Promise::Kept, before_base64(sns::LARGEST)),
            Service::Sqs { .. } => (Promise::Withheld(groups::ONE_GROUP), before_base64(sqs::LARGEST) - dlq::ROOM),
            Service::EventBridge { .. } => (Promise::Kept, detail::LARGEST_MESSAGE),
        };
        let history = Promise::Withheld(NO_HISTORY);
        Capabilities { order, history, several_groups, lease: Some(*visibility), max_message_bytes }
    }

    fn confirm_topic<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let (account, queue) = (&self.account, self.account.settings.plain_name(topic));
            Err(Error::Transport(match target(topic) {
                Target::Events if account.has_topic(topic).await? => return Ok(()),
                Target::Events => account.missing(topic),
                _ if account.has_queue(&queue).await? => return Ok(()),
                _ => format!("there is no queue `{queue}`; `eventsmith topics apply` creates it"),
            }))
        })
    }

    fn ensure_topic<'a>(&'a self, topic: Companion<'a>) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            Ok(self.account.ensure_queue(&self.account.settings.plain_name(topic.name), topic.retention, None).await?)
        })
    }

    /// Each group's queue has its own, and none has more than this.
    fn retention<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Option<Duration>, Error>> {
        Box::pin(async { Ok(Some(sqs::LONGEST_RETENTION)) })
    }

    fn send<'a>(&'a self, topic: &'a str, message: &'a Message) -> BoxFuture<'a, Result<(), SendError>> {
        Box::pin(async { self.send_batch(topic, std::slice::from_ref(message)).await.remove(0) })
    }

    fn send_batch<'a>(&'a self, topic: &'a str, messages: &'a [Message]) -> BoxFuture<'a, Vec<Result<(), SendError>>> {
        Box::pin(async move {
            match target(topic) {
                Target::Replays { of } => self.replay(topic, of, messages).await,
                _ => self.post(messages.iter().map(|message| self.address(topic, message))).await,
            }
        })
    }

    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.sending.closed())
    }

    fn ensure_group<'a>(&'a self, topic: &'a str, group: &'a str) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(self.account.ensure_group(topic, group, sqs::LONGEST_RETENTION))
    }

    fn subscribe<'a>(&'a self, membership: Membership<'a>) -> BoxFuture<'a, Result<Box<dyn Subscription>, Error>> {
        Box::pin(async move {
            let (Membership { topic, group, .. }, account) = (membership, &self.account);
            let queue = account.settings.queue_name(topic, group);
            if let Service::Sqs { .. } = account.settings.service {
                // The queue is the topic, so it has all that no other group has taken.
                account.claim(&queue, group).await?;
            } else if !account.has_group(topic, group).await? {
                return Err(Error::Config(format!(
                    "the group `{group}` would start at the oldest event of `{topic}`, which this bus cannot promise, since \
                     {NO_HISTORY}, and nothing fills a queue `{queue}`; create that with `eventsmith topics apply`, or call \
                     `Consumer::allow_missing_history` to start with the events published from now on"
                )));
            }
            Ok(Box::new(QueueSubscription::start(Arc::clone(account), queue)) as Box<dyn Subscription>)
        })
    }

    fn scan<'a>(&'a self, topic: &'a str, start: Start) -> BoxFuture<'a, Result<Option<Scan>, Error>> {
        Box::pin(async move {
            let since = match start {
                _ if target(topic) == Target::Events => {
                    return Err(Error::Config(format!(
                        "this bus cannot show `{topic}` outside a group, since {NO_HISTORY}"
                    )));
                }
                Start::Oldest => i64::MIN,
                Start::Time(time) => time.timestamp_millis(),
                Start::Offsets(_) => {
                    return Err(Error::Config(format!("`{topic}` is a queue of SQS, which has no offsets")));
                }
            };
            self.account.scan(&self.account.settings.plain_name(topic), since).await
        })
    }

    fn admin(&self) -> Result<Box<dyn Admin + '_>, Error> {
        Ok(Box::new(admin::AwsAdmin(&self.account)))
    }
}
