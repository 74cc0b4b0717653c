//! How far a group may commit in a log whose messages finish out of order.

use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub(super) struct Progress {
    unfinished: BTreeSet<u64>,
    /// The offset after the last one delivered. Offsets may have gaps.
    next: Option<u64>,
}

impl Progress {
    pub fn deliver(&mut self, offset: u64) {
        self.unfinished.insert(offset);
        self.next = Some(offset + 1);
    }

    pub fn finish(&mut self, offset: u64) {
        self.unfinished.remove(&offset);
    }

    /// Notes that nothing more will be delivered below `offset`, as after a transaction's marker.
    #[cfg(feature = "kafka")]
    pub fn reach(&mut self, offset: u64) {
        self.next = self.next.map(|next| next.max(offset));
    }

    /// Where a new owner must start: all before it is finished.
    pub fn resume_at(&self) -> Option<u64> {
        self.unfinished.first().copied().or(self.next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_finished_prefix_counts() {
        let mut progress = Progress::default();
        assert_eq!(progress.resume_at(), None);
        [3, 4, 7].into_iter().for_each(|offset| progress.deliver(offset));
        for (finished, expected) in [(4, 3), (3, 7), (7, 8)] {
            progress.finish(finished);
            assert_eq!(progress.resume_at(), Some(expected));
        }
    }
}
