//! Damaged input gives a report or an error, never a panic. The seeds are fixed.

use eks_teardown_terraform::Checker;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::build::saved;

const PLANS: [&str; 4] = [
    "opentofu-shapes",
    "module-depends-on",
    "fixed-name-collision",
    "destroy",
];
const CASES: u64 = 400;

/// Checks a damaged plan for each seed, and makes sure that both outcomes were met.
fn survives(damaged: impl Fn(usize, &mut Rng) -> Vec<u8>) {
    let mut reports = 0;
    for seed in 0..CASES {
        let input = damaged(seed as usize % PLANS.len(), &mut Rng::with_seed(seed));
        let outcome = std::panic::catch_unwind(|| match Checker::new().check(&input[..]) {
            Ok(report) => Ok((report.to_string(), json!(report))),
            Err(error) => Err(error.to_string()),
        });
        reports += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")).is_ok());
    }
    assert!((CASES / 10..CASES).contains(&reports), "{reports} reports");
}

#[test]
fn damaged_bytes() {
    let plans = PLANS.map(|name| saved(name, "plan.json").into_bytes());
    survives(|plan, random| {
        let mut bytes = plans[plan].clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            match random.u8(..8) {
                0 => bytes.truncate(at + 1),
                1 => bytes[at] = random.u8(..),
                2 => _ = bytes.splice(at..at, *br"\ud800"),
                3 if at > 0 => _ = bytes.drain(at..bytes.len().min(at + random.usize(..40))),
                _ => bytes.insert(at, random.choice(*b"[]{}\"\\.,:0e").unwrap()),
            }
        }
        bytes
    });
}

/// Keeps the JSON valid, so that the damage gets past the parser.
fn damage(value: &mut Value, random: &mut Rng, odds: u32) {
    let pieces = [
        "[", "]", "\"", "\\", ".", "é", "module.", "data.", "local.", "\\u12", "[0]",
    ];
    match value {
        Value::String(text) if random.u32(..odds / 10) == 0 => {
            let at = text.floor_char_boundary(random.usize(..=text.len()));
            match random.choice(pieces).filter(|_| random.bool()) {
                Some(piece) => text.insert_str(at, piece),
                None => text.truncate(at),
            }
        }
        _ if random.u32(..odds) == 0 => {
            let others = [
                json!(null),
                json!(true),
                json!(-1),
                json!(""),
                json!([]),
                json!({}),
                json!([[]]),
                json!([value]),
            ];
            *value = random.choice(others).unwrap();
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| damage(item, random, odds));
            if random.u32(..odds / 10) == 0 {
                items.extend(items.first().cloned());
                random.shuffle(items);
            }
        }
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| damage(field, random, odds)),
        _ => {}
    }
}

#[test]
fn damaged_structure() {
    let plans = PLANS.map(|name| serde_json::from_str::<Value>(&saved(name, "plan.json")).unwrap());
    survives(|plan, random| {
        let mut plan = plans[plan].clone();
        let odds = random.u32(50..1000);
        damage(&mut plan, random, odds);
        plan.to_string().into()
    });
}
