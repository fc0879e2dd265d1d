//! Lowers a run of statements: which variables cross its ends, and how.

use std::collections::HashSet;
use std::ops::Range;

use super::{Checked, Selector};
use crate::front::Exported;
use crate::front::boundary::{Loops, Lowered, Unsupported};
use crate::front::check::{Mention, Use, Written};
use crate::front::eval::{self, Entry, Request, Rows};
use crate::front::program::{Intrinsic, Program, Role, Structure};
use crate::front::splice::{BlockKey, Run};
use crate::front::tree::{Kind, LocalId, Node, Operator, Statement};
use crate::front::types::{Head, Mutability};

impl Selector<'_> {
    /// Without `exports`, the variables that the statements declare are taken to be of no use afterwards.
    pub(super) fn lower(&self, checked: &Checked, run: &Run, exports: bool) -> Result<Lowered, Unsupported> {
        self.lower_for(Rows::Equal, checked, run, exports)
    }

    pub(super) fn lower_for(
        &self,
        rows: Rows,
        checked: &Checked,
        run: &Run,
        exports: bool,
    ) -> Result<Lowered, Unsupported> {
        let written = checked.written(run);
        let statements: Vec<_> = written.iter().flat_map(|it| it.statements.iter().cloned()).collect();
        let exported = if exports { checked.exported(self.program, run) } else { Vec::new() };
        let [before, _, after] = checked.mentions(run);
        let attempt = |unroll_outermost| {
            let (body, has_value, entry) =
                (&checked.body, checked.has_value(run), &|local| checked.entry(self.program, run, local));
            eval::lower(
                self.program,
                &Request {
                    body,
                    statements: &statements,
                    has_value,
                    exported: &exported,
                    entry,
                    is_private: &|local| !is_mentioned(before, local) && !is_mentioned(after, local),
                    rows,
                    unroll_outermost,
                    allows_stack: !self.function.best_effort,
                },
            )
        };
        let lowered = attempt(true)?;
        // Unrolling must not take away the only loop.
        Ok(if lowered.unrolled_outermost && lowered.loops < Loops::Written {
            attempt(false).unwrap_or(lowered)
        } else {
            lowered
        })
    }

    pub(super) fn exported_names(&self, checked: &Checked, run: &Run) -> Vec<Exported> {
        let locals = checked.exported(self.program, run).into_iter().map(|local| checked.body.local(local));
        locals.map(|local| Exported { name: local.name.clone(), mutable: local.mutable }).collect()
    }
}

impl Checked {
    fn statements(&self, block: BlockKey) -> &[Written] {
        self.outline.blocks.get(&block).map_or(&[], Vec::as_slice)
    }

    fn written(&self, run: &Run) -> &[Written] {
        self.statements(run.block).get(run.statements.clone()).unwrap_or_default()
    }

    /// Whether the statements have been checked, and can move to a block of their own.
    pub(super) fn can_hold(&self, run: &Run, block: &syn::Block) -> bool {
        let declares_nothing = |(written, statement): (&Written, &syn::Stmt)| {
            !written.statements.is_empty() && !matches!(statement, syn::Stmt::Item(_))
        };
        let written = self.written(run);
        !written.is_empty() && written.iter().zip(&block.stmts[run.statements.clone()]).all(declares_nothing)
    }

    pub(super) fn has_value(&self, run: &Run) -> bool {
        self.written(run).last().is_some_and(|last| last.is_value)
    }

    /// The position of the statement of this block that declares a variable.
    pub(super) fn declarer(&self, block: BlockKey, variable: LocalId) -> Option<usize> {
        self.statements(block).iter().position(|written| written.declared().any(|local| local == variable))
    }

    /// The uses of variables before a run, in it, and after it.
    fn mentions(&self, run: &Run) -> [&[Mention]; 3] {
        let (written, all) = (self.written(run), &self.outline.mentions);
        let (start, end) = (written[0].mentions.start, written[written.len() - 1].mentions.end);
        [&all[..start], &all[start..end], &all[end..]]
    }

