//! Takes a band of rows through several steps of a time loop while it is in a CPU's cache.
//!
//! Each statement of a step is a stage that sweeps the rows, and touches what other stages do only a few rows away.
//! So each stage lags behind the ones before it by that reach. Bands that shrink by the lag are independent, and so
//! are the growing wedges between them, which follow. Nothing is computed twice, and no memory is added.

use super::Step;
use super::problem::BUDGET;
use crate::access::flow::contain;
use crate::access::nest::{Axis, Nest, Shape, depth};
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Operators, Stmt, Ty, UnOp, Unroll, visit};
use crate::isl;
use crate::isl::Relation;
use crate::machine::cpu::L1_BYTES;
use crate::model::dependences::{Group, Statement};
use crate::model::facts::Domain;
use crate::model::poly::Poly;
use crate::model::verdict::Verdict;
use crate::model::{Model, facts, work};

const MAX_STAGES: usize = 12;
const MAX_REACH: i64 = 8;
/// The steps that a band takes at a time: as many as its rows stay in the cache for, within these limits.
const STEPS: [i64; 2] = [4, 64];

struct Stage<'a> {
    stmt: &'a Stmt,
    /// The row at which a stage that is no sweep runs, such as a boundary condition.
    fixed_row: Option<Expr>,
    lag: i64,
}

/// The stages of a step with the values that they share, and the lag of one step behind the one before.
struct Sweeps<'a> {
    values: Block,
    stages: Vec<Stage<'a>>,
    period: i64,
}

pub fn run(model: &mut Model, l: &For, around: &Domain) -> Option<Vec<Step>> {
    isl::budget(BUDGET);
    let sweeps = analyse(model, l, around)?;
    let extents = sweeps.stages.iter().map(|stage| match (&stage.fixed_row, stage.stmt) {
        (None, Stmt::For(sweep)) => [sweep.start.clone(), sweep.end.clone()],
        (row, _) => [0, 1].map(|more| row.clone().expect("a stage sweeps or has a row") + more),
    });
    let [low, high] = extents.reduce(|[a, b], [c, d]| [a.min(c), b.max(d)])?;
    let region = &mut model.region;
    let mut host = Vec::new();
    let (low, steps) = (region.bind(&mut host, low), region.bind(&mut host, l.count()));
    let rows = region.bind(&mut host, (high - &low).max(1));
    let total = work::estimate(region, Stmt::from(l.clone()).alone(), &|_| true, &|_| None, &mut host);
    let step_work = region.bind(&mut host, total / (&steps).max(1).cast(Ty::F64));
    let effects = Effects::of(&l.body);
    let shared = effects.arrays().filter(|array| !effects.allocated.contains(array)).map(|array| region.array(array));
    let bytes = shared.fold(Expr::index(1), |sum, array| sum + array.count().cast(Ty::I64) * array.ty.bytes() as i64);
    let row_bytes = region.bind(&mut host, bytes.div_ceil(&rows));

    // A band is wide enough for the wedges on both sides, and mostly so wide that they are a small part of it.
    let period = sweeps.period;
    let threads = region.bind(&mut host, Expr::unary(UnOp::Threads, step_work.clone().cast(Ty::I64) / 2));
    let wanted = region.bind(&mut host, Expr::select((&threads).above(1), threads * 2, Expr::index(1)));
    let cached = Expr::unary(UnOp::Cached, &row_bytes * (period * 3) / 2).max(STEPS[0]).min(STEPS[1]);
    let most = Expr::select((&wanted).above(1), &rows / (&wanted * (6 * period)), cached.clone());
    let depth = region.bind(&mut host, cached.min(most).max(1));
    let bands = region.bind(&mut host, (&rows / (&depth * (2 * period))).min(wanted).max(1));
    let stride = region.bind(&mut host, (Expr::index(L1_BYTES) / row_bytes).max(1));
    let all_fit = (&rows).at_most(&stride * 2);
    let stride = region.bind(&mut host, Expr::select(all_fit, &rows + &depth * period, stride));

    let [first, wedge, band, front, step] = [(); 5].map(|()| region.counter());
    let (mut round, mut tile) = (Vec::new(), Vec::new());
    let count = region.bind(&mut round, (&steps - first).min(&depth));
    let most = &count * period;
    // The edges without lag. The outermost ones are so far out that they never cut anything off.
    let edge = |at: Expr| {
        let inner = Expr::select((&at).equals(&bands), &low + &rows + &most, &low + &at * &rows / &bands);
        Expr::select(at.equals(0), &low - &most, inner)
    };
    let (top, bottom) = (region.bind(&mut tile, edge(band + wedge)), region.bind(&mut tile, edge(band + 1)));
    let inwards = region.bind(&mut tile, Expr::index(1) - wedge * 2);
    let mut each_step = sweeps.values.clone();
    for stage in &sweeps.stages {
        let lag = step * period + stage.lag;
        let from = (front - &lag).max(&top + &inwards * &lag);
        let to = (front + &stride - &lag).min(&bottom - &inwards * lag);
        each_step.push(match (&stage.fixed_row, stage.stmt) {
            (None, Stmt::For(sweep)) => {
                For { start: from.max(&sweep.start), end: to.min(&sweep.end), independent: true, ..(**sweep).clone() }
                    .into()
            }
            (row, stmt) => Stmt::when(
                row.iter().fold(Expr::TRUE, |_, row| row.at_least(&from) & row.below(&to)),
                contain(vec![stmt.clone()]),
            ),
        });
    }
    let rolled = Some(Unroll::By(1));
    let in_time =
        Stmt::repeat(step, Expr::index(0), count.clone(), Expr::index(1), rolled, l.iteration(first + step, each_step));
    let last = (&bottom + wedge * &most * 2).min(&low + &rows + &most);
    tile.push(Stmt::repeat(front, top.max(&low), last, stride, rolled, vec![in_time]));

    let share = (&most * (&bands - 1)).cast(Ty::F64) / rows.cast(Ty::F64);
    let work = step_work * count.cast(Ty::F64) * Expr::select(wedge.equals(0), Expr::float(Ty::F64, 1.0), share);
    let axis = Axis::new(band, Expr::index(0), bands - wedge);
    let nest = Nest { shape: Shape::TimeTiles, work: Some(work), ..Nest::boxed(vec![axis], tile, l.origin) };
    let phases = Stmt::repeat(wedge, Expr::index(0), Expr::index(2), Expr::index(1), rolled, Vec::new());
    let round = round.into_iter().map(Step::Host).chain([Step::Repeat(phases, vec![Step::Nest(nest)])]).collect();
    let rounds = Step::Repeat(Stmt::repeat(first, Expr::index(0), steps, depth, rolled, Vec::new()), round);
    Some(host.into_iter().map(Step::Host).chain([rounds]).collect())
}

