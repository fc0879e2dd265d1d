//! Sliding windows on the GPU, as in a convolution. A block keeps a patch of the image in shared memory, and each
//! thread a run of it in registers, which serves several points and several taps. Each sum keeps its order.

use crate::access::flow::contain;
use crate::access::miss;
use crate::access::miss::{Miss, Planned, only_if, require};
use crate::access::nest::Nest;
use crate::access::strides::is_unmoved;
use crate::ir::visit::{Effects, depth};
use crate::ir::{
    ArrayId, Block, Divergence, Expr, For, Id, Operators, Region, Stmt, Storage, Ty, UnOp, Unroll, Var, visit,
};
use crate::machine::gpu::{MAX_BLOCK, SECTOR, SHARED_BYTES, WARP};
use crate::model::work;
use crate::plan::Context;
use crate::plan::choice::Plan;
use crate::plan::reuse::InnerLoop;
use crate::transform::bind::grid::{Grid, block_each, block_per_point, finish, id};
use crate::transform::distribute::Expansion;
use crate::transform::jam::unroll_and_jam;
use crate::transform::stage::{Operand, Point};
use std::fmt::{Display, Formatter};

pub const PATCHED: &str = "staged as a patch";
/// The rows of points that a thread has, and the taps of a row that are written out together.
const ROWS: i64 = 4;
const GROUP: i64 = 8;
/// The rows and the columns of taps that a patch serves.
const TAPS: [i64; 2] = [8, 32];
const HEIGHT: i64 = MAX_BLOCK / WARP * ROWS;

pub struct Patches {
    /// Its body is that for one tap. An operand either slides with the point, or depends on the tap alone.
    inner: InnerLoop,
    /// The loops over the rows and the columns of the taps, and whether each goes through the image backwards.
    taps: [For; 2],
    flipped: [bool; 2],
    /// The adjacent points of a row that a thread has: 16 bytes' worth.
    run: i64,
}

impl Patches {
    pub fn plan(cx: &mut Context, nest: &Nest) -> Planned<Patches> {
        let [.., down, across] = &nest.axes[..] else { return Err(Miss::OtherKind) };
        let axes = [down.var, across.var];
        miss::first(InnerLoop::all(cx.model, nest, &axes).into_iter().flatten().flat_map(|mut inner| {
            let (l, once) =
                (inner.l.clone(), For::new(cx.counter(), Expr::index(0), Expr::index(1), Vec::new(), inner.l.origin));
            let loops = match l.body.split_last() {
                Some((Stmt::For(columns), values)) if values.iter().all(|it| matches!(it, Stmt::Let(..))) => {
                    inner.l.body = [values, &columns.body].concat();
                    vec![[l.clone(), (**columns).clone()]]
                }
                _ => vec![[once.clone(), l.clone()], [l, once]],
            };
            Vec::from_iter(loops.into_iter().map(|taps| Patches::of(cx, nest, axes, inner.clone(), taps)))
        }))
    }

    fn of(cx: &mut Context, nest: &Nest, axes: [Var; 2], inner: InnerLoop, taps: [For; 2]) -> Planned<Patches> {
        let slides = |code: &Block, at: usize, flipped: bool| {
            taps[at].trips() == Some(1)
                || is_unmoved(code, [(axes[at], 1), (taps[at].var, if flipped { 1 } else { -1 })])
        };
        let is_image = |code: &Block| axes.iter().any(|axis| visit::free(code).contains(axis));
        let staged = |flipped: [bool; 2]| {
            let wanted = |_: &Region, code: &Block| {
                !Effects::of(code).loaded.is_empty()
                    && (!is_image(code) || (0..2).all(|at| slides(code, at, flipped[at])))
            };
            let inner = inner.clone().staging(cx.model, nest, &axes, &wanted);
            let moves = |code: &Block| {
                axes.iter().all(|axis| visit::free(code).contains(axis))
                    && taps.iter().any(|l| visit::free(code).contains(&l.var))
            };
            inner.operands.iter().any(|operand| moves(operand.code())).then_some((inner, flipped))
        };
        only_if(depth(&inner.l.body) == 0)?;
        let (inner, flipped) = [[false, false], [true, true], [false, true], [true, false]]
            .into_iter()
            .find_map(staged)
            .ok_or(Miss::OtherKind)?;

        let (origin, declared) = (taps[1].origin, Effects::of(&nest.body).declared);
        let is_fixed = |e: &Expr| !e.loads() && !e.uses(&|var| axes.contains(&var) || declared.contains(&var));
        let is_regular = taps.iter().all(|l| l.is_regular() && is_fixed(&l.start) && is_fixed(&l.end));
        require(
            is_regular && nest.within_box() == Expr::TRUE,
            origin,
            "the taps differ between points; test the position inside the loop",
        )?;
        let factors = taps.iter().map(For::unroll_factor).chain(nest.axes.iter().map(|axis| axis.unroll));
        require(
            factors.flatten().all(|factor| (2..=GROUP as u32).contains(&factor)),
            origin,
            "a hint asks for 1 or more than 8 iterations together",
        )?;
        require(!visit::any(&inner.l.body, &Stmt::is_check), origin, "this loop can panic")?;
        require(
            Effects::of(&inner.l.body).loaded.is_empty(),
            origin,
            "this loop also loads something that does not slide with the point",
        )?;
        // Tests of the position are shared by a thread's points.
        let (mut size, staged) = (0.0, Divergence::of_values(&inner.l.body, inner.operands.iter().map(|it| it.var)));
        visit::each(&inner.l.body, &mut |stmt| size += if staged.affects(stmt) { work::operations(stmt) } else { 0.0 });
        let is_light = inner.registers() <= 2 && inner.kept().len() <= 2 && size <= 16.0;
        require(is_light, origin, "this loop computes too much for its loads to matter")?;

        let images = || inner.operands.iter().filter(|operand| is_image(operand.code()));
        let run = images().map(|image| 16 / image.bytes()).fold(4, i64::min);
        let patches =
            images().map(|image| (HEIGHT + TAPS[0] - 1) * (WARP * run + TAPS[1]) * image.bytes()).sum::<i64>();
        let others = (inner.operands.len() - images().count()) as i64 + inner.kept().len() as i64 * run;
        require(patches + others * MAX_BLOCK * 8 <= SHARED_BYTES, origin, "the patches do not fit shared memory")?;
        Ok(Patches { inner, taps, flipped, run })
    }

