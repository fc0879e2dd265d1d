//! Finds the regions that a procedural macro gives other constants in each run of rustc.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Outcome, hash_of, rustc, take_bitcode};
use crate::bitcode::{Bitcode, Root};
use crate::config::compilation::Compilation;

/// What it takes to find out whether the crate means the same each time it is compiled.
pub struct Witness {
    pub compilation: Compilation,
    pub folder: PathBuf,
    pub bitcode: u64,
    pub ended: SystemTime,
    pub second: OnceCell<Second>,
    /// That of the second run, with the number of crates in it.
    pub program: RefCell<Option<(usize, Bitcode)>>,
}

pub enum Second {
    Same,
    Other(Vec<u8>),
    Failed,
}

impl Outcome {
    /// Whether the outer run can be trusted to have seen the same candidate. A procedural macro may read a clock or draw a
    /// random number, so a region that no earlier build has had is compared with that of a second inner run.
    pub fn is_repeatable(&self, root: &Root, own: &str, describe: impl Fn(&Bitcode, &Root) -> Option<String>) -> bool {
        let Some(witness) = &self.witness else { return true };

        let seen = witness.folder.with_file_name(format!("seen-{:016x}", hash_of(own)));

        seen.exists() || {
            let agrees = match witness.second.get_or_init(|| witness.run_again()) {
                Second::Same => true,
                Second::Other(bitcode) => {
                    let (bitcodes, mut loaded) = (self.bitcodes.borrow(), witness.program.borrow_mut());
                    if loaded.as_ref().is_none_or(|it| it.0 != bitcodes.len()) {
                        *loaded = Bitcode::load(bitcode, &bitcodes[1..]).ok().map(|it| (bitcodes.len(), it));
                    }
                    loaded.as_ref().and_then(|(_, it)| describe(it, it.twin(root)?)).is_some_and(|it| it == own)
                }
                Second::Failed => false,
            };
            _ = agrees.then(|| fs::write(seen, ""));
            agrees
        }
    }
}

/// A clock that counts seconds must have moved on between two runs.
pub fn wait_for_next_second(since: SystemTime) {
    let into_second = since.duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos();
    let next_second = since + Duration::from_secs(1) - Duration::from_nanos(into_second.into());
    std::thread::sleep(next_second.duration_since(SystemTime::now()).unwrap_or_default());
}

impl Witness {
    fn run_again(&self) -> Second {
        wait_for_next_second(self.ended);
        let bitcode = rustc(&self.compilation, &self.folder, "llvm-bc")
            .ok()
            .and_then(Result::ok)
            .and_then(|()| take_bitcode(&self.folder).ok());
        match bitcode {
            Some(bitcode) if hash_of(&bitcode) == self.bitcode => Second::Same,
            bitcode => bitcode.map_or(Second::Failed, Second::Other),
        }
    }
}

/// When the inner run ends, leaves the file `alone` unless rustc has loaded another procedural macro.
pub struct Farewell(pub PathBuf);

impl Drop for Farewell {
    fn drop(&mut self) {
        let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let paths = BTreeSet::from_iter(maps.lines().filter_map(|line| Some(&line[line.find('/')?..])));
        let is_macro = |path: &&&str| {
            let name = path.rsplit('/').next().and_then(|it| it.strip_prefix("lib")?.strip_suffix(".so"));
            // Cargo ends a crate's name with a hash. So do rustc's own libraries.
            name.and_then(|it| it.rsplit_once('-')).is_some_and(|(name, hash)| {
                hash.len() == 16 && !["offload_macros", "rustc_driver", "std"].contains(&name)
            })
        };
        _ = (!paths.is_empty() && !paths.iter().any(|it| is_macro(&it))).then(|| fs::write(self.0.join("alone"), ""));
    }
}
