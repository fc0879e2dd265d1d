//! Stretches of the user's source, for diagnostics.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::Expr;

/// The first and the last token of something. Stable Rust cannot join spans.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub first: Span,
    pub last: Span,
}

impl From<Span> for Extent {
    fn from(span: Span) -> Extent {
        Extent { first: span, last: span }
    }
}

impl Extent {
    pub fn of(node: &impl ToTokens) -> Extent {
        let mut spans = node.to_token_stream().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        Extent { first, last: spans.last().unwrap_or(first) }
    }

    /// Like [`Extent::of`] without printing the operands. A loop, `if` or `match` is represented by its header.
    pub fn of_expr(expr: &Expr) -> Extent {
        Extent { first: first(expr), last: last(expr) }
    }

    pub fn holds(self, inner: Extent) -> bool {
        use crate::syntax::diagnostics::{native, position};
        let end = native(self.last).map_or((0, 0), |span| (span.end().line(), span.end().column()));
        (position(self.first)..end).contains(&position(inner.first))
    }

    pub fn error(self, message: &str) -> TokenStream {
        let (first, last) = (self.first, self.last);
        syn::Error::new_spanned(TokenStream::from_iter([quote_spanned!(first=> a), quote_spanned!(last=> z)]), message)
            .into_compile_error()
    }
}

fn first(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(it) => first(&it.left),
        Expr::Binary(it) => first(&it.left),
        Expr::Call(it) => first(&it.func),
        Expr::Cast(it) => first(&it.expr),
        Expr::Field(it) => first(&it.base),
        Expr::Index(it) => first(&it.expr),
        Expr::MethodCall(it) => first(&it.receiver),
        Expr::Range(syn::ExprRange { start: Some(start), .. }) => first(start),
        Expr::Try(it) => first(&it.expr),
        Expr::Block(it) => match &it.block.stmts[..] {
            [syn::Stmt::Expr(only, None)] => first(only),
            _ => it.block.brace_token.span.open(),
        },
        Expr::Closure(it) => it.or1_token.span,
        Expr::ForLoop(it) => it.for_token.span,
        Expr::If(it) => it.if_token.span,
        Expr::Loop(it) => it.loop_token.span,
        Expr::Match(it) => it.match_token.span,
        Expr::Paren(it) => it.paren_token.span.open(),
        Expr::While(it) => it.while_token.span,
        Expr::Path(it) if it.qself.is_none() => it.path.segments[0].ident.span(),
        other => Extent::of(other).first,
    }
}

fn last(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(it) => last(&it.right),
        Expr::Binary(it) => last(&it.right),
        Expr::Call(it) => it.paren_token.span.close(),
        Expr::Cast(it) => Extent::of(&it.ty).last,
        Expr::Field(it) => Extent::of(&it.member).last,
        Expr::Index(it) => it.bracket_token.span.close(),
        Expr::MethodCall(it) => it.paren_token.span.close(),
        Expr::Range(syn::ExprRange { end: Some(expr), .. })
        | Expr::Break(syn::ExprBreak { expr: Some(expr), .. })
        | Expr::Return(syn::ExprReturn { expr: Some(expr), .. })
        | Expr::Let(syn::ExprLet { expr, .. })
        | Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. }) => last(expr),
        Expr::Try(it) => it.question_token.span,
        Expr::Block(it) => match &it.block.stmts[..] {
            [syn::Stmt::Expr(only, None)] => last(only),
            _ => it.block.brace_token.span.close(),
        },
        Expr::Closure(it) => it.or2_token.span,
        Expr::ForLoop(it) => last(&it.expr),
        Expr::If(it) => last(&it.cond),
        Expr::Loop(it) => it.loop_token.span,
        Expr::Match(it) => last(&it.expr),
        Expr::Paren(it) => it.paren_token.span.close(),
        Expr::While(it) => last(&it.cond),
        Expr::Path(it) => it.path.segments.last().map_or_else(Span::call_site, |segment| segment.ident.span()),
        other => Extent::of(other).last,
    }
}
