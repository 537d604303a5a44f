//! Parallel processing of many files.

use std::num::NonZero;
use std::{iter, thread};

use rayon::ThreadPoolBuilder;
use rayon::iter::{ParallelBridge, ParallelIterator};

/// Limited so that the web server keeps cores for its other work.
const MAX_THREADS: usize = 8;

/// A parallel `filter_map` that preserves the order of `items`. A worker is reused for many items.
///
/// `batch_size` items should cost about as much as spawning a thread, so that a small job spawns none.
/// The threads consume `items` lazily, so listing a directory overlaps with reading its first files.
/// If the threads cannot be spawned, the calling thread does the work.
pub(crate) fn filter_map<T: Send, R: Send, Worker: FnMut(T) -> Option<R>>(
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    batch_size: usize,
    new_worker: impl Fn() -> Worker + Sync,
) -> Vec<R> {
    let mut items = items.into_iter().fuse();
    let initial_items: Vec<_> = items.by_ref().take(4 * batch_size).collect();
    let thread_count = match initial_items.len() < 4 * batch_size {
        true => 1,
        false => thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS),
    };
    let mut items = initial_items.into_iter().chain(items);
    // Rayon's global pool would panic if a thread cannot be spawned, and would keep its threads when idle.
    let pool = (thread_count > 1).then(|| ThreadPoolBuilder::new().num_threads(thread_count).build());
    let Some(Ok(pool)) = pool else { return items.filter_map(new_worker()).collect() };

    let batches = iter::repeat_with(|| Vec::from_iter(items.by_ref().take(batch_size)))
        .take_while(|batch| !batch.is_empty());
    let process_batch = |worker: &mut Worker, (index, batch): (usize, Vec<T>)| {
        (index, Vec::from_iter(batch.into_iter().filter_map(worker)))
    };
    let mut results: Vec<_> =
        pool.install(|| batches.enumerate().par_bridge().map_init(&new_worker, process_batch).collect());
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().flat_map(|(_, batch_results)| batch_results).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_preserve_input_order() {
        for item_count in [0, 11, 12, 13, 5000] {
            let halves =
                super::filter_map(0..item_count, 3, || |number| (number % 2 == 0).then_some(number / 2));
            assert_eq!(halves, Vec::from_iter(0..(item_count + 1) / 2));
        }
    }

    #[test]
    fn small_job_runs_on_the_calling_thread() {
        let thread_ids = super::filter_map(0..11, 3, || |_| Some(std::thread::current().id()));
        assert_eq!(thread_ids, [std::thread::current().id(); 11]);
    }
}
