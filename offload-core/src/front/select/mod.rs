//! Chooses the regions: outermost statements first, and as many in one region as the back end accepts.

mod lower;
mod plain;
mod versions;
mod worth;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use syn::visit::Visit;
use syn::{Expr, Stmt};

use super::boundary::{Loops, Lowered, Unsupported};
use super::check::{self, Outline};
use super::extent::Extent;
use super::program::Program;
use super::splice::{self, Run};
use super::tree::Body;
use super::{Diagnostic, Function, Plan, Selected};
use crate::cache;
use crate::source::Crate;

pub fn plan(source: &Crate, function: &Function) -> Plan {
    let (mut sig, mut body) = (function.sig.clone(), Box::new(function.body.clone()));
    let name = Extent::from(sig.ident.span());
    if let Err(why) = source.compilation().configure(&mut sig, &mut body) {
        let plan = Plan::new(Box::new(function.body.clone()));
        return plan
            .concluded(function, vec![Diagnostic::new(name, format!("this function cannot be offloaded: {why}"))]);
    }
    let item = source.locate_function(&sig, &body).ok();
    let scope = item.map_or_else(|| source.detached_scope(), |item| item.scope());
    let added = splice::add_blocks(&mut body);
    let program = Program::new(source, source.block_scope(scope, &body.stmts), name);
    let check = |types: &super::Instance| {
        let (body, outline) = check::annotated(&program, (item, scope), (&sig, &body), types);
        Checked { body: Rc::new(body), outline }
    };
    let instances: Vec<_> = function.instances.iter().map(check).collect();
    let (regions, errors, faults, gaps, reasons) = Default::default();
    let mut selector = Selector {
        program: &program,
        function,
        instances: &instances,
        wanted: Loops::Written,
        regions,
        errors,
        faults,
        gaps,
        reasons,
    };
    let mut warnings = selector.block(&body, Depth::Outermost);
    if warnings.is_empty() && selector.progress() == (0, 0, 0) {
        selector.wanted = Loops::Copies;
        warnings = selector.block(&body, Depth::Outermost);
    }
    if selector.errors.is_empty() {
        selector.errors = selector.unmet_hints(&body);
    }
    if warnings.is_empty() && selector.regions.is_empty() && selector.faults.is_empty() {
        warnings.push(selector.nothing_to_offload(&body, name));
    }
    let Selector { regions, errors, faults, gaps, .. } = selector;
    warnings.extend(gaps);
    Plan { added, regions, errors, faults, looks_invalid: program.looks_invalid.get(), ..Plan::new(body) }
        .concluded(function, warnings)
}

impl Plan {
    fn new(body: Box<syn::Block>) -> Plan {
        let (added, regions, errors, warnings, faults, looks_invalid) = Default::default();
        Plan { body, added, regions, errors, warnings, faults, looks_invalid }
    }

    /// Adds the reasons for what stays plain, which are errors if that is everything.
    fn concluded(mut self, function: &Function, reasons: Vec<Diagnostic>) -> Plan {
        if !self.regions.is_empty() || !self.faults.is_empty() || function.best_effort {
            self.warnings = reasons;
        } else if self.errors.is_empty() {
            self.errors = reasons;
        }
        self
    }
}

/// The function with the types of one instance.
struct Checked {
    body: Rc<Body>,
    outline: Outline,
}

struct Selector<'a> {
    program: &'a Program<'a>,
    function: &'a Function<'a>,
    /// The first one decides what the regions are.
    instances: &'a [Checked],
    /// The loops that make statements worth a region.
    wanted: Loops,
    regions: Vec<Selected>,
    errors: Vec<Diagnostic>,
    faults: Vec<Diagnostic>,
    /// Why a region is missing for one of the other instances.
    gaps: Vec<Diagnostic>,
    /// Why each statement that has been tried is not in a region.
    reasons: HashMap<*const Stmt, Vec<Diagnostic>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Outermost,
    InPlainLoop,
}

/// What a statement is to a region.
enum Piece {
    /// It can be part of one, and has no loop of the user's.
    Filler(Loops),
    /// It has a loop, and is lowered with the statements from this one on.
    Nest(usize, Box<Lowered>),
    /// It stays plain for these reasons, though the blocks inside it need not.
    Plain(Vec<Diagnostic>),
    /// It stays plain, and there is nothing to say about it.
    Other,
}