    /// Where the tap at `offset` among `span` has its first element in the patch.
    fn shift(&self, at: usize, offset: Expr, span: Expr) -> Expr {
        if self.flipped[at] { span - 1 - offset } else { offset }
    }
}

impl Display for Patches {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        let (run, width) = (self.run, WARP * self.run);
        write!(f, "{HEIGHT} x {width} patches in shared memory, and {ROWS} x {run} results in each thread's registers")
    }
}

/// The block stages `operand` for the rows `r` and the columns `c` up to `ends`, with zeros where it is not `wanted`.
fn fill(
    region: &mut Region,
    operand: &Operand,
    tile: ArrayId,
    [thread, r, c]: [Var; 3],
    point: &Point,
    ends: [Expr; 2],
    wanted: Expr,
) -> Stmt {
    let one = operand.copy(region, point, wanted, None, region.element(tile, [r.into(), c.into()]));
    // A warp starts where a sector does, which may be before the row.
    let early = operand.element().map_or(Expr::index(0), |access| {
        let start = Expr::Load(access.clone()).substitute(point).substitute(&[(c, Expr::index(0))].into());
        (Expr::unary(UnOp::Address, start).cast(Ty::I64) & (SECTOR * 4 - 1)) / operand.bytes()
    });
    let ([rows, columns], one) = (ends, vec![Stmt::when(c.at_least(0), one)]);
    let line = Stmt::repeat(c, (thread & (WARP - 1)) - early, columns, Expr::index(WARP), None, one);
    Stmt::repeat(r, thread >> i64::from(WARP.ilog2()), rows, Expr::index(MAX_BLOCK / WARP), None, vec![line])
}

