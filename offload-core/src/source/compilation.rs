//! What the compiler's command line says about the crate.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edition {
    E2015,
    E2018,
    E2021,
    /// Or a later one.
    E2024,
}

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
    pub edition: Edition,
    /// `None` is the host.
    pub target: Option<String>,
    /// The names given to `--extern`.
    pub externs: BTreeSet<String>,
    /// False under `cargo check`, clippy and rustdoc.
    pub emits_code: bool,
    pub overflow_checks: bool,
    pub debug_assertions: bool,
    /// The `--cfg` flags, and the options that other flags imply.
    pub(super) cfgs: BTreeSet<(String, Option<String>)>,
    options: Vec<(String, String)>,
    /// Whether `target-cpu` or `target-feature` moves the processor's features from the target's baseline.
    pub(super) custom_features: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Rustc,
    Clippy,
    Rustdoc,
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
        let tool = match stem(&program) {
            "clippy-driver" => Tool::Clippy,
            name if name.starts_with("rustdoc") => Tool::Rustdoc,
            name if name.starts_with("rustc") || args.iter().any(|arg| arg == "--crate-name") => Tool::Rustc,
            _ => return None,
        };
        // As a wrapper, a driver gets rustc's path first.
        if args.first().is_some_and(|first| stem(first) == "rustc" && !first.ends_with(".rs")) {
            args.remove(0);
        }
        Some(Compilation::from_options(tool, &split_options(args)))
    }

    fn from_options(tool: Tool, options: &[(String, String)]) -> Compilation {
        let all = |name: &'static str| options.iter().filter(move |(key, _)| key == name).map(|(_, value)| &**value);
        let last = |name| all(name).next_back();
        let switch = |name| last(name).map(|value| !matches!(value, "n" | "no" | "off" | "false"));

        let debug_assertions = switch("-Cdebug-assertions").unwrap_or(matches!(last("-Copt-level"), None | Some("0")));
        let mut outputs = all("--emit").flat_map(|list| list.split(',')).peekable();
        let is_code = |output: &str| !matches!(output.split('=').next(), Some("metadata" | "dep-info"));
        let emits_code = tool != Tool::Rustdoc && (outputs.peek().is_none() || outputs.any(is_code));

        let mut cfgs: BTreeSet<_> = all("--cfg").map(parse_cfg).collect();
        let implied = [
            ("debug_assertions", debug_assertions),
            ("test", tool != Tool::Rustdoc && last("--test").is_some()),
            ("clippy", tool == Tool::Clippy),
            ("doc", tool == Tool::Rustdoc),
            ("doctest", tool == Tool::Rustdoc && last("--test").is_some()),
            ("proc_macro", all("--crate-type").any(|kind| kind == "proc-macro")),
        ];
        cfgs.extend(implied.iter().filter(|(_, on)| *on).map(|(name, _)| (name.to_string(), None)));
        cfgs.insert(("panic".into(), Some(last("-Cpanic").unwrap_or("unwind").into())));

        // An `--extern` is `[options:]name[=path]`.
        let extern_name = |spec: &str| Some(spec.split('=').next()?.rsplit(':').next()?.to_owned());
        Compilation {
            root: last("").filter(|input| *input != "-").map(PathBuf::from),
            crate_name: last("--crate-name").map(Into::into),
            metadata: all("-Cmetadata").map(Into::into).collect(),
            out_dir: last("--out-dir").map(PathBuf::from),
            edition: match last("--edition") {
                None | Some("2015") => Edition::E2015,
                Some("2018") => Edition::E2018,
                Some("2021") => Edition::E2021,
                Some(_) => Edition::E2024,
            },
            target: last("--target").map(Into::into),
            externs: all("--extern").filter_map(extern_name).collect(),
            emits_code,
            overflow_checks: switch("-Coverflow-checks").unwrap_or(debug_assertions),
            debug_assertions,
            cfgs,
            options: options.to_vec(),
            custom_features: last("-Ctarget-cpu").or(last("-Ctarget-feature")).is_some(),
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

    /// Differs between any two crates that can be linked together.
    pub fn identity(&self) -> String {
        format!("{:?} {:?}", self.crate_name, self.metadata)
    }

    /// Whether the crate is built for the processor and operating system that the macro runs on.
    pub fn targets_host(&self) -> bool {
        use std::env::consts::{ARCH, OS};
        self.target.as_deref().is_none_or(|triple| {
            let parts: Vec<_> = triple.split('-').collect();
            parts[0] == ARCH && parts.contains(&OS) && matches!(parts.last(), Some(&("gnu" | "musl" | "msvc")))
        })
    }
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
                    'g' | 'v' | 'V' | 'h' => {}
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

fn parse_cfg(flag: &str) -> (String, Option<String>) {
    let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
    (name.trim().trim_start_matches("r#").to_owned(), value.and_then(|value| super::text::string_value(value.trim())))
}
