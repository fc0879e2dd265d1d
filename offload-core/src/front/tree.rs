//! A function body after type inference: names resolved, adjustments spelled out and sugar removed.

use std::rc::Rc;

use super::extent::Extent;
use super::types::{Mutability, Type};
use crate::ir::Hints;
use crate::source::ItemId;

/// Indexes [`Body::types`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TypeId(pub u32);

/// Indexes [`Body::locals`]. Locals are numbered in source order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(pub u32);

/// Where a `break`, `continue` or `return` goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetId(pub u32);

impl TargetId {
    /// Out of a region, for its plain statements to start over.
    pub const PLAIN: TargetId = TargetId(u32::MAX);
}

pub struct Body {
    pub params: Vec<Pattern>,
    pub value: Node,
    pub locals: Vec<Local>,
    pub types: Vec<Type>,
    /// For each type, whether code that is not understood has a say in it. Such a guess must be tested by the host.
    pub guessed: Vec<bool>,
    /// Whether arithmetic panics on overflow.
    pub overflow_checks: bool,
    /// Whether each float product must be rounded as it is written, whatever the function's options allow.
    pub exact_products: bool,
}

impl Body {
    pub fn ty(&self, id: TypeId) -> &Type {
        &self.types[id.0 as usize]
    }

    pub fn is_guessed(&self, id: TypeId) -> bool {
        self.guessed[id.0 as usize]
    }

    pub fn local(&self, id: LocalId) -> &Local {
        &self.locals[id.0 as usize]
    }
}

pub struct Local {
    pub name: syn::Ident,
    pub ty: TypeId,
    pub mutable: bool,
    /// Declared without a value.
    pub deferred: bool,
}

pub type Node = Rc<Expr>;

pub struct Expr {
    pub kind: Kind,
    pub ty: TypeId,
    /// Only the annotated function's own expressions have one.
    pub at: Option<Extent>,
}

pub enum Kind {
    Literal(Literal),
    Local(LocalId),
    /// The value of a variable that is not used again, so that an array in it need not be copied.
    Last(LocalId),
    /// A constant or a static, with its generic arguments as a tuple.
    Constant(ItemId, TypeId),
    /// The value of a const parameter, which is this type.
    ConstParam(TypeId),
    /// A function, with its generic arguments as a tuple.
    Function(ItemId, TypeId),
    /// The name of a tuple struct or of this variant, as a function.
    Constructor(Option<usize>),
    /// A tuple, struct or variant: its fields in the order of evaluation, and `..base`.
    Compound {
        variant: Option<usize>,
        fields: Vec<(usize, Node)>,
        base: Option<Node>,
    },
    Array(Vec<Node>),
    Repeat(Node),
    Field(Node, usize),
    /// Follows a reference or a `Deref`, or sees an array as a slice.
    Deref(Node),
    Index(Node, Node),
    Borrow(Mutability, Node),
    Negate(Node),
    Not(Node),
    Binary(Operator, Node, Node),
    Cast(Node),
    Assign(Node, Node),
    Update(Operator, Node, Node),
    Call(Node, Vec<Node>),
    Closure(Rc<Closure>),
    Block(Rc<Block>),
    If(Node, Node, Node),
    Match(Node, Vec<Arm>),
    Loop(Node, Hints),
    /// A call of the iterator's `drive`, whose closure is the body and may jump out.
    For(Node, Vec<Node>, Hints),
    Scope(TargetId, Node),
    Jump(TargetId, Node),
    Panic(Message, Vec<Node>),
    /// Not understood, for this reason.
    Unknown(String),
}

#[derive(Clone, Debug)]
pub enum Literal {
    /// Also a `bool` or a `char`. A negative number is in two's complement.
    Bits(u128),
    Float(String),
    Text(Rc<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// The payload is a `&str`.
    Literal(String),
    /// A format string for the arguments. The payload is a `String`.
    Format(String),
    /// Whatever std says about a range and a length, which are the three arguments.
    SliceRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Operator {
    pub fn is_comparison(self) -> bool {
        use Operator::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Operator::Shl | Operator::Shr)
    }

    /// The names of the trait and the method that overload it, or its assigning form.
    pub fn overload(self, assigning: bool) -> (String, String) {
        let name = format!("{self:?}");
        let method = name.to_lowercase();
        match self {
            Operator::Eq | Operator::Ne => ("PartialEq".into(), method),
            _ if self.is_comparison() => ("PartialOrd".into(), method),
            _ if assigning => (name + "Assign", method + "_assign"),
            _ => (name, method),
        }
    }
}

pub struct Closure {
    pub params: Vec<Pattern>,
    pub body: Node,
    /// It copies what it captures.
    pub moves: bool,
    /// Every outer variable that it mentions.
    pub captured: Vec<LocalId>,
    /// Calling it changes nothing, so a call whose result is not needed may be left out.
    pub pure: bool,
}

#[derive(Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    /// Whether the last statement gives the block's value.
    pub has_value: bool,
}

#[derive(Clone)]
pub enum Statement {
    Let { pattern: Rc<Pattern>, value: Option<Node>, otherwise: Option<Node> },
    Expr(Node),
}

pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Node>,
    pub body: Node,
}

pub enum Pattern {
    Any,
    /// Binds the value or a reference to it, and matches the inner pattern too.
    Bind(LocalId, Option<Mutability>, Box<Pattern>),
    Deref(Box<Pattern>),
    Compound(Option<usize>, Vec<(usize, Pattern)>),
    /// Holds when `value operator constant` does for each of these.
    Compare(Vec<(Operator, Node)>),
    Or(Vec<Pattern>),
    /// The patterns before `..`, for it, and after it.
    Slice(Vec<Pattern>, Option<Box<Pattern>>, Vec<Pattern>),
    Unknown(String),
}

impl Arm {
    pub fn new(pattern: Pattern, body: Node) -> Arm {
        Arm { pattern, guard: None, body }
    }
}

impl Pattern {
    pub fn variable(local: LocalId) -> Pattern {
        Pattern::Bind(local, None, Box::new(Pattern::Any))
    }

    /// Whether the test holds for this pattern or one inside it.
    pub fn contains(&self, test: &impl Fn(&Pattern) -> bool) -> bool {
        test(self)
            || match self {
                Pattern::Bind(.., inner) | Pattern::Deref(inner) => inner.contains(test),
                Pattern::Compound(_, parts) => parts.iter().any(|(_, part)| part.contains(test)),
                Pattern::Or(cases) => cases.iter().any(|case| case.contains(test)),
                Pattern::Slice(before, rest, after) => {
                    before.iter().chain(rest.as_deref()).chain(after).any(|part| part.contains(test))
                }
                Pattern::Any | Pattern::Compare(_) | Pattern::Unknown(_) => false,
            }
    }

    pub fn variables(&self) -> Vec<LocalId> {
        let found = std::cell::RefCell::new(Vec::new());
        self.contains(&|part| {
            if let Pattern::Bind(local, ..) = part {
                found.borrow_mut().push(*local);
            }
            false
        });
        found.into_inner()
    }

    /// How the matched place is used.
    pub fn access(&self) -> Mutability {
        let unique = self.contains(&|part| matches!(part, Pattern::Bind(_, Some(Mutability::Unique), _)));
        if unique { Mutability::Unique } else { Mutability::Shared }
    }
}
