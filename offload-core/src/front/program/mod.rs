//! The items that a function can reach, in the user's crate and in the library. Each is read and checked once.

mod declaration;
mod intrinsic;
mod layout;
mod library;
mod structure;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

pub use declaration::Declaration;
pub use intrinsic::{Derived, Intrinsic, Role};
pub use layout::MAX_TYPE_DEPTH;
pub use library::{Library, is_missing_method};
pub use structure::{Field, Ownership, Structure};

use super::check::{self, Inference};
use super::eval::{self, Value};
use super::extent::Extent;
use super::tree::{self, Body, Node};
use super::types::{Head, Instance, Mutability, Type};
use crate::ir::Origin;
use crate::source::{Crate, Def, ItemId, ItemKind, Scope, Syntax};

/// An answer, or why there is none, as a clause for the user.
pub type Outcome<T> = Result<T, String>;

/// How many items may wait for one another to be checked or evaluated.
const MAX_PENDING: usize = 24;

/// Answers that are worked out once. One that is asked for while it is being worked out depends on itself.
struct Memo<K, V>(RefCell<HashMap<K, Outcome<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(RefCell::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: &K, work: impl FnOnce() -> Outcome<V>) -> Outcome<V> {
        if let Some(known) = self.0.borrow().get(key) {
            return known.clone();
        }
        self.0.borrow_mut().insert(key.clone(), Err("it is defined in terms of itself".into()));
        let answer = work();
        self.0.borrow_mut().insert(key.clone(), answer.clone());
        answer
    }
}

#[derive(Default)]
struct Cache {
    declarations: Memo<ItemId, Rc<Declaration>>,
    bodies: Memo<Instance, Rc<Body>>,
    resolved: Memo<Instance, Instance>,
    constants: Memo<Instance, Value>,
    fields: Memo<(Type, Option<usize>), Vec<Field>>,
    impl_heads: Memo<ItemId, Head>,
    drops: Memo<ItemId, bool>,
    statics: RefCell<Vec<ItemId>>,
    foreign: RefCell<Vec<(String, Option<String>)>>,
    origins: RefCell<HashMap<*const tree::Expr, Origin>>,
    pending: std::cell::Cell<usize>,
}

pub struct Program<'s> {
    pub source: &'s Crate,
    pub library: Library,
    /// Inside the annotated function, where the host code must be able to name things.
    pub viewer: Scope,
    /// Set on meeting code that rustc can be expected to reject.
    pub looks_invalid: Cell<bool>,
    /// The annotated function's generic parameters that stay open.
    parameters: RefCell<Vec<syn::Ident>>,
    /// By `Origin`.
    extents: RefCell<Vec<Extent>>,
    cache: Cache,
}

