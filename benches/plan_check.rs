//! Time and peak memory of the plan check, on generated plans.
//!
//! `cargo bench --bench plan_check [-- MEGABYTES...]`
//!
//! Each run reads a file, checks it and serializes the report, in a process of its own so that the
//! peak is that run's alone. CPU time and memory come from Linux's `/proc`.

use std::{
    env,
    error::Error,
    fs,
    io::{self, BufWriter},
    path::Path,
    process::Command,
    sync::LazyLock,
    time::Instant,
};

use eks_teardown_terraform::Checker;
use serde_json::{Value, json};

const RUNS: usize = 3;

/// The sections of a plan, each a list of JSON texts.
#[derive(Default)]
struct Plan {
    changes: Vec<String>,
    state: Vec<String>,
    blocks: Vec<String>,
    calls: Vec<String>,
    bytes: usize,
    findings: usize,
}

impl Plan {
    fn text(&mut self, value: &Value) -> String {
        let text = value.to_string();
        self.bytes += text.len() + 1;
        text
    }

    fn change(&mut self, address: &str, reason: Option<&str>, change: Value) {
        let mut parts = address.rsplit('.');
        let (name, kind) = (parts.next(), parts.next());
        let mode = if parts.next() == Some("data") {
            "data"
        } else {
            "managed"
        };
        let entry = self.text(&json!({
            "address": address, "mode": mode, "type": kind, "name": name,
            "change": change, "action_reason": reason,
        }));
        self.changes.push(entry);
    }

    fn read(&mut self, address: &str, reason: &str) {
        let change = json!({"actions": ["read"], "after": {}, "after_unknown": {"id": true}});
        self.change(address, Some(reason), change);
    }

    fn replace(&mut self, address: &str) {
        let change = json!({
            "actions": ["delete", "create"], "replace_paths": [["source"]],
            "before": {"id": "0123456789", "source": "old"}, "after": {},
            "after_unknown": {"id": true, "source": true},
            "before_sensitive": {}, "after_sensitive": {},
        });
        self.change(address, Some("replace_because_cannot_update"), change);
        self.findings += 1;
    }

    fn block(&mut self, address: &str, source: &str) {
        let block = self.text(&block(address, source));
        self.blocks.push(block);
    }

    /// Turning logging on defers `data.aws_eks_cluster.this`, which replaces one resource.
    fn with_a_finding() -> Self {
        let mut plan = Self::default();
        let update = json!({
            "actions": ["update"],
            "before": {"enabled_cluster_log_types": []}, "after": {"enabled_cluster_log_types": ["api"]},
        });
        plan.change("aws_eks_cluster.this", None, update);
        plan.read(
            "data.aws_eks_cluster.this",
            "read_because_dependency_pending",
        );
        plan.block("data.aws_eks_cluster.this", "aws_eks_cluster.this");
        plan.replace("aws_thing.n0");
        plan.block("aws_thing.n0", "data.aws_eks_cluster.this");
        plan
    }

    fn save(&self, path: &Path) -> io::Result<()> {
        let [changes, state, blocks, calls] =
            [&self.changes, &self.state, &self.blocks, &self.calls].map(|list| list.join(","));
        let plan = format!(
            r#"{{"format_version":"1.2","resource_changes":[{changes}],
            "prior_state":{{"values":{{"root_module":{{"resources":[{state}]}}}}}},
            "configuration":{{"root_module":{{"resources":[{blocks}],"module_calls":{{{calls}}}}}}}}}"#
        );
        fs::write(path, plan)
    }
}

fn reference(to: &str) -> Value {
    json!({"references": [format!("{to}.id"), to]})
}

fn block(address: &str, source: &str) -> Value {
    json!({"address": address, "expressions": {"source": reference(source)}, "schema_version": 0})
}

