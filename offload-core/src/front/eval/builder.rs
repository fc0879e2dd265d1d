//! Writes the IR: the blocks that are open, what each variable stands for, and what is known to hold.

use std::collections::{HashMap, HashSet};

use crate::ir::{BinOp, Block, Expr, Origin, Region, Stmt, Ty, UnOp, Var};

/// How many nested selects a test is decided through.
const MAX_CHOICES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// What has been read from an element or a variable that changes, for as long as that has not changed.
    pub reads: HashMap<Expr, Expr>,
    pub repeats: Option<Repetition>,
}

/// What is known of a loop whose body is being evaluated.
pub struct Repetition {
    /// The evaluator's clock when the body began.
    pub entered: u64,
    /// The body has used a value that it turned out to change.
    pub stale: bool,
    pub counted: Option<Counted>,
    /// Stands for the most iterations of a `while` or a `loop`, until its body shows how many those are.
    pub rounds: Option<Var>,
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
    /// The blocks whose statements run although their condition may not hold.
    speculated: HashSet<BlockId>,
    vars: Vec<(Definition, BlockId)>,
}

impl Builder {
    pub fn new() -> Builder {
        let (region, open, absorbed_by, speculated, vars) = Default::default();
        let mut builder = Builder { region, open, absorbed_by, speculated, vars };
        builder.begin(None);
        builder
    }

    pub fn begin(&mut self, repeats: Option<Repetition>) {
        self.absorbed_by.push(None);
        let id = BlockId(self.absorbed_by.len() - 1);
        self.open.push(Open { id, stmts: Vec::new(), known: HashMap::new(), reads: HashMap::new(), repeats });
    }

    pub fn end(&mut self) -> Open {
        self.open.pop().expect("a block was begun")
    }

    /// Continues the current block with one that has ended, and with what was known at its end.
    pub fn absorb(&mut self, mut block: Open) {
        let known = std::mem::take(&mut block.known);
        self.current().known.extend(known);
        self.current().reads.extend(std::mem::take(&mut block.reads));
        self.take_over(block);
    }

    /// Continues the current block with the statements of one that was to run on a condition.
    pub fn speculate(&mut self, block: Open) {
        self.speculated.insert(block.id);
        self.take_over(block);
    }

    fn take_over(&mut self, block: Open) {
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

    /// Whether every way to here leads through the block.
    pub fn has_passed(&self, block: BlockId) -> bool {
        let mut chain = std::iter::successors(Some(block), |block| self.absorbed_by[block.0]);
        self.depth_of(block).is_some() && !chain.any(|block| self.speculated.contains(&block))
    }

    /// The depth of the innermost loop body, or 0.
    pub fn loop_depth(&self) -> usize {
        self.open.iter().rposition(|open| open.repeats.is_some()).unwrap_or(0)
    }

    pub fn push(&mut self, stmt: Stmt) {
        match &stmt {
            Stmt::Store(stored, _) => self.forget(|read| matches!(read, Expr::Load(it) if it.array == stored.array)),
            Stmt::Assign(var, ..) => self.forget(|read| *read == Expr::Var(*var)),
            _ => {}
        }
        self.current().stmts.push(stmt);
    }

    pub fn forget(&mut self, is_stale: impl Fn(&Expr) -> bool) {
        self.open.iter_mut().for_each(|open| open.reads.retain(|read, _| !is_stale(read)));
    }

    /// An earlier iteration may have changed what was read outside the innermost loop.
    fn recall(&self, read: &Expr) -> Option<&Expr> {
        self.open[self.loop_depth()..].iter().rev().find_map(|open| open.reads.get(read))
    }

    /// Assigns values that do not depend on the order. If each is a choice between a new value and the one that the
    /// variable has, they become a conditional update, as which the analysis knows a running minimum.
    pub fn assign(&mut self, mut values: Vec<(Var, Expr)>, origin: Origin) {
        values.retain(|(var, value)| self.recall(&Expr::Var(*var)) != Some(value));
        let choice = |(var, value): &(Var, Expr)| {
            let Definition::Pure(Expr::Select(parts)) = self.definition(as_var(value)?) else { return None };
            let ([cond, yes, no], old) = (&**parts, self.recall(&Expr::Var(*var))?);
            let (cond, new) = if no == old { (cond.clone(), yes) } else { (yes == old).then(|| (!cond, no))? };
            Some((cond, Stmt::Assign(*var, new.clone(), origin)))
        };
        if let Some((conds, update)) = values.iter().map(choice).collect::<Option<(Vec<_>, Vec<_>)>>()
            && let Some(cond) = conds.first().filter(|first| conds.iter().all(|cond| cond == *first))
        {
            self.forget(|read| values.iter().any(|(var, _)| *read == Expr::Var(*var)));
            return self.push(Stmt::when(cond.clone(), update));
        }
        for (var, value) in values {
            self.drop_unread_assignment(var);
            self.push(Stmt::Assign(var, value.clone(), origin));
            if matches!(value, Expr::Var(_) | Expr::Const(..)) {
                self.current().reads.insert(var.into(), value);
            }
        }
    }

    /// Removes the latest assignment to a variable that is about to get another value, if nothing can have seen it.
    fn drop_unread_assignment(&mut self, var: Var) {
        let stmts = &mut self.current().stmts;
        let is_between = |stmt: &Stmt| {
            let is_simple = matches!(stmt, Stmt::Let(..) | Stmt::Store(..) | Stmt::Check(_) | Stmt::Assign(..));
            let touches = matches!(stmt, Stmt::Assign(it, ..) if *it == var)
                || stmt.exprs().iter().any(|it| it.uses(&|it| it == var));
            is_simple && !touches
        };
        let latest = stmts.iter().rposition(|stmt| !is_between(stmt));
        if let Some(at) = latest.filter(|&at| matches!(stmts[at], Stmt::Assign(it, ..) if it == var)) {
            stmts.remove(at);
        }
    }

    /// `value + amount` without a check, as one addition if the value is a sum with a constant itself.
    pub fn offset(&mut self, value: Expr, amount: Expr) -> Expr {
        let sum = match as_var(&value).map(|var| self.definition(var)) {
            Some(Definition::Pure(Expr::Binary(BinOp::Add, sides)))
                if sides[1].as_int().and(amount.as_int()).is_some() =>
            {
                &sides[0] + (&sides[1] + amount)
            }
            _ => value + amount,
        };
        self.bind(sum)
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
        if let Some(known) = self.recall(&expr) {
            return known.clone();
        }
        let definition = if pure { Definition::Pure(expr.clone()) } else { Definition::Snapshot };
        let var = self.var("", expr.ty(), definition, self.depth());
        if pure {
            self.current().known.insert(expr.clone(), var.into());
        } else if matches!(expr, Expr::Var(_) | Expr::Load(_)) {
            self.current().reads.insert(expr.clone(), var.into());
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

fn as_var(expr: &Expr) -> Option<Var> {
    if let Expr::Var(var) = expr { Some(*var) } else { None }
}
