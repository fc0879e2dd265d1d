//! Writes the IR: the blocks that are open, what each variable stands for, and what is known to hold.

use std::collections::HashMap;

use crate::ir::{BinOp, Block, Expr, Region, Stmt, Ty, UnOp, Var};

/// How many nested selects a test is decided through.
const MAX_CHOICES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockId(usize);

#[derive(Clone)]
pub enum Definition {
    Input,
    /// Of variables that never change.
    Pure(Expr),
    /// Read from memory or from a variable that changes.
    Snapshot,
    Counter,
    Mutable,
}

pub struct Open {
    pub id: BlockId,
    pub stmts: Block,
    /// The variable that holds an expression, and the constant that a condition is known to be.
    known: HashMap<Expr, Expr>,
    pub repeats: Option<Repetition>,
}

/// What is known of a loop whose body is being evaluated.
pub struct Repetition {
    /// The evaluator's clock when the body began.
    pub entered: u64,
    /// The body has used a value that it turned out to change.
    pub stale: bool,
    pub counted: Option<Counted>,
}

#[derive(Clone)]
pub struct Counted {
    pub var: Var,
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
    pub may_unroll: bool,
}

pub struct Builder {
    pub region: Region,
    /// Outermost first. The first is the region's body.
    pub open: Vec<Open>,
    /// For each block, the one that has taken over its statements.
    absorbed_by: Vec<Option<BlockId>>,
    vars: Vec<(Definition, BlockId)>,
}

impl Builder {
    pub fn new() -> Builder {
        let mut builder =
            Builder { region: Region::default(), open: Vec::new(), absorbed_by: Vec::new(), vars: Vec::new() };
        builder.begin(None);
        builder
    }

    pub fn begin(&mut self, repeats: Option<Repetition>) {
        self.absorbed_by.push(None);
        let id = BlockId(self.absorbed_by.len() - 1);
        self.open.push(Open { id, stmts: Vec::new(), known: HashMap::new(), repeats });
    }

    pub fn end(&mut self) -> Open {
        self.open.pop().expect("a block was begun")
    }

    /// Continues the current block with one that has ended, and with what was known at its end.
    pub fn absorb(&mut self, mut block: Open) {
        let known = std::mem::take(&mut block.known);
        self.current().known.extend(known);
        self.speculate(block);
    }

    /// Continues the current block with the statements of one that was to run on a condition.
    pub fn speculate(&mut self, block: Open) {
        self.absorbed_by[block.id.0] = Some(self.block());
        self.current().stmts.extend(block.stmts);
    }

    fn current(&mut self) -> &mut Open {
        self.open.last_mut().expect("the region's body is open")
    }

    pub fn depth(&self) -> usize {
        self.open.len() - 1
    }

    pub fn block(&self) -> BlockId {
        self.open[self.depth()].id
    }

    /// The block's position among the open ones, unless it has ended.
    pub fn depth_of(&self, mut block: BlockId) -> Option<usize> {
        while let Some(outer) = self.absorbed_by[block.0] {
            block = outer;
        }
        self.open.iter().rposition(|open| open.id == block)
    }

    /// The depth of the innermost loop body, or 0.
    pub fn loop_depth(&self) -> usize {
        self.open.iter().rposition(|open| open.repeats.is_some()).unwrap_or(0)
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.current().stmts.push(stmt);
    }

    /// A variable of the block at that depth, which the caller declares.
    pub fn var(&mut self, name: &str, ty: Ty, definition: Definition, depth: usize) -> Var {
        self.vars.push((definition, self.open[depth].id));
        self.region.new_var(name, ty)
    }

    /// Declares a variable that may be assigned, just before the construct that is open in the block at that depth.
    pub fn mutable(&mut self, name: &str, initial: Expr, depth: usize) -> Var {
        let var = self.var(name, initial.ty(), Definition::Mutable, depth);
        self.open[depth].stmts.push(Stmt::Let(var, initial));
        var
    }

    pub fn definition(&self, var: Var) -> &Definition {
        &self.vars[var.id as usize].0
    }

    /// From here on the variable is not assigned.
    pub fn freeze(&mut self, var: Var) {
        self.vars[var.id as usize].0 = Definition::Snapshot;
    }

    pub fn as_mutable(&self, scalar: &Expr) -> Option<Var> {
        match scalar {
            Expr::Var(var) if matches!(self.definition(*var), Definition::Mutable) => Some(*var),
            _ => None,
        }
    }

    /// Whether an expression can be used in the block at that depth.
    pub fn is_visible(&self, scalar: &Expr, depth: usize) -> bool {
        !scalar.uses(&|var| self.depth_of(self.vars[var.id as usize].1).is_none_or(|declared| declared > depth))
    }

    /// The expression's present value, as a constant or as a variable that never changes.
    pub fn bind(&mut self, expr: Expr) -> Expr {
        let expr = self.decided(&expr, MAX_CHOICES).unwrap_or(expr);
        let pure = !expr.any(&|part| matches!(part, Expr::Load(_)) || self.as_mutable(part).is_some());
        if pure {
            if let Some(known) = self.open.iter().rev().find_map(|open| open.known.get(&expr)).cloned() {
                return self.bind(known);
            }
            if matches!(expr, Expr::Const(..) | Expr::Var(_)) {
                return expr;
            }
        }
        let definition = if pure { Definition::Pure(expr.clone()) } else { Definition::Snapshot };
        let var = self.var("", expr.ty(), definition, self.depth());
        if pure {
            self.current().known.insert(expr.clone(), var.into());
        }
        self.push(Stmt::Let(var, expr));
        var.into()
    }

    /// A test of which constant was chosen, as the condition under which it was. This is what sees through an
    /// `Option` or an `Ordering`.
    fn decided(&self, test: &Expr, depth: usize) -> Option<Expr> {
        let Expr::Binary(BinOp::Eq, sides) = test else { return None };
        let [Expr::Var(var), wanted @ Expr::Const(..)] = &**sides else { return None };
        let Definition::Pure(Expr::Select(parts)) = self.definition(*var) else { return None };
        let arm = |value: &Expr| match Expr::binary(BinOp::Eq, value.clone(), wanted.clone()) {
            known @ Expr::Const(..) => Some(known),
            open => self.decided(&open, depth.checked_sub(1)?),
        };
        let (cond, yes, no) = (&parts[0], arm(&parts[1])?, arm(&parts[2])?);
        Some(if yes == Expr::FALSE {
            !cond & no
        } else if no == Expr::TRUE {
            !cond | yes
        } else {
            Expr::select(cond.clone(), yes, no)
        })
    }

    /// Records that a condition, which has been bound, has this value for the rest of the block.
    pub fn assume(&mut self, cond: &Expr, holds: bool) {
        if matches!(cond, Expr::Const(..)) {
            return;
        }
        self.current().known.insert(cond.clone(), if holds { Expr::TRUE } else { Expr::FALSE });
        match cond {
            Expr::Var(var) => {
                if let Definition::Pure(inner) = self.definition(*var).clone() {
                    self.assume(&inner, holds);
                }
            }
            Expr::Unary(UnOp::Not, inner) => self.assume(inner, !holds),
            Expr::Binary(op, sides) if *op == if holds { BinOp::And } else { BinOp::Or } => {
                sides.iter().for_each(|side| self.assume(side, holds));
            }
            _ => {}
        }
    }

    /// Gives a variable the user's name, if it has none.
    pub fn name(&mut self, scalar: &Expr, name: &str) {
        if let Expr::Var(var) = scalar
            && self.region.var_name(*var).is_empty()
        {
            self.region.var_names[var.id as usize] = name.to_owned();
        }
    }
}
