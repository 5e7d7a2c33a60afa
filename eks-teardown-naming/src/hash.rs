//! Derives names.
//!
//! Live groups carry these names, so nothing here may ever change its output. The Terraform module
//! computes the same text, and the golden vectors hold both to it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use crate::identity::{Identity, nfc};
use crate::{Error, ErrorKind, NodeGroupName, NodeGroupSpec};

const HASH_BYTES: usize = 8;
const MAX_STEM: usize = NodeGroupName::MAX_LEN - 1 - 2 * HASH_BYTES;

/// The name of the node group that `spec` describes: a stem made from `base`, a hyphen, and 16 hex
/// digits of a SHA-256.
///
/// The name changes exactly when the base does or when EKS would have to replace the group. It
/// matches `[a-z]([a-z0-9-]*[a-z0-9])?` and has at most 63 characters, whatever the base. It is the
/// same in every release and on every platform.
///
/// If the group may exist already, name [`spec.filled_from(&live)`](NodeGroupSpec::filled_from).
///
/// ```
/// use eks_teardown_naming::{NodeGroupSpec, name};
///
/// let spec = NodeGroupSpec::new()
///     .with_ami_type("AL2023_x86_64_STANDARD")
///     .with_node_role("arn:aws:iam::111122223333:role/nodes")
///     .with_subnets(["subnet-0a", "subnet-0b"]);
/// assert!(name("Web workers", &spec)?.as_str().starts_with("web-workers-"));
/// assert_ne!(name("a_b", &spec)?, name("a-b", &spec)?);
/// # Ok::<(), eks_teardown_naming::Error>(())
/// ```
///
/// # Errors
///
/// - [`ErrorKind::InvalidName`] if `base` is empty.
/// - [`ErrorKind::Unresolved`] if the spec has no AMI type, subnets or node role, or has a launch
///   template without its id.
/// - [`ErrorKind::InvalidSpec`] if EKS would refuse one of the hashed fields.
pub fn name(base: &str, spec: &NodeGroupSpec) -> Result<NodeGroupName, Error> {
    let base = nfc(base);
    Ok(NodeGroupName::derived(stem_and_hash(
        &base,
        &lines(&base, spec)?.0,
    )))
}

/// The text whose SHA-256 ends the [`name`], for checking another implementation against this one.
///
/// # Errors
///
/// As for [`name`].
pub fn hashed_text(base: &str, spec: &NodeGroupSpec) -> Result<String, Error> {
    Ok(lines(&nfc(base), spec)?
        .0
        .into_iter()
        .map(char::from)
        .collect())
}

fn lines(base: &str, spec: &NodeGroupSpec) -> Result<Lines, Error> {
    let mut text = Lines::starting_with(base)?;
    let group = Identity::complete(spec)?;
    let revision = Some(group.revision).filter(|&revision| revision != 0);
    text.each("ami", &group.ami_type);
    text.each("capacity", [&group.capacity_type]);
    text.each("disk", group.disk_size.map(|size| size.to_string()));
    text.each("instance", &group.instance_types);
    text.each("template", &group.template_id);
    text.each("role", &group.node_role);
    text.each("ssh-key", &group.ssh_key);
    text.each("ssh-source", &group.source_groups);
    text.each("subnet", &group.subnets);
    text.each("revision", revision.map(|number| number.to_string()));
    Ok(text)
}

/// The value of [`BASE_TAG`](crate::BASE_TAG) for groups named from `base`.
///
/// A base may be any text and a tag value may not, so this is the stem with a hash of the base
/// alone.
///
/// ```
/// use eks_teardown_naming::base_tag_value;
///
/// assert_ne!(base_tag_value("a_b")?, base_tag_value("a-b")?);
/// # Ok::<(), eks_teardown_naming::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::InvalidName`] if `base` is empty.
pub fn base_tag_value(base: &str) -> Result<String, Error> {
    let base = nfc(base);
    Ok(stem_and_hash(&base, &Lines::starting_with(&base)?.0))
}

/// Lines of `key=BASE64`. Base64 holds no line feed, so no value can pass for two.
struct Lines(Vec<u8>);

impl Lines {
    fn starting_with(base: &str) -> Result<Self, Error> {
        if base.is_empty() {
            let message = "the base of a node group's name is empty; give one such as \"workers\"";
            return Err(Error::new(ErrorKind::InvalidName, message));
        }
        let mut lines = Self(Vec::with_capacity(512));
        lines.each("base", [base]);
        Ok(lines)
    }

    fn each(&mut self, key: &str, values: impl IntoIterator<Item = impl AsRef<str>>) {
        for value in values {
            let value = value.as_ref();
            self.0.extend_from_slice(key.as_bytes());
            self.0.push(b'=');
            // Encoding in place spares the 1 KiB buffer that `encode_string` clears on each call.
            let start = self.0.len();
            self.0.resize(start + value.len().div_ceil(3) * 4, 0);
            STANDARD
                .encode_slice(value, &mut self.0[start..])
                .expect("there is room for four bytes per three");
            self.0.push(b'\n');
        }
    }
}

fn stem_and_hash(base: &str, text: &[u8]) -> String {
    let mut name = String::with_capacity(NodeGroupName::MAX_LEN);
    let mut words = base
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .peekable();
    // eksctl wants a letter first.
    if words
        .peek()
        .is_none_or(|word| word.starts_with(|c: char| c.is_ascii_digit()))
    {
        name.push_str("ng-");
    }
    for word in words {
        name.push_str(word);
        name.push('-');
    }
    name.truncate(MAX_STEM);
    if !name.ends_with('-') {
        name.push('-');
    }
    name.make_ascii_lowercase();

    for byte in &Sha256::digest(text)[..HASH_BYTES] {
        for digit in [byte >> 4, byte & 15] {
            name.push(char::from(b"0123456789abcdef"[usize::from(digit)]));
        }
    }
    name
}
