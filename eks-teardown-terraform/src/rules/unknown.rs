//! `replaced-by-unknown`.

use super::{Context, listed};
use crate::{Chain, Finding, Rule, StepKind, trace::Explainer};

pub(super) fn finding<'a>(
    context: &Context<'a>,
    explainer: &mut Explainer<'_, 'a>,
    id: usize,
) -> Finding {
    let change = &context.plan.changes()[id];
    let (chains, inferred) = explainer.chains(id, &context.secrets().forcing_paths(&change.diff));
    let mut attributes: Vec<_> = chains.iter().map(Chain::attribute).collect();
    attributes.dedup();
    let message = format!(
        "It is replaced because {} {} unknown, {}only because a data source's read was put off. \
         The value may not change at all.",
        listed(&attributes),
        if attributes.len() == 1 { "is" } else { "are" },
        if inferred { "probably " } else { "" },
    );
    let mut remedies: Vec<_> = chains.iter().map(remedy).collect();
    remedies.sort();
    remedies.dedup();
    let mut finding = context.finding(Rule::ReplacedByUnknown, change, message, remedies.join(" "));
    finding.chains = chains;
    finding.inferred = inferred;
    finding
}

/// Aims at the first read, since the later ones are put off because of it.
fn remedy(chain: &Chain) -> String {
    let (mut cause, mut module, mut read) = (None, None, None);
    for step in chain.steps() {
        match step.kind() {
            StepKind::Change => cause = Some(step.address()),
            StepKind::DependsOn => module = Some(step.address()),
            StepKind::DeferredRead => {
                read = Some(step.address());
                break;
            }
            _ => {}
        }
    }
    let read = read.unwrap_or("the data source");
    match (module, cause) {
        (Some(module), _) => format!(
            "Remove `depends_on` from {module} and pass it a direct reference to what it needs, or \
             read {read} outside the module and pass the value in."
        ),
        (None, Some(cause)) => format!(
            "Use a direct reference to {cause} instead of {read}, or stop the data source from \
             depending on it."
        ),
        (None, None) => format!(
            "Use a direct reference to the resource instead of {read}, or remove what puts its \
             read off."
        ),
    }
}
