//! Keeps the precedence of the `$expr` fragments in a function that `macro_rules!` has made.
//!
//! Such a fragment arrives in invisible brackets, which rustc ignores in what a macro gives back: `a * $e` with `b + c`
//! would become `a * b + c`.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprParen};

pub fn parenthesise(body: &mut Block) {
    Fragments.visit_block_mut(body);
}

struct Fragments;

impl VisitMut for Fragments {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr
            && has_operator(&group.expr)
        {
            let inner = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
            *expr = ExprParen {
                attrs: std::mem::take(&mut group.attrs),
                paren_token: Default::default(),
                expr: inner.into(),
            }
            .into();
        }
    }
}

fn has_operator(expr: &Expr) -> bool {
    use Expr::*;
    matches!(expr, Assign(_) | Binary(_) | Cast(_) | Closure(_) | Range(_) | RawAddr(_) | Reference(_) | Unary(_))
}
