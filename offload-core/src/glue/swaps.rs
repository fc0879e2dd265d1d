//! Recognises the statements that only exchange two places, as a time loop does with its old and new array.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Stmt, UnOp};

use crate::syntax::tokens::{bare, code};

/// A variable, or a field in it.
pub struct Swapped {
    pub place: TokenStream,
    pub variable: String,
    pub fields: Vec<String>,
}

/// Each exchange of a function with the text of its statement.
pub type Swaps = Vec<(String, [Swapped; 2])>;

/// Takes every function that is called `swap` for std's, which the expansion must test. `is_local` tells the
/// names that are variables.
pub fn of(body: &Block, is_local: &dyn Fn(&str) -> bool) -> Swaps {
    let mut finder = SwapFinder { is_local, swaps: Vec::new() };
    finder.visit_block(body);
    finder.swaps
}

struct SwapFinder<'a> {
    is_local: &'a dyn Fn(&str) -> bool,
    swaps: Swaps,
}

impl Visit<'_> for SwapFinder<'_> {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        let text = || stmt.to_token_stream().to_string();
        match stmt {
            Stmt::Item(_) => return,
            Stmt::Expr(Expr::Call(call), _) if call.args.len() == 2 => match [0, 1].map(|k| target(&call.args[k])) {
                [Some(a), Some(b)] if self.is_swap(&call.func) => self.swaps.push((text(), [a, b])),

                _ => {}
            },
            Stmt::Expr(Expr::Assign(assign), _) => {
                if let (Some([a, b]), Some([c, d])) = (pair(&assign.left), pair(&assign.right))
                    && [&a, &b].map(|it| it.place.to_string()) == [&d, &c].map(|it| it.place.to_string())
                {
                    self.swaps.push((text(), [a, b]));
                }
            }
            _ => {}
        }
        visit::visit_stmt(self, stmt);
    }
}

impl SwapFinder<'_> {
    fn is_swap(&self, function: &Expr) -> bool {
        let Expr::Path(syn::ExprPath { qself: None, path, .. }) = function else { return false };
        !path.get_ident().is_some_and(|name| (self.is_local)(&bare(name)))
            && path.segments.last().is_some_and(|it| it.ident == "swap")
    }
}

fn pair(tuple: &Expr) -> Option<[Swapped; 2]> {
    let Expr::Tuple(tuple) = tuple else { return None };
    tuple.elems.iter().map(place).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// What a `&mut` argument points at.
fn target(argument: &Expr) -> Option<Swapped> {
    match argument {
        Expr::Reference(reference) => place(&reference.expr),
        pointer => place(pointer).map(|operand| Swapped { place: code!((*#pointer)), ..operand }),
    }
}

fn place(expr: &Expr) -> Option<Swapped> {
    let mut operand = match expr {
        Expr::Path(path) => Swapped { place: code!(), variable: bare(path.path.get_ident()?), fields: Vec::new() },
        Expr::Paren(inner) => place(&inner.expr)?,
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => place(&unary.expr)?,
        Expr::Field(field) => place(&field.base)?,
        _ => return None,
    };
    if let Expr::Field(field) = expr {
        operand.fields.push(bare(&field.member.to_token_stream()));
    }
    Some(Swapped { place: expr.to_token_stream(), ..operand })
}
