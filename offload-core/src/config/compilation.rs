//! What the compiler's command line says about the crate.

use std::path::{Path, PathBuf};

use super::Processor;

/// One run of rustc, clippy-driver or rustdoc.
#[derive(Clone, Debug)]
pub struct Compilation {
    /// `None` when the source comes from standard input, as a doctest's may.
    pub root: Option<PathBuf>,
    pub crate_name: Option<String>,
    /// The `-C metadata` flags, by which cargo tells crates of one name apart.
    metadata: Vec<String>,
    /// Where cargo has the crate built.
    pub out_dir: Option<PathBuf>,

    /// `None` is the host.
    pub target: Option<String>,

    /// False under `cargo check`, clippy and rustdoc.
    pub emits_code: bool,
    pub overflow_checks: bool,
    pub debug_assertions: bool,

    options: Vec<(String, String)>,
}

/// The long options that take no value. Every other one does.
const SWITCHES: &str = "--test --verbose --help --version --document-private-items --document-hidden-items --no-run \
    --no-capture --nocapture --enable-index-page --generate-link-to-definition --show-type-layout --show-coverage \
    --sort-modules-by-appearance --markdown-no-toc --scrape-tests --check --generate-macro-expansion --rustc";

const OUTPUT_OPTIONS: &str = "--emit --out-dir -o --error-format --json --color --diagnostic-width --cap-lints --print \
    -Cincremental -Copt-level -Cdebuginfo -Clto -Cembed-bitcode -Clinker-plugin-lto -Ccodegen-units -Cextra-filename \
    -Csplit-debuginfo -Cstrip -Csymbol-mangling-version -Cinstrument-coverage -Cprofile-generate -Cprofile-use -Cllvm-args \
    -Cpasses -Csave-temps -Cremark -Cdebug-assertions -Coverflow-checks";

impl Compilation {
    /// `None` when this process is not a compiler: an editor's macro server, say.
    pub fn current() -> Option<Compilation> {
        Compilation::from_args(std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()))
    }

    /// Reads a command line, the program's name first.
    pub fn from_args(args: impl IntoIterator<Item = impl Into<String>>) -> Option<Compilation> {
        let mut args = args.into_iter().map(Into::into);
        let program = args.next()?;
        let mut args = expand_files(args)?;
        let is_rustdoc = stem(&program).starts_with("rustdoc");
        let is_rustc = stem(&program).starts_with("rustc") || stem(&program) == "clippy-driver";
        (is_rustdoc || is_rustc || args.iter().any(|arg| arg == "--crate-name")).then_some(())?;
        // As a wrapper, a driver gets rustc's path first.
        if args.first().is_some_and(|first| stem(first) == "rustc" && !first.ends_with(".rs")) {
            args.remove(0);
        }
        Some(Compilation::from_options(is_rustdoc, &split_options(args)))
    }

    fn from_options(is_rustdoc: bool, options: &[(String, String)]) -> Compilation {
        let all = |name: &'static str| options.iter().filter(move |(key, _)| key == name).map(|(_, value)| &**value);
        let last = |name| all(name).next_back();
        let switch = |name| last(name).map(is_on);

        let debug_assertions = switch("-Cdebug-assertions").unwrap_or(matches!(last("-Copt-level"), None | Some("0")));
        let mut outputs = all("--emit").flat_map(|list| list.split(',')).peekable();
        let is_code = |output: &str| !matches!(output.split('=').next(), Some("metadata" | "dep-info"));
        let emits_code = !is_rustdoc && (outputs.peek().is_none() || outputs.any(is_code));

        Compilation {
            root: last("").filter(|input| *input != "-").map(PathBuf::from),
            crate_name: last("--crate-name").map(Into::into),
            metadata: all("-Cmetadata").map(Into::into).collect(),
            out_dir: last("--out-dir").map(PathBuf::from),

            target: last("--target").map(Into::into),

            emits_code,
            overflow_checks: switch("-Coverflow-checks").unwrap_or(debug_assertions),
            debug_assertions,
            options: options.to_vec(),
        }
    }

    /// The command line without what says how to generate code and where to put it. What the crate means stays the same.
    pub fn arguments_but_outputs(&self) -> Vec<String> {
        let kept = self.options.iter().filter(|(name, _)| !OUTPUT_OPTIONS.split_whitespace().any(|it| it == name));
        let spelled = kept.map(|(name, value)| match (&**name, &**value) {
            ("", only) | (only, "") if !name.starts_with("--") || SWITCHES.contains(only) => vec![only.to_owned()],
            _ if name.starts_with("-C") => vec![format!("{name}={value}")],
            _ => vec![name.clone(), value.clone()],
        });
        spelled.flatten().collect()
    }

    /// The value of an option such as `-Copt-level`.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().rfind(|it| it.0 == name).map(|it| &*it.1)
    }

    /// The name and the file of each crate that it may use.
    pub fn externs(&self) -> impl Iterator<Item = (&str, &Path)> {
        let all = self.options.iter().filter(|it| it.0 == "--extern").filter_map(|it| it.1.split_once('='));
        all.map(|(name, file)| (name.rsplit(':').next().unwrap_or(name), Path::new(file)))
    }

    /// Where the crates that those depend on are.
    pub fn dependency_folders(&self) -> impl Iterator<Item = &str> {
        self.options.iter().filter(|it| it.0 == "-L").filter_map(|it| it.1.strip_prefix("dependency="))
    }

    /// Differs between any two crates that can be linked together.
    pub fn identity(&self) -> String {
        format!("{:?} {:?}", self.crate_name.as_deref().or(self.root.as_deref().and_then(Path::to_str)), self.metadata)
    }

    /// `None` if the target has no kernels. The build script has examined the host.
    pub fn processor(&self) -> Option<Processor> {
        let arch = match self.target.as_deref().map(|triple| Vec::from_iter(triple.split('-'))).as_deref() {
            None => std::env::consts::ARCH,
            Some(&[arch, .., "linux", "gnu" | "musl"]) => arch,
            Some(_) => return None,
        };
        [("x86_64", Processor::X86), ("aarch64", Processor::Arm)].into_iter().find(|it| it.0 == arch).map(|it| it.1)
    }
}

