//! The library's advice names its setters, and here they become flags.

use eks_teardown::Error;

const SETTERS: [(&str, &str); 5] = [
    ("allow_unmanaged_pods", "--allow-unmanaged-pods"),
    ("allow_local_data", "--allow-local-data"),
    ("allow_without_kubernetes", "--allow-without-kubernetes"),
    ("created_before", "--created-before"),
    ("delete_configured", "--delete-configured-logs"),
];

pub(super) fn as_flags(text: &str) -> String {
    (SETTERS.iter()).fold(text.to_owned(), |text, (setter, flag)| {
        text.replace(setter, flag)
    })
}

pub(super) fn reworded(error: Error) -> Error {
    match error.advice().map(as_flags) {
        Some(advice) => error.with_advice(advice),
        None => error,
    }
}
