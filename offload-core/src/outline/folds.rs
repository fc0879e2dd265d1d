//! Has a candidate run its flattening and chaining iterators by `fold`, in which std writes them as plain loops.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprForLoop};

use crate::syntax::tokens::{code, rt};

const NESTING: [&str; 3] = ["flat_map", "flatten", "chain"];
/// `collect` would look for the first item with a loop of its own.
const SIFTING: [&str; 2] = ["filter", "filter_map"];

pub fn rewrite(block: &mut Block) {
    Folds.visit_block_mut(block);
}

fn has_method(chain: &Expr, names: &[&str]) -> bool {
    matches!(chain, Expr::MethodCall(call) if names.iter().any(|it| call.method == it) || has_method(&call.receiver, names))
}

struct Folds;

impl VisitMut for Folds {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let rt = rt();
        // Whether the body leaves shows only while its own loops are still loops.
        let folded = match expr {
            Expr::ForLoop(it) if it.attrs.is_empty() && it.label.is_none() && has_method(&it.expr, &NESTING) => {
                let mut body = Body { depth: 0, leaves: false };
                let mut copy = it.clone();
                body.visit_block_mut(&mut copy.body);
                (!body.leaves).then_some(copy)
            }
            _ => None,
        };
        if let Some(mut folded) = folded {
            self.visit_expr_for_loop_mut(&mut folded);
            let ExprForLoop { pat, expr: items, body, .. } = folded;
            *expr = super::opaque(code!(#rt::each(#items, |#pat| #rt::Last(#body));));
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::MethodCall(call) = expr
            && call.method == "collect"
            && (has_method(&call.receiver, &NESTING) || has_method(&call.receiver, &SIFTING))
        {
            let items = &call.receiver;
            *call.receiver = Expr::Verbatim(code!((match #items {
                items => {
                    use #rt::{OfAdapter as _, OfAnything as _};
                    (&items).offload_kind().wrap(items)
                }
            })));
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// Makes a loop's body that of a closure. A jump that a macro hides does not compile there.
struct Body {
    /// How many loops are around, within the body.
    depth: usize,
    leaves: bool,
}

impl VisitMut for Body {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (rt, is_loop) = (rt(), super::loops::hints_of(expr).is_some());
        match expr {
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => return,
            Expr::Continue(it) if it.label.is_none() && self.depth == 0 => {
                *expr = Expr::Verbatim(code!(return #rt::Last(())))
            }
            Expr::Break(syn::ExprBreak { label, .. }) | Expr::Continue(syn::ExprContinue { label, .. }) => {
                self.leaves |= label.is_some() || self.depth == 0
            }
            Expr::Return(_) | Expr::Try(_) | Expr::Await(_) => self.leaves = true,
            _ => {}
        }
        self.depth += usize::from(is_loop);
        visit_mut::visit_expr_mut(self, expr);
        self.depth -= usize::from(is_loop);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
