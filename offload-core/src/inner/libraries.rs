//! The bitcode of other crates, for their functions that are neither generic nor inline, and for their statics.
//!
//! A symbol's name holds a hash of its crate's version, features and profile, so that of another build never matches.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::cargo::{self, Unit};
use super::{PLAIN, command, take_bitcode, witness};
use crate::config::compilation::Compilation;

pub struct Libraries {
    compilation: Compilation,
    /// This compilation's own.
    folder: PathBuf,
    units: OnceCell<BTreeMap<String, Unit>>,
}

/// The `name-hash` of a library's file.
fn stem(file: &Path) -> Option<String> {
    Some(file.file_stem()?.to_str()?.strip_prefix("lib")?.to_owned())
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).and_then(|it| it.modified()).ok()
}

impl Libraries {
    pub fn new(compilation: &Compilation, folder: &Path) -> Libraries {
        Libraries { compilation: compilation.clone(), folder: folder.to_owned(), units: OnceCell::new() }
    }

    /// The bitcode that has a symbol. `name` is that symbol as Rust writes it.
    pub fn find(&self, symbol: &str, name: &str) -> Option<Vec<u8>> {
        let is_part_of_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
        let crates =
            BTreeSet::from_iter(name.split(|c| !is_part_of_path(c)).filter_map(|it| Some(it.split_once("::")?.0)));
        let files =
            self.compilation.dependency_folders().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path());
        let is_named = |file: &PathBuf| {
            let own = stem(file).filter(|_| file.extension().is_some_and(|it| it == "rmeta"));
            own.is_some_and(|it| it.rsplit_once('-').is_some_and(|it| crates.contains(it.0) && it.0 != "offload_rt"))
        };
        let files = BTreeSet::from_iter(files.filter(is_named));
        // Its list of symbols is text.
        let has_symbol = |bitcode: &Vec<u8>| bitcode.windows(symbol.len()).any(|it| it == symbol.as_bytes());
        let kept = files.iter().filter_map(|file| self.kept(file));
        kept.chain(files.iter().filter(|file| self.kept(file).is_none()).filter_map(|file| self.compile(file)))
            .find(has_symbol)
    }

    fn cache(&self, library: &Path) -> Option<PathBuf> {
        Some(self.folder.with_file_name(stem(library)? + ".bc"))
    }

    fn kept(&self, library: &Path) -> Option<Vec<u8>> {
        let cache = self.cache(library)?;
        (modified(&cache)? == modified(library)?).then(|| fs::read(cache).ok())?
    }

    /// The files of all that a crate depends on.
    fn reached(&self, from: &Compilation) -> BTreeSet<PathBuf> {
        let units =
            self.units.get_or_init(|| cargo::units(&self.compilation, &self.folder.join("cargo")).unwrap_or_default());
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(from.externs().map(|it| it.1)));
        while let Some(file) = pending.pop() {
            let unit =
                stem(file).and_then(|it| units.get(&it)).filter(|_| file.extension().is_some_and(|it| it != "so"));
            if found.insert(file.to_owned()) {
                pending.extend(unit.iter().flat_map(|it| it.compilation.externs()).map(|it| it.1));
            }
        }
        found
    }

    fn compile(&self, library: &Path) -> Option<Vec<u8>> {
        let (built, own) = (modified(library)?, stem(library)?);
        self.reached(&self.compilation).iter().any(|it| stem(it).as_ref() == Some(&own)).then_some(())?;
        let (unit, folder) = (self.units.get()?.get(&own)?, self.folder.join("library"));
        let run = || {
            fs::create_dir_all(&folder).ok()?;
            let mut rustc = command(&unit.compilation, &folder, "llvm-bc").ok()?;
            rustc.args(
                unit.compilation
                    .option("-Csymbol-mangling-version")
                    .map(|it| format!("-Csymbol-mangling-version={it}")),
            );
            rustc.env_clear().envs(unit.environment.iter().cloned()).env_remove("CARGO_MAKEFLAGS").env(PLAIN, "1");
            rustc.current_dir(&unit.folder).output().ok().filter(|it| it.status.success())?;
            take_bitcode(&folder).ok()
        };
        let is_macro = |file: &PathBuf| {
            file.extension().is_some_and(|it| it == "so")
                && stem(file).is_some_and(|it| !it.starts_with("offload_macros-"))
        };
        let bitcode = run().filter(|first| {
            !self.reached(&unit.compilation).iter().any(is_macro) || {
                witness::wait_for_next_second(SystemTime::now());
                run().as_ref() == Some(first)
            }
        });
        _ = fs::remove_dir_all(&folder);
        // Other compilers may be reading, so the file appears whole.
        let draft = self.folder.join("library.bc");
        let written = fs::write(&draft, bitcode.as_ref()?).and_then(|()| fs::File::open(&draft)?.set_modified(built));
        _ = written.and_then(|()| fs::rename(draft, self.cache(library).unwrap_or_default()));
        bitcode
    }
}
