//! The verdict on each resource.

use std::collections::BTreeMap;

use crate::inventory::{DEEPEST, Key, Life, Listing, User};
use crate::kinds::graph::Wait;
use crate::kinds::objects::hold_back_balancers;
use crate::options::Approved;
use crate::verdict::{Decision, Decisions};
use crate::{Cause, Inventory, Kind, Options, Remedy, Resource, Scope, Verdict};

pub(crate) fn decide_all(inventory: &Inventory, options: &Options) -> Decisions {
    let planner = Planner {
        inventory,
        options,
        users: Users::of(inventory),
        pinned: pinned(inventory, options),
    };
    let decide = |resource: &Resource| (resource.key.clone(), planner.decide(resource));
    let mut decisions = inventory.all().map(decide).collect();
    if options.scope.is_prepare() {
        hold_back_balancers(inventory, options, &mut decisions);
    }
    decisions
}

/// The edge "uses", from the end that is used.
pub(crate) struct Users<'a> {
    inventory: &'a Inventory,
    by_used: BTreeMap<&'a Key, Vec<&'a Resource>>,
}

impl<'a> Users<'a> {
    pub(crate) fn of(inventory: &'a Inventory) -> Self {
        let mut by_used: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for user in inventory.all() {
            for key in &user.edges.uses {
                by_used.entry(key).or_default().push(user);
            }
        }
        Self { inventory, by_used }
    }

    fn find(&self, user: &User) -> Option<&'a Resource> {
        user.keys()
            .find_map(|key| self.inventory.resources.get(key))
    }

    /// Everything in the inventory that uses it. What is related and not included holds nothing back.
    pub(crate) fn known(&self, used: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        let any = Key::new(used.kind(), Key::ANY);
        let by_theirs = [&used.key, &any].map(|key| self.by_used.get(key));
        let by_its_own = (used.edges.used_by.iter().flat_map(User::keys))
            .filter_map(|key| self.inventory.resources.get(key));
        let holds = |user: &&Resource| {
            !user.claim.related
                || user.is_vetoed()
                || self.inventory.selection.selects(self.inventory.top(user))
        };
        (by_theirs
            .into_iter()
            .flatten()
            .flatten()
            .copied()
            .chain(by_its_own))
        .filter(holds)
    }

    /// What uses it, is not in the inventory, and never was the cluster's.
    pub(crate) fn unknown(&self, used: &'a Resource) -> impl Iterator<Item = &'a User> {
        let was_ours = |key: &Key| self.inventory.memory.owns(key.kind, &key.id);
        (used.edges.used_by.iter())
            .filter(move |it| self.find(it).is_none() && !it.keys().any(was_ours))
    }
}

/// What cannot be deleted because AWS would take something along that must stay.
fn pinned<'a>(inventory: &'a Inventory, options: &Options) -> BTreeMap<&'a Key, &'a Resource> {
    let mut pinned = BTreeMap::new();
    for resource in inventory.all() {
        let edges = &resource.edges;
        let holds_data = resource.size_gib().is_some();
        let unlisted = options.approved.as_ref().filter(|approved| {
            (holds_data || edges.lost_with.is_some())
                && !resource.is_disputed()
                && !resource.is_deleting()
                && inventory.selection.selects(resource)
                && !approved.covers(resource)
        });
        // A new node's root volume is no one's data, but one put on a node that was listed may be.
        let added = unlisted.is_some_and(|it| holds_data && it.lists_the_owner_of(resource));
        if added || (resource.is_vetoed() && !resource.kind().is_released()) {
            pinned.extend(
                inventory
                    .owners(resource)
                    .map(|owner| (&owner.key, resource)),
            );
        }
        if resource.is_vetoed() || resource.claim.obstacle.is_some() || unlisted.is_some() {
            pinned.extend(edges.lost_with.iter().map(|owner| (owner, resource)));
        }
    }
    pinned
}

struct Planner<'a> {
    inventory: &'a Inventory,
    options: &'a Options,
    users: Users<'a>,
    pinned: BTreeMap<&'a Key, &'a Resource>,
}

impl<'a> Planner<'a> {
    fn decide(&self, resource: &'a Resource) -> Decision {
        let owner = self.inventory.owners(resource).last();
        let Some(owner) = owner.filter(|_| !resource.is_vetoed()) else {
            return self.alone(resource);
        };
        let stranded = || {
            let why = self
                .by_its_users(resource)
                .or_else(|| self.by_its_kind(resource));
            why.filter(|it| it.verdict == Verdict::Remain)
        };
        match self.alone(owner) {
            kept @ Decision {
                verdict: Verdict::Keep,
                ..
            } => Decision {
                detail: format!("belongs to {}, which is kept", owner.label()),
                remedy: kept.remedy.filter(|it| !matches!(it, Remedy::Take(_))),
                ..kept
            },
            Decision {
                verdict: Verdict::Remain,
                ..
            } => Decision::remain(
                Cause::InUse,
                format!("belongs to {}, which stays", owner.label()),
            ),
            _ => (resource.kind().spec().strands.then(stranded).flatten()).unwrap_or_else(|| {
                Decision::wait(match resource.evidence.ends_with(&owner.label()) {
                    true => "goes with it".to_owned(),
                    false => format!("goes with {}", owner.label()),
                })
            }),
        }
    }

