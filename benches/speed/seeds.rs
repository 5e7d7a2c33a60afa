//! Running simulations, each on a paused clock of its own.

use std::thread;

use crate::Result;

pub(crate) fn simulate<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build()?;
    runtime.block_on(work)
}

/// The results in the order of their seeds, so that the number of cores changes no figure.
pub(crate) fn each<T: Send>(
    count: u64,
    work: impl AsyncFn(u64) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let seeds = Vec::from_iter(0..count);
    let share = seeds.len().div_ceil(thread::available_parallelism()?.get());
    let one = |&seed: &u64| simulate(work(seed)).map_err(|e| format!("seed {seed}: {e}").into());
    thread::scope(|scope| {
        let spawn =
            |seeds| scope.spawn(move || Result::<Vec<T>>::from_iter(<[u64]>::iter(seeds).map(one)));
        let mut results = Vec::new();
        for worker in Vec::from_iter(seeds.chunks(share).map(spawn)) {
            results.extend(worker.join().map_err(|_| "a simulation panicked")??);
        }
        Ok(results)
    })
}
