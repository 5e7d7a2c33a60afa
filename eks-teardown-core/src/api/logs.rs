use crate::{LogGroup, Operation, Page, Result, Tags};

service! {
    /// CloudWatch Logs.
    LogsApi, LogsClient {
        /// A page of the groups whose names start with `prefix`.
        fn describe_log_groups(prefix: &str, token: Option<&str>) -> Page<LogGroup>
            = Operation::DescribeLogGroups, on prefix;
        /// A group's tags, by [`LogGroup::arn`].
        fn log_group_tags(arn: &str) -> Tags = Operation::ListLogGroupTags, on arn;
        /// Deletes a group with its events. Needs `logs:DeleteLogGroup`; a repeat is `NotFound`.
        ///
        /// It is never retried, since by then the name may be a new group's. Look again first.
        fn delete_log_group(name: &str) -> () = Operation::DeleteLogGroup, on name;
        /// Switches a group's deletion protection off, by [`LogGroup::arn`].
        fn disable_log_group_protection(arn: &str) -> ()
            = Operation::PutLogGroupDeletionProtection, on arn;
    }
}

impl LogsClient {
    /// The groups that have exactly one of these names, from every page of one listing by the
    /// names' common prefix.
    pub async fn find_log_groups(&self, names: &[impl AsRef<str>]) -> Result<Vec<LogGroup>> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let Some(mut prefix) = names.first().copied() else {
            return Ok(Vec::new());
        };
        for name in &names {
            let shared = prefix.chars().zip(name.chars()).take_while(|(a, b)| a == b);
            prefix = &prefix[..shared.map(|(c, _)| c.len_utf8()).sum()];
        }
        Page::matching(
            |token| async move { self.describe_log_groups(prefix, token.as_deref()).await },
            |group| names.contains(&group.name()),
        )
        .await
    }
}
