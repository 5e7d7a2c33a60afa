//! Remembering whose tags have been read, where AWS cannot filter by them.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The balancers and target groups whose tags did not name the cluster. Their tags take a call for
/// every twenty, so the listings in the middle of a run pass them over. A run's last look, like
/// every `discover` and `verify`, starts from none, so no result rests on this.
///
/// Clones share the set. It holds hashes, since a crowded VPC has tens of thousands of ARNs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Strangers(Arc<Mutex<BTreeSet<u64>>>);

impl Strangers {
    pub(crate) fn insert(&self, identity: impl Hash) {
        self.set().insert(hash(identity));
    }

    pub(crate) fn contains(&self, identity: impl Hash) -> bool {
        self.set().contains(&hash(identity))
    }

    fn set(&self) -> MutexGuard<'_, BTreeSet<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn hash(identity: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(identity)
}

/// It is no part of what an inventory says.
impl PartialEq for Strangers {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
