//! Kernels in other languages, loaded from a shared library.

use libloading::Library;

/// More than any kernel has of size parameters and arrays together.
const WORDS: usize = 12;

type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64);

/// A library whose functions are named like the kernels, and take their sizes as `long`s and then their arrays.
pub struct Peer(Library);

impl Peer {
    pub fn load(path: &str) -> Result<Peer, String> {
        // SAFETY: the user names a library that was built from `peers/`.
        unsafe { Library::new(path) }.map(Peer).map_err(|error| format!("cannot load {path}: {error:?}"))
    }

    pub fn has(&self, kernel: &str) -> bool {
        self.function(kernel).is_some()
    }

    /// # Safety
    ///
    /// `arguments` must be the sizes and the array addresses of that kernel.
    pub unsafe fn call(&self, kernel: &str, arguments: &[u64]) {
        let mut words = [0; WORDS];
        words[..arguments.len()].copy_from_slice(arguments);
        let [a, b, c, d, e, f, g, h, i, j, k, l] = words;
        // SAFETY: on x86-64 the caller clears the stack, so a function ignores integer arguments beyond its own.
        unsafe { self.function(kernel).expect("the peer has this kernel")(a, b, c, d, e, f, g, h, i, j, k, l) }
    }

    fn function(&self, kernel: &str) -> Option<Function> {
        // SAFETY: see `call`. The prefix keeps a lookup from finding a function of a library that the peer links.
        unsafe { self.0.get::<Function>(format!("peer_{kernel}").as_bytes()) }.ok().map(|symbol| *symbol)
    }
}
