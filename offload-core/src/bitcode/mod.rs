//! The crate as rustc has compiled it in the inner run: its candidate regions, with all that they call inlined.

mod code;
mod debug;
mod prepare;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::ffi;
pub use code::*;
pub use debug::{Frame, Location, Member, Type, TypeId, TypeKind};
pub use prepare::{
    CAPACITY, LONG_SORT, OWN_FOLD, SWAP, UNDEFINED, feature_of, grows_a_vector, is_feature_module, is_loop_marker,
    is_std,
};

/// The float functions of `math/`, which the build script has compiled.
const MATH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/math.bc"));

pub struct Bitcode {
    module: ffi::ModuleRef,
    /// In an order that depends on the source alone.
    pub roots: Vec<Root>,
    math: HashMap<String, Symbol>,
    functions: RefCell<HashMap<Symbol, Rc<Function>>>,
    contents: RefCell<HashMap<Symbol, Option<Rc<Contents>>>>,
    types: RefCell<HashMap<TypeId, Rc<Type>>>,
    frames: RefCell<HashMap<ffi::Meta, Rc<Frame>>>,
}

/// One instance of one candidate.
#[derive(Clone)]
pub struct Root {
    /// Tells the annotated functions apart, unless a macro has made several from the same tokens.
    pub function: u64,
    pub candidate: u32,
    /// What `offload_rt::expansion::instance` gives in this instance of the function.
    pub instance: u64,
    /// The function as Rust names it, with its type arguments.
    pub name: String,
    /// Takes the address of the closure, and one for its result.
    pub entry: Symbol,
    /// A panic may run a `Drop` of the user's.
    pub has_destructors: bool,
    pub closure: TypeId,
    pub result: TypeId,
}

impl Bitcode {
    /// It takes what it lacks from each of the `libraries` in turn.
    pub fn load(bitcode: &[u8], libraries: &[Vec<u8>]) -> Result<Bitcode, String> {
        let (roots, math, functions, contents, types, frames) = Default::default();
        let mut program =
            Bitcode { module: ffi::ModuleRef::load(bitcode)?, roots, math, functions, contents, types, frames };
        libraries.iter().try_for_each(|library| program.module.link(library, false))?;
        program.prepare()?;
        Ok(program)
    }

    /// The tidied body.
    pub fn function(&self, symbol: Symbol) -> Result<Rc<Function>, String> {
        if let Some(known) = self.functions.borrow().get(&symbol) {
            return Ok(known.clone());
        }
        self.tidy(symbol.0)?;
        let function = Rc::new(self.read(symbol.0));
        self.functions.borrow_mut().insert(symbol, function.clone());
        Ok(function)
    }

    /// A function of `math/`, such as `exp_f32`.
    pub fn math(&self, name: &str) -> Option<Symbol> {
        self.math.get(name).copied()
    }
}