impl Plan for Patches {
    fn name(&self) -> &'static str {
        PATCHED
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let (Patches { inner, taps, run, .. }, width) = (self, WARP * self.run);
        let (batch, axes @ [down, across]) = nest.axes.split_last_chunk().expect("the plan has two axes");
        let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));
        grid.kernel.resident = Some(2);
        let thread = id(cx, &mut grid, Id::Thread(0));
        let (warp, lane) = (thread >> i64::from(WARP.ilog2()), thread & (WARP - 1));
        let [top, left, first_row, first_column, row, group, r, c, own_row, own_column] =
            [(); 10].map(|()| cx.counter());
        let (corner, first) = ([top, left], [first_row, first_column]);

        // Rows of taps that take several patches go one at a time, to keep their order.
        let depth = cx
            .bind(&mut grid.host, Expr::select(taps[1].count().at_most(TAPS[1]), Expr::index(TAPS[0]), Expr::index(1)));
        let (mut body, mut round, mut window) =
            (Vec::new(), vec![Stmt::Barrier], vec![Stmt::Let(taps[0].var, first_row + row)]);
        let counts = [(&taps[0].end - first_row).min(&depth), (&taps[1].end - first_column).min(TAPS[1])]
            .map(|it| cx.bind(&mut round, it));
        let spans = [counts[0].clone(), cx.bind(&mut round, (&counts[1] + (GROUP - 1)) & -GROUP)];
        let mut staged: [Point; GROUP as usize] = Default::default();
        for operand in &inner.operands {
            let is_image = axes.iter().any(|axis| operand.uses(axis.var));
            let lens = if is_image { [HEIGHT + TAPS[0] - 1, width + TAPS[1]] } else { TAPS };
            let tile = cx.temporary(operand.var.ty, Storage::Tile, lens.map(Expr::index));
            let (mut point, mut wanted, mut ends) = (Point::new(), Expr::TRUE, spans.clone());
            for (at, own) in [r, c].into_iter().enumerate() {
                if !is_image {
                    point.insert(taps[at].var, first[at] + own);
                    wanted = wanted & own.below(&counts[at]);
                    continue;
                }
                point.extend([
                    (axes[at].var, corner[at] + own),
                    (taps[at].var, first[at] + self.shift(at, Expr::index(0), spans[at].clone())),
                ]);
                let from = if self.flipped[at] { &spans[at] - &counts[at] } else { Expr::index(0) };
                wanted = wanted
                    & own.at_least(&from)
                    & (own - from).below(&axes[at].bounds[1] - corner[at] + &counts[at] - 1);
                ends[at] = &ends[at] + [HEIGHT - 1, width][at];
            }
            round.push(fill(cx, operand, tile, [thread, r, c], &point, ends, wanted));

            // All that a group of taps needs is loaded together.
            let (rows, nth, len) =
                if is_image { (ROWS, own_row.into(), run + GROUP) } else { (1, Expr::index(0), GROUP) };
            let held = cx.temporary(operand.var.ty, Storage::Local, [rows, len].map(Expr::index));
            let [line, from] = match is_image {
                true => [
                    &warp * ROWS + own_row + self.shift(0, row.into(), spans[0].clone()),
                    &lane * *run + self.shift(1, group.into(), &spans[1] - (GROUP - 1)),
                ],
                false => [row.into(), group.into()],
            };
            window.extend(
                (0..len).map(|at| {
                    cx.store(held, [nth.clone(), Expr::index(at)], cx.load(tile, [line.clone(), &from + at]))
                }),
            );
            for (tap, values) in (0..GROUP).map(Expr::index).zip(&mut staged) {
                let at = if is_image { own_column + self.shift(1, tap, Expr::index(GROUP)) } else { tap };
                values.insert(operand.var, cx.load(held, [nth.clone(), at]));
            }
            body.extend([Stmt::Alloc(tile), Stmt::Alloc(held)]);
        }
        let chain = staged.iter().zip(0..GROUP as i32).rfold(Vec::new(), |later, (values, tap)| {
            let mut step = inner.step(values, Expr::TRUE, false);
            visit::freshen(cx, &mut step);
            let this = visit::with_value(cx, taps[1].var, first_column + group + i64::from(tap), step);
            vec![Stmt::when((group + i64::from(tap)).below(&counts[1]), [this, later].concat())]
        });
        let in_row = Stmt::rolled(group, [Expr::index(0), counts[1].clone()], GROUP, [window, chain].concat());
        round.extend([Stmt::Barrier, Stmt::rolled(row, [Expr::index(0), counts[0].clone()], 1, vec![in_row])]);
        let rounds = Stmt::rolled(first_column, [taps[1].start.clone(), taps[1].end.clone()], TAPS[1], round);
        let inside = axes.iter().fold(Expr::TRUE, |all, axis| all & axis.var.below(&axis.bounds[1]));
        let mut point = vec![
            Stmt::Let(down.var, top + &warp * ROWS + own_row),
            Stmt::Let(across.var, left + &lane * *run + own_column),
        ];
        point.extend(inner.start(inside.clone()));
        point.push(Stmt::rolled(first_row, [taps[0].start.clone(), taps[0].end.clone()], depth, vec![rounds]));

        // The results change hands a row at a time, so that neighbouring threads finish neighbouring points.
        let parts = [inner.start(Expr::TRUE), inner.after.clone()];
        let results = Expansion::of(cx, &parts, Storage::Tile, &[MAX_BLOCK / WARP, width].map(Expr::index));
        let place = [warp.clone(), across.var - left];
        for nth in 0..ROWS {
            let end = vec![Stmt::when(inside.clone(), results.part(cx, contain(inner.after.clone()), &place))];
            let end = visit::with_value(cx, across.var, left + &lane + c, end);
            let mut end = visit::with_value(cx, down.var, top + &warp * ROWS + nth, end);
            visit::freshen(cx, &mut end);
            let ends = Stmt::repeat(c, Expr::index(0), Expr::index(width), Expr::index(WARP), Some(Unroll::Full), end);
            point.extend([
                Stmt::Barrier,
                Stmt::when(own_row.equals(nth), results.saves(cx, &place)),
                Stmt::Barrier,
                ends,
            ]);
        }
        body.extend(results.allocs());
        let point = unroll_and_jam(cx, own_column, *run, point);
        body.extend(unroll_and_jam(cx, own_row, ROWS, point));
        for (side, corner, axis, size) in [(0, left, across, width), (1, top, down, HEIGHT)] {
            body = block_each(cx, &mut grid, side, corner, axis.bounds.clone(), Expr::index(size), body);
        }
        let body = block_per_point(cx, &mut grid, 2, &Vec::from_iter(batch), body);
        finish(grid, body)
    }
}
