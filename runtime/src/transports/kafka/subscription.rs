//! The engine's side of a Kafka group member, and the state that it shares with the polling thread.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, ready};

use tokio::sync::{mpsc, oneshot};

use super::member;
use super::settings::Settings;
use crate::Error;
use crate::transports::progress::Progress;
use crate::transports::{BoxFuture, Lane, Signal, Subscription, Token, lock};

/// Signals cross between the threads in batches, to spare a wake-up for each.
pub(super) type Batch = Result<Vec<Signal>, Error>;

#[derive(Default)]
pub(super) struct Shared {
    pub state: Mutex<State>,
    /// Tells the polling thread of a release, a resume or the close.
    pub changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    pub partitions: HashMap<i32, Assigned>,
    pub closing: bool,
}

pub(super) struct Assigned {
    pub lane: Lane,
    pub progress: Progress,
    /// The offset last handed to librdkafka to commit.
    pub stored: Option<u64>,
    pub wants_pause: bool,
    pub is_paused: bool,
    pub released: bool,
}

/// A lane's low half is its partition, and its high half counts assignments.
pub(super) fn lane(partition: i32, generation: u32) -> Lane {
    Lane(u64::from(generation) << 32 | u64::from(partition as u32))
}

pub(super) struct KafkaSubscription {
    shared: Arc<Shared>,
    batches: mpsc::Receiver<Batch>,
    batch: std::vec::IntoIter<Signal>,
    left: Option<oneshot::Receiver<Result<(), Error>>>,
}

impl KafkaSubscription {
    pub fn start(settings: &Settings, topic: &str, group: &str) -> Result<Self, Error> {
        let (shared, (sender, batches)) = (Arc::default(), mpsc::channel(2));
        let left = member::spawn(&settings.consumer(group), topic, Arc::clone(&shared), sender)?;
        Ok(Self { shared, batches, batch: Vec::new().into_iter(), left: Some(left) })
    }

    fn update(&self, lane: Lane, change: impl FnOnce(&mut Assigned)) {
        if let Some(assigned) =
            lock(&self.shared.state).partitions.get_mut(&(lane.0 as i32)).filter(|assigned| assigned.lane == lane)
        {
            change(assigned);
        }
    }
}

impl Subscription for KafkaSubscription {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Signal, Error>> {
        loop {
            if let Some(signal) = self.batch.next() {
                return Poll::Ready(Ok(signal));
            }
            self.batch = ready!(self.batches.poll_recv(cx)).unwrap_or_else(|| Err(member::vanished()))?.into_iter();
        }
    }

    fn acknowledge(&mut self, lane: Lane, token: Token) {
        self.update(lane, |assigned| assigned.progress.finish(token.0));
    }

    fn set_paused(&mut self, lane: Lane, paused: bool) {
        self.update(lane, |assigned| assigned.wants_pause = paused);
        self.shared.changed.notify_all();
    }

    fn release(&mut self, lane: Lane) {
        self.update(lane, |assigned| assigned.released = true);
        self.shared.changed.notify_all();
    }

    fn close(mut self: Box<Self>) -> BoxFuture<'static, Result<(), Error>> {
        let left = self.left.take().expect("only `close` takes it");
        drop(self);
        Box::pin(async { left.await.unwrap_or_else(|_| Err(member::vanished())) })
    }
}

impl Drop for KafkaSubscription {
    fn drop(&mut self) {
        lock(&self.shared.state).closing = true;
        self.shared.changed.notify_all();
    }
}
