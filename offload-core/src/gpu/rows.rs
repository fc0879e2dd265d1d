//! GPU kernels in which each point walks along a row of its own, as in a recursive filter or a tridiagonal solve.
//!
//! The walk goes a stretch at a time. All threads of a block bring its points' stretches into shared memory, the points
//! walk there, and all threads take the results back. So global accesses coalesce, and none waits for a recurrence.

use crate::access::flow::{can_abandon, surely_run};
use crate::access::nest::Nest;
use crate::access::strides::{Along, Stride};
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, For, Id, Operators, Stmt, Storage, Ty, Var, visit};
use crate::machine::gpu::{SECTOR, SHARED_BYTES, WARP};
use crate::model::work;
use crate::plan::Context;
use crate::plan::choice::Plan;
use crate::transform::bind::grid::{Grid, block_each, block_per_point, finish, id};
use crate::transform::stage::Operand;
use std::fmt::{Display, Formatter};

/// One warp of a block walks. The others only help to copy.
const THREADS: i64 = 4 * WARP;
/// An iteration of more operations than this does not wait for memory, and wants every warp to compute.
const LIGHT: f64 = 100.0;

/// An element that a walk keeps in a tile.
struct Walked {
    access: Access,
    loaded: bool,
    stored: bool,
    /// Whether it lies along the walk, and not across the points.
    in_row: bool,
    /// Its type, and its number among the walk's tiles of that type. All walks use the same tiles.
    slot: (Ty, usize),
}

/// The points of a block.
struct Walkers {
    x: Var,
    first: Var,
    bounds: [Expr; 2],
    thread: Var,
    stretch: i64,
    tiles: Vec<((Ty, usize), ArrayId)>,
}

impl Walkers {
    fn has(&self, x: &Expr) -> Expr {
        x.at_least(&self.bounds[0]) & x.below(&self.bounds[1])
    }

    fn walks(&self) -> Expr {
        self.thread.below(WARP) & self.has(&self.x.into())
    }

    fn tile(&self, kept: &Walked) -> ArrayId {
        self.tiles.iter().find(|tile| tile.0 == kept.slot).expect("each slot has a tile").1
    }
}

pub struct Rows {
    /// For each statement of the body that is a walk, what it keeps in the tiles.
    walks: Vec<Option<Vec<Walked>>>,
    slots: Vec<(Ty, usize)>,
    stretch: i64,
}

impl Rows {
    pub fn plan(cx: &Context, nest: &Nest) -> Option<Rows> {
        let plain = !can_abandon(&nest.body) && Effects::of(&nest.body).allocated.is_empty();
        (plain && nest.within_box() == Expr::TRUE).then_some(())?;
        let walks = Vec::from_iter(nest.body.iter().map(|stmt| walk(cx, nest, stmt)));
        let mut slots = Vec::new();
        for kept in walks.iter().flatten().flatten() {
            slots.extend((!slots.contains(&kept.slot)).then_some(kept.slot));
        }
        let bytes: i64 = slots.iter().map(|slot| WARP * slot.0.bytes() as i64).sum();
        let stretch = [32, 16, SECTOR].into_iter().find(|len| (1..=SHARED_BYTES).contains(&(bytes * (len + 1))))?;
        Some(Rows { walks, slots, stretch })
    }
}

impl Display for Rows {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        write!(f, "each thread walks along its row in shared memory, {} elements at a time", self.stretch)
    }
}

impl Plan for Rows {
    fn name(&self) -> &'static str {
        "walked in shared memory"
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let ((x, outer), stretch) = (nest.axes.split_last().expect("a nest has an axis"), self.stretch);
        let mut grid = Grid::new([THREADS, 1, 1].map(Expr::index));
        grid.kernel.resident = Some(4);
        let (thread, first) = (id(cx, &mut grid, Id::Thread(0)), cx.counter());
        // Padding spreads a column over the banks.
        let tile =
            |slot: (Ty, usize)| (slot, cx.temporary(slot.0, Storage::Tile, [WARP, stretch + 1].map(Expr::index)));
        let tiles = self.slots.iter().copied().map(tile).collect();
        let rows = Walkers { x: x.var, first, bounds: x.bounds.clone(), thread, stretch, tiles };
        let mut body: Block = rows.tiles.iter().map(|tile| Stmt::Alloc(tile.1)).collect();
        body.push(Stmt::Let(x.var, first + thread));
        for (stmt, walk) in nest.body.iter().zip(&self.walks) {
            match (stmt, walk) {
                (Stmt::For(l), Some(kept)) => body.push(in_stretches(cx, l, kept, &rows)),
                (Stmt::Let(var, value), _) if value.loads() => {
                    let set = Stmt::when(rows.walks(), vec![Stmt::set(*var, value.clone())]);
                    body.extend([Stmt::Let(*var, Expr::Const(var.ty, 0)), set]);
                }
                (Stmt::Let(..), _) => body.push(stmt.clone()),
                _ => body.push(Stmt::when(rows.walks(), vec![stmt.clone()])),
            }
        }
        let range = [&x.bounds[0] & -SECTOR, x.bounds[1].clone()];
        let body = block_each(cx, &mut grid, 0, first, range, Expr::index(WARP), body);
        let body = block_per_point(cx, &mut grid, 1, &outer.iter().collect::<Vec<_>>(), body);
        finish(grid, body)
    }
}

