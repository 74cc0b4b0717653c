//! A bus in this process, with Kafka's shape: partitions, groups and rebalancing. It keeps every
//! message until it is dropped, so it is for examples and tests.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use super::progress::Progress;
use super::{BoxFuture, Capabilities, Delivery, Lane, Origin, SendError, Signal, Subscription, Token, Transport, lock};
use crate::{Error, Message};

const PARTITIONS: usize = 12;

/// The transport behind `memory://`.
#[derive(Debug, Default)]
pub struct Memory {
    topics: Mutex<HashMap<String, Arc<Mutex<Log>>>>,
}

#[derive(Debug, Default)]
struct Log {
    partitions: [Vec<(i64, Message)>; PARTITIONS],
    groups: HashMap<String, Group>,
    /// Numbers members and lanes.
    next_id: u64,
}

#[derive(Debug, Default)]
struct Group {
    /// Each member, and how to wake it if it is waiting.
    members: BTreeMap<u64, Option<Waker>>,
    owned: [bool; PARTITIONS],
    committed: [u64; PARTITIONS],
}

impl Group {
    fn wake(&mut self) {
        self.members.values_mut().filter_map(Option::take).for_each(Waker::wake);
    }
}

impl Memory {
    /// The bus of this name in this process.
    pub(super) fn shared(name: &str) -> Arc<Self> {
        static BUSES: Mutex<BTreeMap<String, Weak<Memory>>> = Mutex::new(BTreeMap::new());
        let mut buses = lock(&BUSES);
        buses.retain(|_, bus| bus.strong_count() > 0);
        let bus = buses.get(name).and_then(Weak::upgrade).unwrap_or_default();
        buses.insert(name.to_owned(), Arc::downgrade(&bus));
        bus
    }

    fn log(&self, topic: &str) -> Arc<Mutex<Log>> {
        Arc::clone(lock(&self.topics).entry(topic.to_owned()).or_default())
    }
}

impl Transport for Memory {
    fn capabilities(&self) -> Capabilities {
        // The limit is Kafka's, so that what passes in a test passes there.
        Capabilities { ordered: true, lease: None, max_message_bytes: 1_000_000 - crate::consume::DEAD_LETTER_ROOM }
    }

    fn confirm_topic<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async { Ok(()) })
    }

    fn send<'a>(&'a self, topic: &'a str, message: &'a Message) -> BoxFuture<'a, Result<(), SendError>> {
        let partition = BuildHasherDefault::<DefaultHasher>::default().hash_one(&message.key) as usize % PARTITIONS;
        let log = self.log(topic);
        let mut log = lock(&log);
        log.partitions[partition].push((chrono::Utc::now().timestamp_millis(), message.clone()));
        log.groups.values_mut().for_each(Group::wake);
        // A loop of sends that never had to wait would keep consumers on its thread from running.
        Box::pin(async {
            tokio::task::consume_budget().await;
            Ok(())
        })
    }

    fn subscribe<'a>(&'a self, topic: &'a str, group: &'a str) -> BoxFuture<'a, Result<Box<dyn Subscription>, Error>> {
        let shared = self.log(topic);
        let mut log = lock(&shared);
        log.next_id += 1;
        let id = log.next_id;
        let joined = log.groups.entry(group.to_owned()).or_default();
        joined.members.insert(id, None);
        joined.wake();
        let member =
            Member { log: Arc::clone(&shared), group: group.to_owned(), id, held: Default::default(), turn: 0 };
        Box::pin(async { Ok(Box::new(member) as Box<dyn Subscription>) })
    }
}

struct Member {
    log: Arc<Mutex<Log>>,
    group: String,
    id: u64,
    held: [Option<Held>; PARTITIONS],
    /// The partition to look at first, so that none starves.
    turn: usize,
}

struct Held {
    lane: Lane,
    next: u64,
    progress: Progress,
    paused: bool,
    revoked: bool,
}

impl Member {
    fn partition_of(&self, lane: Lane) -> Option<usize> {
        self.held.iter().position(|held| held.as_ref().is_some_and(|held| held.lane == lane))
    }

    fn held(&mut self, lane: Lane) -> Option<&mut Held> {
        self.held[self.partition_of(lane)?].as_mut()
    }

    fn give_up(&mut self, partition: usize) {
        let (Some(held), mut log) = (self.held[partition].take(), lock(&self.log)) else { return };
        let group = log.groups.entry(self.group.clone()).or_default();
        group.committed[partition] = held.progress.resume_at().unwrap_or(held.next);
        group.owned[partition] = false;
        group.wake();
    }
}

impl Subscription for Member {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Signal, Error>> {
        let Log { partitions, groups, next_id } = &mut *lock(&self.log);
        let group = groups.get_mut(&self.group).expect("a group outlives its members");
        let (rank, size) = (group.members.range(..self.id).count(), group.members.len());
        for _ in 0..PARTITIONS {
            self.turn = (self.turn + 1) % PARTITIONS;
            let (partition, is_ours) = (self.turn, self.turn % size == rank);
            let signal = match &mut self.held[partition] {
                slot @ None if is_ours && !group.owned[partition] => {
                    *next_id += 1;
                    group.owned[partition] = true;
                    *slot = Some(Held {
                        lane: Lane(*next_id),
                        next: group.committed[partition],
                        progress: Progress::default(),
                        paused: false,
                        revoked: false,
                    });
                    Signal::Assigned(Lane(*next_id))
                }
                Some(held) if !is_ours && !held.revoked => {
                    held.revoked = true;
                    Signal::Revoked(held.lane)
                }
                Some(held) if !held.revoked && !held.paused => {
                    let offset = held.next;
                    let Some((timestamp, message)) = partitions[partition].get(offset as usize) else { continue };
                    held.next += 1;
                    held.progress.deliver(offset);
                    let origin = Origin { partition: partition as i32, offset, timestamp: Some(*timestamp) };
                    Signal::Delivered(Delivery {
                        lane: held.lane,
                        token: Token(offset),
                        origin,
                        message: message.clone(),
                    })
                }
                _ => continue,
            };
            return Poll::Ready(Ok(signal));
        }
        group.members.insert(self.id, Some(cx.waker().clone()));
        Poll::Pending
    }

    fn acknowledge(&mut self, lane: Lane, token: Token) {
        self.held(lane).into_iter().for_each(|held| held.progress.finish(token.0));
    }

    fn set_paused(&mut self, lane: Lane, paused: bool) {
        self.held(lane).into_iter().for_each(|held| held.paused = paused);
    }

    fn release(&mut self, lane: Lane) {
        self.partition_of(lane).into_iter().for_each(|partition| self.give_up(partition));
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<(), Error>> {
        drop(self);
        Box::pin(async { Ok(()) })
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        (0..PARTITIONS).for_each(|partition| self.give_up(partition));
        if let Some(group) = lock(&self.log).groups.get_mut(&self.group) {
            group.members.remove(&self.id);
            group.wake();
        }
    }
}
