//! The plan for points that each have a few neighbouring elements, such as the channels of a pixel or a short row.
//!
//! The elements of a block's points are one span of memory. It passes through shared memory as a whole, so that no access to
//! global memory leaves gaps.

use crate::access::flow::{contain, surely_run};
use crate::access::nest::Nest;
use crate::access::strides::bytes_into;
use crate::ir::poly::Poly;
use crate::ir::visit::{Effects, depth};
use crate::ir::{Access, Array, ArrayId, Block, Expr, Id, Operators, Stmt, Storage, Ty, UnOp, Unroll, Var, visit};
use crate::machine::gpu::{MAX_BLOCK, MULTIPROCESSORS, SHARED_BYTES};
use crate::model::work;
use crate::plan::Context;
use crate::transform::bind::grid::{Grid, block_each, block_per_point, finish, id};
use std::fmt::{Display, Formatter};

/// The most bytes from one point's elements to the next one's, and those that a thread should have on their way.
const MOST_BYTES: i64 = 128;
const IN_FLIGHT: i64 = 24;
/// The operations of a body that is written out several times.
const LIGHT: f64 = 64.0;
/// The bytes that spans of unknown length may take together.
const ROOM: i64 = 36 << 10;

/// Elements of one type in one buffer, at `step * x + base` and a few places from there.
struct Span {
    storage: Storage,
    ty: Ty,
    step: Poly,
    base: Poly,
    /// Each access with those places, whether it stores, and the least and the greatest that the places are.
    uses: Vec<(Access, Poly, bool, [Expr; 2])>,
    /// Whether a point may load an element. It need not be sure to.
    is_loaded: bool,
}

pub struct Spans {
    /// With the elements that each has room for.
    spans: Vec<(Span, i64)>,
    /// The points of a thread.
    each: i64,
    /// Whether the sizes suit the plan.
    pub fit: Expr,
    /// That of a point, with its shortest loops written out.
    body: Block,
}

/// An access that every point makes, with whether it stores and the loops around it.
type Sure<'a> = (&'a Access, bool, Vec<(Var, [Expr; 2])>);

fn sure_accesses<'a>(
    block: &'a [Stmt],
    loops: &[(Var, [Expr; 2])],
    is_size: &dyn Fn(&Expr) -> bool,
    out: &mut Vec<Sure<'a>>,
) {
    for stmt in surely_run(block) {
        match stmt {
            Stmt::For(l) if l.is_regular() && is_size(&l.start) && is_size(&l.end) => {
                sure_accesses(&l.body, &[loops, &[(l.var, [l.start.clone(), l.end.clone()])]].concat(), is_size, out)
            }
            _ => visit::own_accesses(stmt, &mut |access, writes| out.push((access, writes, loops.to_vec()))),
        }
    }
}

impl Span {
    fn size(&self) -> i64 {
        self.ty.bytes() as i64
    }

    fn reach(&self) -> [Expr; 2] {
        let ends = self.uses.iter().map(|it| it.3.clone());
        ends.reduce(|[a, b], [c, d]| [a.min(c), b.max(d)]).expect("a span has a use")
    }

    /// How many elements that many points have.
    fn len(&self, points: Expr) -> Expr {
        let [least, most] = self.reach();
        self.step.expr(Ty::I64) * (points - 1) + most - least + 1
    }

    /// Whether the points store every element, and each touches only its own.
    fn is_filled(&self) -> bool {
        let [least, most] = self.reach().map(|end| end.as_int());
        let is_stored = |at: i128| self.uses.iter().any(|it| it.2 && it.1.as_constant() == Some(at));
        least.zip(most).is_some_and(|(least, most)| {
            self.step.as_constant() == Some(most - least + 1) && (least..=most).all(is_stored)
        })
    }

    /// Where an element is in the tile. A gap after each 128 bytes spreads the elements of even steps over the banks.
    fn place(&self, at: Expr) -> Expr {
        let is_even = self.size() >= 4 && self.step.as_constant().is_none_or(|step| step % 2 == 0);
        if is_even { &at + (&at >> i64::from((128 / self.size()).ilog2())) } else { at }
    }

    /// The elements that are copied at once. They keep their place within 16 bytes.
    fn run(&self) -> i64 {
        if self.size() < 4 { 16 / self.size() } else { 1 }
    }
}

