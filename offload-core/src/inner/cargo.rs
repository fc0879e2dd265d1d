//! How cargo has compiled the crates that this one depends on.
//!
//! Features, profiles, build scripts and flags all have a say in that, so cargo is asked: the command that is running is
//! run again in a folder of its own, with a wrapper in rustc's place that only writes down its arguments.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::config::compilation::Compilation;

/// The commands that do nothing unless their build succeeds, which the wrapper sees to.
const COMMANDS: [&str; 9] = ["build", "b", "run", "r", "test", "t", "bench", "rustc", "install"];

/// A build script is not run again. Its stand-in repeats what it has said, if it has run yet.
const WRAPPER: &str = r#"#!/bin/sh
for arg; do
    case $previous in --crate-name) name=$arg ;; --out-dir) out=$arg ;; esac
    case $arg in extra-filename=*) extra=${arg#*=} ;; esac
    previous=$arg
done
case $name$extra in
"$name") exec "$@" ;;
*"$OFFLOAD_LAST") exit 1 ;;
build_script_*)
    echo '#!/bin/sh
cat "$OFFLOAD_REAL${OUT_DIR#"$OFFLOAD_SIDE"}/../output" || echo cargo:rustc-env=OFFLOAD_UNKNOWN=1' >"$out/$name$extra"
    chmod +x "$out/$name$extra" ;;
*)
    printf '%s\0' "$(pwd -P)" "$@" >"$OFFLOAD_SIDE/$name$extra.arguments"
    cat /proc/$$/environ >"$OFFLOAD_SIDE/$name$extra.environment" ;;
esac
"#;

/// One run of rustc.
pub struct Unit {
    pub compilation: Compilation,
    pub folder: PathBuf,
    pub environment: Vec<(String, String)>,
}

fn words(path: impl AsRef<Path>) -> Option<Vec<OsString>> {
    let bytes = fs::read(path).ok()?;
    Some(bytes.strip_suffix(b"\0")?.split(|&byte| byte == 0).map(|word| OsString::from_vec(word.to_vec())).collect())
}

fn variables(words: impl IntoIterator<Item = String>) -> Vec<(String, String)> {
    words
        .into_iter()
        .filter_map(|it| it.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())))
        .collect()
}

/// The folder in `/proc` of the cargo that holds a lock in the target folder. Under sccache it is no ancestor of rustc.
fn running_cargo(target: &Path) -> Option<PathBuf> {
    let (cargo, target) = (fs::canonicalize(std::env::var_os("CARGO")?).ok()?, fs::canonicalize(target).ok()?);
    let is_lock = |file: PathBuf| file.starts_with(&target) && file.to_string_lossy().ends_with("lock");
    let holds_lock = |process: &PathBuf| {
        let mut files = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
        fs::read_link(process.join("exe")).is_ok_and(|it| it == cargo)
            && files.any(|it| fs::read_link(it.path()).is_ok_and(is_lock))
    };
    // Another cargo may be waiting for that lock.
    let parent = PathBuf::from(format!("/proc/{}", std::os::unix::process::parent_id()));
    [parent].into_iter().chain(fs::read_dir("/proc").ok()?.flatten().map(|it| it.path())).find(holds_lock)
}

/// Cargo's arguments with another target folder, and without those for the program.
fn redirected(arguments: Vec<OsString>, side: &Path) -> Option<Vec<OsString>> {
    let mut all = Vec::from_iter(arguments.into_iter().skip(1).take_while(|it| it != "--"));
    if let Some(at) = all.iter().position(|it| it == "--target-dir") {
        all.drain(at..all.len().min(at + 2));
    }
    all.retain(|it| !it.as_encoded_bytes().starts_with(b"--target-dir="));
    let is_value = |at: usize| at > 0 && ["--config", "--color", "-Z", "-C"].iter().any(|it| all[at - 1] == *it);
    let at = (0..all.len()).find(|&at| !all[at].as_encoded_bytes().starts_with(b"-") && !is_value(at))?;
    // A setting on the command line could lead it back to the folder that is locked.
    let moves_builds = all.iter().any(|it| it.to_string_lossy().contains("build-dir"));
    (COMMANDS.iter().any(|it| all[at] == *it) && !moves_builds).then_some(())?;
    all.splice(at + 1..at + 1, ["--target-dir".into(), side.into()]);
    Some(all)
}

/// By the stem of their files, such as `ndarray-0123456789abcdef`. `side` is used and removed.
pub fn units(own: &Compilation, side: &Path) -> Option<BTreeMap<String, Unit>> {
    _ = fs::remove_dir_all(side);
    // The environment may hold secrets.
    fs::DirBuilder::new().recursive(true).mode(0o700).create(side).ok()?;
    let units = recorded(own, side);
    _ = fs::remove_dir_all(side);
    units
}

fn recorded(own: &Compilation, side: &Path) -> Option<BTreeMap<String, Unit>> {
    let real = own.out_dir.as_ref()?.ancestors().nth(2 + usize::from(own.target.is_some()))?;
    let (process, wrapper) = (running_cargo(real)?, side.join("wrapper"));
    fs::write(&wrapper, WRAPPER)
        .and_then(|()| fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700)))
        .ok()?;
    let environment = words(process.join("environ"))?.into_iter().filter_map(|it| it.into_string().ok());
    let mut cargo = Command::new(fs::read_link(process.join("exe")).ok()?);
    cargo.args(redirected(words(process.join("cmdline"))?, side)?).current_dir(process.join("cwd"));
    cargo.env_clear().envs(variables(environment)).env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS");
    cargo.envs([
        ("RUSTC_WRAPPER", &*wrapper),
        ("CARGO_BUILD_BUILD_DIR", side),
        ("OFFLOAD_SIDE", side),
        ("OFFLOAD_REAL", real),
    ]);
    cargo.env("OFFLOAD_LAST", own.option("-Cextra-filename")?).env("CARGO_NET_OFFLINE", "true");
    cargo.stdin(Stdio::null()).output().ok()?;

    let (from, to) = (side.to_str()?, real.to_str()?);
    let texts = |path: PathBuf| {
        words(path)?.into_iter().map(|it| Some(it.to_str()?.replace(from, to))).collect::<Option<Vec<_>>>()
    };
    let unit = |path: PathBuf| {
        let stem = path.file_name()?.to_str()?.strip_suffix(".arguments")?.to_owned();
        let environment = words(path.with_extension("environment"))?.into_iter();
        let environment = variables(environment.filter_map(|it| Some(it.to_str()?.replace(from, to))));
        let arguments = texts(path)?;
        let (folder, arguments) = arguments.split_first()?;
        let compilation = Compilation::from_args(arguments.iter().cloned())?;
        let is_known = environment.iter().all(|it| it.0 != "OFFLOAD_UNKNOWN");
        is_known.then(|| (stem, Unit { compilation, folder: folder.into(), environment }))
    };
    Some(fs::read_dir(side).ok()?.flatten().filter_map(|it| unit(it.path())).collect())
}
