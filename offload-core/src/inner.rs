//! The inner run: the same rustc compiles the same crate again, with each candidate as a closure, to LLVM's bitcode.
//!
//! It happens once for a compilation, at the first attribute. If a candidate does not compile as a closure, it is left
//! out and rustc is run again.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Block, ItemFn};
use tinyjson::JsonValue;

use crate::bitcode::Program;
use crate::compilation::Compilation;
use crate::diagnostics::{native, position};
use crate::extent::Extent;
use crate::options::Instance;
use crate::outline::{self, loops::Loops};
use crate::tokens::{code, prepend, rt};

/// Names the folder through which the two runs talk. Only the inner run has it.
const FOLDER: &str = "OFFLOAD_INNER_RUN";
const MAX_RUNS: usize = 8;
/// In the place of a candidate's number: the whole function, and the instances that it lists.
const FUNCTION: usize = usize::MAX;
pub const INSTANCES: usize = usize::MAX - 1;

/// What the inner run has made of the crate.
pub struct Outcome {
    pub program: Program,
    /// rustc's objection to each candidate that is left out, by function and number.
    pub rejected: BTreeMap<(u64, usize), String>,
}

/// Tells a function from the others in both runs.
pub fn key(function: &ItemFn) -> u64 {
    let (mut hasher, name) = (DefaultHasher::new(), function.sig.ident.span());
    (
        native(name).map(|it| it.file()),
        position(name),
        function.sig.to_token_stream().to_string(),
        function.block.to_token_stream().to_string(),
    )
        .hash(&mut hasher);
    hasher.finish()
}

/// The folder, if this is the inner run. A rustc that another macro starts from there has other arguments.
pub fn folder() -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os(FOLDER)?);
    std::env::args_os().any(|arg| arg == folder.as_os_str()).then_some(folder)
}

