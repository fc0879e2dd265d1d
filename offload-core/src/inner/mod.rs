//! The inner run: the same rustc compiles the same crate again, with each candidate as a closure, to LLVM's bitcode.
//!
//! It happens once for a compilation, at the first attribute. If a candidate does not compile as a closure, it is left
//! out and rustc is run again.

mod blame;
mod cargo;
mod expansion;
mod libraries;
mod witness;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::SystemTime;

use quote::ToTokens;
use syn::ItemFn;

use crate::bitcode::{Bitcode, Root};
use crate::config::compilation::Compilation;
use crate::syntax::diagnostics::{native, position};
use blame::{Error, culprits, error, stretch};
pub use expansion::expand;
use libraries::Libraries;
use witness::Witness;

/// Names the folder through which the two runs talk. Only the inner run has it.
const FOLDER: &str = "OFFLOAD_INNER_RUN";
/// Is set while another crate is compiled for its plain functions.
const PLAIN: &str = "OFFLOAD_PLAIN_RUN";
const MAX_RUNS: usize = 8;
/// In the place of a candidate's number: the whole function, and the instances that it lists.
const FUNCTION: usize = usize::MAX;
pub const INSTANCES: usize = usize::MAX - 1;

/// What the inner run has made of the crate.
pub struct Outcome {
    program: RefCell<Rc<Bitcode>>,
    /// That of the crate, and then that of each other crate which it has needed.
    bitcodes: RefCell<Vec<Vec<u8>>>,
    libraries: Libraries,
    /// The symbols that have been looked for in those.
    sought: RefCell<HashSet<String>>,
    /// rustc's objection to each candidate that is left out, by function and number.
    pub rejected: BTreeMap<(u64, usize), String>,
    /// `None` unless another procedural macro has had a say.
    witness: Option<Witness>,
}

impl Outcome {
    pub fn program(&self) -> Rc<Bitcode> {
        self.program.borrow().clone()
    }

    /// Makes a new program that has another crate's symbol, and says whether it has. Both spellings of its name are given.
    pub fn fetch(&self, [symbol, name]: &[String; 2]) -> bool {
        let found =
            self.sought.borrow_mut().insert(symbol.clone()).then(|| self.libraries.find(symbol, name)).flatten();
        let Some(bitcode) = found else { return false };
        let mut bitcodes = self.bitcodes.borrow_mut();
        bitcodes.push(bitcode);
        let loaded = Bitcode::load(&bitcodes[0], &bitcodes[1..]).inspect_err(|_| _ = bitcodes.pop());
        loaded.map(|program| self.program.replace(program.into())).is_ok()
    }
}

impl Bitcode {
    /// The same candidate and instance as one of another program's.
    pub fn twin(&self, root: &Root) -> Option<&Root> {
        self.roots
            .iter()
            .find(|it| (it.function, it.candidate, it.instance) == (root.function, root.candidate, root.instance))
    }
}

pub fn wants_plain_code() -> bool {
    std::env::var_os(PLAIN).is_some()
}

/// The folder of a compilation that has none for its products, which no other may share.
struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn take_bitcode(folder: &Path) -> Result<Vec<u8>, String> {
    let bitcode = fs::read(folder.join("inner.bc")).map_err(|error| error.to_string());
    _ = fs::remove_file(folder.join("inner.bc"));
    bitcode
}

/// Tells a function from the others in both runs.
pub fn key(function: &ItemFn) -> u64 {
    let (name, [sig, block]) =
        (function.sig.ident.span(), [function.sig.to_token_stream(), function.block.to_token_stream()]);
    hash_of((native(name).map(|it| it.file()), position(name), sig.to_string(), block.to_string()))
}

/// The folder, if this is the inner run. A rustc that another macro starts from there has other arguments.
pub fn folder() -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os(FOLDER)?);
    std::env::args_os().any(|arg| arg == folder.as_os_str()).then_some(folder)
}

/// The error says why there is no outcome.
pub fn outcome(compilation: &Compilation) -> Result<Rc<Outcome>, String> {
    thread_local!(static OUTCOME: OnceCell<Result<Rc<Outcome>, String>> = const { OnceCell::new() });
    OUTCOME.with(|outcome| outcome.get_or_init(|| run(compilation).map(Rc::new)).clone())
}

fn run(compilation: &Compilation) -> Result<Outcome, String> {
    thread_local!(static SCRATCH: Scratch = Scratch(std::env::temp_dir().join(format!("offload-{:016x}", RandomState::new().hash_one(())))));
    let home = compilation.out_dir.clone().unwrap_or_else(|| SCRATCH.with(|it| it.0.clone()));
    let folder =
        std::path::absolute(home.join("offload").join(format!("crate-{:016x}", hash_of(compilation.identity()))))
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
        _ = fs::remove_file(folder.join("alone"));
        write("rejected", &list(&mut rejected.keys())).and_then(|()| write("candidates", ""))?;
        let Err(errors) = rustc(compilation, &folder, "llvm-bc")? else {
            let (bitcode, ended) = (take_bitcode(&folder)?, SystemTime::now());
            let libraries = Libraries::new(compilation, &folder);
            let witness = fs::remove_file(folder.join("alone")).is_err().then(|| Witness {
                compilation: compilation.clone(),
                folder,
                bitcode: hash_of(&bitcode),
                ended,
                second: OnceCell::new(),
                program: RefCell::default(),
            });
            let (program, sought) = (RefCell::new(Bitcode::load(&bitcode, &[])?.into()), RefCell::default());
            return Ok(Outcome { program, bitcodes: vec![bitcode].into(), libraries, sought, rejected, witness });
        };
        let stretches = Vec::from_iter(
            fs::read_to_string(folder.join("candidates")).unwrap_or_default().lines().filter_map(stretch),
        );
        let before = rejected.clone();
        for error in &errors {
            let culprits = culprits(error, &stretches, &before, round + 1 >= MAX_RUNS);
            rejected.extend(
                culprits
                    .into_iter()
                    .map(|id| (id, if id.1 == INSTANCES { error.message.clone() } else { error.objection() })),
            );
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

/// The compilation, for bitcode in `inner.bc` that LLVM has not worked on.
fn command(compilation: &Compilation, folder: &Path, output: &str) -> Result<Command, String> {
    let mut command = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    let switch = |on| if on { "on" } else { "off" };
    command.args(compilation.arguments_but_outputs());
    // Below level 2, rustc leaves the generic functions that a dependency has compiled to that crate.
    command.args(["-Copt-level=2", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cdebuginfo=2"]);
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
    Ok(command)
}

/// The outer error is for a rustc that cannot be started.
fn rustc(compilation: &Compilation, folder: &Path, output: &str) -> Result<Result<(), Vec<Error>>, String> {
    let mut command = command(compilation, folder, output)?;
    command.args(["-Clink-dead-code", "-Csymbol-mangling-version=v0"]);
    command.env(FOLDER, folder).env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS");
    let printed = command.output().map_err(|error| format!("cannot start rustc: {error}"))?;
    if printed.status.success() {
        return Ok(Ok(()));
    }
    let text = String::from_utf8_lossy(&printed.stderr);
    _ = fs::write(folder.join("errors.json"), &*text);
    Ok(Err(text.lines().filter_map(|line| error(&line.parse().ok()?)).collect()))
}
