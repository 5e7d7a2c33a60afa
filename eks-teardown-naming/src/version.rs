//! Orders Kubernetes versions and AMI releases.

/// The parts of a dotted number such as `1.34`.
pub(crate) fn numbers(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

/// Whether `desired` is known to come before `live`.
///
/// A release is a dotted number, a hyphen, and a date (`1.34.1-20251103`, or `1.34-2025.11.14` on
/// Windows) or a commit (`1.50.0-80378023` on Bottlerocket). Commits have no order, but two
/// Bottlerocket releases differ in their number.
pub(crate) fn is_older(desired: &str, live: &str) -> bool {
    fn order(text: &str) -> Option<(Vec<u32>, Option<Vec<u32>>)> {
        let (number, date) = text.split_once('-').unwrap_or((text, ""));
        Some((numbers(number)?, numbers(date)))
    }
    match (order(desired), order(live)) {
        (Some((desired, Some(desired_date))), Some((live, Some(live_date)))) => {
            (desired, desired_date) < (live, live_date)
        }
        (Some((desired, _)), Some((live, _))) => desired < live,
        _ => false,
    }
}
