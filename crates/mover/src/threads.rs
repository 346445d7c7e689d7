//! Running work on all cores.

use std::sync::{LazyLock, Mutex, MutexGuard};
use std::thread;

use crate::Result;

/// Threads for one stage. The cap bounds memory, as each has buffers of a few MiB.
pub fn count() -> usize {
    static COUNT: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(2, usize::from).clamp(2, 8));
    *COUNT
}

/// Runs `work` on that many threads, this one included, and returns the first error once all have ended.
pub fn run(threads: usize, work: impl Fn() -> Result<()> + Sync) -> Result<()> {
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(&work)).collect();
        let own = work();
        others.into_iter().map(|other| other.join().expect("a worker panicked")).fold(own, Result::and)
    })
}

/// A panic leaves shared state in doubt, so it spreads.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another thread panicked")
}
