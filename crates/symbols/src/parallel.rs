//! Work that is shared out among threads.

use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Builder};

/// More threads than this would only wait for the same few sections.
static PROCESSORS: LazyLock<usize> = LazyLock::new(|| {
    thread::available_parallelism()
        .map_or(1, usize::from)
        .min(8)
});

/// Each of the sorted `addresses` with its result, in any order. This thread runs `meanwhile`
/// before it joins in.
pub(crate) fn look_up<T: Send>(
    addresses: &[u64],
    find: impl Fn(u64) -> T + Sync,
    meanwhile: impl FnOnce(),
) -> Vec<(u64, T)> {
    let threads = PROCESSORS.min(addresses.len());
    let taken: Vec<_> = addresses.iter().map(|_| AtomicBool::new(false)).collect();
    let work = &|worker: usize| {
        order(worker, threads, addresses.len())
            .filter(|&index| !taken[index].swap(true, Relaxed))
            .map(|index| (addresses[index], find(addresses[index])))
            .collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        // The others do the share of a thread that cannot be had.
        let helpers: Vec<_> = (0..threads.saturating_sub(1))
            .flat_map(|worker| Builder::new().spawn_scoped(scope, move || work(worker)))
            .collect();
        meanwhile();
        let mut results = work(threads.saturating_sub(1));
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        results
    })
}

/// For work that only saves time, so nothing is lost if there is no thread for it.
pub(crate) fn in_background(work: impl FnOnce() + Send + 'static) {
    if *PROCESSORS > 1 {
        let _ = Builder::new().spawn(work);
    }
}

/// Neighbours share a module and a unit, so threads start far apart, and work towards each other in
/// pairs.
fn order(worker: usize, threads: usize, count: usize) -> impl Iterator<Item = usize> {
    let start = worker.next_multiple_of(2) * count / threads.max(1);
    (0..count).map(move |step| {
        let distance = if worker.is_multiple_of(2) {
            step
        } else {
            count - 1 - step
        };
        (start + distance) % count
    })
}
