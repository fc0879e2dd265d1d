//! The attributes on loops: `#[unroll]`, `#[unroll(N)]`, `#[nounroll]`, `#[parallel]` and `#[sequential]`.

use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Error, Expr, Meta};

use crate::ir::{Hints, Order, Unroll};

const MAX_UNROLL: u32 = 1024;

fn name(attr: &Attribute) -> Option<&'static str> {
    ["unroll", "nounroll", "parallel", "sequential"].into_iter().find(|name| attr.path().is_ident(name))
}

pub fn is_hint(attr: &Attribute) -> bool {
    name(attr).is_some()
}

/// The hints among a loop's attributes.
pub fn parse(attrs: &[Attribute]) -> syn::Result<Hints> {
    let mut hints = Hints::default();
    for (attr, name) in attrs.iter().filter_map(|attr| Some((attr, name(attr)?))) {
        let repeated = match (name, &attr.meta) {
            ("unroll", Meta::Path(_)) => hints.unroll.replace(Unroll::Full).is_some(),
            ("unroll", _) => hints.unroll.replace(Unroll::By(factor(attr)?)).is_some(),
            ("nounroll", Meta::Path(_)) => hints.unroll.replace(Unroll::By(1)).is_some(),
            ("parallel", Meta::Path(_)) => hints.order.replace(Order::Parallel).is_some(),
            ("sequential", Meta::Path(_)) => hints.order.replace(Order::Sequential).is_some(),
            _ => return Err(Error::new_spanned(attr, format!("`#[{name}]` takes no arguments"))),
        };
        if repeated {
            return Err(Error::new_spanned(attr, "this hint repeats or contradicts an earlier one; keep one of them"));
        }
    }
    Ok(hints)
}

fn factor(attr: &Attribute) -> syn::Result<u32> {
    let factor = attr.parse_args::<syn::LitInt>().and_then(|literal| literal.base10_parse());
    factor.ok().filter(|factor| (1..=MAX_UNROLL).contains(factor)).ok_or_else(|| {
        Error::new_spanned(attr, format!("write `#[unroll]`, or `#[unroll(N)]` with a number from 1 to {MAX_UNROLL}"))
    })
}

/// Removes every hint, since rustc does not know them, and reports those that are malformed or not on a loop.
pub fn strip(body: &mut syn::Block) -> Vec<Error> {
    let mut strip = Strip { errors: Vec::new() };
    strip.visit_block_mut(body);
    strip.errors
}

struct Strip {
    errors: Vec<Error>,
}

impl VisitMut for Strip {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::ForLoop(syn::ExprForLoop { attrs, .. })
        | Expr::While(syn::ExprWhile { attrs, .. })
        | Expr::Loop(syn::ExprLoop { attrs, .. }) = expr
        {
            self.errors.extend(parse(attrs).err());
            attrs.retain(|attr| name(attr).is_none());
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        attrs.retain(|attr| {
            let misplaced = |name| format!("`#[{name}]` belongs directly before a `for`, `while` or `loop`");
            self.errors.extend(name(attr).map(|name| Error::new_spanned(attr, misplaced(name))));
            name(attr).is_none()
        });
    }

    /// A nested function has its own attribute, or no hints.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
