//! Rust's types, without lifetimes.

use std::rc::Rc;

use crate::ir::Ty;
use crate::source::ItemId;

/// A primitive type. Unlike [`Ty`], it tells `usize` from `u64` and `char` from `u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prim {
    Plain(Ty),
    Usize,
    Isize,
    Char,
}

impl Prim {
    pub const BOOL: Prim = Prim::Plain(Ty::Bool);

    pub fn named(name: &str) -> Option<Prim> {
        let special = [Prim::Usize, Prim::Isize, Prim::Char];
        Ty::ALL.into_iter().map(Prim::Plain).chain(special).find(|prim| prim.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Prim::Plain(ty) => ty.name(),
            Prim::Usize => "usize",
            Prim::Isize => "isize",
            Prim::Char => "char",
        }
    }

    pub fn ty(self) -> Ty {
        match self {
            Prim::Plain(ty) => ty,
            Prim::Usize => Ty::U64,
            Prim::Isize => Ty::I64,
            Prim::Char => Ty::U32,
        }
    }

    pub fn is_int(self) -> bool {
        self != Prim::Char && self.ty().is_int()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mutability {
    Shared,
    Unique,
}

impl Mutability {
    pub fn of(token: &Option<syn::Token![mut]>) -> Mutability {
        if token.is_some() { Mutability::Unique } else { Mutability::Shared }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Still being inferred. No checked body contains one.
    Var(u32),
    App(Head, Rc<[Type]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Prim(Prim),
    Str,
    Never,
    Tuple,
    /// The element, then the length.
    Array,
    Slice,
    Ref(Mutability),
    /// A struct or an enum, with its generic arguments.
    Adt(ItemId),
    /// Any closure, function, function pointer or `dyn Fn`: the result, then the parameters.
    /// Which one it is, is a matter of its value.
    Callable,
    /// The bits of a const argument.
    Value(u128),
    /// A generic parameter of the annotated function, by its position in `Program::parameters`.
    Param(u32),
    /// Anything that is not understood. It agrees with every type and says nothing about it.
    Unknown,
    /// Like `Unknown`, for a type that is written out: its position in the program's list of such names.
    Foreign(u32),
}

impl From<Head> for Type {
    fn from(head: Head) -> Type {
        Type::new(head, [])
    }
}

impl From<Prim> for Type {
    fn from(prim: Prim) -> Type {
        Head::Prim(prim).into()
    }
}

impl Type {
    pub fn new(head: Head, args: impl IntoIterator<Item = Type>) -> Type {
        Type::App(head, args.into_iter().collect())
    }

    pub fn unit() -> Type {
        Head::Tuple.into()
    }

    pub fn bytes() -> Type {
        Type::new(Head::Slice, [Prim::Plain(Ty::U8).into()])
    }

    pub fn reference(mutability: Mutability, target: Type) -> Type {
        Type::new(Head::Ref(mutability), [target])
    }

    pub fn head(&self) -> Option<Head> {
        match self {
            Type::Var(_) => None,
            Type::App(head, _) => Some(*head),
        }
    }

    pub fn args(&self) -> &[Type] {
        match self {
            Type::Var(_) => &[],
            Type::App(_, args) => args,
        }
    }

    /// The argument at that position, or the unknown type.
    pub fn arg(&self, position: usize) -> Type {
        self.args().get(position).cloned().unwrap_or_else(|| Head::Unknown.into())
    }

    pub fn prim(&self) -> Option<Prim> {
        if let Some(Head::Prim(prim)) = self.head() { Some(prim) } else { None }
    }

    pub fn adt(&self) -> Option<ItemId> {
        if let Some(Head::Adt(adt)) = self.head() { Some(adt) } else { None }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.head(), Some(Head::Unknown | Head::Foreign(_)))
    }

    pub fn is_ref(&self) -> bool {
        matches!(self.head(), Some(Head::Ref(_)))
    }

    /// The type behind any number of references.
    pub fn peeled(&self) -> &Type {
        match self {
            Type::App(Head::Ref(_), target) => target[0].peeled(),
            other => other,
        }
    }

    /// Whether the test holds for this type or any type written inside it.
    pub fn contains(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self) || self.args().iter().any(|arg| arg.contains(test))
    }
}

/// A function or constant with all its generic arguments: `Self` for a trait's member, the owner's, then its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    pub item: ItemId,
    pub args: Vec<Type>,
}
