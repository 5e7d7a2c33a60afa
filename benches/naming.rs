//! How long it takes to name a node group, and to compare two.

use std::hint::black_box;

use criterion::Criterion;
use eks_teardown::naming::{NodeGroupSpec, compare, name};

fn main() {
    let spec = NodeGroupSpec::new()
        .with_ami_type("AL2023_x86_64_STANDARD")
        .with_node_role("arn:aws:iam::111122223333:role/platform-eks-nodes")
        .with_instance_types(["m7i.large", "m6i.large", "m5.large"])
        .with_subnets([
            "subnet-0c3f1a9b7d2e4f601",
            "subnet-0a81b2c3d4e5f6a72",
            "subnet-0b5d6e7f8091a2b33",
        ])
        .with_labels([("team", "web")])
        .with_revision(2);
    let long_base = "Équipe_Données ".repeat(5);
    let relabelled = spec.clone().with_labels([("team", "data")]);

    let mut criterion = Criterion::default().configure_from_args();
    for (id, base) in [
        ("name/typical", "web-workers"),
        ("name/long_unicode_base", &long_base),
    ] {
        criterion.bench_function(id, |bencher| {
            bencher.iter(|| name(black_box(base), black_box(&spec)).expect("the spec is complete"));
        });
    }
    criterion.bench_function("compare/in_place", |bencher| {
        bencher.iter(|| {
            compare(black_box(&spec), black_box(&relabelled)).expect("both specs are valid")
        });
    });
    criterion.final_summary();
}
