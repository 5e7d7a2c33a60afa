//! What IAM checks in an inline policy.

use eks_teardown_core::Result;
use eks_teardown_iam::PolicyDocument;

use super::refuse;
use crate::Resource;

/// The most characters, white space aside, in all the inline policies of a role.
const ROLE_LIMIT: usize = PolicyDocument::ROLE_INLINE_LIMIT;

pub(super) fn check(role: &Resource, name: &str, document: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
    if !(1..=128).contains(&name.len()) || !name.chars().all(allowed) {
        return refuse(
            "ValidationError",
            "The specified value for policyName is invalid.",
        );
    }
    let allowed = |c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{ff}');
    if !(1..=131_072).contains(&document.chars().count()) || !document.chars().all(allowed) {
        return refuse(
            "ValidationError",
            "The specified value for policyDocument is invalid.",
        );
    }
    // The parser also takes a document as IAM returns it, which IAM itself does not.
    let is_json = document.trim_start().starts_with('{');
    if !is_json || !PolicyDocument::parse(document).is_ok_and(|it| !it.is_empty()) {
        return refuse("MalformedPolicyDocument", "Syntax errors in policy.");
    }
    let others = role.policies.iter().filter(|(other, _)| *other != name);
    let documents = others.map(|(_, it)| it.as_str()).chain([document]);
    if documents
        .flat_map(str::chars)
        .filter(|c| !c.is_ascii_whitespace())
        .count()
        > ROLE_LIMIT
    {
        let message = format!(
            "Maximum policy size of {ROLE_LIMIT} bytes exceeded for role {}",
            role.id
        );
        return refuse("LimitExceeded", message);
    }
    Ok(())
}
