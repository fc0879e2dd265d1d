//! A user's crate outside the workspace, for tests and benchmarks of what happens at build time.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A package that depends on this checkout's `offload-rt`.
///
/// All projects share one target folder, so the compiler is built once for them.
pub struct Project {
    root: PathBuf,
    target: PathBuf,
}

/// What cargo printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
    pub succeeded: bool,
}

impl Project {
    /// An empty package in a folder under `scratch`, such as `CARGO_TARGET_TMPDIR`. `manifest` goes on from its
    /// dependency on `offload-rt`.
    pub fn new(scratch: &str, name: &str, edition: u32, manifest: &str) -> Project {
        // A space and a letter beyond ASCII, as in many a user's home.
        let projects = Path::new(scratch).join("Zoë's projects");
        let project = Project { root: projects.join(name), target: projects.join("target") };
        _ = fs::remove_dir_all(&project.root);
        let (checkout, runtime) = (Path::new(env!("CARGO_MANIFEST_DIR")), Project::dependency());
        project.write(
            "Cargo.lock",
            &fs::read_to_string(checkout.join("Cargo.lock")).expect("the checkout has a lock file"),
        );
        let package = format!("[package]\nname = {name:?}\nversion = \"0.1.0\"\nedition = \"{edition}\"");
        project.write("Cargo.toml", &format!("[workspace]\n{package}\n[dependencies]\n{runtime}\n{manifest}"));
        // Whatever LLVM the machine has must not matter, so one that fails comes first on the path.
        project.write("bin/llvm-config-22", "#!/bin/sh\nexit 1\n");
        fs::set_permissions(project.path("bin/llvm-config-22"), fs::Permissions::from_mode(0o755))
            .expect("the file is ours");
        project
    }

    /// The line of a manifest that names `offload-rt`.
    pub fn dependency() -> String {
        format!("offload-rt = {{ path = {:?} }}", concat!(env!("CARGO_MANIFEST_DIR"), "/offload-rt"))
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    /// Something that the dev profile has built.
    pub fn product(&self, file: &str) -> PathBuf {
        self.target.join("debug").join(file)
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.path(file);
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(path, text))
            .expect("the folder is writable");
    }

    /// Runs cargo with the CPU as the device and the log on. Panics if it fails.
    #[track_caller]
    pub fn cargo(&self, args: &[&str], variables: &[(&str, &str)]) -> Printed {
        let printed = self.try_cargo(args, variables);
        assert!(printed.succeeded, "cargo {args:?} failed\n{}\n{}", printed.stdout, printed.stderr);
        printed
    }

    /// Like [`cargo`](Project::cargo), for a command that may fail.
    pub fn try_cargo(&self, args: &[&str], variables: &[(&str, &str)]) -> Printed {
        let mut command = Command::new(env!("CARGO"));
        command.env("PATH", format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap_or_default()));
        command.args(["--offline", "--color=never"]).args(args).current_dir(&self.root);
        command
            .env("CARGO_TARGET_DIR", &self.target)
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env_remove("OFFLOAD_DUMP");
        command.envs([("OFFLOAD_STRICT", "1"), ("OFFLOAD_DEVICE", "cpu"), ("OFFLOAD_LOG", "1")]);
        let output = command.envs(variables.iter().copied()).output().expect("cargo can be started");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Printed { stdout, stderr, succeeded: output.status.success() }
    }
}