    /// Whether a variable that these statements declare is used from the statement at `end` on.
    pub(super) fn outlives(&self, block: BlockKey, statements: Range<usize>, end: usize) -> bool {
        let later = self.mentions(&Run { block, statements: statements.start..end })[2];
        let mut declared = self.written(&Run { block, statements }).iter().flat_map(Written::declared);
        declared.any(|local| is_mentioned(later, local))
    }

    /// What the statements declare and later ones use. A value that is dropped with an effect counts as used.
    fn exported(&self, program: &Program, run: &Run) -> Vec<LocalId> {
        let later = self.mentions(run)[2];
        let is_needed =
            |&local: &LocalId| is_mentioned(later, local) || program.may_drop(self.body.ty(self.body.local(local).ty));
        self.written(run).iter().flat_map(Written::declared).filter(is_needed).collect()
    }

    /// The variables that the plain statements may leave unusable.
    pub(super) fn moved(&self, program: &Program, run: &Run) -> HashSet<LocalId> {
        let moves = |mention: &&Mention| matches!(mention.kind, Use::Take(ty) if !program.is_copy(self.body.ty(ty)));
        self.mentions(run)[1].iter().filter(moves).map(|mention| mention.local).collect()
    }

    fn entry(&self, program: &Program, run: &Run, id: LocalId) -> Entry {
        let (local, innermost) = (self.body.local(id), self.written(run)[0].innermost);
        let [before, within, after] = self.mentions(run);
        let barred = |reason: &str| Entry::Barred(format!("`{}` {reason}", local.name));
        let drops = |ty| program.structure(ty) != Structure::Opaque && program.may_drop(ty);
        let is_changed = within.iter().any(|mention| mention.local == id && mention.kind == Use::Change);
        if self.is_outlived_by_lender(program, run, id) {
            barred("borrows from a variable that is changed or used again afterwards")
        } else if let Some(value) = self.recipe(id, innermost).or_else(|| self.length(program, run, id)) {
            Entry::Value(value.clone())
        } else if !self.outline.is_visible(id, innermost) {
            barred("is shadowed where the loops start")
        } else if self.body.is_guessed(local.ty) && (is_changed || self.body.ty(local.ty).prim().is_none()) {
            barred("has a type that depends on code which is not understood; write the type in its `let`")
        } else if within.iter().any(|it| it.local == id && matches!(it.kind, Use::Take(ty) if drops(self.body.ty(ty))))
        {
            barred("is moved here, and a kernel would not drop it")
        } else if !local.deferred || !is_changed {
            Entry::Variable
        } else if is_mentioned(before, id) || is_mentioned(after, id) {
            barred("may have no value yet; give it one in its `let`")
        } else {
            Entry::Scratch
        }
    }

    /// The value of a variable, if a region gains from working it out again: a closure, a constant, or a product that
    /// may be the stride of an array.
    fn recipe(&self, id: LocalId, innermost: Option<LocalId>) -> Option<&Node> {
        let local = self.body.local(id);
        let value = self.outline.values.get(&id).filter(|_| !local.mutable && !self.body.is_guessed(local.ty))?;
        let is_stable = |node: &Node| matches!(node.kind, Kind::Local(it) if self.is_fixed(it, innermost));
        let can_capture = |&captured: &LocalId, moves: bool| {
            let is_copy = matches!(
                self.body.ty(self.body.local(captured).ty).head(),
                Some(Head::Prim(_) | Head::Ref(Mutability::Shared))
            );
            let is_unchanged = !moves || is_copy && self.is_fixed(captured, innermost);
            self.recipe(captured, innermost).is_some() || is_unchanged && self.outline.is_visible(captured, innermost)
        };
        let is_worth_it = match &value.kind {
            Kind::Closure(closure) => closure.pure && closure.captured.iter().all(|it| can_capture(it, closure.moves)),
            _ if self.is_constant(value) => true,
            Kind::Binary(Operator::Mul, ..) => {
                self.body.ty(value.ty).prim().is_some_and(|it| it.is_int()) && is_product(value, &is_stable)
            }
            _ => false,
        };
        is_worth_it.then_some(value)
    }