impl Selector<'_> {
    /// Selects the regions of a block, and gives the reason for each loop nest that stays plain.
    fn block(&mut self, block: &syn::Block, depth: Depth) -> Vec<Diagnostic> {
        let mut pieces = Vec::new();
        while pieces.len() < block.stmts.len() {
            let piece = self.piece(block, &mut pieces, depth);
            if let Piece::Nest(first, _) = piece {
                pieces[first..].fill_with(|| Piece::Filler(Loops::None));
            }
            pieces.push(piece);
        }
        self.drop_sequential(block, &mut pieces);
        let (mut warnings, mut next) = (Vec::new(), 0);
        while let Some(piece) = pieces.get(next) {
            let position = next;
            next += 1;
            match piece {
                Piece::Filler(_) => {}
                Piece::Other => warnings.extend(self.descend(&block.stmts[position], Vec::new(), depth)),
                Piece::Plain(reasons) => warnings.extend(self.descend(&block.stmts[position], reasons.clone(), depth)),
                Piece::Nest(..) => {
                    next = group(&pieces, position).end;
                    if !self.select_together(block, &pieces, position..next) {
                        for (nest, piece) in pieces.iter_mut().enumerate().take(next).skip(position) {
                            let piece = std::mem::replace(piece, Piece::Other);
                            warnings.extend(self.select_alone(block, nest, piece, depth));
                        }
                    }
                    // A later region must not reach back into this one.
                    let taken = self.regions.last().filter(|region| std::ptr::eq(region.run.block, block));
                    next = next.max(taken.map_or(0, |region| region.run.statements.end));
                    pieces[..next].fill_with(|| Piece::Other);
                }
            }
        }
        warnings
    }

    /// Classifies the statement that follows those of `earlier`. If it needs later ones, it becomes a filler and the
    /// last of them is classified instead.
    fn piece(&mut self, block: &syn::Block, earlier: &mut Vec<Piece>, depth: Depth) -> Piece {
        let (position, checked) = (earlier.len(), &self.instances[0]);
        let (statement, run) = (&block.stmts[position], |first| Run { block, statements: first..position + 1 });
        if !checked.can_hold(&run(position), block) {
            return Piece::Other;
        }
        let why = match self.lower(checked, &run(position), true) {
            Ok(lowered) if lowered.loops < self.wanted => return Piece::Filler(lowered.loops),
            Ok(lowered) => return self.nest(position, lowered, depth),
            Err(why) => why,
        };
        if why.variable.is_some_and(|variable| checked.declarer(block, variable) == Some(position))
            && let Ok(lowered) = self.lower(checked, &run(position), false)
        {
            if !why.in_loop {
                return Piece::Filler(lowered.loops);
            }
            // What cannot leave a region may be fine if it is used up there.
            let end =
                (position + 1..block.stmts.len()).find(|&end| !checked.outlives(block, position..position + 1, end));
            let whole = Run { block, statements: position..end.unwrap_or(block.stmts.len()) };
            if checked.can_hold(&whole, block)
                && let Ok(lowered) = self.lower(checked, &whole, true)
            {
                earlier.resize_with(whole.statements.end - 1, || Piece::Filler(Loops::None));
                return self.nest(position, lowered, depth);
            }
        }
        // What cannot enter a region may be fine if it is made there.
        let fillers = earlier.iter().rposition(|piece| !matches!(piece, Piece::Filler(_))).map_or(0, |last| last + 1);
        let (mut first, mut failure) = (position, why.clone());
        while let Some(start) = match failure.variable {
            Some(variable) => checked.declarer(block, variable),
            None => failure.in_loop.then_some(fillers),
        }
        .filter(|&start| start < first && checked.can_hold(&run(start), block))
        {
            first = start;
            match self.lower(checked, &run(first), true) {
                Ok(lowered) if lowered.loops >= self.wanted && !splits_nest(earlier, first) => {
                    return self.nest(first, lowered, depth);
                }
                Ok(_) => break,
                Err(other) => failure = other,
            }
        }
        self.refused(statement, if why.variable.is_some() && failure.in_loop { &failure } else { &why })
    }

    fn nest(&self, first: usize, lowered: Lowered, depth: Depth) -> Piece {
        if depth == Depth::InPlainLoop && !worth::pays_per_call(&lowered) {
            Piece::Other
        } else {
            Piece::Nest(first, Box::new(lowered))
        }
    }

    fn refused(&mut self, statement: &Stmt, why: &Unsupported) -> Piece {
        let reasons = vec![plain::explain(why)];
        if (why.in_loop || plain::loop_of(statement).is_some()) && !plain::is_sequential(statement) {
            return Piece::Plain(reasons);
        }
        self.reasons.insert(statement, reasons);
        Piece::Other
    }

    /// Leaves out each nest that has no parallel loop of its own, where it could hide among loops that are.
    fn drop_sequential(&mut self, block: &syn::Block, pieces: &mut [Piece]) {
        let has_loops = |piece: &&Piece| matches!(piece, Piece::Nest(..) | Piece::Filler(Loops::Copies));
        let is_alone = pieces.iter().filter(has_loops).count() < 2;
        for (piece, statement) in pieces.iter_mut().zip(&block.stmts) {
            if let Piece::Nest(_, lowered) = piece
                && let essence = worth::essence(lowered).filter(|_| self.wanted == Loops::Written)
                && (essence.is_some() || !is_alone)
                && let Err(refusal) = cache::probe(essence.as_ref().unwrap_or(&lowered.region), self.function.settings)
            {
                *piece = Piece::Plain(self.report(refusal, statement));
            }
        }
    }

    /// Makes one region of a group of nests, with the copies and temporaries around them. Says whether that worked.
    fn select_together(&mut self, block: &syn::Block, pieces: &[Piece], group: Range<usize>) -> bool {
        let (checked, Piece::Nest(first, _)) = (&self.instances[0], &pieces[group.start]) else { return false };
        let is_filler = |&position: &usize| matches!(pieces[position], Piece::Filler(_));
        let joins = |&position: &usize, end: usize| {
            matches!(pieces[position], Piece::Filler(Loops::Copies))
                && !checked.outlives(block, position..position + 1, end)
        };
        let end = (group.end..pieces.len())
            .take_while(is_filler)
            .filter(|it| joins(it, *it + 1))
            .last()
            .map_or(group.end, |last| last + 1);
        let start = (0..*first).rev().take_while(is_filler).filter(|it| joins(it, end)).last().unwrap_or(*first);
        let mut runs = vec![start..end, *first..group.end];
        runs.dedup();
        runs.retain(|run| group.len() > 1 || *run != (*first..group.end));
        runs.into_iter().any(|statements| {
            let run = Run { block, statements };
            self.lower(checked, &run, true).is_ok_and(|lowered| self.select(block, run, lowered).is_ok())
        })
    }

    fn select_alone(&mut self, block: &syn::Block, position: usize, piece: Piece, depth: Depth) -> Vec<Diagnostic> {
        let (Piece::Nest(first, lowered), statement) = (piece, &block.stmts[position]) else { return Vec::new() };
        let before = self.progress();
        // Each branch is better off with its own guards and transfers.
        if first == position && matches!(statement, Stmt::Expr(Expr::If(_) | Expr::Match(_), _)) {
            let warnings = self.descend(statement, Vec::new(), depth);
            if !warnings.is_empty() || before != self.progress() {
                return warnings;
            }
        }
        // A sequential loop over things that own arrays, such as the layers of a network, need not copy them all.
        if first == position
            && worth::copies_rows(&lowered)
            && plain::loop_of(statement).is_some()
            && !worth::starts_parallel(&lowered, self.function.settings)
        {
            let is_complete = self.descend(statement, Vec::new(), depth).is_empty();
            let inner = &self.regions[before.0..];
            if is_complete
                && !inner.is_empty()
                && !inner.iter().any(|region| worth::copies_rows(&region.versions[0].lowered))
            {
                return Vec::new();
            }
            self.regions.truncate(before.0);
            self.errors.truncate(before.1);
            self.faults.truncate(before.2);
        }
        match self.select(block, Run { block, statements: first..position + 1 }, *lowered) {
            Ok(()) => Vec::new(),
            Err(refusal) => {
                let reasons = self.report(refusal, statement);
                self.descend(statement, reasons, depth)
            }
        }
    }

    fn progress(&self) -> (usize, usize, usize) {
        (self.regions.len(), self.errors.len(), self.faults.len())
    }

    /// Looks for regions inside a statement that stays plain. Its own reasons only count if there are none.
    fn descend(&mut self, statement: &Stmt, reasons: Vec<Diagnostic>, depth: Depth) -> Vec<Diagnostic> {
        let (before, mut inner) = (self.regions.len(), plain::Blocks::default());
        inner.visit_stmt(statement);
        let mut warnings = Vec::new();
        // An error is final, and would be found again in there.
        for (block, repeats) in inner.found.into_iter().filter(|_| self.errors.is_empty()).collect::<Vec<_>>() {
            warnings.extend(self.block(block, if repeats { Depth::InPlainLoop } else { depth }));
        }
        if !reasons.is_empty() {
            self.reasons.insert(statement, reasons.clone());
        }
        let branches =
            matches!(statement, Stmt::Expr(Expr::If(_) | Expr::Match(_) | Expr::Block(_) | Expr::Unsafe(_), _));
        let is_own = !branches || warnings.is_empty();
        if self.regions.len() == before && !reasons.is_empty() && is_own { reasons } else { warnings }
    }
}

/// From a nest to the last one that only fillers separate from it.
fn group(pieces: &[Piece], first: usize) -> Range<usize> {
    let joined = (first..pieces.len()).take_while(|&it| matches!(pieces[it], Piece::Nest(..) | Piece::Filler(_)));
    first..joined.filter(|&it| matches!(pieces[it], Piece::Nest(..))).last().unwrap_or(first) + 1
}

/// Whether one of these nests needs statements on both sides of that position.
fn splits_nest(pieces: &[Piece], position: usize) -> bool {
    pieces[position..].iter().any(|piece| matches!(piece, Piece::Nest(first, _) if *first < position))
}
