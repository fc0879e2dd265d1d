//! Divides a function into *candidates*: the expressions and the runs of statements that may become regions.
//!
//! Both runs of rustc see the same candidates, and have one closure for each, so that all closures get the same names.
//! This module knows only syntax. Whether a candidate can be a closure at all is for rustc to say.

mod closure;
mod folds;
pub mod loops;
mod scan;
mod unassigned;

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ItemFn, Stmt};

pub use closure::Parts;
use loops::SourceLoops;
use scan::Scan;
use unassigned::Unassigned;

use crate::ir::Hints;
use crate::syntax::extent::Extent;
use crate::syntax::tokens::{code, generated};

pub struct Candidate {
    pub at: Extent,
    /// All of it, where `at` is the header of a loop.
    pub whole: Extent,
    /// The outermost ones within it.
    pub children: Vec<usize>,
    pub is_group: bool,
    /// Its value is the function's, so that it may return as it likes.
    pub is_tail: bool,
    /// Whether a loop of the function is around it.
    pub is_repeated: bool,
    /// Its hints, if it is a loop.
    pub hints: Option<Hints>,
    pub has_loop: bool,
    pub has_closure: bool,
    pub is_likely_loop: bool,
}

/// The candidates of a function. Each comes after its children.
#[derive(Default)]
pub struct Outline {
    pub candidates: Vec<Candidate>,
    pub outermost: Vec<usize>,
}

/// Gives the code that stands for a candidate, if it is not to stay as it is.
type Replace<'a> = &'a mut dyn FnMut(usize, &dyn Fn() -> Parts) -> Option<TokenStream>;

struct Rewriter<'a> {
    function: &'a ItemFn,
    loops: &'a SourceLoops,
    replace: Replace<'a>,
    outline: Outline,
    /// How many loops are around.
    depth: usize,
    /// Whether the next loop is no candidate.
    skips_loop: bool,
    /// The variables that may have no value at the start of the statement at hand.
    unassigned: Vec<Unassigned>,
}

impl Outline {
    pub fn of(function: &ItemFn, loops: &SourceLoops) -> Outline {
        rewrite(function, loops, &mut |_, _| None).1
    }
}

/// The function's body with its candidates replaced, and without its hints.
pub fn rewrite(function: &ItemFn, loops: &SourceLoops, replace: Replace) -> (Block, Outline) {
    let mut body = (*function.block).clone();
    let mut rewriter = Rewriter {
        function,
        loops,
        replace,
        outline: Outline::default(),
        depth: 0,
        skips_loop: false,
        unassigned: Vec::new(),
    };
    rewriter.block(&mut body, true);
    loops.mark(&mut body);
    (body, rewriter.outline)
}

fn placeholder() -> Stmt {
    generated(code!(let _ = || ();))
}

/// Statements that no visitor looks into, as an expression.
fn opaque(tokens: TokenStream) -> Expr {
    let block = Block { brace_token: Default::default(), stmts: vec![generated(tokens)] };
    Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block })
}

/// Takes away the attributes of an expression that are no hints.
fn take_attributes(expr: &mut Expr) -> Vec<syn::Attribute> {
    let attrs = match expr {
        Expr::ForLoop(syn::ExprForLoop { attrs, .. })
        | Expr::While(syn::ExprWhile { attrs, .. })
        | Expr::Loop(syn::ExprLoop { attrs, .. })
        | Expr::Call(syn::ExprCall { attrs, .. })
        | Expr::MethodCall(syn::ExprMethodCall { attrs, .. })
        | Expr::Macro(syn::ExprMacro { attrs, .. }) => attrs,
        _ => return Vec::new(),
    };
    attrs.extract_if(.., |attr| !crate::syntax::attributes::is_hint(attr)).collect()
}