impl Spans {
    pub fn plan(cx: &mut Context, nest: &Nest) -> Option<Spans> {
        let body = visit::flat_map(nest.body.clone(), &mut |stmt, out| match &stmt {
            Stmt::For(l)
                if l.is_regular() && l.trips().is_some_and(|trips| trips <= 4) && work::size(&l.body) <= LIGHT =>
            {
                for nth in 0..l.trips().unwrap_or(0) {
                    let mut one = contain(l.iteration(Expr::index(nth as i64), l.body.clone()));
                    visit::freshen(cx, &mut one);
                    out.extend(one);
                }
            }
            _ => out.push(stmt),
        });
        let nest = &Nest { body, ..nest.clone() };
        let (x, effects) = (nest.axes.last()?, Effects::of(&nest.body));
        let is_plain =
            nest.within_box() == Expr::TRUE && nest.axes.iter().all(|axis| axis.unroll.is_none() && !axis.open);
        (is_plain && !visit::any(&nest.body, &Stmt::is_unbounded)).then_some(())?;
        let is_inner = |var: Var| effects.declared.contains(&var) || cx.on_device.contains(&var);
        let is_size =
            |e: &Expr| !e.loads() && !e.uses(&|var| is_inner(var) || nest.axes.iter().any(|axis| axis.var == var));
        let (mut sure, mut spans, mut fit) = (Vec::new(), Vec::<Span>::new(), Expr::TRUE);
        sure_accesses(&nest.body, &[], &is_size, &mut sure);
        for (access, writes, loops) in sure {
            let Some((span, places)) = locate(cx, access, x.var, &loops) else { continue };
            let Some(ends) = places.expr(Ty::I64).interval(&loops).filter(|ends| ends.iter().all(is_size)) else {
                continue;
            };
            if is_size(&span.step.expr(Ty::I64)) && !span.base.vars().any(is_inner) {
                let is_same = |it: &Span| {
                    (&it.storage, it.ty, &it.step, &it.base) == (&span.storage, span.ty, &span.step, &span.base)
                };
                let at = spans.iter().position(is_same).unwrap_or_else(|| {
                    spans.push(span);
                    spans.len() - 1
                });
                spans[at].uses.push((access.clone(), places, writes, ends));
                fit = loops.iter().fold(fit, |all, (_, [start, end])| all & start.below(end));
            }
        }
        let has_checks = visit::any(&nest.body, &Stmt::is_check);
        spans.retain_mut(|span| {
            let (mut is_stored, mut is_alone) = (false, true);
            visit::each_access(&nest.body, &mut |access, writes| {
                let is_here = cx.array(access.array).storage == span.storage;
                is_stored |= is_here && writes;
                span.is_loaded |= is_here && !writes;
                is_alone &= !is_here || span.uses.iter().any(|it| it.0 == *access);
            });
            let has_values = !has_checks || span.is_loaded;
            let has_several = span.uses.iter().any(|it| it.3[0] != span.uses[0].3[1]);
            has_several && (!is_stored || (is_alone && has_values && span.is_filled()))
        });

        let bytes = |span: &Span| span.step.as_constant().map_or(MOST_BYTES, |step| step as i64 * span.size());
        let all = Some(spans.iter().map(bytes).sum::<i64>()).filter(|&all| all > 0)?;
        let is_light = depth(&nest.body) == 0 && work::size(&nest.body) <= LIGHT;
        let each = if is_light { (IN_FLIGHT / all).clamp(1, 8) } else { 1 };
        let (share, mut total) = (ROOM / spans.len() as i64, 0);
        let spans = Vec::from_iter(spans.into_iter().map(|span| {
            let (len, step, [least, most]) =
                (span.len(Expr::index(each * MAX_BLOCK)), span.step.expr(Ty::I64), span.reach());
            let room = len.as_int().map_or(share / span.size(), |len| len as i64);
            let width = most - least + 1;
            let is_dense = (&step).above(1)
                & (&step).at_most(&width * 2)
                & width.at_most(MAX_BLOCK)
                & step.at_most(MOST_BYTES / span.size());
            fit = &fit & is_dense & len.at_most(room);
            total += (room + room / 16 + 16).saturating_mul(span.size());
            (span, room)
        }));
        // Few points with long loops have better plans.
        let fit = fit & if depth(&nest.body) > 0 { nest.points().at_least(MULTIPROCESSORS * 32) } else { Expr::TRUE };
        let fit = fit & if nest.axes.len() > 1 { x.len().at_least(MAX_BLOCK / 2) } else { Expr::TRUE };
        (fit != Expr::FALSE && total <= SHARED_BYTES).then_some(Spans { spans, each, fit, body: nest.body.clone() })
    }

