//! From the lines and columns of the debug information back to the user's tokens.

use std::collections::BTreeMap;
use std::rc::Rc;

use proc_macro2::Span;
use syn::visit::{self, Visit};
use syn::{Expr, ItemFn};

use crate::bitcode::Frame;
use crate::llvm::source::Place;
use crate::outline::loops::SourceLoops;
use crate::raise::boundary::Panic;
use crate::raise::{Spot, Unsupported};
use crate::syntax::diagnostics::Diagnostic;
use crate::syntax::diagnostics::{native, position};
use crate::syntax::extent::Extent;

/// The expressions of the annotated function.
pub struct Source<'a> {
    key: u64,
    file: String,
    pub loops: &'a SourceLoops,
    /// By line and column.
    starts: BTreeMap<(usize, usize), Start>,
}

/// A token that code is said to be at.
struct Start {
    token: Span,
    /// The largest expression that starts with it, and the largest element or target of a pointer.
    whole: Extent,
    place: Option<Extent>,
}

impl Start {
    fn extent(&self, writes: bool) -> Extent {
        self.place.filter(|_| !writes).unwrap_or(self.whole)
    }
}

impl<'a> Source<'a> {
    pub fn of(function: &ItemFn, key: u64, loops: &'a SourceLoops) -> Source<'a> {
        let file = native(function.block.brace_token.span.open()).map(|span| span.file()).unwrap_or_default();
        let mut source = Source { key, file, loops, starts: BTreeMap::new() };
        source.visit_block(&function.block);
        source
    }

    /// A column of the debug information counts bytes, so it may lie beyond the token.
    fn near(&self, file: &str, line: u32, column: u32) -> Option<&Start> {
        let (line, is_here) = (line as usize, self.is_in(file));
        let on_line = || self.starts.range((line, 0)..(line + 1, 0));
        on_line().rfind(|it| it.0.1 <= column as usize).or(on_line().next()).filter(|_| is_here).map(|it| it.1)
    }

    /// The innermost frame that is in the function, and what it is at.
    fn innermost(&self, frames: &[Rc<Frame>]) -> Option<(usize, &Start)> {
        frames
            .iter()
            .enumerate()
            .rev()
            .find_map(|(at, frame)| Some((at, self.near(&frame.file, frame.line, frame.column)?)))
    }

    pub fn extent(&self, spot: &Spot) -> Option<Extent> {
        match spot.marked.filter(|marked| marked.0 == self.key) {
            Some((_, number)) => Some(self.loops.all[number as usize].at),
            None => Some(self.innermost(&spot.frames)?.1.extent(spot.writes)),
        }
    }

    /// The place of each spot of the region that starts at `around`.
    pub fn places(&self, spots: &[Spot], around: Extent) -> Vec<Place> {
        let line_of = |extent: Extent| position(extent.first).0 as u32;
        let own_file = spots.iter().flat_map(|spot| &spot.frames).find(|frame| self.is_in(&frame.file));
        let own_file = own_file.map_or_else(|| self.file.as_str().into(), |frame| frame.full_path());
        let place = |spot: &Spot| {
            let line = line_of(self.extent(spot).unwrap_or(around));
            let is_the_users = |it: &&Rc<Frame>| {
                !it.is_std() && !it.is_from_registry() && !["offload_rt", "offload_math"].contains(&it.crate_name())
            };
            let helpers =
                spot.frames.iter().filter(is_the_users).filter(|it| self.near(&it.file, it.line, 0).is_none());
            let helpers = helpers.skip_while(|it| it.function.starts_with('{')).map(|it| (it.full_path(), it.line));
            Place {
                line,
                is_firm: spot.writes || spot.marked.is_some(),
                calls: [(own_file.clone(), line)].into_iter().chain(helpers).collect(),
            }
        };
        spots.iter().map(place).collect()
    }

    fn is_in(&self, file: &str) -> bool {
        self.file.ends_with(file) || file.ends_with(&self.file)
    }

    /// Where a panic is said to be: where Rust says, if that is in the function, or else at the call that leads there.
    pub fn panic_span(&self, panic: &Panic, spot: &Spot) -> Option<Span> {
        let exact = panic.location.as_ref().and_then(|(file, line, column)| self.near(file, *line, *column));
        exact.map(|start| start.token).or(self.extent(spot).map(|extent| extent.first))
    }

    fn add(&mut self, token: Span, whole: Extent) -> &mut Start {
        self.starts.entry(position(token)).or_insert(Start { token, whole, place: None })
    }

    pub fn explain(&self, why: &Unsupported, around: Extent) -> Diagnostic {
        let (depth, at) =
            self.innermost(&why.frames).map_or((why.frames.len(), around), |(depth, at)| (depth + 1, at.extent(false)));
        let is_helper = |frame: &&Rc<Frame>| {
            !frame.is_std() && !frame.function.starts_with('{') && !frame.path.starts_with("offload_")
        };
        let mut calls =
            Vec::from_iter(why.frames[depth..].iter().filter(is_helper).map(|frame| format!("`{}`", frame.function)));
        calls.dedup();
        let place = if calls.is_empty() { String::new() } else { format!(" (in {})", calls.join(", which calls ")) };
        let remedy = match calls.first().filter(|_| !why.is_in_loop) {
            Some(helper) => format!("; to offload the loops of {helper} without this, put `#[offload]` on it"),
            None => String::new(),
        };
        Diagnostic::new(
            at,
            format!("this cannot be offloaded: {}{place}{remedy}{}", why.reason, advice_for(&why.frames)),
        )
    }
}

/// What to do about a refusal within these calls, if they tell.
pub fn advice_for<'a>(frames: impl IntoIterator<Item = &'a Rc<Frame>>) -> &'static str {
    let is_random = |frame: &Rc<Frame>| {
        frame.path.split("::").next().is_some_and(|it| it == "rand" || it == "fastrand" || it.starts_with("rand_"))
    };
    match frames.into_iter().any(is_random) {
        true => {
            "; give each iteration `i` a generator of its own, as in `let mut rng = SmallRng::seed_from_u64(seed + i as u64);`"
        }
        false => "",
    }
}

impl Visit<'_> for Source<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let extent = Extent::of_expr(expr);
        let start = self.add(extent.first, extent);
        match expr {
            Expr::MethodCall(call) => _ = self.add(call.method.span(), extent),
            Expr::Unary(_) => start.place = start.place.or(Some(extent)),
            Expr::Index(index) => {
                start.place = start.place.or(Some(extent));
                self.add(index.bracket_token.span.open(), extent);
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_stmt_macro(&mut self, call: &syn::StmtMacro) {
        self.add(Extent::of(&call.mac).first, Extent::of(&call.mac));
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}