/// Copies of a plan that Terraform wrote, each as a module. Its records are of ordinary length;
/// those of the other shapes are pared down, so that several times as many fit in a megabyte.
fn real_modules(plan: &mut Plan, n: usize) {
    static SECTIONS: LazyLock<[String; 3]> = LazyLock::new(|| {
        let real =
            include_str!("../eks-teardown-terraform/tests/plans/log-toggle-cascade/plan.json");
        let real: Value = serde_json::from_str(real).expect("the saved plan is JSON");
        let items = |pointer| {
            let list = real
                .pointer(pointer)
                .expect("the saved plan has it")
                .to_string();
            list[1..list.len() - 1].to_owned()
        };
        [
            items("/resource_changes"),
            items("/prior_state/values/root_module/resources"),
            real["configuration"]["root_module"].to_string(),
        ]
    });
    let [changes, state, config] = &*SECTIONS;
    let moved = |text: &str| text.replace(r#""address":""#, &format!(r#""address":"module.m{n}."#));
    let sections = [
        (&mut plan.changes, moved(changes)),
        (&mut plan.state, moved(state)),
        (&mut plan.calls, format!(r#""m{n}":{{"module":{config}}}"#)),
    ];
    for (section, text) in sections {
        plan.bytes += text.len() + 1;
        section.push(text);
    }
    plan.findings += 2;
}

/// Many small resources that do not change, each with a secret of its own.
fn small_resources(plan: &mut Plan, n: usize) {
    let address = format!("aws_ssm_parameter.n{n}");
    let values =
        json!({"id": format!("/app/{n}"), "value": format!("secret-{n}-x"), "tags": {"team": "a"}});
    let mask = json!({"value": true, "tags": {}});
    let change = json!({
        "actions": ["no-op"], "before": values, "after": values, "after_unknown": {},
        "before_sensitive": mask, "after_sensitive": mask,
    });
    plan.change(&address, None, change);
    plan.block(&address, "aws_eks_cluster.this");
    let state = plan.text(&json!({"address": address, "values": values, "sensitive_values": mask}));
    plan.state.push(state);
}

/// One chain as long as the plan, in which every second link is a finding.
fn one_long_chain(plan: &mut Plan, n: usize) {
    let (read, replaced) = (format!("data.aws_thing.n{n}"), format!("aws_thing.n{n}"));
    plan.read(&read, "read_because_config_unknown");
    plan.block(&read, &format!("aws_thing.n{}", n - 1));
    plan.replace(&replaced);
    plan.block(&replaced, &read);
}

/// Modules that each pass the unknown value through an input, five reads and a local to ten resources.
fn many_modules(plan: &mut Plan, n: usize) {
    let mut blocks = Vec::new();
    let mut source = "var.cluster".to_owned();
    for step in 0..5 {
        let read = format!("data.aws_thing.n{step}");
        plan.read(
            &format!("module.m{n}.{read}"),
            "read_because_config_unknown",
        );
        blocks.push(block(&read, &source));
        source = read;
    }
    blocks.push(block("aws_thing.all", "local.source"));
    for key in 0..10 {
        plan.replace(&format!("module.m{n}.aws_thing.all[\"key-{key}\"]"));
    }
    let call = plan.text(&json!({
        "expressions": {"cluster": reference("data.aws_eks_cluster.this")},
        "module": {"resources": blocks},
    }));
    plan.calls.push(format!("\"m{n}\":{call}"));
}

fn proc_number(file: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/self/{file}")).ok()?;
    text.split_once(label)?
        .1
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

/// Prints the findings, wall seconds, CPU seconds and peak megabytes of one check.
fn measure(path: &str) -> Result<(), Box<dyn Error>> {
    let start = Instant::now();
    let report = Checker::new().check_file(path)?;
    serde_json::to_writer(BufWriter::new(io::sink()), &report)?;
    let findings = report.findings().len();
    drop(report);
    let wall = start.elapsed().as_secs_f64();
    let cpu = proc_number("schedstat", "").map_or(f64::NAN, |nanos| nanos / 1e9);
    let peak = proc_number("status", "VmHWM:").map_or(f64::NAN, |kib| kib * 1024.0 / 1e6);
    println!("{findings} {wall} {cpu} {peak}");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [flag, path] = &arguments[..]
        && flag == "--measure"
    {
        return measure(path);
    }
    let mut sizes: Vec<usize> = arguments.iter().filter_map(|it| it.parse().ok()).collect();
    if sizes.is_empty() {
        // `cargo test --benches` leaves `--bench` out, and only wants to see that this runs.
        let benchmarking = arguments.iter().any(|it| it == "--bench");
        sizes = if benchmarking {
            vec![10, 50, 100, 200]
        } else {
            vec![1]
        };
    }

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("plan.json");
    let shapes = [
        ("real modules", real_modules as fn(&mut Plan, usize)),
        ("small resources", small_resources),
        ("one long chain", one_long_chain),
        ("many modules", many_modules),
    ];
    println!(
        "| Shape | Size (MB) | Findings | Wall (s) | CPU (s) | Peak (MB) |\n|---|---|---|---|---|---|"
    );
    for (shape, grow) in shapes {
        for &size in &sizes {
            let mut plan = Plan::with_a_finding();
            for n in 1.. {
                grow(&mut plan, n);
                if plan.bytes >= size * 1_000_000 {
                    break;
                }
            }
            plan.save(&path)?;
            let mut runs = Vec::new();
            for _ in 0..RUNS {
                let output = Command::new(env::current_exe()?)
                    .arg("--measure")
                    .arg(&path)
                    .output()?;
                assert!(
                    output.status.success(),
                    "{}",
                    String::from_utf8_lossy(&output.stderr)
                );
                let figures = String::from_utf8(output.stdout)?;
                runs.push(
                    figures
                        .split_whitespace()
                        .map(str::parse)
                        .collect::<Result<Vec<f64>, _>>()?,
                );
            }
            let [findings, wall, cpu, peak] = [0, 1, 2, 3].map(|column| {
                runs.sort_by(|left, right| left[column].total_cmp(&right[column]));
                runs[RUNS / 2][column]
            });
            assert_eq!(findings as usize, plan.findings, "{shape}");
            println!("| {shape} | {size} | {findings} | {wall:.2} | {cpu:.2} | {peak:.0} |");
        }
    }
    Ok(())
}
