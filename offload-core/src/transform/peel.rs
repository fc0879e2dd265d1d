//! Finds the iterations of a loop that are clear of every edge: no subscript is clamped or wraps, and no test of the position
//! changes its answer. SIMD lanes take those with a body that knows it.

use super::interchange::{cases, unswitch};
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Operators, Region, Stmt, Ty, UnOp, Var, visit};
use crate::simplify::prune;
use std::collections::{BTreeSet, HashMap};

/// Sums of a few values below this do not overflow. With a larger one, the interior is empty.
const LARGE: i64 = 1 << 40;
/// The most edges that are looked for, and the most nodes of a value that is computed ahead of the loop.
const MAX_EDGES: usize = 64;
const MAX_NODES: usize = 48;
/// A remainder by less than this has too many edges.
const SHORTEST_PERIOD: i128 = 128;

pub struct Interior {
    /// Computes the range.
    pub setup: Block,
    /// Within the loop's own, and perhaps empty.
    pub range: [Expr; 2],
    /// The body, or one for when `test` holds and one for when not, as for the rows within a border and for those on it.
    pub bodies: Vec<Block>,
    pub test: Expr,
    /// Whether a value is clamped or wraps at an edge, so that lanes there are gathered.
    pub bends: bool,
}

/// An integer that is `slope * x + rest`, where `x` is the loop's variable and the slope is -1, 0 or 1.
#[derive(Clone)]
struct Linear {
    slope: i64,
    /// An `I64`, which may use the variables of inner loops.
    rest: Expr,
    /// Its least and its greatest value.
    span: [Expr; 2],
    /// This holds only where these are so.
    needs: Vec<Need>,
}

#[derive(Clone, PartialEq)]
enum Need {
    /// `slope * x + rest` is not negative.
    Natural(i64, Expr),
    /// `x` stays on one side of this range: that of the middle iteration.
    ClearOf([Expr; 2]),
}

impl Linear {
    fn fixed(value: Expr) -> Linear {
        Linear { slope: 0, span: [value.clone(), value.clone()], rest: value, needs: Vec::new() }
    }

    fn plus(&self, other: &Linear) -> Option<Linear> {
        let span = [0, 1].map(|end| &self.span[end] + &other.span[end]);
        let (slope, needs) = (self.slope + other.slope, [&self.needs[..], &other.needs].concat());
        (slope.abs() <= 1 && needs.len() <= MAX_EDGES).then(|| Linear {
            slope,
            rest: &self.rest + &other.rest,
            span,
            needs,
        })
    }

    fn minus(&self, other: &Linear) -> Option<Linear> {
        let [rest, least, most] = [&other.rest, &other.span[1], &other.span[0]].map(|e| Expr::index(0) - e);
        self.plus(&Linear { slope: -other.slope, rest, span: [least, most], needs: other.needs.clone() })
    }

    /// The same value, where it is one of `ty` without wrapping.
    fn within(mut self, ty: Ty) -> Linear {
        let [least, most] = [ty.range().0, ty.range().1].map(|end| end.clamp((-LARGE).into(), LARGE.into()) as i64);
        self.needs.push(Need::Natural(self.slope, &self.span[0] - least));
        self.needs.push(Need::Natural(-self.slope, Expr::index(most) - &self.span[1]));
        self
    }

    /// The least and the greatest `x` at which it can be zero.
    fn zeros(&self) -> [Expr; 2] {
        let [a, b] = self.span.clone();
        if self.slope < 0 { [a, b] } else { [b, a].map(|end| Expr::index(0) - end) }
    }

    fn at(&self, x: Var) -> Expr {
        x * self.slope + &self.rest
    }
}

struct EdgeFinder {
    x: Var,
    /// Some iteration of the interior.
    inside: Var,
    /// The variables that have no value ahead of the loop, or not the same one.
    late: BTreeSet<Var>,
    mutable: BTreeSet<Var>,
    /// The variables that loops end at, and the values of the conditions.
    ends: BTreeSet<Var>,
    conditions: HashMap<Var, Expr>,
    /// The body's variables that can be computed ahead of it, and those that are linear.
    early: HashMap<Var, Expr>,
    linear: HashMap<Var, Linear>,
    needs: Vec<Need>,
    has_edge: bool,
    bends: bool,
}

