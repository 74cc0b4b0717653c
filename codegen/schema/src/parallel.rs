//! Spreads work over the machine's cores, where there is enough to repay starting a thread.

use std::num::NonZero;
use std::sync::{LazyLock, Mutex};

/// How many files or types make a thread worth its start.
const FOR_A_THREAD: usize = 32;

/// That of a main thread, since work on a schema recurses as deeply as it nests.
const STACK_BYTES: usize = 8 << 20;

/// Asking reads several files.
static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// `work` on each of `items`, in their order. `size` tells how many files or types an item stands for.
pub fn map<T: Send, U: Send>(items: Vec<T>, size: impl Fn(&T) -> usize, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    let useful = (items.iter().map(size).sum::<usize>() / FOR_A_THREAD).min(items.len());
    if useful < 2 {
        return items.into_iter().map(work).collect();
    }
    let threads = CORES.min(useful);
    let waiting = Mutex::new(items.into_iter().enumerate());
    let next = || waiting.lock().expect("no work is done under the lock").next();
    let drain = || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
    let mut done = std::thread::scope(|scope| {
        // If a thread cannot start, the others do its share.
        let start = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = (1..threads).filter_map(start).collect();
        let mut done = drain();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
