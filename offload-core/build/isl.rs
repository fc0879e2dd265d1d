//! Links the system's isl, or else builds it from the source that the crate `isl-rs` ships.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tinyjson::JsonValue;

use crate::toolchain::{loaded, output};

const LIBRARY: &str = "libisl.so.23";
/// The same as in `Cargo.toml`.
const SOURCE: &str = "=0.3.1";
const FROM_SOURCE: &str = "OFFLOAD_BUILD_ISL";

/// What isl's `configure` would find of any C compiler on Linux. Integers are imath's, which comes with it.
const CONFIGURATION: &str = "#define USE_IMATH_FOR_MP 1
#define USE_SMALL_INT_OPT 1
#define HAVE_DECL_FFS 1
#define HAVE_DECL_SNPRINTF 1
#define HAVE_DECL_STRCASECMP 1
#define HAVE_DECL_STRNCASECMP 1
#define HAVE___ATTRIBUTE__ 1
#include <isl_config_post.h>
";

/// The result differs between versions.
pub fn link() -> Result<PathBuf, String> {
    println!("cargo::rerun-if-env-changed={FROM_SOURCE}");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let is_asked = env::var_os(FROM_SOURCE).is_some_and(|value| !value.is_empty() && value != "0");
    let linked = match installed().filter(|_| !is_asked) {
        Some(library) => by_path(&library, &out).map(|()| library),
        None => from_source(&out).map(|()| SOURCE.into()),
    };
    linked.map_err(|cause| {
        format!(
            "the library isl is not installed, and could not be built: {cause}; install it (`libisl23` on Debian and \
             Ubuntu, `isl` on others) or run `cargo fetch`, then run `cargo clean -p offload-core`"
        )
    })
}

/// Where the dynamic loader finds it, or in gcc's own folder, as on Fedora. For what it lacks, gcc prints the bare name.
fn installed() -> Option<PathBuf> {
    let of_gcc = || Some(output(compiler().ok()?.arg(format!("-print-file-name={LIBRARY}"))).trim().into());
    let path = loaded(LIBRARY, LIBRARY).or_else(of_gcc).filter(|path| path.is_absolute())?;
    fs::canonicalize(path).ok()
}

/// With the C compiler that rustc links with, unless `CC` names one. conda's has no `cc` beside it.
fn c_build() -> cc::Build {
    let mut build = cc::Build::new();
    if let Some(linker) = env::var_os("RUSTC_LINKER").filter(|_| env::var_os("CC").is_none()) {
        build.compiler(linker);
    }
    build.opt_level(1).debug(false).warnings(false).cargo_warnings(false);
    build
}

fn compiler() -> Result<Command, String> {
    Ok(c_build().try_get_compiler().map_err(|error| error.to_string())?.to_command())
}

/// Has the macro load `library` by its whole path. The linker records the name that a library gives itself, so it is
/// shown an empty one that gives itself that path.
fn by_path(library: &Path, out: &Path) -> Result<(), String> {
    write(&out.join("stub.c"), "void isl_ctx_alloc(void) {}\n")?;
    let mut command = compiler()?;
    command.args(["-shared", "stub.c", "-o", "liboffload_isl.so", "-Xlinker", "-soname", "-Xlinker"]).arg(library);
    run(command.current_dir(out))?;
    println!("cargo::rustc-link-search=native={}\ncargo::rustc-link-lib=dylib=offload_isl", out.display());
    // This crate's own test binaries must find every function.
    println!("cargo::rerun-if-changed={0}\ncargo::rustc-link-arg={0}", library.display());
    Ok(())
}

/// Has cargo download `isl-rs` unless it has already, and finds isl in it. The crate is not built, since that needs autotools.
fn source(folder: &Path) -> Result<PathBuf, String> {
    let package = "[package]\nname = 'source'\nedition = '2021'\n[lib]\npath = 'none'";
    write(&folder.join("Cargo.toml"), &format!("[workspace]\n{package}\n[dependencies]\nisl-rs = '{SOURCE}'\n"))?;
    // Unlike `cargo vendor`, this does not wait for the build that is running.
    let metadata = |options: &[&str]| {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        run(cargo.args(["metadata", "--format-version=1", "--color=never"]).args(options).current_dir(folder))
    };
    let printed = metadata(&["--offline"]).or_else(|_| metadata(&[]))?;
    let metadata: JsonValue = printed.parse().map_err(|error| format!("cargo's answer is no JSON: {error}"))?;
    let packages = metadata["packages"].get::<Vec<_>>().into_iter().flatten();
    let manifests = packages.filter_map(|package: &JsonValue| package["manifest_path"].get::<String>());
    let mut folders = manifests.map(|manifest| Path::new(manifest).with_file_name("isl"));
    folders.find(|folder| folder.is_dir()).ok_or("`isl-rs` does not have it".to_owned())
}

fn from_source(out: &Path) -> Result<(), String> {
    let own = out.join("source");
    let isl = source(&own)?;
    write(&own.join("isl_config.h"), CONFIGURATION)?;
    write(&own.join("isl/stdint.h"), "#include <stdint.h>\n")?;
    write(&own.join("gitversion.h"), "#define GIT_HEAD_ID \"isl\"\n")?;

    let makefile = fs::read_to_string(isl.join("Makefile.am")).map_err(|error| error.to_string())?.replace("\\\n", " ");
    let lists = makefile.lines().filter(|line| {
        line.starts_with("libisl_la_SOURCES") || ["imath_wrap/imath.c", "sioimath.c"].iter().any(|it| line.contains(it))
    });
    let files = lists.flat_map(str::split_whitespace).filter(|file| file.ends_with(".c")).map(|file| isl.join(file));
    let (mut build, archiver) = (c_build(), run(compiler()?.arg("-print-prog-name=ar"))?);
    build
        .archiver(archiver.trim())
        .files(files)
        .includes([own, isl.clone(), isl.join("include"), isl.join("imath_wrap")])
        .std("gnu99");
    build.try_compile("offload_isl").map_err(|_| "the C compiler has failed".to_owned())
}

fn write(file: &Path, text: &str) -> Result<(), String> {
    let written = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(file, text));
    written.map_err(|error| format!("cannot write `{}`: {error}", file.display()))
}

/// What it prints. The error is the first that the program has printed.
fn run(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let done = command.output().map_err(|error| format!("cannot start `{program}`: {error}"))?;
    let printed = String::from_utf8_lossy(&done.stderr);
    let first = printed.lines().find(|line| line.contains("error")).unwrap_or("no reason is given");
    done.status
        .success()
        .then(|| String::from_utf8_lossy(&done.stdout).into())
        .ok_or(format!("`{program}` has failed ({first})"))
}
