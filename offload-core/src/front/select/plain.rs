//! What there is to say about the statements that stay plain.

use syn::visit::{self, Visit};
use syn::{Attribute, Block, Expr, Stmt};

use super::Selector;
use crate::front::boundary::Unsupported;
use crate::front::extent::Extent;
use crate::front::{Diagnostic, hints};
use crate::ir::{Hints, Order};

impl Diagnostic {
    pub fn new(at: impl Into<Extent>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { at: at.into(), message: message.into(), notes: Vec::new() }
    }
}

pub fn explain(why: &Unsupported) -> Diagnostic {
    let mut calls: Vec<_> = why.calls.iter().map(|call| format!("`{call}`")).collect();
    calls.dedup();
    let calls = calls.join(", which calls ");
    let place = if calls.is_empty() { calls } else { format!(" (in {calls})") };
    let remedy = match why.calls.first().filter(|_| !why.in_loop) {
        Some(helper) => format!("; to offload the loops of `{helper}` without this, put `#[offload]` on it"),
        None => String::new(),
    };
    Diagnostic::new(why.at, format!("this cannot be offloaded: {}{place}{remedy}", why.reason))
}

pub fn extent(statement: &Stmt) -> Extent {
    match statement {
        Stmt::Expr(expr, _) => Extent::of_expr(expr),
        other => Extent::of(other),
    }
}

/// The attributes and the body of a loop.
fn as_loop(expr: &Expr) -> Option<(&[Attribute], &Block)> {
    match expr {
        Expr::ForLoop(syn::ExprForLoop { attrs, body, .. })
        | Expr::While(syn::ExprWhile { attrs, body, .. })
        | Expr::Loop(syn::ExprLoop { attrs, body, .. }) => Some((attrs, body)),
        _ => None,
    }
}

/// The hints of a statement that is a loop.
pub fn loop_of(statement: &Stmt) -> Option<Hints> {
    let Stmt::Expr(expr, _) = statement else { return None };
    as_loop(expr).map(|(attrs, _)| hints::parse(attrs).unwrap_or_default())
}

pub fn is_sequential(statement: &Stmt) -> bool {
    loop_of(statement).is_some_and(|hints| hints.order == Some(Order::Sequential))
}

/// The outermost blocks that can hold regions, and whether each is the body of a loop.
#[derive(Default)]
pub struct Blocks<'a> {
    pub found: Vec<(&'a Block, bool)>,
}

impl<'a> Visit<'a> for Blocks<'a> {
    fn visit_block(&mut self, block: &'a Block) {
        self.found.push((block, false));
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match as_loop(expr) {
            Some((_, body)) => self.found.push((body, true)),
            None if matches!(expr, Expr::Closure(_) | Expr::Async(_) | Expr::Const(_)) => {}
            None => visit::visit_expr(self, expr),
        }
    }

    fn visit_item(&mut self, _: &'a syn::Item) {}
}

impl Selector<'_> {
    /// An error for each hint on a loop that is in no region.
    pub(super) fn unmet_hints(&self, body: &Block) -> Vec<Diagnostic> {
        let mut search = Unmet { selector: self, reasons: &[], errors: Vec::new() };
        search.visit_block(body);
        if self.faults.is_empty() { search.errors } else { Vec::new() }
    }

    /// For a function in which no loop was found. A call that is not understood may hide one.
    pub(super) fn nothing_to_offload(&self, body: &Block, name: Extent) -> Diagnostic {
        let reasons = body.stmts.iter().filter_map(|statement| self.reasons.get(&std::ptr::from_ref(statement)));
        let message = "this function has no loop that can run in parallel; remove `#[offload]`, or write \
                       `#[offload(best_effort)]`";
        Diagnostic { notes: as_notes(reasons.flatten().take(3)), ..Diagnostic::new(name, message) }
    }
}

fn as_notes<'a>(reasons: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<(Extent, String)> {
    reasons.into_iter().flat_map(|it| [(it.at, it.message.clone())].into_iter().chain(it.notes.clone())).collect()
}

struct Unmet<'a> {
    selector: &'a Selector<'a>,
    /// Those of the innermost statement that has any.
    reasons: &'a [Diagnostic],
    errors: Vec<Diagnostic>,
}

impl Visit<'_> for Unmet<'_> {
    fn visit_block(&mut self, block: &Block) {
        let (selector, outer) = (self.selector, self.reasons);
        for (position, statement) in block.stmts.iter().enumerate() {
            let mut runs = selector.regions.iter().map(|region| &region.run);
            if !runs.any(|run| std::ptr::eq(run.block, block) && run.statements.contains(&position)) {
                self.reasons = selector.reasons.get(&std::ptr::from_ref(statement)).map_or(outer, Vec::as_slice);
                self.visit_stmt(statement);
            }
        }
        self.reasons = outer;
    }

    fn visit_expr(&mut self, expr: &Expr) {
        let hints = as_loop(expr).and_then(|(attrs, _)| hints::parse(attrs).ok()).unwrap_or_default();
        let message = if hints.order == Some(Order::Parallel) {
            Some("this loop is marked `#[parallel]`, but stays plain Rust")
        } else {
            let is_unmet = hints.unroll.is_some() && !self.selector.function.best_effort;
            is_unmet.then_some("this loop stays plain Rust, where its unrolling hint cannot be honoured")
        };
        let error = |message: &str| Diagnostic {
            notes: as_notes(self.reasons),
            ..Diagnostic::new(Extent::of_expr(expr), message)
        };
        self.errors.extend(message.map(error));
        visit::visit_expr(self, expr);
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}