    /// The verdict on a resource that nothing in the inventory takes along.
    fn alone(&self, resource: &'a Resource) -> Decision {
        if let Some(decision) = self.by_selection(resource) {
            return decision;
        }
        let own = self.by_its_kind(resource);
        let kept = own.clone().filter(|own| own.verdict == Verdict::Keep);
        // What has another user is not related after all, and so does not count.
        let by_users =
            |it: Decision| match resource.claim.related && resource.kind() != Kind::NETWORK {
                true => Decision {
                    verdict: Verdict::Keep,
                    remedy: None,
                    ..it
                },
                false => it,
            };
        let tenant = own
            .clone()
            .filter(|own| resource.kind() == Kind::NETWORK && !own.goes());
        (kept.or(tenant))
            .or_else(|| self.by_its_users(resource).map(by_users))
            .or_else(|| self.by_what_it_holds(resource))
            .or_else(|| own.clone().filter(|own| !own.goes()))
            .or_else(|| self.by_its_state(resource))
            .or(own)
            .unwrap_or_else(|| Decision::delete(""))
    }

    /// Whether this run is to take it at all.
    fn by_selection(&self, resource: &Resource) -> Option<Decision> {
        let (inventory, claim, kind) = (self.inventory, &resource.claim, resource.kind());
        let not_selected = |why: &str| Decision::keep(Cause::NotSelected, why);
        let unread_owner =
            (resource.edges.goes_with.as_ref()).filter(|it| !inventory.sees(it.kind));
        Some(if let Some(veto) = &claim.veto {
            Decision::keep(Cause::Vetoed, veto)
        } else if inventory.is_registered() && resource.key != inventory.cluster_key() {
            Decision::keep(
                Cause::Vetoed,
                "the cluster is only registered in EKS, so this is not EKS's",
            )
        } else if inventory.selection.skipped.contains(&kind) {
            not_selected("its kind is skipped")
        } else if !self.in_scope(resource) {
            not_selected("`prepare` leaves it")
        } else if let Some(doubt) = &claim.doubt {
            Decision::keep(Cause::Unattributed, doubt)
                .unless(Remedy::Take(resource.id().to_owned()))
        } else if !inventory.selection.selects(resource) {
            not_selected("the cluster's maker made it").unless(match kind {
                Kind::NETWORK => Remedy::DeleteVpc(resource.id().to_owned()),
                _ => Remedy::Include(kind),
            })
        } else if inventory.listing(unread_owner?.kind) == Listing::NotSelected {
            not_selected(&format!("belongs to {}, which is skipped", unread_owner?))
        } else {
            let why = format!("belongs to {}, which could not be read", unread_owner?);
            Decision::remain(Cause::Unread, why)
        })
    }

    fn in_scope(&self, resource: &Resource) -> bool {
        let (scope, kind) = (self.options.scope, resource.kind());
        let reached = match kind.spec().scope {
            Scope::Prepare => true,
            Scope::PrepareNodes => scope != Scope::Prepare,
            Scope::Destroy | Scope::Sweep => !scope.is_prepare(),
        };
        reached && (!scope.is_prepare() || kind.descriptor().in_prepare(resource, scope))
    }

    fn by_its_kind(&self, resource: &Resource) -> Option<Decision> {
        (resource.kind().descriptor()).decide(resource, self.inventory, self.options)
    }

    /// Whether it stays because someone said so, of it or of what owns or uses it.
    fn is_kept(&self, resource: &'a Resource, depth: usize) -> bool {
        let top = self.inventory.top(resource);
        let skipped = &self.inventory.selection.skipped;
        resource.is_vetoed()
            || top.is_vetoed()
            || skipped.contains(&top.kind())
            || (top.edges.goes_with.as_ref()).is_some_and(|owner| skipped.contains(&owner.kind))
            || (depth < DEEPEST
                && self
                    .users
                    .known(top)
                    .any(|user| self.is_kept(user, depth + 1)))
    }