impl EdgeFinder {
    fn ahead(&self, e: &Expr) -> Option<Expr> {
        let ready = !e.loads() && !e.uses(&|var| self.late.contains(&var) && !self.early.contains_key(&var));
        ready.then(|| e.substitute(&self.early)).filter(|e| e.nodes() <= MAX_NODES)
    }

    fn linear(&self, e: &Expr) -> Option<Linear> {
        let ty = Some(e.ty()).filter(|ty| ty.is_int() && matches!(ty.bits(), 32 | 64))?;
        if let Some(value) = self.ahead(e) {
            return Some(Linear::fixed(value.cast(Ty::I64)).within(ty));
        }
        let both = |e: &[Expr; 2]| self.linear(&e[0]).zip(self.linear(&e[1]));
        let found = match e {
            Expr::Var(var) => return self.linear.get(var).cloned(),
            Expr::Cast(_, a) => self.linear(a)?,
            Expr::Select(parts) => self.selected(parts, false)?,
            Expr::Binary(BinOp::Add, e) => both(e).and_then(|(a, b)| a.plus(&b))?,
            Expr::Binary(BinOp::Sub, e) => both(e).and_then(|(a, b)| a.minus(&b))?,
            Expr::Binary(BinOp::Mul, e) if e[1].as_int() == Some(-1) => {
                Linear::fixed(Expr::index(0)).minus(&self.linear(&e[0])?)?
            }
            Expr::Binary(BinOp::SaturatingSub, e) if !ty.is_signed() => both(e).and_then(|(a, b)| a.minus(&b))?,
            Expr::Binary(op @ (BinOp::Min | BinOp::Max), e) => {
                let (a, b) = both(e).filter(|(a, b)| (a.slope == 0) != (b.slope == 0))?;
                let (moving, limit) = if a.slope == 0 { (b, a) } else { (a, b) };
                let room = if *op == BinOp::Min { limit.minus(&moving) } else { moving.minus(&limit) }?;
                Linear { needs: [room.needs, vec![Need::Natural(room.slope, room.span[0].clone())]].concat(), ..moving }
            }
            Expr::Binary(BinOp::Rem, e) => {
                let (a, period) = both(e).filter(|(a, b)| a.slope != 0 && b.slope == 0 && b.span[0] == b.span[1])?;
                period.rest.as_int().is_none_or(|len| len >= SHORTEST_PERIOD).then_some(())?;
                let [middle, len] =
                    [self.inside * a.slope + &a.span[0], period.span[0].clone()].map(|e| e.cast(Ty::U64));
                let rest = a.minus(&Linear::fixed((middle / &len * len).cast(Ty::I64)).within(Ty::U64))?;
                let room = period.minus(&rest)?;
                let ends =
                    [Need::Natural(rest.slope, rest.span[0].clone()), Need::Natural(room.slope, &room.span[0] - 1)];
                Linear { needs: [&room.needs[..], &ends].concat(), ..rest }
            }
            _ => return None,
        };
        Some(found.within(ty)).filter(|found| found.rest.nodes() <= MAX_NODES)
    }

    /// The side of a choice that holds away from the edges: the one that follows `x`, or for the end of a loop the other.
    fn selected(&self, [cond, yes, no]: &[Expr; 3], is_end: bool) -> Option<Linear> {
        let (yes, no) = self.linear(yes).zip(self.linear(no)).filter(|(yes, no)| yes.slope != no.slope)?;
        let rank = |side: &Linear| if is_end { -side.slope.abs() } else { side.slope.abs() * 2 + side.slope };
        let (holds, side) = if rank(&yes) > rank(&no) { (true, yes) } else { (false, no) };
        Some(Linear { needs: [self.ensuring(cond, holds)?, side.needs.clone()].concat(), ..side })
    }

