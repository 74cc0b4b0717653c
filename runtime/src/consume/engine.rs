//! Schedules deliveries: each key in order, keys side by side, and each lane within its bounds.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::context::Envelope;
use super::service::Service;
use super::work::{Fate, Worker};
use crate::Error;
use crate::transports::{BoxFuture, Delivery, Lane, Signal, Subscription, Token};

/// A lane pauses at this many unfinished events, and resumes at half.
const LANE_EVENTS: usize = 1024;
/// The same, in bytes.
const LANE_BYTES: usize = 4 << 20;

pub(super) struct Engine<S> {
    worker: Arc<Worker<S>>,
    subscription: Box<dyn Subscription>,
    topic: &'static str,
    group: Arc<str>,
    lanes: HashMap<Lane, LaneState>,
    running: JoinSet<(Arc<Envelope>, Fate)>,
}

struct LaneState {
    /// Each key's unfinished events. The first of each is running.
    keys: HashMap<Option<Bytes>, VecDeque<Arc<Envelope>>>,
    events: usize,
    bytes: usize,
    paused: bool,
    /// Set once the lane is to be given up, which ends every wait in it.
    stopping: watch::Sender<bool>,
}

impl<S: Service> Engine<S> {
    pub fn new(worker: Worker<S>, subscription: Box<dyn Subscription>, topic: &'static str, group: &str) -> Self {
        Self {
            worker: Arc::new(worker),
            subscription,
            topic,
            group: group.into(),
            lanes: HashMap::new(),
            running: JoinSet::new(),
        }
    }

    pub async fn run(mut self, mut shutdown: BoxFuture<'static, ()>, lease: Option<Duration>) -> Result<(), Error> {
        let mut renewal = lease.map(|lease| tokio::time::interval(lease / 3));
        let outcome = loop {
            // A subscription that is always ready must not keep handlers from running.
            tokio::task::consume_budget().await;
            tokio::select! {
                biased;
                () = &mut shutdown => break Ok(()),
                Some(_) = async { Some(renewal.as_mut()?.tick().await) } => self.extend_leases(),
                Some(finished) = self.running.join_next() => match finished {
                    Ok((envelope, Fate::Stuck)) => {
                        // Its key stays held, so that nothing overtakes it.
                        break Err(Error::Transport(format!("the event {} is too large for `{}.DLQ`; raise that topic's size limit", envelope.id(), self.topic)));
                    }
                    Ok((envelope, fate)) => self.finish(&envelope, fate),
                    Err(failure) => break Err(Error::Transport(format!("a consumer's task failed: {failure}"))),
                },
                signal = poll_fn(|cx| self.subscription.poll_next(cx)) => match signal {
                    Ok(Signal::Assigned(lane)) => self.assign(lane),
                    Ok(Signal::Delivered(delivery)) => self.accept(delivery),
                    Ok(Signal::Revoked(lane)) => self.stop(lane),
                    Err(error) => break Err(error),
                },
            }
        };
        outcome.and(self.shut_down().await)
    }

    async fn shut_down(mut self) -> Result<(), Error> {
        let (start, allowed) = (Instant::now(), self.worker.limits.shutdown_deadline);
        let lanes: Vec<Lane> = self.lanes.keys().copied().collect();
        lanes.into_iter().for_each(|lane| self.stop(lane));
        while !self.running.is_empty() {
            tokio::select! {
                Some(finished) = self.running.join_next() => finished.into_iter().for_each(|(envelope, fate)| self.finish(&envelope, fate)),
                // The last fifth of the time is kept for the commit.
                () = sleep_until(start + allowed * 4 / 5) => break,
            }
        }
        let unfinished = self.running.len();
        // A handler that blocks its thread cannot be cancelled, and is not waited for.
        self.running.abort_all();
        let closed = timeout_at(start + allowed, self.subscription.close()).await;
        closed.unwrap_or_else(|_| {
            Err(Error::Transport(
                "the bus did not answer by the shutdown deadline; some events will be delivered again".to_owned(),
            ))
        })?;
        if unfinished == 0 { Ok(()) } else { Err(Error::ShutdownDeadline(unfinished)) }
    }

    fn assign(&mut self, lane: Lane) {
        self.lanes.insert(
            lane,
            LaneState { keys: HashMap::new(), events: 0, bytes: 0, paused: false, stopping: watch::Sender::new(false) },
        );
    }

    fn accept(&mut self, delivery: Delivery) {
        let lane = delivery.lane;
        let Some(state) = self.lanes.get_mut(&lane).filter(|state| !*state.stopping.borrow()) else { return };
        state.events += 1;
        state.bytes += delivery.message.size();
        let queue = state.keys.entry(delivery.message.key.clone()).or_default();
        queue.push_back(Arc::new(Envelope { topic: self.topic, group: Arc::clone(&self.group), delivery }));
        if queue.len() == 1 {
            self.running.spawn(Arc::clone(&self.worker).settle(Arc::clone(&queue[0]), state.stopping.subscribe()));
        }
        if !state.paused && (state.events >= LANE_EVENTS || state.bytes >= LANE_BYTES) {
            state.paused = true;
            self.subscription.set_paused(lane, true);
        }
    }

    fn finish(&mut self, envelope: &Envelope, fate: Fate) {
        let Delivery { lane, token, message, .. } = &envelope.delivery;
        let Some(state) = self.lanes.get_mut(lane) else { return };
        if fate == Fate::Settled {
            self.subscription.acknowledge(*lane, *token);
        }
        state.events -= 1;
        state.bytes -= message.size();
        let stopping = *state.stopping.borrow();
        if let Entry::Occupied(mut queue) = state.keys.entry(message.key.clone()) {
            queue.get_mut().pop_front();
            match queue.get().front().filter(|_| !stopping) {
                Some(next) => drop(
                    self.running.spawn(Arc::clone(&self.worker).settle(Arc::clone(next), state.stopping.subscribe())),
                ),
                None => drop(queue.remove()),
            }
        }
        if stopping {
            self.release_if_idle(*lane);
        } else if state.paused && state.events <= LANE_EVENTS / 2 && state.bytes <= LANE_BYTES / 2 {
            state.paused = false;
            self.subscription.set_paused(*lane, false);
        }
    }

    /// Lets running attempts finish. Everything else in the lane is left for its next owner.
    fn stop(&mut self, lane: Lane) {
        if let Some(state) = self.lanes.get(&lane) {
            state.stopping.send_replace(true);
        }
        self.release_if_idle(lane);
    }

    fn release_if_idle(&mut self, lane: Lane) {
        if self.lanes.get(&lane).is_none_or(|state| state.keys.is_empty()) {
            self.lanes.remove(&lane);
            self.subscription.release(lane);
        }
    }

    fn extend_leases(&mut self) {
        for (lane, state) in &self.lanes {
            let tokens: Vec<Token> = state.keys.values().flatten().map(|envelope| envelope.delivery.token).collect();
            self.subscription.extend(*lane, &tokens);
        }
    }
}
