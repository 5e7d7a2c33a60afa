//! EBS volumes. They hold data, so they are listed always and deleted only on request.

use eks_teardown_core::{Operation, Result, Volume, VolumeState, async_trait};

use super::ec2::Query;
use super::evidence::{disowned, marked, namesake, weighed};
use super::{Cx, Handler, Need, Traits};
use crate::plan::Decision;
use crate::resource::{Holder, Key, timestamp};
use crate::{Inventory, Kind, Options, Resource, Volumes as Wanted};

pub(super) struct Volumes;

fn judge(inventory: &Inventory, volume: &Volume) -> Option<Resource> {
    let (id, tags) = (volume.id(), volume.tags());
    let policy = inventory.memory.reclaim.get(id);
    let mut resource = match policy {
        Some(_) => {
            let resource = Resource::new(Kind::Volume, id, "provisioned by the cluster");
            weighed(inventory, resource, tags, None)
        }
        None => marked(inventory, Kind::Volume, id, tags, None)
            .or_else(|| disowned(inventory, Kind::Volume, id))?,
    };
    let facts = &mut resource.facts;
    // A later cluster of the name may have come and gone since, and its volumes hold its data.
    let seen_at = inventory.held.as_ref().and_then(|held| held.seen_at);
    let in_its_time = volume
        .created_at()
        .zip(seen_at)
        .is_some_and(|(made, seen)| timestamp(made) <= seen);
    facts.proven = policy.is_some() || in_its_time;
    facts.size_gib = Some(volume.size_gib());
    facts.state = volume.state().to_string();
    facts.ended = *volume.state() == VolumeState::Deleted;
    facts.going = *volume.state() == VolumeState::Deleting;
    facts.holders = volume
        .instances()
        .iter()
        .map(|id| Holder::new(Kind::Instance, id))
        .collect();
    if volume.deleted_with_instance() {
        facts.parent = volume
            .instances()
            .first()
            .map(|id| Key::new(Kind::Instance, id));
        facts.passive = facts
            .parent
            .as_ref()
            .is_some_and(|key| inventory.memory.owns(key.kind, &key.id));
        facts.proven |= facts.passive;
    }
    Some(resource)
}

async fn read(cx: Cx<'_>, query: Query) -> Result<Vec<Resource>> {
    Ok(query
        .read(cx)
        .await?
        .iter()
        .filter_map(|volume| judge(cx.inventory, volume))
        .collect())
}

#[async_trait]
impl Handler for Volumes {
    fn traits(&self) -> Traits {
        Traits {
            stage: 3,
            operations: &[Operation::DescribeVolumes, Operation::DeleteVolume],
            after: &[Kind::Cluster, Kind::Instance],
            sight: &[Kind::AutoScalingGroup, Kind::Instance],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let mut ids: Vec<&str> = cx
            .inventory
            .memory
            .reclaim
            .keys()
            .map(String::as_str)
            .collect();
        ids.extend(cx.inventory.of_kind(Kind::Volume).map(Resource::id));
        read(cx, Query::tagged(cx).or("volume-id", ids)).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        read(cx, Query::ids("volume-id", known)).await
    }

    fn decide(
        &self,
        resource: &Resource,
        inventory: &Inventory,
        options: &Options,
    ) -> Option<Decision> {
        if resource.facts.passive {
            return None;
        }
        let policy = inventory
            .memory
            .reclaim
            .get(resource.id())
            .map(String::as_str);
        let described = format!("reclaim policy {}", policy.unwrap_or("not recorded"));
        match (options.volumes, policy) {
            (Wanted::DeleteAll, _) | (Wanted::DeleteReclaimable, Some("Delete")) => {}
            (_, Some("Delete")) => {
                return Some(Decision::keep(format!(
                    "{described}; --delete-volumes takes it"
                )));
            }
            _ => {
                return Some(Decision::keep(format!(
                    "{described}; --delete-all-volumes takes it"
                )));
            }
        }
        if let Some(doubt) = namesake(inventory).filter(|_| policy.is_none()) {
            return Some(doubt);
        }
        let mut holders = resource.facts.holders.iter();
        let foreign = holders.find(|holder| !inventory.memory.owns(Kind::Instance, &holder.key.id));
        Some(match foreign {
            Some(holder) => Decision::remain(format!("attached to {holder}, which stays")),
            None => Decision::delete(described),
        })
    }

    fn need(&self, resource: &Resource, other: &Resource) -> Option<Need> {
        let attached = resource
            .facts
            .holders
            .iter()
            .any(|holder| holder.key == other.key);
        (other.kind() == Kind::Cluster || attached).then_some(Need::Hard)
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        cx.clients.ec2()?.delete_volume(resource.id()).await
    }
}