    /// The value of a variable that is the length of a slice which the region uses, so that it knows them to be equal.
    fn length(&self, program: &Program, run: &Run, id: LocalId) -> Option<&Node> {
        let value = self.outline.values.get(&id).filter(|_| !self.body.local(id).mutable)?;
        let Kind::Call(callee, args) = &value.kind else { return None };
        let Kind::Function(item, _) = callee.kind else { return None };
        let mut receiver = args.first().filter(|_| program.role(item) == Role::Intrinsic(Intrinsic::Len))?;
        while let Kind::Borrow(_, inner) | Kind::Deref(inner) = &receiver.kind {
            receiver = inner;
        }
        let Kind::Local(slice) = receiver.kind else { return None };
        let is_slice =
            self.body.ty(receiver.ty).is_ref() && self.body.ty(receiver.ty).arg(0).head() == Some(Head::Slice);
        (is_slice && self.is_fixed(slice, self.written(run)[0].innermost) && is_mentioned(self.mentions(run)[1], slice))
            .then_some(value)
    }

    /// Whether the borrow that a variable holds may end within the run, for its lender to be used again. The host code
    /// would need both at once.
    fn is_outlived_by_lender(&self, program: &Program, run: &Run, id: LocalId) -> bool {
        let (written, all) = (self.written(run), &self.outline.mentions);
        let borrows = |local: LocalId| program.may_borrow(self.body.ty(self.body.local(local).ty));
        let Some(last) = written.iter().rposition(|it| is_mentioned(&all[it.mentions.clone()], id)) else {
            return false;
        };
        // The last mention in an assignment is of what it changes, when the rest has been evaluated.
        let assigns = match written[last].statements.last() {
            Some(Statement::Expr(it)) => matches!(it.kind, Kind::Assign(..) | Kind::Update(..)),
            _ => false,
        };
        let rest = &all[written[last].mentions.end - usize::from(assigns)..written[written.len() - 1].mentions.end];
        let (mut pending, mut is_unique, mut lenders) = (vec![id], false, HashSet::new());
        while let Some(borrower) = pending.pop().filter(|_| !is_mentioned(self.mentions(run)[2], id)) {
            for mention in all[self.outline.lenders[borrower.0 as usize].clone()].iter().filter(|_| borrows(borrower)) {
                is_unique |= mention.kind == Use::Change;
                pending.extend(lenders.insert(mention.local).then_some(mention.local));
            }
        }
        let is_array = |local: LocalId| self.body.ty(self.body.local(local).ty).prim().is_none();
        rest.iter().any(|it| lenders.contains(&it.local) && (it.kind == Use::Change || is_unique && is_array(it.local)))
    }

    /// Whether a variable can be named, and has one value for all its life.
    fn is_fixed(&self, id: LocalId, innermost: Option<LocalId>) -> bool {
        !self.body.local(id).mutable && self.outline.is_visible(id, innermost)
    }

    /// Whether an expression is built in from literals alone.
    fn is_constant(&self, node: &Node) -> bool {
        let is_primitive = |node: &Node| self.body.ty(node.ty).prim().is_some() && self.is_constant(node);
        match &node.kind {
            Kind::Literal(_) | Kind::ConstParam(_) => true,
            Kind::Constant(..) => self.body.ty(node.ty).prim().is_some(),
            Kind::Local(id) => {
                !self.body.local(*id).mutable && self.outline.values.get(id).is_some_and(|it| self.is_constant(it))
            }
            Kind::Negate(operand) | Kind::Not(operand) | Kind::Cast(operand) => is_primitive(operand),
            Kind::Binary(_, left, right) => is_primitive(left) && is_primitive(right),
            Kind::Array(elements) => elements.iter().all(|it| self.is_constant(it)),
            Kind::Compound { fields, .. } => {
                self.body.ty(node.ty).head() == Some(Head::Tuple) && fields.iter().all(|(_, it)| self.is_constant(it))
            }
            _ => false,
        }
    }
}

fn is_mentioned(mentions: &[Mention], local: LocalId) -> bool {
    mentions.iter().any(|mention| mention.local == local)
}

fn is_product(node: &Node, is_factor: &dyn Fn(&Node) -> bool) -> bool {
    match &node.kind {
        Kind::Binary(Operator::Mul, left, right) => is_product(left, is_factor) && is_product(right, is_factor),
        _ => is_factor(node),
    }
}
