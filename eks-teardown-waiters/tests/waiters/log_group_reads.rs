//! How the log-group waiter tells groups apart, in exact sequences of reads.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use eks_teardown_core::{LogGroup, LogsApi, Page, Tags, async_trait};
use eks_teardown_waiters::{Error, ErrorKind, LogGroupWaiter, Result};

use crate::secs;

const NAME: &str = "/any";

/// Answers each listing with the next word, and then with misses. A word is the second at which
/// the group was made, `?` for a group with no such time, or `-` for a miss.
struct Script {
    words: Mutex<Vec<&'static str>>,
    /// How many deletes are throttled before one is taken.
    throttled: Mutex<u32>,
    deletes: Arc<Mutex<u32>>,
}

#[async_trait]
impl LogsApi for Script {
    async fn describe_log_groups(&self, _: &str, _: Option<&str>) -> Result<Page<LogGroup>> {
        let group = LogGroup::new(NAME);
        let groups = match self.words.lock().unwrap().pop() {
            None | Some("-") => vec![],
            Some("?") => vec![group],
            Some(at) => {
                vec![group.with_created_at(SystemTime::UNIX_EPOCH + secs(at.parse().unwrap()))]
            }
        };
        Ok(Page::new(groups, None))
    }

    async fn log_group_tags(&self, _: &str) -> Result<Tags> {
        Ok(Tags::new())
    }

    async fn delete_log_group(&self, _: &str) -> Result<()> {
        let mut throttled = self.throttled.lock().unwrap();
        if *throttled > 0 {
            *throttled -= 1;
            return Err(Error::new(ErrorKind::Throttled, "slow down"));
        }
        *self.deletes.lock().unwrap() += 1;
        Ok(())
    }
}

/// The returns that were counted, and the deletes that were taken.
async fn settle(script: &'static str, throttled: u32) -> (u32, u32) {
    let deletes = Arc::new(Mutex::new(0));
    let waiter = LogGroupWaiter::new(Script {
        words: Mutex::new(script.rsplit(' ').collect()),
        throttled: Mutex::new(throttled),
        deletes: deletes.clone(),
    });
    let settled = waiter.delete_until_settled(NAME).await.unwrap();
    (settled.returns(), *deletes.lock().unwrap())
}

#[tokio::test(start_paused = true)]
async fn only_a_later_group_or_one_after_a_miss_is_a_return() {
    for (script, expected) in [
        ("1 1 1", (0, 1)),
        ("1 2", (1, 2)),
        ("- 1", (1, 1)),
        ("1 - 1", (0, 1)),
        ("? ? ?", (0, 1)),
        ("? - ?", (1, 2)),
    ] {
        assert_eq!(settle(script, 0).await, expected, "{script}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_older_than_the_newest_is_never_deleted_however_long_it_shows() {
    let script = "2 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1";
    assert_eq!(settle(script, 0).await, (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_throttled_delete_is_sent_again_at_the_next_sighting() {
    assert_eq!(settle("1 1", 1).await, (0, 1));
}
