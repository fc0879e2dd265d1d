//! Keeps several loads of a thread's loop on their way at once, and has them take 16 bytes where the addresses allow it.

use super::cooperative::{Crew, Layout};
use super::wide::alignment;
use crate::access::flow::{contain, protects, surely_run};
use crate::ir::visit::{Effects, depth};
use crate::ir::{Access, Block, Expr, For, Operators, Stmt, Storage, Unroll, Var, visit};
use crate::machine::gpu::MAX_BLOCK;
use crate::model::work;
use crate::plan::Context;
use crate::plan::operands::extract;
use crate::transform::stage::{Operand, Point};
use std::collections::BTreeSet;

/// The operations that may be written out for one round of loads.
const MOST_OPERATIONS: f64 = 400.0;
/// The iterations of a round where there are many threads, and the bytes where there are few.
const FEW: i64 = 4;
const BYTES: i64 = 192;

/// A loop whose body takes what it loads from the variables of its operands.
pub struct Ahead {
    l: For,
    operands: Vec<Operand>,
}

fn is_light(l: &For) -> bool {
    let is_plain = depth(&l.body) == 0 && visit::escape(&l.body).is_none() && Effects::of(&l.body).allocated.is_empty();
    is_plain && l.hints.unroll.is_none() && work::size(&l.body) * FEW as f64 <= MOST_OPERATIONS
}

impl Ahead {
    /// An `independent` loop may also load ahead what it has yet to overwrite.
    pub fn of(cx: &mut Context, l: &For, from_tiles: bool) -> Option<Ahead> {
        (is_light(l) && !visit::any(&l.body, &protects)).then_some(())?;
        let (mut stored, mut late) = (BTreeSet::new(), BTreeSet::new());
        visit::each_access(&l.body, &mut |access, writes| {
            let storage = &cx.array(access.array).storage;
            let is_near = *storage == Storage::Local || (*storage == Storage::Tile && !from_tiles);
            late.extend(
                (is_near || if writes { !l.independent } else { stored.contains(&access.array) })
                    .then_some(access.array),
            );
            stored.extend(writes.then_some(access.array));
        });
        let is_load = |_: &_, code: &Block| matches!(code.last(), Some(Stmt::Let(_, Expr::Load(_))));
        let (operands, body) = extract(cx.model, [&[], &l.body], &late, &[], &is_load);
        let moving = operands.iter().filter(|it| it.uses(l.var)).count();
        (1..=8).contains(&moving).then(|| Ahead { l: l.with_body(body), operands })
    }

    /// The loop for a thread that has few others to hide its waits.
    pub fn far(&self, cx: &mut Context) -> Block {
        let bytes: i64 = self.operands.iter().filter(|it| it.uses(self.l.var)).map(|it| it.bytes().max(4)).sum();
        let count = (BYTES / bytes).min((MOST_OPERATIONS / work::size(&self.l.body).max(1.0)) as i64).clamp(FEW, 32);
        let mut code = Vec::new();
        let middle = cx.bind(&mut code, &self.l.start + self.l.count() / count * count);
        code.push(self.rounds(cx, [self.l.start.clone(), middle.clone()], Expr::index(1), count, true));
        code.push(self.rounds(cx, [middle, self.l.end.clone()], Expr::index(1), FEW, false));
        code
    }

    /// Rounds of `count` iterations that are `step` apart. Unless all `are_whole`, one beyond the end loads as the first.
    fn rounds(&self, cx: &mut Context, [start, end]: [Expr; 2], step: Expr, count: i64, are_whole: bool) -> Stmt {
        let (first, mut round) = (cx.counter(), Vec::new());
        let places = Vec::from_iter((0..count).map(|at| first + &step * at));
        let exists = |at: usize| if are_whole || at == 0 { Expr::TRUE } else { (&places[at]).below(&end) };
        let mut values = Vec::from_iter(places.iter().map(|place| Point::from([(self.l.var, place.clone())])));
        for operand in &self.operands {
            for (at, values) in values.iter_mut().enumerate() {
                let point = [(self.l.var, Expr::select(exists(at), places[at].clone(), first.into()))].into();
                let own = cx.new_var("", operand.var.ty);
                round.extend(operand.fetch(cx, &point, Expr::TRUE, None, |value| Stmt::Let(own, value)));
                values.insert(operand.var, own.into());
            }
        }
        let steps = values.iter().enumerate().rfold(Vec::new(), |later, (at, values)| {
            let mut body = contain(self.l.body.clone());
            visit::freshen(cx, &mut body);
            visit::substitute(&mut body, values);
            vec![Stmt::when(exists(at), [body, later].concat())]
        });
        Stmt::rolled(first, [start, end], step * count, [round, steps].concat()).opened(self.l.open)
    }
}

