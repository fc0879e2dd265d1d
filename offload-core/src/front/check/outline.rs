//! How the typed tree of the annotated function lines up with its syntax.

use std::collections::HashMap;
use std::ops::Range;

use crate::front::Jump;
use crate::front::splice::BlockKey;
use crate::front::tree::{LocalId, Node, Statement, TargetId, TypeId};

#[derive(Default)]
pub struct Outline {
    pub blocks: HashMap<BlockKey, Vec<Written>>,
    /// Each use of a variable, in source order.
    pub mentions: Vec<Mention>,
    /// By `LocalId`: its name, and the latest variable that was in scope before it.
    pub names: Vec<(String, Option<LocalId>)>,
    /// By `LocalId`: the positions in `mentions` of what its value may borrow from.
    pub lenders: Vec<Range<usize>>,
    /// By `TargetId`.
    pub jumps: Vec<Jump>,
    /// The value of each variable that a `let` binds alone.
    pub values: HashMap<LocalId, Node>,
}

/// One statement as it is written.
pub struct Written {
    /// Several for a macro call, and none for an item.
    pub statements: Vec<Statement>,
    /// Whether it is the value of its block.
    pub is_value: bool,
    /// Positions in [`Outline::mentions`].
    pub mentions: Range<usize>,
    /// The latest variable that is in scope before it.
    pub innermost: Option<LocalId>,
}

#[derive(Clone, Copy)]
pub struct Mention {
    pub local: LocalId,
    pub kind: Use,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Name,
    /// A part of it, of this type, is moved or copied.
    Take(TypeId),
    /// It, or something that it leads to, may be changed.
    Change,
}

impl Outline {
    /// The variable that a name means, where `innermost` is the latest in scope.
    pub fn lookup(&self, innermost: Option<LocalId>, name: &str) -> Option<LocalId> {
        let entry = |local: &LocalId| &self.names[local.0 as usize];
        std::iter::successors(innermost, |local| entry(local).1).find(|local| entry(local).0 == name)
    }

    /// Whether a variable is in scope and not shadowed.
    pub fn is_visible(&self, local: LocalId, innermost: Option<LocalId>) -> bool {
        self.lookup(innermost, &self.names[local.0 as usize].0) == Some(local)
    }

    pub fn new_target(&mut self, jump: Jump) -> TargetId {
        self.jumps.push(jump);
        TargetId(self.jumps.len() as u32 - 1)
    }
}

impl Written {
    /// The variables that it leaves in scope.
    pub fn declared(&self) -> impl Iterator<Item = LocalId> {
        self.statements.iter().flat_map(|statement| match statement {
            Statement::Let { pattern, .. } => pattern.variables(),
            Statement::Expr(_) => Vec::new(),
        })
    }
}
