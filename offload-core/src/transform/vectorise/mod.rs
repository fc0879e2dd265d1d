//! Runs independent iterations on SIMD lanes: the bulk on whole registers, and the few at the ends by other means.

mod condense;
pub mod folds;
mod narrow;
pub mod records;
mod shuffles;
mod transpose;
pub mod walks;

use super::peel::{Interior, interior};
use super::vectorise::narrow::narrowed;
use super::vectorise::shuffles::share_loads;
use super::vectorise::transpose::transpose_rows;
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Operators, Region, Stmt, Ty, UnOp, Unroll, Var, visit};
use crate::machine::Simd;
use crate::model::work;

/// The registers of iterations from which it pays to start the bulk where its stores are aligned.
const LONG: i64 = 24;
/// The operations of an iteration, up to which half a register of them is no slower one by one.
const LIGHT: f64 = 24.0;

/// A way to vectorise a loop.
#[derive(Clone, Copy)]
pub struct Choice {
    pub simd: Simd,
    /// The lanes for the iterations that are clear of every edge, with each of their bodies.
    pub interior: [u32; 2],
    /// Lanes that fill one register, and lanes for the bulk of the iterations.
    pub narrow: u32,
    pub wide: u32,
    /// The estimated gain over scalar code.
    pub speedup: f64,
    /// Whether inactive lanes cost next to nothing: the body uses neighbouring elements, and before AVX-512 only loads words.
    pub maskable: bool,
    /// Whether all lanes use neighbouring memory.
    pub contiguous: bool,
    /// Whether the lanes turn to walk [along the rows](walks::along_rows) that they reduce.
    pub turns: bool,
    /// Whether the loop is `For::open`.
    pub open: bool,
}

