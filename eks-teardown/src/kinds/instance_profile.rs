//! The instance profiles that Karpenter and EKS make at run time, which block the node role's
//! deletion.

use eks_teardown_core::{InstanceProfile, Operation, OrAbsent, Page, Result, async_trait};

use super::evidence::{disowned, marked, node_group_owner, node_maker};
use super::{Cx, Handler, Need, Traits};
use crate::plan::Decision;
use crate::{Inventory, Kind, Options, Resource};

pub(super) struct InstanceProfiles;

/// Whether it is worth a call for its tags, which the listing leaves out. This is no evidence.
fn is_candidate(inventory: &Inventory, profile: &InstanceProfile) -> bool {
    let (name, cluster) = (profile.name(), inventory.cluster.as_str());
    // Every managed node group has an `eks-UUID`, which EKS removes with the group.
    let of_node_group = name.strip_prefix("eks-").is_some_and(|rest| {
        rest.len() == 36
            && rest
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    });
    name.strip_prefix(cluster)
        .is_some_and(|rest| rest.starts_with('_'))
        || profile.path().split('/').any(|part| part == cluster)
        || (name.starts_with("eks") && !of_node_group)
        || inventory.memory.profiles.contains(name)
}

fn judge(inventory: &Inventory, profile: &InstanceProfile) -> Option<Resource> {
    let (name, tags, region) = (profile.name(), profile.tags(), inventory.region.as_str());
    let mut resource = marked(inventory, Kind::InstanceProfile, name, tags, None)
        .or_else(|| disowned(inventory, Kind::InstanceProfile, name))?;
    resource.facts.maker = node_maker(tags);
    resource.facts.parent = node_group_owner(inventory, tags);
    // IAM is global, and a cluster in another Region may have the same name.
    let path_region = profile
        .path()
        .strip_prefix("/karpenter/")
        .and_then(|rest| rest.split('/').next());
    match tags.get("topology.kubernetes.io/region").or(path_region) {
        Some(theirs) if theirs != region => return None,
        Some(_) => resource.evidence += &format!(", for {region}"),
        None if name.starts_with(&format!("eks-{region}-")) => {
            resource.evidence += &format!(", for {region}")
        }
        None if inventory.memory.profiles.contains(name) => {
            resource.evidence += ", on its instances"
        }
        None => {
            let doubt = format!("nothing ties it to {region}, and IAM serves every Region");
            resource.facts.veto.get_or_insert(doubt);
        }
    }
    Some(resource)
}

async fn read(cx: Cx<'_>, names: Vec<&str>) -> Result<Vec<Resource>> {
    let mut found = Vec::new();
    for name in names {
        let profile = cx
            .clients
            .iam()?
            .get_instance_profile(name)
            .await
            .or_absent()?;
        found.extend(profile.and_then(|profile| judge(cx.inventory, &profile)));
    }
    Ok(found)
}

#[async_trait]
impl Handler for InstanceProfiles {
    fn traits(&self) -> Traits {
        use Operation::*;
        Traits {
            stage: 3,
            operations: &[
                ListInstanceProfiles,
                GetInstanceProfile,
                RemoveRoleFromInstanceProfile,
                DeleteInstanceProfile,
            ],
            after: &[Kind::Cluster, Kind::Instance],
            sight: &[Kind::Instance],
            ..Traits::DEFAULT
        }
    }

    async fn scan(&self, cx: Cx<'_>) -> Result<Vec<Resource>> {
        let iam = cx.clients.iam()?;
        let candidates = Page::matching(
            |token| async move { iam.list_instance_profiles(token.as_deref()).await },
            |profile| is_candidate(cx.inventory, profile),
        )
        .await?;
        read(cx, candidates.iter().map(InstanceProfile::name).collect()).await
    }

    async fn refresh(&self, cx: Cx<'_>, known: &[&Resource]) -> Result<Vec<Resource>> {
        read(cx, known.iter().map(|resource| resource.id()).collect()).await
    }

    fn decide(&self, resource: &Resource, inventory: &Inventory, _: &Options) -> Option<Decision> {
        let mut instances = inventory.of_kind(Kind::Instance);
        let kept = instances.find(|instance| {
            instance.facts.veto.is_some() && instance.facts.uses.contains(&resource.key)
        })?;
        Some(Decision::keep(format!("{kept} uses it and is kept")))
    }

    fn need(&self, resource: &Resource, other: &Resource) -> Option<Need> {
        (other.kind() == Kind::Cluster || other.facts.uses.contains(&resource.key))
            .then_some(Need::Hard)
    }

    async fn delete(&self, cx: Cx<'_>, resource: &Resource) -> Result<()> {
        let (iam, name) = (cx.clients.iam()?, resource.id());
        for role in iam.get_instance_profile(name).await?.roles() {
            iam.remove_role_from_instance_profile(name, role)
                .await
                .or_absent()?;
        }
        iam.delete_instance_profile(name).await
    }
}
