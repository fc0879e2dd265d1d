//! The user's crate: how it is compiled, its files, and what its names mean. Knows `syn`, not the IR.
//!
//! | Question | Answer |
//! |---|---|
//! | How is the crate built? | [`Crate::current`], [`Compilation`] |
//! | Where is the annotated function? | [`Crate::locate_function`], else [`Crate::detached_scope`] |
//! | What does a path mean? | [`Crate::resolve`], [`Crate::resolve_pattern`], in a [`Scope`] from [`ItemId::scope`] or [`Crate::block_scope`] |
//! | What does an item say? | [`Crate::syntax`], [`Crate::kind`], [`Crate::members`], [`Crate::owner`], [`Crate::derives`] |
//! | Which method or operator is it? | [`Crate::members_named`], [`Crate::impls_of_trait`], [`Crate::traits_in_scope`], [`Crate::hidden_impl`] |
//! | What does a macro call stand for? | [`Crate::expand_expr`], [`Crate::expand_statements`], [`Crate::expand_type`] |
//!
//! The compiler's tokens die with the macro call that made them, so a [`Crate`], which lasts for the whole
//! compilation, holds only text. It outlines a file when a question first reaches it, and hands an item to `syn` only
//! in [`Crate::syntax`]. Such syntax has the call-site span throughout.
//!
//! Answers assume that the crate compiles, since rustc rejects it otherwise. Where code that cannot be read could
//! change an answer, the answer is [`Unknown`].

mod attrs;
mod blocks;
mod cfg;
mod compilation;
mod doubt;
mod impls;
mod known;
mod lexer;
mod locate;
mod lookup;
mod macros;
mod naming;
mod outline;
mod resolve;
mod syntax;
mod text;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

pub use compilation::{Compilation, Edition};
pub use impls::TraitsInScope;
pub use locate::Location;
pub use macros::{Expansion, IsLocal};
pub use naming::escaped;
pub use resolve::{Def, ExternalPath, NOT_FOUND, Namespace, Primitive, Resolved};
pub use syntax::Syntax;
pub use tree::{ItemId, ItemKind, Scope};

/// Why something is not understood, as a clause for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown(String);

impl Unknown {
    fn new(reason: impl Into<String>) -> Unknown {
        Unknown(reason.into())
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unknown {}

type Result<T> = std::result::Result<T, Unknown>;

/// One crate's source, read on demand.
pub struct Crate {
    compilation: Compilation,
    nodes: RefCell<Vec<Rc<tree::Node>>>,
    root: OnceCell<Result<ItemId>>,
    /// The scopes that were made from text and not found in a file, by their parent and text.
    made: RefCell<HashMap<(Option<Scope>, String), ItemId>>,
    /// The `#[macro_export]` macros.
    exported: OnceCell<HashMap<String, ItemId>>,
    lookups: lookup::Cache,
    index: impls::Cache,
}

impl Crate {
    /// Reads nothing yet.
    pub fn new(compilation: Compilation) -> Crate {
        Crate {
            compilation,
            nodes: RefCell::default(),
            root: OnceCell::new(),
            made: RefCell::default(),
            exported: OnceCell::new(),
            lookups: lookup::Cache::default(),
            index: impls::Cache::default(),
        }
    }

    /// The crate that this process compiles, shared by all macro calls. `None` outside a compiler, as in an editor.
    pub fn current() -> Option<Rc<Crate>> {
        thread_local! {
            static CURRENT: Option<Rc<Crate>> = Compilation::current().map(|found| Rc::new(Crate::new(found)));
        }
        CURRENT.with(Clone::clone)
    }

    pub fn compilation(&self) -> &Compilation {
        &self.compilation
    }
}
