//! Structured code over terms: what the walk writes, and what `lower` turns into the IR.

use super::layout::Field;
use super::object::ObjectId;
use super::term::{Age, Sign, Term};
use crate::ir::{CheckKind, Hints, Origin, Ty};

pub type Nodes = Vec<Node>;

/// It holds a value only on the way from one block to another. Terms see it through a `Read`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct Variable(pub u32);

pub struct VariableInfo {
    pub ty: Ty,
    pub name: String,
    /// The variable of an enclosing loop that it is merged with.
    pub alias: Option<Variable>,
    /// The values that it is given.
    pub sources: Vec<Term>,
    /// Tells apart the variables that are assigned together.
    pub group: u32,
}

/// A moment of the walk.
#[derive(Clone, Copy)]
pub struct Mark {
    pub age: Age,
    pub terms: u32,
}

#[derive(Clone, PartialEq)]
pub struct Element {
    pub object: ObjectId,
    pub field: Field,
    pub index: Vec<Term>,
}

pub type Moves = Vec<(Variable, Term)>;

pub enum Node {
    /// Computes a term here, where the source does.
    Value(Term),
    /// Gives an atom the value that a variable has now.
    Read(Term, Variable),
    Load(Term, Element, Origin),
    Store(Element, Term, Origin),
    /// If the flag is set, code can read the variable before it is assigned.
    Declare(Variable, Term, bool),
    Assign(Moves, Origin),
    If(Term, Nodes, Nodes, Mark),
    Scope(u32, Nodes, Mark),
    /// Does the moves with that number, and goes to the end of the scope.
    Jump {
        label: u32,
        moves: usize,
        origin: Origin,
    },
    Loop(Box<Loop>),
    Check {
        cond: Term,
        kind: CheckKind,
        site: u32,
        args: Vec<Term>,
        origin: Origin,
    },
    /// What the object held before is not used again.
    Birth(ObjectId),
    /// The same for an object that lives on, at a place that every iteration of the loop around it gets to.
    Renewal(ObjectId),
}

pub struct Loop {
    pub range: Option<Range>,
    pub body: Nodes,
    pub hints: Hints,
    pub origin: Origin,
    pub mark: Mark,
    /// It only fills or copies memory, or serves other loops, which is no reason for a region.
    pub is_incidental: bool,
}

#[derive(Clone)]
pub struct Range {
    pub counter: Term,
    pub sign: Sign,
    pub start: Term,
    pub end: Term,
    pub inclusive: bool,
    pub name: String,
}

impl Node {
    pub fn blocks(&self) -> Vec<&Nodes> {
        match self {
            Node::If(_, yes, no, _) => vec![yes, no],
            Node::Scope(_, body, _) => vec![body],
            Node::Loop(repeated) => vec![&repeated.body],
            _ => Vec::new(),
        }
    }

    pub fn any(&self, test: &dyn Fn(&Node) -> bool) -> bool {
        test(self)
            || match self {
                Node::If(_, yes, no, _) => any(yes, test) || any(no, test),
                Node::Scope(_, body, _) => any(body, test),
                Node::Loop(repeated) => any(&repeated.body, test),
                _ => false,
            }
    }
}

pub fn any(block: &[Node], test: &dyn Fn(&Node) -> bool) -> bool {
    block.iter().any(|node| node.any(test))
}

pub fn each<'a>(block: &'a [Node], visit: &mut dyn FnMut(&'a Node)) {
    for node in block {
        visit(node);
        node.blocks().into_iter().for_each(|inner| each(inner, visit));
    }
}

/// Where the jumps to a label part ways, in the nodes from `start` on, which all end in jumps.
///
/// What they all pass through is first moved out of the branches around it. If that leaves a lone jump at the end, it is
/// removed, and the answer is `None`.
pub fn fork(block: &mut Nodes, mut start: usize, label: u32) -> Option<(usize, Mark)> {
    let leads_there = |node: &Node| matches!(node, Node::Jump { label: to, .. } if *to == label);
    loop {
        start += block[start..].iter().position(|node| node.any(&leads_there)).expect("a jump leads to the label");
        let is_last = start + 1 == block.len();
        match &mut block[start] {
            Node::If(_, yes, no, _) if is_last && !(any(yes, &leads_there) && any(no, &leads_there)) => {
                let rest = std::mem::take(if any(yes, &leads_there) { yes } else { no });
                block.extend(rest);
            }
            Node::If(.., mark) | Node::Scope(.., mark) => return Some((start, *mark)),
            Node::Loop(repeated) => return Some((start, repeated.mark)),
            _ => {
                block.truncate(start);
                return None;
            }
        }
    }
}