    pub fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let ((x, outer), all) = (nest.axes.split_last().expect("a nest has an axis"), self.each * MAX_BLOCK);
        let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));
        let (thread, first, nth) = (id(cx, &mut grid, Id::Thread(0)), cx.counter(), cx.counter());
        let (mut body, mut drain, mut point) = (Vec::new(), Vec::new(), contain(self.body.clone()));
        let (count, own) = (cx.bind(&mut body, (&x.bounds[1] - first).min(all)), thread + nth * MAX_BLOCK);
        for (span, room) in &self.spans {
            let [least, _] = span.reach();
            let far = cx.new_array(Array::dense("", span.ty, span.storage.clone(), vec![Expr::int(Ty::U64, -1)]));
            let tile = cx.temporary(span.ty, Storage::Tile, [span.place(Expr::index(room + span.run())) + 1]);
            body.push(Stmt::Alloc(tile));
            let start = cx.bind(&mut body, span.step.expr(Ty::I64) * first + span.base.expr(Ty::I64) + &least);
            let address = Expr::unary(UnOp::Address, cx.load(far, [start.clone()])).cast(Ty::I64);
            let skew = cx.bind(&mut body, (address >> i64::from(span.size().ilog2())) & (span.run() - 1));
            let range = [skew.clone(), cx.bind(&mut body, &skew + span.len(count.clone()))];
            let mut copy = |is_in| copy(cx, span, thread, [far, tile], &start - &skew, &range, is_in);
            body.extend(span.is_loaded.then(|| copy(true)));
            drain.extend(span.uses.iter().any(|it| it.2).then(|| copy(false)));
            visit::map_accesses(&mut point, &mut |access| {
                if let Some((_, places, ..)) = span.uses.iter().find(|it| it.0 == *access) {
                    *access = cx.element(
                        tile,
                        [span.place(span.step.expr(Ty::I64) * &own + &skew + (places.expr(Ty::I64) - &least))],
                    );
                }
            });
        }
        let point = Stmt::when((&own).below(count), [vec![Stmt::Let(x.var, first + &own)], point].concat());
        let points =
            Stmt::repeat(nth, Expr::index(0), Expr::index(self.each), Expr::index(1), Some(Unroll::Full), vec![point]);
        body.extend([Stmt::Barrier, points, Stmt::Barrier].into_iter().chain(drain).chain([Stmt::Barrier]));
        let body = block_each(cx, &mut grid, 0, first, x.bounds.clone(), Expr::index(all), body);
        let body = block_per_point(cx, &mut grid, 1, &Vec::from_iter(outer), body);
        finish(grid, body)
    }
}

/// The span of an access, with no uses yet, and its places in that.
fn locate(cx: &Context, access: &Access, x: Var, loops: &[(Var, [Expr; 2])]) -> Option<(Span, Poly)> {
    let (array, size) = (cx.array(access.array), i128::from(access.ty.bytes()));
    let is_whole = [&cx.rows, &cx.windows].iter().all(|buffers| !cx.is_in(buffers, access.array));
    (matches!(array.storage, Storage::Buffer(_)) && is_whole && size <= 8 && access.ty != Ty::Bool).then_some(())?;
    let bytes = Poly::of(&array.offset)?.plus(&bytes_into(cx, access)?);
    let (index, _) = bytes.divide(&size.into()).filter(|(_, rest)| rest.is_zero())?;
    let step = index
        .slope(x)
        .filter(|step| step.as_constant().is_none_or(|step| (2..=i128::from(MOST_BYTES) / size).contains(&step)))?;
    let rest = index.minus(&step.times(&x.into())?);
    let places = rest.filter(&|monomial, _| monomial.is_empty() || loops.iter().any(|it| monomial.contains(&it.0)));
    Some((
        Span {
            storage: array.storage.clone(),
            ty: access.ty,
            step,
            base: rest.minus(&places),
            uses: Vec::new(),
            is_loaded: false,
        },
        places,
    ))
}

/// The block copies the elements in `range` into the tile or out of it. The tile's first is the one at `origin`.
fn copy(
    cx: &mut Context,
    span: &Span,
    thread: Var,
    [far, tile]: [ArrayId; 2],
    origin: Expr,
    range: &[Expr; 2],
    is_in: bool,
) -> Stmt {
    let ([first, lane], run) = ([(); 2].map(|()| cx.counter()), span.run());
    let one = |at: Expr| {
        let (far, near) = (cx.element(far, [&origin + &at]), cx.element(tile, [span.place(at)]));
        match is_in {
            true if run == 1 => Stmt::Copy(near, Expr::Load(far)),
            true => Stmt::Store(near, Expr::Load(far)),
            false => Stmt::Store(far, Expr::Load(near)),
        }
    };
    if run == 1 {
        return Stmt::rolled(first, [thread.into(), range[1].clone()], MAX_BLOCK, vec![one(first.into())]);
    }
    // The first threads take the elements before and after the whole runs.
    let whole = [((&range[0] + (run - 1)) & -run).min(&range[1]), &range[1] & -run];
    let runs = vec![Stmt::Lanes(lane, run as u32, vec![one(first + lane)])];
    let loose = Expr::select(thread.below(run), &range[0] + thread, (&whole[1]).max(&whole[0]) + thread - run);
    let end = Expr::select(thread.below(run), whole[0].clone(), range[1].clone());
    Stmt::Unit(vec![
        Stmt::when((&loose).below(end), vec![one(loose)]),
        Stmt::rolled(first, [&whole[0] + thread * run, whole[1].clone()], MAX_BLOCK * run, runs),
    ])
}

impl Display for Spans {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        f.write_str("one thread for each iteration; their interleaved elements or short rows pass through shared memory together")
    }
}
