//! The fields that force a replacement, with defaults resolved.
//!
//! Naming hashes this and comparing compares it, so the two cannot disagree.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use crate::{Error, Field, NodeGroupSpec};

type Text<'a> = Cow<'a, str>;

pub(crate) struct Identity<'a> {
    pub(crate) ami_type: Option<Text<'a>>,
    pub(crate) capacity_type: Text<'a>,
    pub(crate) disk_size: Option<u32>,
    pub(crate) instance_types: Vec<Text<'a>>,
    pub(crate) template_id: Option<Text<'a>>,
    pub(crate) node_role: Option<Text<'a>>,
    pub(crate) revision: u64,
    pub(crate) ssh_key: Option<Text<'a>>,
    pub(crate) source_groups: Vec<Text<'a>>,
    pub(crate) subnets: Vec<Text<'a>>,
}

/// Terraform turns every string into NFC, so a name must not depend on the form.
pub(crate) fn nfc(text: &str) -> Text<'_> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfc().collect())
    }
}

fn list(items: Option<&[String]>) -> Vec<Text<'_>> {
    items.into_iter().flatten().map(|item| nfc(item)).collect()
}

fn set(items: Option<&[String]>) -> Vec<Text<'_>> {
    let mut items = list(items);
    items.sort_unstable();
    items.dedup();
    items
}

impl<'a> Identity<'a> {
    pub(crate) fn of(spec: &'a NodeGroupSpec) -> Result<Self, Error> {
        let template_id = match spec.launch_template() {
            Some(template) => Some(nfc(template.id().ok_or_else(|| {
                Error::unresolved(
                    "launchTemplate.id",
                    "missing, and a template's name cannot be turned into its id offline; \
                     add the id, which `aws ec2 describe-launch-templates` shows",
                )
            })?)),
            None => None,
        };
        // A template holds the disk and the key, and may hold the instance type.
        let plain = template_id.is_none();
        let windows = spec.ami_type().is_some_and(|it| it.starts_with("WINDOWS_"));
        let default_disk = if windows { 50 } else { 20 };
        let access = spec.remote_access().filter(|_| plain);
        let mut instance_types = list(spec.instance_types());
        if plain && instance_types.is_empty() {
            instance_types.push("t3.medium".into());
        }
        Ok(Self {
            ami_type: spec.ami_type().map(nfc),
            capacity_type: nfc(spec.capacity_type().unwrap_or("ON_DEMAND")),
            disk_size: plain.then(|| spec.disk_size().unwrap_or(default_disk)),
            instance_types,
            template_id,
            node_role: spec.node_role().map(nfc),
            revision: spec.checked_revision()?.unwrap_or(0),
            ssh_key: access.and_then(|it| it.ec2_ssh_key()).map(nfc),
            source_groups: set(access.and_then(|it| it.source_security_groups())),
            subnets: set(spec.subnets()),
        })
    }

    /// The identity of a spec that says enough to have a name.
    pub(crate) fn complete(spec: &'a NodeGroupSpec) -> Result<Self, Error> {
        crate::validate::identity_fields(spec)?;
        let identity = Self::of(spec)?;
        let (field, advice) = if identity.ami_type.is_none() {
            (
                "amiType",
                "missing, and its default moves with the Kubernetes version; add one such as \
                 AL2023_x86_64_STANDARD, or CUSTOM if the launch template names an image",
            )
        } else if identity.subnets.is_empty() {
            ("subnets", "missing; add the ids of the group's subnets")
        } else if identity.node_role.is_none() {
            ("nodeRole", "missing; add the ARN of the nodes' IAM role")
        } else {
            return Ok(identity);
        };
        Err(Error::unresolved(field, advice))
    }

    /// The fields in which `desired` differs. What is unknown of the live group forces nothing.
    pub(crate) fn differences(&self, desired: &Self) -> Vec<Field> {
        let known =
            |live: &Option<Text<'_>>, desired: &Option<Text<'_>>| live.is_some() && live != desired;
        [
            (
                Field::Subnets,
                !self.subnets.is_empty() && self.subnets != desired.subnets,
            ),
            (
                Field::InstanceTypes,
                self.instance_types != desired.instance_types,
            ),
            (Field::AmiType, known(&self.ami_type, &desired.ami_type)),
            (
                Field::CapacityType,
                self.capacity_type != desired.capacity_type,
            ),
            (Field::DiskSize, self.disk_size != desired.disk_size),
            (Field::NodeRole, known(&self.node_role, &desired.node_role)),
            (
                Field::RemoteAccess,
                self.ssh_key != desired.ssh_key || self.source_groups != desired.source_groups,
            ),
            (
                Field::LaunchTemplate,
                self.template_id != desired.template_id,
            ),
            (Field::Revision, self.revision != desired.revision),
        ]
        .into_iter()
        .filter_map(|(field, differs)| differs.then_some(field))
        .collect()
    }

    pub(crate) fn has_instance_types_of(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (self.instance_types.clone(), other.instance_types.clone());
        ours.sort_unstable();
        theirs.sort_unstable();
        ours == theirs
    }
}
