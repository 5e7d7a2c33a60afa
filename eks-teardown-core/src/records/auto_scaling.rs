use std::time::SystemTime;

use crate::Tags;

record! {
    /// An Auto Scaling group.
    AutoScalingGroup(
        /// Its name.
        name
    ) {
        /// Its tags.
        tags, with_tags: value<Tags>;
        /// When it was made.
        created_at, with_created_at: maybe_copy<SystemTime>;
        /// The ids of its instances.
        instances, with_instances: list<String>;
        /// The ids of the subnets that it launches into.
        subnets, with_subnets: list<String>;
        /// Whether its deletion has begun.
        deleting, with_deleting: copy<bool>;
        /// Whether any level of deletion protection is on.
        protected, with_protected: copy<bool>;
    }
}