/// What tiles can hold of `stmt`, if it is a loop that all points run alike, each along a row.
fn walk(cx: &Context, nest: &Nest, stmt: &Stmt) -> Option<Vec<Walked>> {
    let Stmt::For(l) = stmt else { return None };
    let (x, declared) = (nest.axes.last()?.var, Effects::of(&nest.body).declared);
    let fixed = |e: &Expr, but: Var| !e.loads() && !e.uses(&|var| var != but && declared.contains(&var));
    let uniform = [&l.start, &l.end].iter().all(|e| fixed(e, x) && !e.uses(&|var| var == x));
    let light = work::size(&l.body) <= LIGHT;
    let plain = l.is_regular() && !l.open && l.hints.unroll.is_none() && l.trips().is_none_or(|trips| trips >= 16);
    (uniform && light && plain).then_some(())?;

    let [across, along] = [x, l.var].map(|var| Along::new(cx, &[], var));
    let mut sure = Vec::new();
    surely_run(&l.body).into_iter().for_each(|stmt| visit::own_accesses(stmt, &mut |access, _| sure.push(access)));
    let mut touches = Vec::new();
    visit::each_access(&l.body, &mut |access, writes| touches.push((access, writes)));
    let (mut all, checks) = (Vec::<Walked>::new(), visit::any(&l.body, &Stmt::is_check));
    for &(access, _) in &touches {
        let in_row = match (across.stride(access), along.stride(access)) {
            _ if all.iter().any(|kept| kept.access == *access) => continue,
            (Stride::Long, Stride::Unit | Stride::Short) => true,
            (Stride::Unit, Stride::Long) => false,
            _ => continue,
        };
        let same_array = || touches.iter().filter(|touch| touch.0.array == access.array);
        let stored = same_array().any(|touch| touch.1);
        let sure_store = l.body.iter().filter_map(Stmt::stores).find(|element| *element == access);
        let mut earlier = same_array().take_while(|touch| sure_store.is_none_or(|own| !std::ptr::eq(touch.0, own)));
        let loaded = earlier.any(|touch| !touch.1 && touch.0 == access);
        // Another load of the array may find its element in the tile, which must then have a value.
        let may_look_back = |&(other, writes): &(&Access, bool)| {
            let gap = || Poly::of(access.index.last()?)?.minus(&Poly::of(other.index.last()?)?).as_constant();
            let plain = !writes && !checks && !other.index.iter().any(Expr::loads) && step(access, l) == Some(1);
            plain && (loaded || gap().is_some_and(|gap| gap != 0))
        };
        // What goes back must have a value even if a check has failed.
        let returns = in_row
            && sure_store.is_some()
            && same_array().all(|touch| touch.0 == access || may_look_back(touch))
            && !visit::any(&l.body, &|stmt| matches!(stmt, Stmt::Update(..) | Stmt::Break(..)))
            && (loaded || !checks);
        let exists = !loaded || sure.contains(&access);
        if exists && (returns || !stored) && access.index.iter().all(|e| fixed(e, l.var)) {
            let slot = (access.ty, all.iter().filter(|kept| kept.slot.0 == access.ty).count());
            all.push(Walked { access: access.clone(), loaded, stored, in_row, slot });
        }
    }
    // Inner loops are worth a block's only walking warp if they look back along the row.
    let deep = visit::any(&l.body, &Stmt::is_loop);
    let looks_back = |kept: &Walked| touches.iter().any(|t| t.0.array == kept.access.array && *t.0 != kept.access);
    all.iter().any(|kept| kept.in_row && (!deep || (kept.stored && looks_back(kept)))).then_some(all)
}

