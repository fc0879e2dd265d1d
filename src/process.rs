//! Runs part of a test in a process of its own, since a process loads its CUDA driver and reads its variables once.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

/// Holds the number of the [`Process`] that a child is to run, counted within its test.
const CHILD: &str = "OFFLOAD_TEST_CHILD";

/// Shows that the child did reach its body: a test binary also succeeds when no test matches.
const DONE: &str = "[the body of the child process returned]";

/// A closure to be run in a new process.
///
/// The test binary is started again for the calling test alone. There the test runs from its top, skips any earlier
/// `Process`, runs this one's closure and exits. So call this from the test's own thread, and not under a condition
/// that differs between the two processes.
///
/// ```no_run
/// use offload_rt::Gpu;
/// use offload_suite::Process;
///
/// Process::simulator().env("OFFLOAD_SIM_DEVICES", "2").run(|| assert_eq!(Gpu::count(), 2));
/// ```
#[must_use]
pub struct Process {
    has_driver: bool,
    counted: bool,
    variables: Vec<(String, String)>,
}

impl Process {
    /// A process whose CUDA driver is the simulator, with `OFFLOAD_DEVICE=gpu`.
    pub fn simulator() -> Process {
        Process { has_driver: true, ..Process::without_driver() }.env("OFFLOAD_DEVICE", "gpu")
    }

    /// A process that cannot load a CUDA driver, even if the machine has one.
    pub fn without_driver() -> Process {
        Process { has_driver: false, counted: false, variables: Vec::new() }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl ToString) -> Process {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    /// Has the simulator count, for [`Totals`](crate::Totals) and [`launches`](crate::launches).
    pub fn counted(self) -> Process {
        Process { counted: true, ..self }
    }

    /// Fails the test if `body` panics.
    #[track_caller]
    pub fn run(self, body: impl FnOnce()) {
        self.run_then(body, |_| ());
    }

    /// Like [`run`](Process::run), and then hands what the process wrote on stderr to `check`, in the parent.
    #[track_caller]
    pub fn run_then(self, body: impl FnOnce(), check: impl FnOnce(&str)) {
        thread_local!(static STARTED: Cell<usize> = const { Cell::new(0) });
        if is_gpu_only() {
            return;
        }
        let number = STARTED.replace(STARTED.get() + 1).to_string();
        match env::var(CHILD) {
            Ok(wanted) if wanted == number => {
                body();
                println!("{DONE}");
                std::process::exit(0);
            }
            Ok(_) => {}
            Err(_) => check(&self.spawn(&number)),
        }
    }

    #[track_caller]
    fn spawn(&self, number: &str) -> String {
        let thread = std::thread::current();
        let test = thread.name().expect("a Process must be run from the thread of a #[test]");
        let binary = env::current_exe().expect("the test binary has a path");
        let scratch = Scratch::new();
        for name in ["libcuda.so", "libcuda.so.1"] {
            let stand_in = scratch.0.join(name);
            // The loader gives up at a file that is no library, and does not go on to the system's.
            let made = if self.has_driver { link(&simulator(&binary), &stand_in) } else { fs::write(stand_in, "") };
            made.expect("the scratch folder is writable");
        }
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = [scratch.0.clone()].into_iter().chain(env::split_paths(&inherited));

        // A test for another processor starts as cargo has started this one.
        let runner = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", env::consts::ARCH.to_uppercase());
        let mut command = Command::new("env");
        command.args(env::var(runner).unwrap_or_default().split_whitespace()).arg(&binary);
        command.args([test, "--exact", "--nocapture", "--include-ignored"]).env(CHILD, number);
        command.env("LD_LIBRARY_PATH", env::join_paths(folders).expect("these paths were split or made here"));
        command.env_remove("OFFLOAD_DEVICE").env_remove("CUDA_VISIBLE_DEVICES");
        if self.counted {
            command.env(crate::counts::FILE, scratch.0.join("counts"));
        }
        let output = command.envs(self.variables.clone()).output().expect("the test binary can be started");

        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let (status, variables) = (output.status, &self.variables);
        assert!(status.success() && stdout.contains(DONE), "{status} with {variables:?}\n{stdout}\n{stderr}");
        stderr.into_owned()
    }
}

/// Whether this process exists only to run one [`Process`].
pub(crate) fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

/// Whether `OFFLOAD_TEST_GPU_ONLY=1` leaves out the CPU kernels and every [`Process`], to spare a GPU machine's time.
pub(crate) fn is_gpu_only() -> bool {
    env::var_os("OFFLOAD_TEST_GPU_ONLY").is_some_and(|value| value == "1")
}

/// Cargo builds the simulator as a dev-dependency, next to the test binaries.
fn simulator(test_binary: &Path) -> PathBuf {
    let library = test_binary.with_file_name("liboffload_sim.so");
    assert!(library.exists(), "{} has not been built", library.display());
    library
}

fn link(original: &Path, link: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(original, link);
    #[cfg(not(unix))]
    return fs::copy(original, link).map(drop);
}

/// A temporary folder. It lies outside `target/`, where a `libcuda.so` would shadow the real driver for `cargo run`.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Scratch {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        loop {
            let name = format!("offload-test-{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
            let path = env::temp_dir().join(name);
            match fs::create_dir(&path) {
                Ok(()) => return Scratch(path),
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                Err(error) => panic!("cannot create {}: {error}", path.display()),
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