/// `body` for each `var` in `start..end`.
pub fn across_lanes(
    region: &mut Region,
    var: Var,
    [start, end]: [Expr; 2],
    body: Block,
    choice: Choice,
    unroll: Option<u32>,
) -> Block {
    let (mut bounds, mut out) = (Vec::new(), Vec::new());
    let [lane, base, side] = [(); 3].map(|()| region.counter());
    let (start, end) = (region.bind(&mut bounds, start), region.bind(&mut bounds, end));
    let lanes = |first: Expr, count: u32, body: &[Stmt]| {
        vec![Stmt::Lanes(lane, count, [&[Stmt::Let(var, first + lane)], body].concat())]
    };
    let (rolled, loops) = (Some(Unroll::By(1)), visit::any(&body, &Stmt::is_loop));
    let (wide, narrow) = (if unroll.is_some() { choice.narrow } else { choice.wide }, i64::from(choice.narrow));

    let small = unroll.is_some() || choice.open || choice.simd == Simd::Baseline;
    let interior = (!small).then(|| interior(region, var, [&start, &end], &body)).flatten();
    let has_edges = interior.is_some();
    let Interior { setup, range: [from, to], bodies, test, bends } = interior.unwrap_or_else(|| Interior {
        setup: Vec::new(),
        range: [start.clone(), end.clone()],
        bodies: vec![body.clone()],
        test: Expr::TRUE,
        bends: false,
    });
    out.extend(setup);
    let widths = if has_edges { choice.interior } else { [wide; 2] };
    let wide = widths[0].max(widths[bodies.len() - 1]);
    let (in_steps, inside) = (wide > choice.narrow || has_edges, [from.clone(), to.clone()]);

    let skew =
        misalignment(region, var, &from, &body, narrow).filter(|_| !loops && unroll.is_none() && wide > choice.narrow);
    let head = skew
        .clone()
        .map_or(Expr::index(0), |skew| Expr::select((&to - &from).at_least(LONG * narrow), skew, Expr::index(0)));
    // A register overlaps its neighbours if doing an iteration twice changes nothing.
    let effects = Effects::of(&body);
    let repeatable = effects.changed().all(|array| !effects.loaded.contains(&array))
        && !visit::any(&body, &|stmt| matches!(stmt, Stmt::Update(..)));
    // The code for the ends is slow if it has edges, so then the bulk takes all of the interior that way.
    let overlaps = repeatable && has_edges;
    let step =
        region.bind(&mut out, Expr::select(test.clone(), Expr::index(widths[0].into()), Expr::index(widths[1].into())));
    let (mut first, mut last) = (region.bind(&mut out, &from + &head), to.clone());
    let mut bulk_start = first.clone();
    if overlaps {
        bulk_start = &first - Expr::select(head.above(0), step.clone(), Expr::index(0));
        last = region.bind(&mut out, Expr::select((&to - &from).at_least(step), last, from.clone()));
        first = from;
    } else {
        last = region.bind(&mut out, &first + ((last - &first).max(0) & (Expr::index(0) - step)));
    }
    let mut bulks = bodies.into_iter().zip(widths).map(|(inner, wide)| {
        let inner = if small { inner } else { transpose_rows(region, var, inner) };
        let inner = share_loads(region, choice.simd, var, inner, wide > choice.narrow);
        let inner = narrowed(region, inner);
        let (step, unroll) = (Expr::index(wide.into()), Some(Unroll::By(unroll.unwrap_or(1))));
        let at = if overlaps { base.max(&first).min(&to - &step) } else { base.into() };
        vec![
            Stmt::repeat(base, bulk_start.clone(), last.clone(), step, unroll, lanes(at, wide, &inner))
                .opened(choice.open),
        ]
    });
    match (bulks.next().unwrap_or_default(), bulks.next()) {
        (yes, Some(no)) => out.push(Stmt::If(test, yes, no)),
        (only, None) => out.extend(only),
    }

    let mut ends = Vec::new();
    let has_head = skew.is_some() || has_edges;
    let at_head = if has_head { side.equals(0) } else { Expr::FALSE };
    let mut either =
        |head: &Expr, tail: &Expr| region.bind(&mut ends, Expr::select(at_head.clone(), head.clone(), tail.clone()));
    let (mut from, mut to) = (either(&start, &last), either(&first, &end));
    // Where registers cannot overlap, the last few iterations are masked if they are costly or masks are cheap, and run one
    // by one if not or if they would gather.
    let masked = !bends && if loops { choice.contiguous } else { choice.maskable && choice.simd.is_avx512() };
    let registers = |from: Expr, until: Expr, first: Expr| {
        Stmt::repeat(base, from, until, Expr::index(narrow), rolled, lanes(first, choice.narrow, &body))
    };
    if in_steps && repeatable {
        // Lanes that straddle an edge load one by one, so a thin edge is left to scalar code.
        let is_thin = |len: Expr| if bends { len.at_most(narrow / 4) } else { Expr::FALSE };
        let [low, high] = inside;
        let high = high.max(&low);
        let low = region.bind(&mut ends, Expr::select(is_thin(&low - &start), low, start.clone()));
        let high = region.bind(&mut ends, Expr::select(is_thin(&end - &high), high, end.clone()));
        let fits = region.bind(&mut ends, (&high - &low).at_least(narrow));
        let until = Expr::select(fits.clone(), (&to).min(&high), from.clone());
        ends.push(registers((&from).max(&low), until, base.min(&high - narrow)));
        from = region.bind(&mut ends, Expr::select(&fits & !&at_head, high, from));
        to = region.bind(&mut ends, Expr::select(fits & at_head, low, to));
    } else if in_steps && !masked {
        let until = region.bind(&mut ends, &from + ((&to - &from).max(0) & -narrow));
        ends.push(registers(from, until.clone(), base.into()));
        from = until;
    }
    let one_by_one = |from, to| Stmt::repeat(var, from, to, Expr::index(1), rolled, body.clone());
    // A masked load would wait for the masked stores of the short rows before it.
    let stalls = masked && !loops && !repeatable && work::size(&body) <= LIGHT;
    ends.push(if masked {
        let wanted = Expr::from(lane).cast(Ty::I32).below((&to - base).min(narrow).cast(Ty::I32));
        let rest = lanes(base.into(), choice.narrow, &[Stmt::when(wanted, body.clone())]);
        Stmt::repeat(base, from, to, Expr::index(narrow), rolled, rest)
    } else {
        one_by_one(from, to)
    });
    match has_head {
        true => out.push(Stmt::repeat(side, Expr::index(0), Expr::index(2), Expr::index(1), rolled, ends)),
        false => out.extend(ends),
    }
    if stalls {
        out = vec![Stmt::If((&end - &start).at_most(narrow / 2), vec![one_by_one(start, end)], out)];
    }
    [bounds, out].concat()
}

/// The iterations from `start` on before a store of `body` fills an aligned register of `lanes`.
fn misalignment(region: &Region, var: Var, start: &Expr, body: &[Stmt], lanes: i64) -> Option<Expr> {
    let declared = Effects::of(body).declared;
    let mut found = None;
    visit::each(body, &mut |stmt| found = found.or(stmt.stores()));
    let (access, array) = found.map(|access| (access, region.array(access.array)))?;
    let slope = Poly::of(access.index.last()?)?.slope(var)?.as_constant()?;
    let dense = slope == 1 && array.dims.last()?.stride.as_int() == Some(access.ty.bytes().into());
    let known = access.index.iter().all(|e| !e.loads() && !e.uses(&|used| declared.contains(&used)));
    (dense && known && !region.is_in(&region.rows, access.array) && array.storage.is_main_memory()).then_some(())?;
    let address = Expr::unary(UnOp::Address, Expr::Load(access.clone()).substitute(&[(var, start.clone())].into()));
    Some((Expr::index(0) - (address / access.ty.bytes() as i64).cast(Ty::I64)) & (lanes - 1))
}
