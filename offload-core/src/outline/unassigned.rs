//! Variables that are declared with no value, as at the top of a function from C. A closure cannot capture one that may
//! still have none, so a candidate gets its own.
//!
//! That means the same if only loops that may not run at all have assigned it: rustc then sees to it that whoever reads
//! it later assigns it first.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Local, Pat, Stmt, Type};

use super::scan::is_named;
use crate::syntax::tokens::bare;

#[derive(Clone)]
pub struct Unassigned {
    name: String,
    declaration: Stmt,
    /// How often it is mentioned, if its type follows from that. A candidate must then have all of those.
    uses: Option<usize>,
}

fn uses(statements: &[Stmt], name: &str) -> usize {
    fn count(tokens: TokenStream, name: &str) -> usize {
        let each = |token: TokenTree| match token {
            TokenTree::Group(group) => count(group.stream(), name),
            other => is_named(other.into(), name).into(),
        };
        tokens.into_iter().map(each).sum()
    }
    statements.iter().map(|it| count(it.to_token_stream(), name)).sum()
}

impl Unassigned {
    /// `later` are the statements in its scope.
    pub fn of(statement: &Stmt, later: &[Stmt]) -> Vec<Unassigned> {
        match statement {
            Stmt::Local(Local { init: None, attrs, pat, .. }) if attrs.is_empty() => Self::bound_by(pat, None, later),
            _ => Vec::new(),
        }
    }

    fn bound_by(pattern: &Pat, ty: Option<&Type>, later: &[Stmt]) -> Vec<Unassigned> {
        match (pattern, ty) {
            (Pat::Type(typed), _) => Self::bound_by(&typed.pat, Some(&typed.ty), later),
            (Pat::Tuple(all), None) => all.elems.iter().flat_map(|it| Self::bound_by(it, None, later)).collect(),
            (Pat::Tuple(all), Some(Type::Tuple(types))) if all.elems.len() == types.elems.len() => {
                all.elems.iter().zip(&types.elems).flat_map(|(it, ty)| Self::bound_by(it, Some(ty), later)).collect()
            }
            (Pat::Ident(variable), _) => {
                let (name, types) = (bare(&variable.ident), ty.iter());
                let uses = ty.is_none().then(|| uses(later, &name));
                vec![Unassigned { name, declaration: syn::parse_quote!(let #variable #(: #types)*;), uses }]
            }
            _ => Vec::new(),
        }
    }

    /// Whether it is mentioned in the bodies of `for` and `while` loops at most.
    pub fn is_left_open_by(&self, statements: &[Stmt]) -> bool {
        struct Emptied;
        impl VisitMut for Emptied {
            fn visit_expr_mut(&mut self, expr: &mut Expr) {
                if let Expr::ForLoop(syn::ExprForLoop { body, .. }) | Expr::While(syn::ExprWhile { body, .. }) = expr {
                    body.stmts.clear();
                }
                visit_mut::visit_expr_mut(self, expr);
            }

            fn visit_item_mut(&mut self, _: &mut syn::Item) {}
        }
        let mut block = Block { brace_token: Default::default(), stmts: statements.to_vec() };
        Emptied.visit_block_mut(&mut block);
        !is_named(block.to_token_stream(), &self.name)
    }

    /// Whether a closure of these statements can have its own.
    fn can_be_own(&self, statements: &[Stmt]) -> bool {
        self.uses.is_none_or(|all| all == uses(statements, &self.name)) && self.is_left_open_by(statements)
    }

    /// Whether a closure of these statements would likely have to capture it.
    pub fn is_captured_by(&self, statements: &[Stmt]) -> bool {
        uses(statements, &self.name) > 0 && !self.can_be_own(statements)
    }

    /// The statements after a declaration of each of these variables that they use and leave open.
    pub fn declared_in(all: &[Unassigned], statements: Vec<Stmt>) -> Vec<Stmt> {
        let own = all.iter().filter(|it| uses(&statements, &it.name) > 0 && it.can_be_own(&statements));
        own.map(|it| it.declaration.clone()).chain(statements.iter().cloned()).collect()
    }
}