/// The value of a switch.
pub fn is_on(value: &str) -> bool {
    !matches!(value, "n" | "no" | "off" | "false")
}

fn stem(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// Replaces each `@file` by its lines. As in rustc, these are not expanded again.
fn expand_files(args: impl Iterator<Item = String>) -> Option<Vec<String>> {
    let mut expanded = Vec::new();
    for arg in args {
        match arg.strip_prefix('@') {
            Some(path) => expanded.extend(std::fs::read_to_string(path).ok()?.lines().map(String::from)),
            None => expanded.push(arg),
        }
    }
    Some(expanded)
}

/// Each option in one spelling, with its value. A codegen option is named like `-Copt-level`, and the input `""`.
fn split_options(args: Vec<String>) -> Vec<(String, String)> {
    let mut options = Vec::new();
    let mut push = |name: &str, value: &str| {
        options.push(if name == "-C" || name == "--codegen" {
            let (key, value) = value.split_once('=').unwrap_or((value, ""));
            (format!("-C{}", key.replace('_', "-")), value.to_owned())
        } else {
            (name.to_owned(), value.to_owned())
        })
    };
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        if arg == "--" {
            args.by_ref().for_each(|input| push("", &input));
        } else if arg.starts_with("--") {
            match arg.split_once('=') {
                Some((name, value)) => push(name, value),
                None if SWITCHES.split_whitespace().any(|switch| switch == arg) => push(&arg, ""),
                None => push(&arg, &args.next().unwrap_or_default()),
            }
        } else if arg.starts_with('-') && arg != "-" {
            // Short switches can be joined, and the first option that takes a value ends the run: `-gOCpanic=abort`.
            for (at, letter) in arg.char_indices().skip(1) {
                match letter {
                    'O' => push("-C", "opt-level=3"),
                    'g' => push("-C", "debuginfo=2"),
                    'v' | 'V' | 'h' => {}
                    _ => {
                        let joined = &arg[at + letter.len_utf8()..];
                        let value = if joined.is_empty() { args.next().unwrap_or_default() } else { joined.into() };
                        push(&format!("-{letter}"), &value);
                        break;
                    }
                }
            }
        } else {
            push("", &arg);
        }
    }
    options
}
