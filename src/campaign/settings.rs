//! What the user of one seed does, and with which options.

use std::time::{Duration, SystemTime};

use eks_teardown::mock::StagedCluster;
use eks_teardown::{Clients, Kind, Options, Scope, Teardown, Volumes};

use super::dice::Dice;
use super::tally::{Counts, Topic};

/// The commands that take the cluster away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flow {
    Destroy,
    Sweep,
    /// `prepare`, then `terraform destroy`, then `sweep`.
    Terraform,
}

/// How the first command finds the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Start {
    Live,
    Updating,
    Deleting,
    Gone,
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) flow: Flow,
    pub(super) start: Start,
    /// Whether every run reads the inventory that the last one saved.
    pub(super) keeps_inventory: bool,
    pub(super) volumes: Volumes,
    pub(super) keep_logs: bool,
    pub(super) delete_configured_logs: bool,
    pub(super) revoke_foreign_rules: bool,
    pub(super) disable_protection: bool,
    pub(super) wrong_account: bool,
    pub(super) created_before: bool,
    pub(super) give_vpc: bool,
    pub(super) kubernetes: bool,
    pub(super) skip: Option<Kind>,
    pub(super) window: Duration,
    pub(super) poll: Duration,
}

impl Settings {
    pub(super) fn draw(dice: &mut Dice) -> Self {
        use Start::*;
        let (flow, start) = match dice.number(0..=99) {
            0..50 => (
                Flow::Destroy,
                dice.pick(&[Live, Live, Live, Live, Live, Updating, Deleting, Gone]),
            ),
            50..52 => (Flow::Sweep, Live),
            52..75 => (Flow::Sweep, dice.pick(&[Deleting, Gone])),
            _ => (Flow::Terraform, Live),
        };
        let skippable = [
            Kind::TargetGroup,
            Kind::LaunchTemplate,
            Kind::InstanceProfile,
            Kind::Volume,
            Kind::OidcProvider,
            Kind::LogGroup,
        ];
        Self {
            flow,
            start,
            keeps_inventory: dice.chance(70),
            volumes: dice.pick(&[
                Volumes::Keep,
                Volumes::DeleteReclaimable,
                Volumes::DeleteAll,
            ]),
            keep_logs: dice.chance(10),
            delete_configured_logs: dice.chance(10),
            revoke_foreign_rules: dice.chance(30),
            disable_protection: dice.chance(30),
            wrong_account: dice.chance(1),
            created_before: dice.chance(15),
            give_vpc: dice.chance(25),
            kubernetes: dice.chance(90),
            skip: dice.chance(8).then(|| dice.pick(&skippable)),
            window: Duration::from_secs(dice.pick(&[60, 120, 300, 300])),
            // A seed's cost is its polls, so most seeds poll less often than the default of 5 s.
            poll: Duration::from_secs(match dice.number(0..=19) {
                0 => 5,
                1 => 15,
                2..5 => 30,
                _ => 60,
            }),
        }
    }

    /// Whether only the product ever deletes the cluster. Others heed no tag and no protection.
    pub(super) fn is_left_to_us(&self) -> bool {
        self.flow != Flow::Terraform && matches!(self.start, Start::Live | Start::Updating)
    }

    pub(super) fn takes_logs(&self) -> bool {
        !self.keep_logs && self.skip != Some(Kind::LogGroup)
    }

    pub(super) fn options(&self, scope: Scope, account: &str, began: SystemTime) -> Options {
        let options = Options::new(scope)
            .account(if self.wrong_account {
                "444455556666"
            } else {
                account
            })
            .volumes(self.volumes)
            .keep_logs(self.keep_logs)
            .delete_configured_logs(self.delete_configured_logs)
            .revoke_foreign_rules(self.revoke_foreign_rules)
            .disable_protection(self.disable_protection)
            .quiet_for(self.window);
        match self.created_before {
            true => options.created_before(began),
            false => options,
        }
    }

    pub(super) fn teardown(&self, clients: Clients, cluster: &StagedCluster) -> Teardown {
        let mut teardown = Teardown::new(clients)
            .max_delay(self.poll)
            .kubernetes(self.kubernetes);
        if self.give_vpc {
            teardown = teardown.vpc(cluster.vpc().id());
        }
        self.skip.into_iter().fold(teardown, Teardown::skip)
    }

    pub(super) fn count(&self, counts: &mut Counts) {
        let flow = match self.flow {
            Flow::Destroy => "destroy",
            Flow::Sweep => "sweep",
            Flow::Terraform => "prepare, Terraform, sweep",
        };
        counts.add(
            Topic::Flow,
            format!("{flow}; cluster {:?}", self.start)
                .to_lowercase()
                .replace("terraform", "Terraform"),
        );
        for (given, flag) in [
            (
                self.volumes == Volumes::DeleteReclaimable,
                "`--delete-volumes`",
            ),
            (self.volumes == Volumes::DeleteAll, "`--delete-all-volumes`"),
            (self.keep_logs, "`--keep-logs`"),
            (self.delete_configured_logs, "`--delete-configured-logs`"),
            (self.revoke_foreign_rules, "`--revoke-foreign-rules`"),
            (self.disable_protection, "`--disable-protection`"),
            (self.wrong_account, "`--account`, wrong"),
            (self.created_before, "`--created-before`"),
            (self.give_vpc, "`--vpc`"),
            (!self.kubernetes, "`--no-kubernetes`"),
            (self.skip.is_some(), "`--skip`"),
        ] {
            counts.add_many(Topic::Option, flag, given.into());
        }
        counts.add(
            Topic::Option,
            format!("`--quiet-for {}s`", self.window.as_secs()),
        );
        counts.add(Topic::Option, format!("`--poll {}s`", self.poll.as_secs()));
    }
}