    /// What makes a comparison of `x` come out as `wanted`.
    fn ensuring(&self, cond: &Expr, wanted: bool) -> Option<Vec<Need>> {
        let (op, sides) = match cond {
            Expr::Var(var) => return self.ensuring(self.conditions.get(var)?, wanted),
            Expr::Unary(UnOp::Not, opposite) => return self.ensuring(opposite, !wanted),
            Expr::Binary(op, sides) if op.is_comparison() => (*op, sides),
            _ => return None,
        };
        let (a, b) = self.linear(&sides[0]).zip(self.linear(&sides[1]))?;
        let gap = if matches!(op, BinOp::Gt | BinOp::Ge) == wanted { a.minus(&b) } else { b.minus(&a) }
            .filter(|gap| gap.slope != 0)?;
        let need = match op {
            BinOp::Eq | BinOp::Ne if (op == BinOp::Eq) == wanted || gap.span[0] != gap.span[1] => return None,
            BinOp::Eq | BinOp::Ne => Need::ClearOf(gap.zeros()),
            _ => Need::Natural(gap.slope, &gap.span[0] - i64::from(matches!(op, BinOp::Lt | BinOp::Gt) == wanted)),
        };
        Some([gap.needs, vec![need]].concat())
    }

    fn require(&mut self, needs: Vec<Need>) {
        for need in needs {
            let trivial = matches!(&need, Need::Natural(0, rest) if rest.as_int() >= Some(0));
            self.needs.extend((!trivial && !self.needs.contains(&need)).then_some(need));
        }
    }

    /// The condition of an `if` without `else` in an inner loop, which is taken to keep a filter from reaching over an edge.
    fn taken(&mut self, cond: &Expr) -> Expr {
        let cond = if let Expr::Var(var) = cond { self.conditions.get(var).unwrap_or(cond) } else { cond }.clone();
        cond.conjuncts().into_iter().fold(Expr::TRUE, |all, test| match self.ensuring(test, true) {
            Some(needs) if self.needs.len() <= MAX_EDGES => {
                self.has_edge = true;
                self.require(needs);
                all
            }
            _ => all & test,
        })
    }

    /// `e` as it is in the interior, if that is simpler.
    fn simpler(&mut self, e: &Expr) -> Option<Expr> {
        let (new, needs) = match e {
            Expr::Binary(op, sides) if op.is_comparison() => {
                let gap = self.linear(&sides[0])?.minus(&self.linear(&sides[1])?).filter(|gap| gap.slope != 0)?;
                // An inner loop that skips the outer one's iteration meets it everywhere.
                (gap.span[0] == gap.span[1] || !matches!(op, BinOp::Eq | BinOp::Ne)).then_some(())?;
                let zeros = gap.zeros();
                (gap.at(self.inside).op(*op, 0), [gap.needs, vec![Need::ClearOf(zeros)]].concat())
            }
            Expr::Binary(op @ (BinOp::AddOverflows | BinOp::SubOverflows), sides) => {
                let result = self.linear(&(&sides[0]).op(op.overflow_of()?, &sides[1]));
                (Expr::FALSE, result.filter(|result| result.slope != 0)?.needs)
            }
            Expr::Select(parts) if self.linear(e).is_none_or(|value| value.slope == 0) => {
                self.bends |= parts[1..].iter().any(|part| self.linear(part).is_some_and(|part| part.slope != 0));
                return None;
            }
            Expr::Cast(_, a) if a.ty().bits() >= e.ty().bits() => return None,
            Expr::Binary(BinOp::Min | BinOp::Max | BinOp::SaturatingSub | BinOp::Rem, _)
            | Expr::Cast(..)
            | Expr::Select(_) => {
                let value = self.linear(e).filter(|value| value.slope != 0)?;
                (value.at(self.x).cast(e.ty()), value.needs)
            }
            _ => return None,
        };
        (self.needs.len() <= MAX_EDGES).then_some(())?;
        let is_edge =
            !matches!(e, Expr::Cast(..)) || e.any(&|part| matches!(part, Expr::Binary(BinOp::Min | BinOp::Max, _)));
        self.has_edge |= is_edge;
        self.bends |= is_edge && e.ty() != Ty::Bool;
        self.require(needs);
        Some(new)
    }

