//! Remembers the back end's answers from one build to the next, beside the crate's other build products.
//!
//! The key is all that the answer depends on: the region with every helper inlined, the settings and the compiler.
//! The cache only saves time, so a file that cannot be read or written is ignored.

use crate::compile::{self, Compiled, Refusal};
use crate::config::Settings;
use crate::config::compilation::Compilation;
use crate::config::environment;
use crate::ir::Remark;
use crate::ir::{Origin, Region};
use crate::llvm::Code;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Once;

/// The build script's hash of this crate's source and of the toolchain.
const COMPILER: &str = env!("OFFLOAD_COMPILER");
const MAX_ENTRIES: usize = 4096;

/// As [`compile::probe`].
pub fn probe(region: &Region, settings: &Settings) -> Result<(), Refusal> {
    remembered("probe", region, settings, compile::probe)
}

/// As [`compile::compile`].
pub fn compile(region: &Region, settings: &Settings) -> Result<Compiled, Refusal> {
    remembered("compile", region, settings, compile::compile)
}

fn remembered<T: Stored>(
    question: &str,
    region: &Region,
    settings: &Settings,
    answer: fn(&Region, &Settings) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let folder = Compilation::current().and_then(|it| Some(it.out_dir?.join("offload")));
    // A dump shows the stages, so they must run.
    let Some(folder) = folder.filter(|_| environment::dump_folder().is_none()) else { return answer(region, settings) };
    let key = format!("{COMPILER} {} {question} {settings:?} {region:?}", environment::is_strict());
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let file = folder.join(format!("{:016x}", hasher.finish()));
    let text = fs::read_to_string(&file).unwrap_or_default();
    if let Some(known) = text.strip_prefix(&key).and_then(|mut rest| Stored::load(&mut rest)) {
        return known;
    }
    let (answer, mut text) = (answer(region, settings), key);
    answer.store(&mut text);
    _ = write(&folder, &file, &text);
    answer
}

/// Other compilers may be reading, so the file appears whole.
fn write(folder: &Path, file: &Path, text: &str) -> std::io::Result<()> {
    static EVICTION: Once = Once::new();
    fs::create_dir_all(folder)?;
    EVICTION.call_once(|| evict(folder));
    let draft = file.with_extension(std::process::id().to_string());
    fs::write(&draft, text)?;
    fs::rename(draft, file)
}

fn evict(folder: &Path) {
    let mut files: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    if files.len() > MAX_ENTRIES {
        files.sort_by_cached_key(|file| fs::metadata(file).and_then(|it| it.modified()).ok());
        files[..files.len() - MAX_ENTRIES / 2].iter().for_each(|file| _ = fs::remove_file(file));
    }
}

/// A value as text, in which each string follows its length.
trait Stored: Sized {
    fn store(&self, out: &mut String);
    fn load(text: &mut &str) -> Option<Self>;
}

impl Stored for u32 {
    fn store(&self, out: &mut String) {
        *out += &format!("{self} ");
    }

    fn load(text: &mut &str) -> Option<u32> {
        let number;
        (number, *text) = text.split_once(' ')?;
        number.parse().ok()
    }
}

impl Stored for bool {
    fn store(&self, out: &mut String) {
        u32::from(*self).store(out);
    }

    fn load(text: &mut &str) -> Option<bool> {
        Some(u32::load(text)? == 1)
    }
}

impl Stored for String {
    fn store(&self, out: &mut String) {
        (self.len() as u32).store(out);
        *out += self;
    }

    fn load(text: &mut &str) -> Option<String> {
        let (len, string) = (u32::load(text)?, *text);
        *text = string.get(len as usize..)?;
        Some(string[..len as usize].to_owned())
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn store(&self, out: &mut String) {
        (self.len() as u32).store(out);
        self.iter().for_each(|item| item.store(out));
    }

    fn load(text: &mut &str) -> Option<Vec<T>> {
        (0..u32::load(text)?).map(|_| T::load(text)).collect()
    }
}

impl<T: Stored> Stored for Result<T, Refusal> {
    fn store(&self, out: &mut String) {
        fn case(number: u32, value: &impl Stored, out: &mut String) {
            number.store(out);
            value.store(out);
        }
        match self {
            Ok(value) => case(0, value, out),
            Err(Refusal::Sequential(remarks)) => case(1, remarks, out),
            Err(Refusal::Hint(remarks)) => case(2, remarks, out),
            Err(Refusal::Internal(message)) => case(3, message, out),
        }
    }

    fn load(text: &mut &str) -> Option<Self> {
        Some(match u32::load(text)? {
            0 => Ok(T::load(text)?),
            1 => Err(Refusal::Sequential(Stored::load(text)?)),
            2 => Err(Refusal::Hint(Stored::load(text)?)),
            _ => Err(Refusal::Internal(Stored::load(text)?)),
        })
    }
}

/// Stores the fields in order. The pattern is also the expression that puts them together again.
macro_rules! stored_by_fields {
    ($([$($parameter:ident)*] $ty:ty: [$($whole:tt)*] $($field:ident)*;)*) => {$(
        impl<$($parameter: Stored),*> Stored for $ty {
            fn store(&self, _out: &mut String) {
                let $($whole)* = self;
                $($field.store(_out);)*
            }

            fn load(_text: &mut &str) -> Option<Self> {
                $(let $field = Stored::load(_text)?;)*
                Some($($whole)*)
            }
        }
    )*};
}

stored_by_fields! {
    [] (): [()];
    [A B] (A, B): [(a, b)] a b;
    [] Origin: [Origin(number)] number;
    [] Remark: [Remark { at, message, notes }] at message notes;
    [] Code: [Code { asm, ptx, kernels, llvm }] asm ptx kernels llvm;
    [] Compiled: [Compiled { code, has_hoped, is_guess, has_chains, work, sites, report }] code has_hoped is_guess has_chains work sites report;
}