    /// What a kept thing uses stays, and what another's thing uses cannot go.
    fn by_its_users(&self, resource: &'a Resource) -> Option<Decision> {
        let skipped = |user: &User| {
            user.keys()
                .any(|it| self.inventory.selection.skipped.contains(&it.kind))
        };
        let staying = || self.users.unknown(resource).filter(|user| !user.lets_go);
        let not_ours = |user: String| {
            Decision::remain(
                Cause::InUse,
                format!("{user} uses it and is not the cluster's"),
            )
        };
        if let Some(user) = staying().find(|user| !skipped(user)) {
            let mut decision = not_ours(user.to_string());
            match (&user.advice, &user.of) {
                (Some(advice), _) => {
                    decision.detail += &format!(". {}", advice.trim_end_matches('.'))
                }
                (None, None) if user.description.is_empty() && user.key.kind.is_released() => {
                    decision.remedy = Some(Remedy::Take(user.key.id.clone()));
                }
                (None, _) => {}
            }
            return Some(decision);
        }
        let doubtful = |user: &&Resource| {
            let top = self.inventory.top(user);
            (top.claim.doubt.is_some() || top.claim.late) && !self.is_kept(user, 0)
        };
        if let Some(user) = self.users.known(resource).find(doubtful) {
            return Some(not_ours(user.to_string()));
        }
        let kept = self
            .users
            .known(resource)
            .find(|user| self.is_kept(user, 0));
        let kept =
            (kept.map(Resource::to_string)).or_else(|| Some(staying().next()?.to_string()))?;
        Some(Decision::keep(
            Cause::InUse,
            format!("{kept} uses it and is kept"),
        ))
    }

    /// What must stay, or was not read, holds back what would take it along.
    fn by_what_it_holds(&self, holder: &'a Resource) -> Option<Decision> {
        let (inventory, holds) = (self.inventory, &holder.edges.holds);
        if let Some(key) = holds
            .iter()
            .find(|key| !inventory.sees(key.kind))
            .filter(|_| !holder.is_deleting())
        {
            return Some(Decision::remain(
                Cause::Unread,
                format!("it holds {key}, which was not read"),
            ));
        }
        let objection = |held: &'a Resource| {
            let own = held.edges.goes_with.is_none() && held.kind() != Kind::Cluster;
            let why = if own || held.is_vetoed() {
                Some(self.alone(held))
            } else {
                self.by_its_users(held)
            };
            let why = why.filter(|it| !it.goes() && held.kind() != Kind::NETWORK)?;
            Some(format!("it holds {held}, which stays: {}", why.detail))
        };
        let mut held = holds
            .iter()
            .filter_map(|key| inventory.resources.get(key))
            .filter(|it| it.edges.holds.is_empty());
        held.find_map(objection)
            .filter(|_| !holder.is_deleting())
            .map(|why| Decision::remain(Cause::InUse, why))
    }

    /// What holds back something that is the cluster's and is to go.
    fn by_its_state(&self, resource: &Resource) -> Option<Decision> {
        let (inventory, kind) = (self.inventory, resource.kind());
        let blocking = kind
            .derived()
            .waits_for
            .iter()
            .filter(|(wait, _)| *wait == Wait::Always);
        let mut blocking = blocking.flat_map(|(_, kind)| inventory.of_kind(*kind));
        let suspect = inventory.has_only_the_name(resource) && inventory.expects_a_successor();
        Some(if let Some(obstacle) = &resource.claim.obstacle {
            Decision::remain(Cause::InUse, obstacle)
        } else if resource.is_deleting() {
            Decision::wait("it is being deleted")
        } else if let Some(kept) = blocking.find(|it| it.is_vetoed()) {
            Decision::remain(
                Cause::InUse,
                format!("AWS cannot delete it while {kept} is kept"),
            )
        } else if let Some(kept) = self.pinned.get(&resource.key) {
            let claim = &kept.claim;
            let (cause, why) = match claim.veto.as_deref().or(claim.obstacle.as_deref()) {
                Some(why) => (Cause::InUse, why),
                None => (Cause::NotApproved, Approved::UNLISTED),
            };
            Decision::remain(
                cause,
                format!("deleting it would take {kept}, which must stay: {why}"),
            )
        } else if (resource.claim.late || suspect) && !kind.spec().returns {
            // What AWS brings back is new by nature, so being new is no objection there.
            Decision::remain(
                Cause::Doubtful,
                "it was not seen while the cluster lived and has no controller's mark, so it may be \
                 the next cluster's; if none is being created, run again without the inventory",
            )
        } else if resource.life == Life::Attached {
            Decision::wait("only AWS can release it")
        } else if self
            .options
            .approved
            .as_ref()
            .is_some_and(|it| !it.covers(resource))
        {
            Decision::remain(Cause::NotApproved, Approved::UNLISTED)
        } else {
            let mut needs = kind.derived().needs.iter().chain([&kind]);
            let unread = *needs.find(|kind| inventory.listing(**kind) == Listing::Failed)?;
            let mut why = format!("not before {} can be read", unread.plural());
            if unread.spec().read_if_skipped {
                why += ", since a kept one could be lost or cut off";
            }
            Decision::remain(Cause::Unread, why).unless(Remedy::Skip(unread))
        })
    }
}
