//! A candidate as a closure. A `return`, `break`, `continue` or `?` that leaves it becomes a value that the closure
//! returns, and is done again outside.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ItemFn, Lifetime, ReturnType, Stmt, Type};

use super::loops::SourceLoops;
use crate::syntax::extent::Extent;
use crate::syntax::tokens::{code, rt};

pub struct Parts {
    pub closure: TokenStream,
    /// The statements with their own candidates replaced.
    pub original: TokenStream,
    /// The arms of a `match` on the closure's result.
    arms: TokenStream,
}

#[derive(PartialEq)]
enum Jump {
    Return,
    /// With whether it has a value.
    Break(Option<Lifetime>, bool),
    Continue(Option<Lifetime>),
}

impl Parts {
    /// The statements end in their value. If `is_tail`, that is the function's, and they can return as they are.
    pub fn new(function: &ItemFn, loops: &SourceLoops, copy: Vec<Stmt>, original: Vec<Stmt>, is_tail: bool) -> Parts {
        let at = copy.first().map_or(Span::call_site(), |first| Extent::of(first).first);
        let [mut copy, original] = [copy, original].map(|stmts| {
            let mut block = Block { brace_token: Default::default(), stmts };
            loops.mark(&mut block);
            block
        });
        super::folds::rewrite(&mut copy);
        let (result, original) =
            (result_type(function), original.stmts.iter().map(ToTokens::to_token_stream).collect());
        // An error that names the closure points at its statements.
        let bars = quote_spanned!(Span::call_site().located_at(at)=> ||);
        if is_tail {
            return Parts { closure: code!(#bars -> #result #copy), original, arms: code!(value => value) };
        }
        let mut jumps = Jumps { result, found: Vec::new(), count: None, labels: Vec::new(), depth: 0 };
        jumps.visit_block_mut(&mut copy.clone());
        jumps.count = Some(jumps.found.len());
        jumps.visit_block_mut(&mut copy);
        let arms = jumps.found.iter().zip(1..).map(|(jump, way)| {
            let (pattern, jump) = (
                jumps.wrapped(way, code!(value)),
                match jump {
                    Jump::Return => code!(return value),
                    Jump::Break(label, true) => code!(break #label (value)),
                    Jump::Break(label, false) => code!({ let () = value; break #label }),
                    Jump::Continue(label) => code!({ let () = value; continue #label }),
                },
            );
            code!(#pattern => #jump,)
        });
        let (end, value) = (jumps.wrapped(0, code!(value)), jumps.wrapped(0, copy.to_token_stream()));
        Parts { closure: code!(#bars #value), original, arms: code!(#end => value, #(#arms)*) }
    }

    /// Goes on from the closure's result as the statements would.
    pub fn resume(&self, result: TokenStream) -> TokenStream {
        let arms = &self.arms;
        code!(match #result { #arms })
    }
}

/// The function's result as a closure may name it.
fn result_type(function: &ItemFn) -> TokenStream {
    struct Unnamed;
    impl VisitMut for Unnamed {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(_) | Type::Never(_) => *ty = syn::parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    let ReturnType::Type(_, ty) = &function.sig.output else { return code!(()) };
    let mut ty = ty.clone();
    Unnamed.visit_type_mut(&mut ty);
    ty.to_token_stream()
}

struct Jumps {
    result: TokenStream,
    found: Vec<Jump>,
    /// How many there are, once all have been found.
    count: Option<usize>,
    /// The labels and the number of the loops that are around, within the candidate.
    labels: Vec<Lifetime>,
    depth: usize,
}

impl Jumps {
    /// The closure's result for a way to end, as an expression or a pattern. Way 0 is the statements' own end.
    fn wrapped(&self, way: usize, value: TokenStream) -> TokenStream {
        let rt = rt();
        let own = if Some(way) == self.count { code!(#rt::Last(#value)) } else { code!(#rt::Flow::This(#value)) };
        (0..way).fold(own, |inner, _| code!(#rt::Flow::Other(#inner)))
    }

    fn leave(&mut self, jump: Jump, value: TokenStream) -> TokenStream {
        let way = self.found.iter().position(|known| *known == jump).unwrap_or(self.found.len());
        self.found.extend((way == self.found.len()).then_some(jump));
        let value = self.wrapped(way + 1, value);
        code!(return #value)
    }

    fn leaves(&self, label: &Option<Lifetime>) -> bool {
        label.as_ref().map_or(self.depth == 0, |label| !self.labels.contains(label))
    }
}

impl VisitMut for Jumps {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let outer = (self.labels.len(), self.depth);
        match expr {
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => return,
            Expr::ForLoop(it) => {
                self.visit_expr_mut(&mut it.expr);
                self.labels.extend(it.label.iter().map(|label| label.name.clone()));
                self.depth += 1;
                self.visit_block_mut(&mut it.body);
            }
            _ => {
                if let Expr::While(syn::ExprWhile { label, .. })
                | Expr::Loop(syn::ExprLoop { label, .. })
                | Expr::Block(syn::ExprBlock { label, .. }) = expr
                {
                    self.labels.extend(label.iter().map(|label| label.name.clone()));
                }
                self.depth += usize::from(matches!(expr, Expr::While(_) | Expr::Loop(_)));
                visit_mut::visit_expr_mut(self, expr);
            }
        }
        self.labels.truncate(outer.0);
        self.depth = outer.1;
        let (rt, result) = (rt(), self.result.clone());
        let value = |value: &Option<Box<Expr>>| value.as_ref().map_or(code!(()), ToTokens::to_token_stream);
        let replacement = match &*expr {
            Expr::Return(it) => {
                let value = value(&it.expr);
                self.leave(Jump::Return, code!(::core::convert::identity::<#result>(#value)))
            }
            Expr::Break(it) if self.leaves(&it.label) => {
                self.leave(Jump::Break(it.label.clone(), it.expr.is_some()), value(&it.expr))
            }
            Expr::Continue(it) if self.leaves(&it.label) => self.leave(Jump::Continue(it.label.clone()), code!(())),
            Expr::Try(syn::ExprTry { expr, .. }) => {
                let leave = self.leave(Jump::Return, code!(<#result as #rt::FromFailure<_>>::from_failure(failure)));
                code!(match #rt::Fallible::split(#expr) { #rt::Flow::This(value) => value, #rt::Flow::Other(failure) => #leave })
            }
            _ => return,
        };
        *expr = Expr::Verbatim(code!((#replacement)));
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