    fn block(&mut self, block: &mut Block, in_loop: bool) {
        for stmt in block {
            match stmt {
                Stmt::Let(var, Expr::Select(parts))
                    if self.ends.contains(var) && !self.mutable.contains(var) && self.needs.len() <= MAX_EDGES =>
                {
                    if let Some(end) = self.selected(parts, true).filter(|end| end.slope == 0) {
                        self.has_edge = true;
                        self.require(end.needs.clone());
                        *stmt = Stmt::Let(*var, end.rest.clone().cast(var.ty));
                        self.linear.insert(stmt.declares().expect("it is a declaration"), end);
                    }
                }
                Stmt::Let(var, value) if var.ty == Ty::Bool && self.ahead(value).is_none() => {
                    let is_fixed = !self.mutable.contains(var)
                        && !value.loads()
                        && !value.uses(&|used| self.mutable.contains(&used));
                    self.conditions.extend(is_fixed.then(|| (*var, value.clone())));
                }
                Stmt::If(cond, _, no) if in_loop && no.is_empty() => *cond = self.taken(cond),
                Stmt::Let(var, value) if !self.mutable.contains(var) => match self.ahead(value) {
                    Some(early) => drop(self.early.insert(*var, early)),
                    None => self.linear.extend(self.linear(value).map(|linear| (*var, linear))),
                },
                Stmt::For(l) => {
                    if let Some((start, end)) = self.linear(&l.start).zip(self.linear(&l.end))
                        && (start.slope, end.slope) == (0, 0)
                    {
                        let span = [start.span[0].clone(), &end.span[1] - i64::from(!l.inclusive)];
                        let (rest, needs) = (Expr::from(l.var).cast(Ty::I64), [start.needs, end.needs].concat());
                        self.linear.insert(l.var, Linear { slope: 0, rest, span, needs });
                    }
                }
                _ => {}
            }
            // The words for a panic are computed only then.
            let count = if stmt.is_check() { 1 } else { usize::MAX };
            stmt.exprs_mut().into_iter().take(count).for_each(|e| *e = e.replace(&mut |e| self.simpler(e)));
            let in_loop = in_loop || stmt.is_loop();
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, in_loop));
        }
    }
}

/// The interior of `body` for `x` in `start..end`, if it has edges.
pub fn interior(region: &mut Region, x: Var, [start, end]: [&Expr; 2], body: &[Stmt]) -> Option<Interior> {
    let Effects { declared, assigned: mutable, .. } = Effects::of(body);
    let late = declared.union(&mutable).copied().chain([x]).collect();
    let (inside, mut body) = (region.counter(), body.to_vec());
    let linear = [(x, Linear { slope: 1, ..Linear::fixed(Expr::index(0)) }.within(Ty::I64))].into();
    let mut ends = Effects::default();
    visit::each(&body, &mut |stmt| stmt.exprs().into_iter().filter(|_| stmt.is_loop()).for_each(|e| ends.add(e)));
    let mut finder = EdgeFinder {
        ends: ends.read,
        conditions: HashMap::new(),
        x,
        inside,
        late,
        mutable,
        early: HashMap::new(),
        linear,
        needs: Vec::new(),
        has_edge: false,
        bends: false,
    };
    finder.block(&mut body, false);
    finder.has_edge.then_some(())?;

    let mut setup = vec![Stmt::Let(inside, start + ((end - start) >> 1))];
    let (mut from, mut to) = (start.clone(), end.clone());
    for need in finder.needs {
        let (low, high) = match need {
            Need::Natural(1, rest) => (Expr::index(0) - rest, to.clone()),
            Need::Natural(-1, rest) => (from.clone(), rest + 1),
            Need::Natural(_, rest) => (from.clone(), Expr::select(rest.below(0), start.clone(), to.clone())),
            Need::ClearOf([first, last]) => {
                let [before, after] = [inside.below(&first), inside.above(&last)];
                let high = Expr::select(after.clone(), to.clone(), Expr::select(before, first, start.clone()));
                (Expr::select(after, last + 1, from.clone()), high)
            }
        };
        (from, to) = (region.bind(&mut setup, from.max(low)), region.bind(&mut setup, to.min(high)));
    }
    let from = region.bind(&mut setup, from.min(end));
    let body = unswitch(prune(body, &[]));
    let (code, bodies) = cases(region, x, &body).map_or((Vec::new(), vec![body]), |(code, both)| (code, both.into()));
    let test = code.last().and_then(Stmt::declares).map_or(Expr::TRUE, Expr::from);
    Some(Interior { setup: [setup, code].concat(), range: [from, to], bodies, test, bends: finder.bends })
}