/// One thread's share of `l`, which counts from 0 and whose iterations are independent.
pub fn dealt_out(cx: &mut Context, l: &For, crew: &Crew) -> Block {
    let (mut code, mut start) = (Vec::new(), crew.member());
    if let Some(runs) = Runs::of(cx, l).filter(|_| !crew.takes_any && !matches!(crew.layout, Layout::Column(..))) {
        let whole = cx.bind(&mut code, Expr::select(runs.aligned.clone(), &l.end & -runs.len, Expr::index(0)));
        let first = cx.counter();
        let body = runs.body(cx, l, first);
        code.push(Stmt::rolled(first, [&start * runs.len, whole.clone()], &crew.size * runs.len, body));
        start = start + whole;
    }
    // A team that is as large as its tile's side has one iteration for each thread.
    let is_team = crew.takes_any && matches!(crew.layout, Layout::Team);
    let is_short = is_team && crew.size.as_int().is_some_and(|size| size * size == MAX_BLOCK.into());
    code.push(match (!is_short).then(|| Ahead::of(cx, &For { independent: true, ..l.clone() }, is_team)).flatten() {
        Some(ahead) => ahead.rounds(cx, [start, l.end.clone()], crew.size.clone(), FEW, false),
        None => {
            let unroll = l.hints.unroll.or(crew.takes_any.then_some(Unroll::By(1)));
            Stmt::repeat(l.var, start, l.end.clone(), crew.size.clone(), unroll, l.body.clone()).opened(l.open)
        }
    });
    code
}

/// The elements that each `len` iterations of a loop load or store side by side, if they are `aligned`.
struct Runs {
    /// With whether each is loaded, and whether it is stored.
    elements: Vec<(Access, [bool; 2])>,
    len: i64,
    aligned: Expr,
}

impl Runs {
    fn of(cx: &Context, l: &For) -> Option<Runs> {
        (is_light(l) && !l.open).then_some(())?;
        let (effects, mut sure, mut all) = (Effects::of(&l.body), Vec::new(), Vec::new());
        surely_run(&l.body)
            .into_iter()
            .for_each(|stmt| visit::own_accesses(stmt, &mut |it, writes| sure.push((it, writes))));
        visit::each_access(&l.body, &mut |access, writes| all.push((access, writes)));
        let is_irregular = visit::any(&l.body, &|it| it.is_check() || matches!(it, Stmt::Update(..)));
        let mut elements: Vec<(Access, [bool; 2])> = Vec::new();
        for &(access, _) in &sure {
            let inner = |var| effects.declared.contains(&var) || effects.assigned.contains(&var);
            let moves = access.index.iter().any(|e| e.mentions(l.var))
                && access.index.iter().all(|e| !e.loads() && !e.uses(&inner));
            let is_far = cx.array(access.array).storage.is_main_memory();
            if !moves || !is_far || elements.iter().any(|it| it.0 == *access) {
                continue;
            }
            let mut touches = all.iter().filter(|it| it.0.array == access.array);
            let is_stored = effects.stored.contains(&access.array);
            let is_loaded = touches.clone().next().is_some_and(|it| !it.1) || !sure.contains(&(access, true));
            let is_alone = !is_irregular && sure.contains(&(access, true)) && touches.all(|it| it.0 == access);
            (!is_stored || is_alone).then_some(())?;
            elements.push((access.clone(), [is_loaded, is_stored]));
        }
        let most = 1 << ((MOST_OPERATIONS / work::size(&l.body).max(1.0)) as i64).ilog2();
        let len = elements.iter().map(|it| 16 / it.0.ty.bytes() as i64).min()?.min(most);
        let accesses = Vec::from_iter(elements.iter().map(|it| &it.0));
        let aligned = alignment(cx, &accesses, len, &[(l.var, Expr::index(0))]).filter(|_| len > 1)?;
        Some(Runs { aligned: (&l.end).at_least(len) & aligned, elements, len })
    }

    fn body(&self, cx: &mut Context, l: &For, first: Var) -> Block {
        let (mut before, mut after, mut body) = (Vec::new(), Vec::new(), contain(l.body.clone()));
        let (lane, nth) = (cx.counter(), cx.counter());
        for (element, [is_loaded, is_stored]) in &self.elements {
            let held = cx.temporary(element.ty, Storage::Local, [Expr::index(self.len)]);
            let (near, point) = (cx.element(held, [lane.into()]), [(l.var, first + lane)].into());
            let far = Access { index: element.index.iter().map(|e| e.substitute(&point)).collect(), ..*element };
            let copy = |to: &Access, from: &Access| {
                Stmt::Lanes(lane, self.len as u32, vec![Stmt::Store(to.clone(), Expr::Load(from.clone()))])
            };
            before.push(Stmt::Alloc(held));
            before.extend(is_loaded.then(|| copy(&near, &far)));
            after.extend(is_stored.then(|| copy(&far, &near)));
            let own = cx.element(held, [nth.into()]);
            visit::map_accesses(&mut body, &mut |access| {
                if access == element {
                    *access = own.clone();
                }
            });
        }
        visit::substitute(&mut body, &[(l.var, first + nth)].into());
        let all = Stmt::repeat(nth, Expr::index(0), Expr::index(self.len), Expr::index(1), Some(Unroll::Full), body);
        [before, vec![all], after].concat()
    }
}