fn analyse<'a>(model: &mut Model, l: &'a For, around: &Domain) -> Option<Sweeps<'a>> {
    let effects = Effects::of(&l.body);
    let is_value = |stmt: &&Stmt| {
        matches!(stmt, Stmt::Let(var, _) if !effects.assigned.contains(var))
            && Effects::of(stmt.alone()).loaded.is_disjoint(&effects.stored)
    };
    let (values, stmts): (Vec<&Stmt>, Vec<&Stmt>) = l.body.iter().partition(is_value);
    let changes = |e: &Expr| e.uses(&|var| var == l.var || effects.declared.contains(&var));
    let sweep = |stmt: &'a Stmt| match stmt {
        Stmt::For(sweep) if model.facts.is_iter(sweep.var) && !changes(&sweep.start) && !changes(&sweep.end) => {
            model.is_plainly_parallel(sweep).then_some(&**sweep)
        }
        _ => None,
    };
    let fragile = values.iter().any(|stmt| stmt.exprs()[0].loads())
        || visit::any(Stmt::from(l.clone()).alone(), &Stmt::is_unbounded);
    let checks = fragile && visit::any(&l.body, &Stmt::is_check);
    let simple = |stmt: &&Stmt| matches!(stmt, Stmt::For(_) | Stmt::Store(..));
    let regular =
        l.hints == Default::default() && effects.carried().next().is_none() && visit::escape(&l.body).is_none();
    (regular && !checks && stmts.len() <= MAX_STAGES && stmts.iter().all(simple)).then_some(())?;
    stmts.iter().all(|stmt| Effects::of(stmt.alone()).carried().next().is_none()).then_some(())?;
    // A long sum is better served by a kernel of its own.
    let sums =
        |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if inner.trips().is_none() && !model.is_plainly_parallel(inner));
    (!visit::any(&l.body, &sums)).then_some(())?;
    let main = sweep(stmts.iter().max_by_key(|stmt| depth(stmt.alone()))?)?;

    let during = around.and(&model.facts.loops[&l.var]);
    let statement = |(at, &stmt): (usize, &&'a Stmt)| match sweep(stmt) {
        Some(sweep) => {
            let domain = during.and(&model.facts.loops[&sweep.var]);
            Statement { name: format!("S{at}"), iters: vec![sweep.var], domain, body: &sweep.body }
        }
        None => Statement { name: format!("S{at}"), iters: Vec::new(), domain: during.clone(), body: stmt.alone() },
    };
    let statements: Vec<Statement> = stmts.iter().enumerate().map(statement).collect();
    let group = Group {
        facts: &model.facts,
        statements: &statements,
        inner: effects.declared.iter().copied().chain([l.var]).collect(),
    };
    let (mut conflicts, mut guard) = (Relation::nothing(), Expr::TRUE);
    for touches in group.written().into_iter().map(|array| group.touches(array, false)) {
        (conflicts, guard) = (conflicts.or(&touches.conflicts()), guard & touches.guard);
    }
    conflicts = conflicts.within(&model.facts.context);

    // How far the rows of two stages' conflicts are apart at most. The inner `None` says that they have none.
    let reach = |a: &Relation, b: &Relation| -> Option<Option<i64>> {
        let pairs = a.reversed().then(&conflicts).then(b);
        let beyond = |reach: i64| Relation::new(&format!("{{ [a] -> [b] : b > a + {reach} or a > b + {reach} }}"));
        (-1..=MAX_REACH)
            .find(|&reach| pairs.and(&beyond(reach)).is_empty() == Some(true))
            .map(|reach| (reach >= 0).then_some(reach))
    };
    let rows_of = |at: usize, row: &Option<Expr>| {
        let (statement, mut set) = (&statements[at], statements[at].domain.set.clone());
        let own = row.clone().or_else(|| Some(sweep(stmts[at])?.var.into()))?;
        set = set.and(&isl::PwAff::variable("row").equals(&model.facts.affine(&Poly::of(&own)?)?));
        let fixed = |name: &str| facts::monomial(name).is_some() && group.is_fixed(name);
        Some(set.relate((&statement.name, &statement.iter_names()), ("", &["row".to_owned()]), &fixed))
    };
    let mut placed: Vec<Option<(Option<Expr>, Relation)>> = vec![None; stmts.len()];
    let mut order: Vec<usize> = (0..stmts.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(depth(stmts[at].alone())));
    for at in order {
        let whole = depth(stmts[at].alone()) == 1 + depth(&main.body);
        let candidates = if whole { vec![None] } else { vec![None, Some(Expr::index(0)), Some(main.end.clone())] };
        let fits = |row: Option<Expr>| {
            let rows = rows_of(at, &row)?;
            placed.iter().flatten().all(|other| reach(&rows, &other.1).is_some()).then_some((row, rows))
        };
        placed[at] = Some(candidates.into_iter().find_map(fits)?);
    }

    let placed: Vec<_> = placed.into_iter().flatten().collect();
    let (mut stages, mut period): (Vec<Stage>, i64) = (Vec::new(), 1);
    for (&stmt, (fixed_row, rows)) in stmts.iter().zip(&placed) {
        let reaches: Vec<Option<i64>> =
            placed[..=stages.len()].iter().map(|other| reach(rows, &other.1)).collect::<Option<_>>()?;
        let lag =
            stages.iter().zip(&reaches).map(|(earlier, reach)| earlier.lag + reach.unwrap_or(0)).max().unwrap_or(0);
        stages.push(Stage { stmt, fixed_row: fixed_row.clone(), lag });
        period =
            stages.iter().zip(&reaches).map(|(next, reach)| lag + reach.unwrap_or(0) - next.lag).fold(period, i64::max);
    }
    for stmt in &stmts {
        if let Some(Verdict::Parallel(parallel)) = sweep(stmt).map(|sweep| &model.verdicts[&sweep.var]) {
            guard = guard & &parallel.guard;
        }
    }
    model.guards.add(guard);
    Some(Sweeps { values: values.into_iter().cloned().collect(), stages, period })
}
