//! The loops that are written in the function, and the marks by which the raiser knows them.

use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr};

use crate::ir::{Hints, Order, Unroll};
use crate::syntax::attributes;
use crate::syntax::diagnostics::position;
use crate::syntax::extent::Extent;
use crate::syntax::tokens::{bare, code, generated, rt};

pub struct SourceLoop {
    pub at: Extent,
    pub hints: Hints,
}

pub struct SourceLoops {
    pub all: Vec<SourceLoop>,
    /// The function's key, in the inner run.
    pub key: Option<u64>,
}

/// The hints of an expression that is a loop.
pub fn hints_of(expr: &Expr) -> Option<Hints> {
    let attrs: &[Attribute] = match expr {
        Expr::ForLoop(it) => &it.attrs,
        Expr::While(it) => &it.attrs,
        Expr::Loop(it) => &it.attrs,
        _ => return None,
    };
    Some(attributes::parse(attrs).unwrap_or_default())
}

impl SourceLoops {
    pub fn of(body: &Block, key: Option<u64>) -> SourceLoops {
        let mut loops = SourceLoops { all: Vec::new(), key };
        loops.visit_block(body);
        loops
    }

    /// Removes the hints. In the inner run, a mark at the start of each loop's body takes their place.
    pub fn mark(&self, block: &mut Block) {
        if let Some(key) = self.key {
            Marking { loops: self, key }.visit_block_mut(block);
        }
        attributes::strip(block);
    }
}

impl Visit<'_> for SourceLoops {
    fn visit_expr(&mut self, expr: &Expr) {
        self.all.extend(hints_of(expr).map(|hints| SourceLoop { at: Extent::of_expr(expr), hints }));
        visit::visit_expr(self, expr);
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

struct Marking<'a> {
    loops: &'a SourceLoops,
    key: u64,
}

impl VisitMut for Marking<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let Some(hints) = hints_of(expr) else { return };
        let at = position(Extent::of_expr(expr).first);
        let number =
            self.loops.all.iter().position(|it| position(it.at.first) == at && it.hints == hints).unwrap_or_default()
                as u32;
        let name = match expr {
            Expr::ForLoop(it) => {
                if let (syn::Pat::Ident(name), Expr::Range(_)) = (&*it.pat, &*it.expr) {
                    bare(&name.ident)
                } else {
                    String::new()
                }
            }
            _ => String::new(),
        };
        let unroll = hints.unroll.map_or(0, |unroll| if let Unroll::By(factor) = unroll { factor + 1 } else { 1 });
        let (rt, key, order) =
            (rt(), self.key, hints.order.map_or(0u32, |order| if order == Order::Parallel { 1 } else { 2 }));
        if let Expr::ForLoop(syn::ExprForLoop { body, .. })
        | Expr::While(syn::ExprWhile { body, .. })
        | Expr::Loop(syn::ExprLoop { body, .. }) = expr
        {
            body.stmts.insert(0, generated(code!(#rt::iteration(#key, #number, #unroll, #order, #name);)));
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
