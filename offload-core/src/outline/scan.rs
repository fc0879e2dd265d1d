//! What a statement's syntax says about it. Names only serve to leave out candidates that are unlikely to have a loop.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, PatIdent, Stmt};

use crate::syntax::tokens::bare;

/// The macros of std that declare nothing, and those among them that no kernel can run.
const KNOWN_MACROS: &str = "assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne panic unreachable todo unimplemented matches cfg format";
const OUTPUT_MACROS: &str = "print println eprint eprintln write writeln dbg";
/// The methods of iterators that run one to its end.
const CONSUMERS: &str = "sum product count collect fold rfold reduce for_each min_by max_by min_by_key max_by_key position find any all unzip partition";
/// The methods whose result has the type of the closure that they take. A copy of that closure would have another.
const ADAPTERS: &str = "map filter filter_map flat_map take_while skip_while map_while scan inspect";
const TRIVIAL_METHODS: &str =
    "len is_empty unwrap sqrt abs floor ceil round powi pow recip div_ceil iter iter_mut as_slice as_mut_slice";

fn is_among(names: &str, name: &syn::Ident) -> bool {
    names.split(' ').any(|it| name == it)
}

#[derive(Default)]
pub struct Scan {
    pub has_loop: bool,
    pub has_closure: bool,
    pub has_call: bool,
    /// It is a call, or assigns the result of one.
    pub is_call: bool,
    pub is_known_macro: bool,
    pub awaits: bool,
    /// It is no part of a group.
    pub is_barrier: bool,
}

impl Scan {
    pub fn of(statement: &Stmt) -> Scan {
        let mut scan = Scan::default();
        scan.visit_stmt(statement);
        let is_call = |expr: &Expr| is_function_call(expr) || matches!(expr, Expr::MethodCall(_) | Expr::Macro(_));
        match statement {
            Stmt::Item(_) => scan.is_barrier = true,
            Stmt::Local(local) => {
                scan.is_barrier |= local.init.is_none() || !local.attrs.is_empty();
                scan.is_call =
                    local.init.as_ref().is_some_and(|init| is_function_call(&init.expr) || consumes(&init.expr));
            }
            Stmt::Macro(call) => {
                scan.is_known_macro = is_macro(KNOWN_MACROS, &call.mac) || is_macro(OUTPUT_MACROS, &call.mac);
                (scan.is_call, scan.is_barrier) = (!scan.is_known_macro, scan.is_barrier || !scan.is_known_macro);
            }
            Stmt::Expr(Expr::Assign(it), _) => scan.is_call = is_function_call(&it.right) || consumes(&it.right),
            Stmt::Expr(Expr::Try(it), _) => scan.is_call = is_call(&it.expr),
            Stmt::Expr(expr, _) => scan.is_call = is_call(expr),
        }
        scan.is_call &= scan.has_call;
        scan
    }

    pub fn is_likely_loop(&self) -> bool {
        self.has_loop || self.is_call
    }
}

fn is_macro(names: &str, call: &syn::Macro) -> bool {
    call.path.segments.last().is_some_and(|it| is_among(names, &it.ident))
}

pub fn consumes(expr: &Expr) -> bool {
    matches!(expr, Expr::MethodCall(call) if is_among(CONSUMERS, &call.method) && !is_lazy(expr) || call.args.is_empty() && is_among("min max", &call.method))
}

/// Whether it is likely a closure, or an iterator that holds one.
pub fn is_lazy(expr: &Expr) -> bool {
    let Expr::MethodCall(call) = expr else { return matches!(expr, Expr::Closure(_)) };
    let takes_closure = matches!(call.args.first(), Some(Expr::Closure(_)));
    let is_iterator = |mut chain: &Expr| loop {
        match chain {
            Expr::MethodCall(call) if is_among(CONSUMERS, &call.method) => break false,
            Expr::MethodCall(call)
                if ["iter", "chunks", "windows"].iter().any(|it| call.method.to_string().contains(it)) =>
            {
                break true;
            }
            Expr::MethodCall(call) => chain = &call.receiver,
            _ => break matches!(chain, Expr::Paren(it) if matches!(*it.expr, Expr::Range(_))),
        }
    };
    // rayon's `fold` takes a closure first, and is no consumer.
    takes_closure && (call.method == "fold" || is_among(ADAPTERS, &call.method) && is_iterator(&call.receiver))
        || is_among("zip enumerate rev skip take step_by chain copied cloned peekable", &call.method)
            && is_lazy(&call.receiver)
}

/// Whether it calls something with arguments that is not named like a constructor.
pub fn is_function_call(expr: &Expr) -> bool {
    let Expr::Call(call) = expr else { return false };
    let Expr::Path(function) = &*call.func else { return true };
    let name = function.path.segments.last().map_or(String::new(), |it| it.ident.to_string());
    !call.args.is_empty()
        && !name.starts_with(char::is_uppercase)
        && !["with_capacity", "swap", "drop", "black_box"].contains(&&*name)
}

impl Visit<'_> for Scan {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => self.has_loop = true,
            Expr::Closure(_) => self.has_closure = true,
            Expr::Await(_) => (self.awaits, self.is_barrier) = (true, true),
            Expr::MethodCall(call) => {
                self.has_call |= !is_among(TRIVIAL_METHODS, &call.method)
                    && (call.args.is_empty() || !is_among("min max", &call.method));
            }
            _ => self.has_call |= is_function_call(expr) || matches!(expr, Expr::Call(call) if call.args.is_empty()),
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.is_barrier |= is_macro(OUTPUT_MACROS, call);
        self.has_call |= !is_macro(KNOWN_MACROS, call) && !is_macro(OUTPUT_MACROS, call);
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

/// The variables that statements declare and later ones may use. `None` if one of these names is declared twice.
pub fn exports(own: &[Stmt], later: &[Stmt]) -> Option<Vec<PatIdent>> {
    struct Declared(Vec<PatIdent>);
    impl Visit<'_> for Declared {
        fn visit_pat_ident(&mut self, pattern: &PatIdent) {
            let mutability = pattern.mutability.filter(|_| pattern.by_ref.is_none());
            self.0.push(PatIdent {
                attrs: Vec::new(),
                by_ref: None,
                mutability,
                ident: pattern.ident.clone(),
                subpat: None,
            });
            visit::visit_pat_ident(self, pattern);
        }
    }
    let mut declared = Declared(Vec::new());
    own.iter().for_each(|statement| {
        if let Stmt::Local(local) = statement {
            declared.visit_pat(&local.pat)
        }
    });
    let later = TokenStream::from_iter(later.iter().map(ToTokens::to_token_stream));
    declared.0.retain(|it| it.ident != "None" && is_named(later.clone(), &bare(&it.ident)));
    let mut lazy = Declared(Vec::new());
    for statement in own {
        if let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = statement
            && is_lazy(&init.expr)
        {
            lazy.visit_pat(pat);
        }
    }
    (!lazy.0.iter().any(|it| declared.0.iter().any(|other| other.ident == it.ident))).then_some(())?;
    let is_twice = |it: &PatIdent| declared.0.iter().filter(|other| bare(&other.ident) == bare(&it.ident)).count() > 1;
    (!declared.0.iter().any(is_twice)).then_some(declared.0)
}

/// A format string can name a variable too.
pub fn is_named(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => is_named(group.stream(), name),
        TokenTree::Ident(it) => bare(&it) == name,
        TokenTree::Literal(text) => {
            [format!("{{{name}"), format!("{name}$")].iter().any(|it| text.to_string().contains(it))
        }
        TokenTree::Punct(_) => false,
    })
}
