//! Finds the programs that tests run, installing them on first use.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

/// The path of a program that `scripts/install-tools` provides: `tofu`, `moto_server`, `aws`,
/// `etcd`, `kube-apiserver` or `shellcheck`.
///
/// If the program is missing, this runs the script, at most once per process.
///
/// # Panics
///
/// If the script fails, with its output, or if it does not provide `name`.
pub fn tool(name: &str) -> PathBuf {
    static INSTALLED: OnceLock<Result<(), String>> = OnceLock::new();

    let folder = folder();
    let program = folder.join("bin").join(name);
    if !program.is_file() {
        if let Err(cause) = INSTALLED.get_or_init(|| install(&folder)) {
            panic!("this test needs `{name}`, and scripts/install-tools failed: {cause}");
        }
        assert!(
            program.is_file(),
            "scripts/install-tools does not provide `{name}`: {} is missing",
            program.display()
        );
    }
    program
}

/// The same choice as the script makes, where an empty variable counts as unset.
fn folder() -> PathBuf {
    let var = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let folder = var("EKS_TEARDOWN_TOOLS").unwrap_or_else(|| {
        var("XDG_CACHE_HOME")
            .or_else(|| Some(var("HOME")?.join(".cache")))
            .expect("set EKS_TEARDOWN_TOOLS or HOME, so that the test tools have a folder")
            .join("eks-teardown/tools")
    });
    path::absolute(folder).expect("the working directory should exist")
}

fn install(folder: &Path) -> Result<(), String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/install-tools");
    let output = Command::new(&script)
        .env("EKS_TEARDOWN_TOOLS", folder)
        .output()
        .map_err(|error| format!("cannot run {}: {error}", script.display()))?;
    if output.status.success() {
        Ok(())
    } else {
        let said = String::from_utf8_lossy(&output.stderr);
        Err(format!("{}\n{said}", output.status))
    }
}
