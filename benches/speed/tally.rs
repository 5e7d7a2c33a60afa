//! Timing a piece of work, and counting the requests that reached the account meanwhile.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use eks_teardown::ErrorKind;
use eks_teardown::client::Operation;
use eks_teardown::mock::{Account, Outcome};
use tokio::time::{Instant, sleep};

use crate::Result;

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) seconds: f64,
    /// Every attempt, by the rate limit that it counts against.
    pub(crate) by_bucket: BTreeMap<Operation, u32>,
    pub(crate) throttled: u32,
    /// Batches of tags that failed whole because a member had gone since it was listed.
    pub(crate) spoiled_batches: u32,
}

impl Tally {
    /// Fails if a write was aimed at anything that no staged cluster made.
    pub(crate) async fn of<T>(
        account: &Account,
        work: impl Future<Output = Result<T>>,
    ) -> Result<(T, Self)> {
        account.take_calls();
        let (mut tally, mut work, start) = (Self::default(), pin!(work), Instant::now());
        loop {
            // Emptying the mock's call log as it goes keeps the log out of the peak memory.
            let output = tokio::select! {
                biased;
                output = &mut work => Some(output?),
                () = sleep(Duration::from_secs(10)) => None,
            };
            tally.count(account)?;
            if let Some(output) = output {
                tally.seconds = start.elapsed().as_secs_f64();
                return Ok((output, tally));
            }
        }
    }

    fn count(&mut self, account: &Account) -> Result<()> {
        for call in account.take_calls() {
            let operation = call.operation();
            *self.by_bucket.entry(operation.bucket()).or_default() += 1;
            self.throttled += u32::from(call.outcome() == Outcome::Failed(ErrorKind::Throttled));
            self.spoiled_batches += u32::from(
                matches!(
                    operation,
                    Operation::DescribeTags | Operation::DescribeClassicTags
                ) && call.outcome() == Outcome::Failed(ErrorKind::NotFound),
            );
            if operation.is_write() && call.origins().contains(&None) {
                return Err(format!("{operation} was aimed at {:?}", call.resources()).into());
            }
        }
        Ok(())
    }

    pub(crate) fn calls(&self) -> f64 {
        self.by_bucket.values().sum::<u32>().into()
    }

    pub(crate) fn calls_in(&self, bucket: Operation) -> f64 {
        self.by_bucket.get(&bucket).copied().unwrap_or(0).into()
    }
}

/// A rate limit's name. All reads of a load balancing API share one.
pub(crate) fn bucket_name(bucket: Operation) -> String {
    match bucket {
        Operation::DescribeClassicLoadBalancers => "Classic load balancing reads".to_owned(),
        Operation::DescribeLoadBalancers => "Load balancing v2 reads".to_owned(),
        _ => format!("`{bucket}`"),
    }
}

/// The least time in which a rate limit lets this many calls through.
pub(crate) fn seconds_for(bucket: Operation, calls: f64) -> f64 {
    let rate = bucket.default_rate();
    (calls - f64::from(rate.burst())).max(0.0) / f64::from(rate.per_second())
}