impl<'s> Program<'s> {
    /// `name` is what the default `Origin` stands for.
    pub fn new(source: &'s Crate, viewer: Scope, name: Extent) -> Program<'s> {
        let (library, extents) = (Library::new(source), RefCell::new(vec![name]));
        let (looks_invalid, parameters, cache) = Default::default();
        Program { source, library, viewer, looks_invalid, parameters, extents, cache }
    }

    pub fn origin(&self, node: &Node, extent: Extent) -> Origin {
        *self.cache.origins.borrow_mut().entry(Rc::as_ptr(node)).or_insert_with(|| {
            let mut extents = self.extents.borrow_mut();
            extents.push(extent);
            Origin(extents.len() as u32 - 1)
        })
    }

    pub fn extent(&self, origin: Origin) -> Extent {
        let extents = self.extents.borrow();
        *extents.get(origin.0 as usize).unwrap_or(&extents[0])
    }

    /// The type that stands for a generic parameter of the annotated function.
    pub fn open_parameter(&self, name: &syn::Ident) -> Type {
        Head::Param(intern(&self.parameters, name.clone())).into()
    }

    pub fn parameter(&self, position: u32) -> syn::Ident {
        self.parameters.borrow()[position as usize].clone()
    }

    /// What routes into a static start from, which is none of the function's variables.
    pub fn root_of_static(&self, item: ItemId) -> tree::LocalId {
        tree::LocalId(!intern(&self.cache.statics, item))
    }

    /// The type that stands for one that is written like this, and is not understood. There is a doubt if its
    /// name could not be resolved.
    pub fn foreign(&self, spelling: String, doubt: Option<String>) -> Type {
        Head::Foreign(intern(&self.cache.foreign, (spelling, doubt))).into()
    }

    /// Why it is not known what a type is, if that is so.
    pub fn doubt_about(&self, ty: &Type) -> Option<String> {
        let Some(Head::Foreign(position)) = ty.peeled().head() else { return None };
        self.cache.foreign.borrow()[position as usize].1.clone()
    }

    /// Does work that can ask for more of its kind, within a limit that protects the stack.
    pub fn nested<T>(&self, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let pending = self.cache.pending.replace(self.cache.pending.get() + 1);
        let answer = if pending < MAX_PENDING { work() } else { Err("its definition nests too deeply".into()) };
        self.cache.pending.set(pending);
        answer
    }

    pub fn declaration(&self, item: ItemId) -> Outcome<Rc<Declaration>> {
        self.cache.declarations.get(&item, || {
            self.source.syntax(item).map(|syntax| Rc::new(Declaration::new(syntax))).map_err(|why| why.to_string())
        })
    }

    pub fn body(&self, instance: &Instance) -> Outcome<Rc<Body>> {
        self.cache.bodies.get(instance, || self.nested(|| check::item(self, instance)).map(Rc::new))
    }

    /// What a trait's member stands for with these arguments. Any other item stands for itself.
    pub fn resolve(&self, instance: Instance) -> Outcome<Instance> {
        match self.source.owner(instance.item).filter(|&owner| self.source.kind(owner) == ItemKind::Trait) {
            Some(owner) => self.cache.resolved.get(&instance, || Inference::new(self).resolve_member(owner, &instance)),
            None => Ok(instance),
        }
    }

    /// Whether it depends on a generic parameter of the annotated function.
    pub fn is_generic(&self, instance: &Instance) -> bool {
        instance.args.iter().any(|arg| arg.contains(&|part| matches!(part.head(), Some(Head::Param(_)))))
    }

    pub fn constant(&self, instance: &Instance) -> Outcome<Value> {
        self.cache.constants.get(instance, || self.nested(|| eval::constant(self, &self.body(instance)?)))
    }

    /// The library's impls of a trait, and the user's too if the trait is theirs or `users` is set.
    pub fn impls_of(&self, item: ItemId, users: bool) -> Vec<ItemId> {
        let Some(name) = self.library_name(item) else { return self.source.impls_of_trait(&Def::Item(item)) };
        let path = library::std_path(&name).filter(|_| users);
        let theirs = path.into_iter().flat_map(|path| self.source.impls_of_trait(&Def::External(path)));
        self.library.impls_of(&name).iter().copied().chain(theirs).collect()
    }

    /// A quick test that rules out most impls for a type with this head.
    pub fn may_be_for(&self, imp: ItemId, head: Option<Head>) -> bool {
        let own = self.cache.impl_heads.get(&imp, || {
            let mut infer = Inference::new(self);
            let env = infer.fresh_args(imp).and_then(|args| infer.env_of(imp, &args))?;
            env.param("Self").and_then(|ty| infer.head(ty)).ok_or_else(String::new)
        });
        own.ok().is_none_or(|own| head.map_or(matches!(own, Head::Prim(_)), |head| head == own))
    }

    /// Whether the type derives std's trait of this name.
    pub fn derives(&self, adt: ItemId, name: &str) -> bool {
        self.source.derives(adt).iter().any(|path| path.krate() == "std" && path.name() == name)
    }

    pub fn describe_function(&self, item: ItemId) -> String {
        let owner = self.source.owner(item).and_then(|owner| match &self.declaration(owner).ok()?.syntax {
            Syntax::Impl(header) => Some(check::spelled(&header.self_ty)),
            _ => Some(self.source.name(owner)),
        });
        owner.map_or_else(String::new, |owner| owner + "::") + &self.source.name(item)
    }

    pub fn describe(&self, ty: &Type) -> String {
        let list = |types: &[Type]| types.iter().map(|ty| self.describe(ty)).collect::<Vec<_>>().join(", ");
        let (args, first) = (ty.args(), || self.describe(&ty.arg(0)));
        match ty.head().unwrap_or(Head::Unknown) {
            Head::Prim(prim) => prim.name().into(),
            Head::Str => "str".into(),
            Head::Never => "!".into(),
            Head::Tuple => format!("({})", list(args)),
            Head::Array => format!("[{}; {}]", first(), self.describe(&ty.arg(1))),
            Head::Slice => format!("[{}]", first()),
            Head::Ref(Mutability::Shared) => format!("&{}", first()),
            Head::Ref(Mutability::Unique) => format!("&mut {}", first()),
            Head::Adt(adt) if args.is_empty() || self.is_library_type(ty, "String") => self.source.name(adt),
            Head::Adt(adt) => format!("{}<{}>", self.source.name(adt), list(args)),
            Head::Callable => format!("impl Fn({}) -> {}", list(args.get(1..).unwrap_or_default()), first()),
            Head::Value(bits) => bits.to_string(),
            Head::Param(position) => self.parameter(position).to_string(),
            Head::Unknown => "_".into(),
            Head::Foreign(position) => self.cache.foreign.borrow()[position as usize].0.clone(),
        }
    }
}

/// The position of a value in a list, to which it is added if it is new.
fn intern<T: PartialEq>(list: &RefCell<Vec<T>>, value: T) -> u32 {
    let mut list = list.borrow_mut();
    let known = list.iter().position(|known| *known == value);
    known.unwrap_or_else(|| {
        list.push(value);
        list.len() - 1
    }) as u32
}