/// `body` in which a load of an element that the walk has stored in this stretch, which starts at `from`, gets it
/// from the tile. `own` is the place there of the current iteration's element.
fn looking_back(cx: &mut Context, body: Block, l: &For, kept: &Walked, own: &Access, from: Var) -> Block {
    visit::flat_map(body, &mut |mut stmt, out| {
        for e in stmt.exprs_mut() {
            *e = e.replace(&mut |e| {
                let Expr::Load(read) = e else { return None };
                (read.array == kept.access.array && *read != kept.access).then_some(())?;
                let (back, leading) = (kept.access.index.last()? - read.index.last()?, read.index.len() - 1);
                let same_row =
                    (0..leading).fold(Expr::TRUE, |all, at| all & (&read.index[at]).equals(&kept.access.index[at]));
                let stored = (l.var - from.max(&l.start)).cast(Ty::U64);
                let earlier = Access { index: vec![own.index[0].clone(), &own.index[1] - &back], ..*own };
                let value = cx.declare(out, Expr::Const(read.ty, 0));
                let [near, far] = [earlier, read.clone()].map(|access| vec![Stmt::set(value, Expr::Load(access))]);
                out.push(Stmt::If(same_row & back.at_most(stored), near, far));
                Some(value.into())
            });
        }
        out.push(stmt);
    })
}

fn in_stretches(cx: &mut Context, l: &For, all: &[Walked], rows: &Walkers) -> Stmt {
    let (from, flat) = (cx.counter(), cx.counter());
    let (mut fill, mut drain, mut body) = (Vec::new(), Vec::new(), l.body.clone());
    for kept in all {
        let (tile, flat) = (rows.tile(kept), (flat + rows.thread).cast(Ty::U32));
        let place = match kept.in_row {
            true => [&flat / rows.stretch, &flat % rows.stretch],
            false => [&flat % WARP, &flat / WARP],
        };
        let [x, at] = [(rows.first, &place[0]), (from, &place[1])].map(|(a, b)| a + b.clone().cast(Ty::I64));
        let element = |x: Expr, at: Expr| {
            let point = [(rows.x, x), (l.var, at)].into();
            Access { index: kept.access.index.iter().map(|e| e.substitute(&point)).collect(), ..kept.access }
        };
        // A place outside the nest repeats one inside, so that no load needs a test.
        let nearest = |e: &Expr, [start, end]: [&Expr; 2]| e.max(start).min(end - 1);
        let point = [(rows.x, nearest(&x, rows.bounds.each_ref())), (l.var, nearest(&at, [&l.start, &l.end]))].into();
        if kept.loaded {
            let (operand, to) =
                (Operand::new(cx, Vec::new(), Expr::Load(kept.access.clone())), cx.element(tile, place.clone()));
            fill.extend(operand.copy(cx, &point, Expr::TRUE, None, to));
        }
        let inside = rows.has(&x) & (&at).at_least(&l.start) & (&at).below(&l.end);
        let result = Stmt::Store(element(x, at), cx.load(tile, place));
        drain.extend(kept.stored.then(|| Stmt::when(inside, vec![result])));
        let own = cx.element(tile, [rows.thread.into(), l.var - from]);
        if kept.stored {
            body = looking_back(cx, body, l, kept, &own, from);
        }
        visit::map_accesses(&mut body, &mut |access| {
            if *access == kept.access {
                *access = own.clone();
            }
        });
    }
    let copy =
        |code| Stmt::repeat(flat, Expr::index(0), Expr::index(WARP * rows.stretch), Expr::index(THREADS), None, code);
    let stretch = For { start: from.max(&l.start), end: (from + rows.stretch).min(&l.end), ..l.with_body(body) };
    let walk = Stmt::when(rows.walks(), vec![stretch.into()]);
    let round = vec![copy(fill), Stmt::Barrier, walk, Stmt::Barrier, copy(drain), Stmt::Barrier];
    let start = &l.start - all.iter().find_map(|kept| skew(l, kept, rows.x)).unwrap_or(Expr::index(0));
    let rounds = Stmt::repeat(from, start, l.end.clone(), Expr::index(rows.stretch), None, round);
    Stmt::when((&l.start).below(&l.end), vec![Stmt::Barrier, rounds])
}

/// How many iterations before the walk's first a sector of its row starts, if the rows are aligned.
fn skew(l: &For, kept: &Walked, x: Var) -> Option<Expr> {
    let subscript = kept.access.index.last().filter(|_| kept.in_row)?;
    let first = subscript.substitute(&[(x, Expr::index(0)), (l.var, l.start.clone())].into()).cast(Ty::I64);
    Some(if step(&kept.access, l)? > 0 { first } else { !first } & (SECTOR - 1))
}

/// How far the last subscript moves in an iteration.
fn step(access: &Access, l: &For) -> Option<i128> {
    Poly::of(access.index.last()?)?.slope(l.var)?.as_constant()
}