impl Rewriter<'_> {
    /// Adds a candidate around those since `first`, and gives its replacement.
    fn add(&mut self, first: usize, mut candidate: Candidate, parts: &dyn Fn() -> Parts) -> Option<TokenStream> {
        candidate.children = self.outline.outermost.split_off(first);
        self.outline.outermost.push(self.outline.candidates.len());
        self.outline.candidates.push(candidate);
        (self.replace)(self.outline.candidates.len() - 1, parts)
    }

    fn candidate(&self, at: Extent, whole: Extent, scan: &Scan) -> Candidate {
        Candidate {
            at,
            whole,
            children: Vec::new(),
            is_group: false,
            is_tail: false,
            is_repeated: self.depth > 0,
            hints: None,
            has_loop: scan.has_loop,
            has_closure: scan.has_closure,
            is_likely_loop: scan.has_loop || scan.has_closure && scan.is_call,
        }
    }

    /// `is_body` if it is the function's own block.
    fn block(&mut self, block: &mut Block, is_body: bool) {
        let all = std::mem::take(&mut block.stmts);
        let scans = Vec::from_iter(all.iter().map(Scan::of));
        let (mut start, outer) = (0, self.unassigned.clone());
        while start < all.len() {
            let len = scans[start..].iter().take_while(|scan| !scan.is_barrier).count().max(1);
            let run = Statements { all: &all, scans: &scans, is_body };
            block.stmts.extend(self.run(&run, start..start + len));
            start += len;
        }
        self.unassigned = outer;
    }

    /// Statements of which none is a barrier, or one that is.
    fn run(&mut self, run: &Statements, range: std::ops::Range<usize>) -> Vec<Stmt> {
        let (first, unassigned) = (self.outline.outermost.len(), self.unassigned.clone());
        let is_core = |at: &usize| run.scans[*at].is_likely_loop();
        let core = range.clone().find(is_core).zip(range.clone().rfind(is_core)).map(|(first, last)| first..last + 1);
        let mut statements = Vec::new();
        match core.clone().filter(|core| *core != range) {
            Some(core) => {
                (range.start..core.start).for_each(|at| self.statement(run, at, &mut statements));
                statements.extend(self.run(run, core.clone()));
                (core.end..range.end).for_each(|at| self.statement(run, at, &mut statements));
            }
            None => range.clone().for_each(|at| self.statement(run, at, &mut statements)),
        }
        let (own, later) = (&run.all[range.clone()], &run.all[range.end..]);
        let is_worth_it = own.len() > 1
            && (core.is_some() || self.depth == 0 && self.outline.outermost.len() > first)
            && self.depth < 2
            && !unassigned.iter().any(|it| it.is_captured_by(own));
        let Some(exports) = scan::exports(own, later).filter(|_| is_worth_it) else { return statements };
        let whole = Extent { first: Extent::of(&own[0]).first, last: Extent::of(&own[own.len() - 1]).last };
        let has_loop = run.scans[range].iter().any(|scan| scan.has_loop);
        let candidate = Candidate {
            is_group: true,
            is_tail: run.is_body && later.is_empty(),
            has_loop,
            ..self.candidate(whole, whole, &Scan::default())
        };
        let names = Vec::from_iter(exports.iter().map(|export| &export.ident));
        let ending = (!later.is_empty()).then(|| generated(code!(; (#(#names,)*))));
        let (function, loops, is_tail) = (self.function, self.loops, run.is_body && later.is_empty());
        let parts = || {
            let [copy, original] =
                [own, &statements].map(|statements| Vec::from_iter(statements.iter().cloned().chain(ending.clone())));
            Parts::new(function, loops, Unassigned::declared_in(&unassigned, copy), original, is_tail)
        };
        let Some(value) = self.add(first, candidate, &parts) else { return [vec![placeholder()], statements].concat() };
        let mut pattern = syn::parse_quote!(let (#(#exports,)*) = (););
        if let Stmt::Local(syn::Local { attrs, init: Some(init), .. }) = &mut pattern {
            // A variable that only later statements change is declared `mut` among the plain statements too.
            (*attrs, *init.expr) = (
                vec![syn::parse_quote!(#[allow(unused_mut, unused_assignments, unused_variables)])],
                opaque(value.clone()),
            );
        }
        vec![if later.is_empty() { Stmt::Expr(opaque(value), None) } else { pattern }]
    }

    fn statement(&mut self, run: &Statements, at: usize, out: &mut Vec<Stmt>) {
        self.unassigned.retain(|it| it.is_left_open_by(&run.all[at..=at]));
        self.replace_in_statement(run, at, out);
        self.unassigned.extend(Unassigned::of(&run.all[at], &run.all[at + 1..]));
    }

    fn replace_in_statement(&mut self, run: &Statements, at: usize, out: &mut Vec<Stmt>) {
        let (mut statement, is_last) = (run.all[at].clone(), at + 1 == run.all.len());
        if let Stmt::Macro(call) = &statement
            && !run.scans[at].is_known_macro
            && self.depth < 2
        {
            // As an expression it cannot declare anything that other statements see.
            let expr = Expr::Macro(syn::ExprMacro { attrs: call.attrs.clone(), mac: call.mac.clone() });
            let ending = call.semi_token.or((!is_last).then(Default::default));
            let mut trial = Stmt::Expr(expr, ending);
            let is_replaced = self.whole(&mut trial, run, at, out);
            return out.push(if is_replaced { trial } else { statement });
        }
        if !matches!(statement, Stmt::Item(_) | Stmt::Macro(_)) {
            self.whole(&mut statement, run, at, out);
        }
        out.push(statement);
    }

    /// Says whether the statement's whole expression is replaced.
    fn whole(&mut self, statement: &mut Stmt, run: &Statements, at: usize, out: &mut Vec<Stmt>) -> bool {
        let (scan, is_last) = (&run.scans[at], at + 1 == run.all.len());
        let (expr, mut attrs, is_tail) = match statement {
            Stmt::Expr(expr, semicolon) => (expr, Vec::new(), run.is_body && is_last && semicolon.is_none()),
            Stmt::Local(syn::Local { init: Some(init), attrs, .. }) => (&mut *init.expr, attrs.clone(), false),
            _ => return false,
        };
        let is_candidate = match &*expr {
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => !std::mem::take(&mut self.skips_loop),
            Expr::Call(_) | Expr::MethodCall(_) | Expr::Assign(_) | Expr::Binary(_) | Expr::Try(_) | Expr::Macro(_) => {
                scan.has_loop
                    || scan.has_closure && self.depth < 3
                    || scan.has_call && self.depth == 0
                    || scan.is_call && self.depth == 1
            }
            _ => false,
        };
        if !is_candidate || scan.awaits || scan::is_lazy(expr) {
            self.within(expr);
            return false;
        }
        let own = take_attributes(expr);
        let is_replaced = self.expression(expr, scan, is_tail);
        attrs.extend(own.iter().cloned());
        let conditions = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
        out.extend((!is_replaced).then(|| generated(code!(#(#conditions)* let _ = || ();))));
        if let Expr::ForLoop(syn::ExprForLoop { attrs, .. })
        | Expr::While(syn::ExprWhile { attrs, .. })
        | Expr::Loop(syn::ExprLoop { attrs, .. })
        | Expr::Call(syn::ExprCall { attrs, .. })
        | Expr::MethodCall(syn::ExprMethodCall { attrs, .. })
        | Expr::Macro(syn::ExprMacro { attrs, .. })
        | Expr::Block(syn::ExprBlock { attrs, .. }) = expr
        {
            attrs.splice(0..0, own);
        }
        is_replaced
    }

    /// Says whether it is replaced.
    fn expression(&mut self, expr: &mut Expr, scan: &Scan, is_tail: bool) -> bool {
        let (first, copy) = (self.outline.outermost.len(), expr.clone());
        let candidate = Candidate {
            hints: loops::hints_of(expr),
            is_tail,
            ..self.candidate(Extent::of_expr(expr), Extent::of(expr), scan)
        };
        self.within(expr);
        let (function, loops) = (self.function, self.loops);
        let alone = |expr: &Expr| {
            vec![if let Expr::Macro(call) = expr { generated(quote!((#call))) } else { Stmt::Expr(expr.clone(), None) }]
        };
        let unassigned = self.unassigned.clone();
        let parts =
            || Parts::new(function, loops, Unassigned::declared_in(&unassigned, alone(&copy)), alone(expr), is_tail);
        let value = self.add(first, candidate, &parts);
        value.map(|value| *expr = opaque(value)).is_some()
    }

    /// Looks for candidates inside an expression.
    fn within(&mut self, expr: &mut Expr) {
        let is_plain_range = matches!(&*expr, Expr::ForLoop(it) if matches!(*it.expr, Expr::Range(_)));
        match expr {
            Expr::ForLoop(syn::ExprForLoop { body, .. })
            | Expr::While(syn::ExprWhile { body, .. })
            | Expr::Loop(syn::ExprLoop { body, .. }) => {
                // Whatever can be done with a loop that is all of another's body can be done with that one.
                self.skips_loop = is_plain_range
                    && matches!(&body.stmts[..], [Stmt::Expr(only, _)] if loops::hints_of(only).is_some());
                self.depth += 1;
                self.block(body, false);
                self.depth -= 1;
            }
            // Only the end of a chain is a candidate, and a consumer in its middle.
            Expr::MethodCall(call) if !scan::consumes(&call.receiver) => {
                self.within(&mut call.receiver);
                call.args.iter_mut().for_each(|arg| self.visit_expr_mut(arg));
            }
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

struct Statements<'a> {
    all: &'a [Stmt],
    scans: &'a [Scan],
    is_body: bool,
}

impl VisitMut for Rewriter<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        self.block(block, false);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_loop = loops::hints_of(expr).is_some();
        let may_be =
            is_loop || scan::consumes(expr) && self.depth < 2 || scan::is_function_call(expr) && self.depth == 0;
        let scan = may_be.then(|| Scan::of(&Stmt::Expr(expr.clone(), None))).filter(|scan| !scan.awaits);
        let Some(scan) = scan else { return self.within(expr) };
        if !self.expression(expr, &scan, false) {
            let mut pair: syn::ExprField = syn::parse_quote!((|| (), ()).1);
            if let Expr::Tuple(tuple) = &mut *pair.base {
                tuple.elems[1] = std::mem::replace(expr, Expr::PLACEHOLDER);
            }
            *expr = pair.into();
        }
    }

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_pat_mut(&mut self, _: &mut syn::Pat) {}

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}

    fn visit_expr_repeat_mut(&mut self, repeat: &mut syn::ExprRepeat) {
        self.visit_expr_mut(&mut repeat.expr);
    }

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}