/// The function in the inner run. It is compiled on its own, even if nothing calls it.
pub fn expand(mut function: ItemFn, instances: &[Instance], folder: &Path) -> TokenStream {
    if function.sig.constness.is_some() {
        crate::attributes::strip(&mut function.block);
        return function.into_token_stream();
    }
    let beside;
    (*function.block, beside) = body(&function, instances, folder);
    function.attrs.retain(|attr| !attr.path().is_ident("inline"));
    code!(#[inline(never)] #function #beside)
}

/// With the items that go beside the function.
fn body(function: &ItemFn, instances: &[Instance], folder: &Path) -> (Block, TokenStream) {
    let (key, rt) = (key(function), rt());
    let rejected = fs::read_to_string(folder.join("rejected")).unwrap_or_default();
    let is_wanted = |number: usize| !rejected.lines().any(|line| line == format!("{key} {number}"));
    let (mut body, outline) =
        outline::rewrite(function, &Loops::of(&function.block, Some(key)), &mut |number, parts| {
            let parts = is_wanted(number).then(parts)?;
            let (number, closure, original) = (number as u32, &parts.closure, &parts.original);
            let resumed = parts.resume(code!(#rt::root::<#key, #number, _, _, _>(&offload_key, #closure)));
            Some(code!(if #rt::is_root() { #resumed } else { #original }))
        });
    prepend(&mut body, code!(let offload_key = || ();));
    let mut lines = String::new();
    let whole = Extent { first: function.sig.fn_token.span, last: function.block.brace_token.span.close() };
    let (mut mentions, is_method) = crate::instances::mentions(function, instances);
    let listed = (!mentions.is_empty()).then(|| (INSTANCES, function.sig.ident.span().into()));
    if !is_wanted(INSTANCES) {
        mentions = TokenStream::new();
    } else if is_method {
        prepend(&mut body, std::mem::take(&mut mentions));
    }
    for (number, at) in
        outline.candidates.iter().map(|it| it.whole).enumerate().chain(listed).chain([(FUNCTION, whole)])
    {
        let (Some(first), Some(last)) = (native(at.first), native(at.last).map(|it| it.end())) else { continue };

        _ = writeln!(
            lines,
            "{key} {number} {} {} {} {} {}",
            first.line(),
            first.column(),
            last.line(),
            last.column(),
            first.file()
        );
    }
    _ = fs::File::options()
        .create(true)
        .append(true)
        .open(folder.join("candidates"))
        .and_then(|mut file| file.write_all(lines.as_bytes()));
    (body, mentions)
}

/// The error says why there is no outcome.
pub fn outcome(compilation: &Compilation) -> Result<Rc<Outcome>, String> {
    thread_local!(static OUTCOME: OnceCell<Result<Rc<Outcome>, String>> = const { OnceCell::new() });
    OUTCOME.with(|outcome| outcome.get_or_init(|| run(compilation).map(Rc::new)).clone())
}

/// A candidate or a whole function, with its place in the source.
struct Stretch {
    id: (u64, usize),
    file: String,
    range: [(usize, usize); 2],
}

/// One of rustc's errors, with each place that it mentions.
struct Error {
    message: String,
    is_mismatch: bool,
    places: Vec<(String, (usize, usize))>,
}

fn run(compilation: &Compilation) -> Result<Outcome, String> {
    let mut hasher = DefaultHasher::new();
    compilation.identity().hash(&mut hasher);
    let home = compilation.out_dir.clone().unwrap_or_else(std::env::temp_dir);
    let folder = std::path::absolute(home.join("offload").join(format!("crate-{:016x}", hasher.finish())))
        .map_err(|error| error.to_string())?;
    let write = |file: &str, text: &str| {
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(file), text));
        written.map_err(|error| format!("cannot write to `{}`: {error}", folder.display()))
    };
    let mut rejected = BTreeMap::new();
    for round in 1..=MAX_RUNS {
        let list = |ids: &mut dyn Iterator<Item = &(u64, usize)>| {
            String::from_iter(ids.map(|(key, number)| format!("{key} {number}\n")))
        };
        write("rejected", &list(&mut rejected.keys())).and_then(|()| write("candidates", ""))?;
        let Err(errors) = rustc(compilation, &folder, "llvm-bc")? else {
            let bitcode = fs::read(folder.join("inner.bc")).map_err(|error| error.to_string())?;
            _ = fs::remove_file(folder.join("inner.bc"));
            return Ok(Outcome { program: Program::load(&bitcode)?, rejected });
        };
        let stretches = Vec::from_iter(
            fs::read_to_string(folder.join("candidates")).unwrap_or_default().lines().filter_map(stretch),
        );
        let before = rejected.clone();
        for error in &errors {
            let culprits = culprits(error, &stretches, &before, round + 1 >= MAX_RUNS);
            rejected.extend(culprits.into_iter().map(|id| (id, error.message.clone())));
        }
        // The user's own mistake is not worth a run for each candidate around it.
        let is_the_users = rejected.len() == before.len()
            || round == 2
                && write("rejected", &list(&mut stretches.iter().map(|it| &it.id))).is_ok()
                && rustc(compilation, &folder, "metadata")?.is_err();
        if is_the_users {
            return Err(errors.first().map_or("rustc has failed".to_owned(), |error| error.message.clone()));
        }
    }
    Err("rustc rejects too many candidates".to_owned())
}

fn stretch(line: &str) -> Option<Stretch> {
    let mut words = line.splitn(7, ' ');
    let [key, number, a, b, c, d] = [(); 6].map(|()| words.next()?.parse::<usize>().ok());
    Some(Stretch { id: (key? as u64, number?), range: [(a?, b?), (c?, d?)], file: words.next()?.to_owned() })
}

/// The outermost candidate that an error touches, or all of them. If it touches none, the same among those of its function.
fn culprits(
    error: &Error,
    stretches: &[Stretch],
    rejected: &BTreeMap<(u64, usize), String>,
    all: bool,
) -> Vec<(u64, usize)> {
    let touched = |it: &&Stretch| {
        error.places.iter().any(|(file, at)| *file == it.file && (it.range[0]..=it.range[1]).contains(at))
    };
    let is_left = |it: &&Stretch| it.id.1 != FUNCTION && !rejected.contains_key(&it.id);
    let mut found = Vec::from_iter(stretches.iter().filter(is_left).filter(touched).map(|it| it.id));
    if found.is_empty() || all {
        let functions = Vec::from_iter(stretches.iter().filter(touched).map(|it| it.id.0));
        found = stretches.iter().filter(is_left).map(|it| it.id).filter(|id| functions.contains(&id.0)).collect();
    }
    // A candidate's number is above those within it.
    // Where a value's type differs between a candidate and its copy, those around it are not to blame.
    if error.is_mismatch {
        found.reverse();
    }
    let outermost = HashMap::<u64, usize>::from_iter(found.iter().copied());
    if all { found } else { outermost.into_iter().collect() }
}

/// The outer error is for a rustc that cannot be started.
fn rustc(compilation: &Compilation, folder: &Path, output: &str) -> Result<Result<(), Vec<Error>>, String> {
    let mut command = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    let switch = |on| if on { "on" } else { "off" };
    command
        .args(compilation.arguments_but_outputs())
        .env(FOLDER, folder)
        .env_remove("CARGO_MAKEFLAGS")
        .env_remove("MAKEFLAGS");
    // Below level 2, rustc leaves the generic functions that a dependency has compiled to that crate.
    command.args([
        "-Copt-level=2",
        "-Cno-prepopulate-passes",
        "-Ccodegen-units=1",
        "-Cdebuginfo=2",
        "-Clink-dead-code",
        "-Csymbol-mangling-version=v0",
    ]);
    command.args([
        "--cap-lints=allow",
        "--error-format=json",
        &format!("-Coverflow-checks={}", switch(compilation.overflow_checks)),
    ]);
    command.arg(format!("-Cdebug-assertions={}", switch(compilation.debug_assertions))).arg("--out-dir").arg(folder);
    // It also keeps rustc from inlining anything itself.
    command
        .arg("-C")
        .arg([std::ffi::OsStr::new("incremental="), folder.join("incremental").as_os_str()].join("".as_ref()));
    command.arg("--emit").arg([format!("{output}=").as_ref(), folder.join("inner.bc").as_os_str()].join("".as_ref()));
    let printed = command.output().map_err(|error| format!("cannot start rustc: {error}"))?;
    if printed.status.success() {
        return Ok(Ok(()));
    }
    let text = String::from_utf8_lossy(&printed.stderr);
    _ = fs::write(folder.join("errors.json"), &*text);
    Ok(Err(text.lines().filter_map(|line| error(&line.parse().ok()?)).collect()))
}

fn error(json: &JsonValue) -> Option<Error> {
    fn gather(json: &JsonValue, places: &mut Vec<(String, (usize, usize))>) {
        json.get::<Vec<JsonValue>>().into_iter().flatten().for_each(|item| gather(item, places));
        let Some(fields) = json.get::<HashMap<String, JsonValue>>() else { return };
        let number = |name| Some(*fields.get(name)?.get::<f64>()? as usize);
        let place = || {
            Some((fields.get("file_name")?.get::<String>()?.clone(), (number("line_start")?, number("column_start")?)))
        };
        places.extend(place());
        fields.values().for_each(|field| gather(field, places));
    }
    let text = |name| json.get::<HashMap<String, JsonValue>>()?.get(name)?.get::<String>().cloned();
    let mut error = Error {
        message: text("message").filter(|_| text("level").is_some_and(|level| level.starts_with("error")))?,
        is_mismatch: text("message").is_some_and(|it| it.contains("have incompatible types")),
        places: Vec::new(),
    };
    gather(json, &mut error.places);
    Some(error)
}
