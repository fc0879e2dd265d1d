//! Finds the iterations of a loop that are clear of every edge: no subscript is clamped or wraps, and no test of the position
//! changes its answer. SIMD lanes take those with a body that knows it.

use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Operators, Region, Stmt, Ty, Var};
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
    pub body: Block,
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

    fn at(&self, x: Var) -> Expr {
        x * self.slope + &self.rest
    }
}

struct Finder {
    x: Var,
    /// Some iteration of the interior.
    inside: Var,
    /// The variables that have no value ahead of the loop, or not the same one.
    late: BTreeSet<Var>,
    mutable: BTreeSet<Var>,
    /// The body's variables that can be computed ahead of it, and those that are linear.
    early: HashMap<Var, Expr>,
    linear: HashMap<Var, Linear>,
    needs: Vec<Need>,
    has_edge: bool,
    bends: bool,
}

impl Finder {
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
            Expr::Binary(BinOp::Add, e) => both(e).and_then(|(a, b)| a.plus(&b))?,
            Expr::Binary(BinOp::Sub, e) => both(e).and_then(|(a, b)| a.minus(&b))?,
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

    /// `e` as it is in the interior, if that is simpler.
    fn simpler(&mut self, e: &Expr) -> Option<Expr> {
        let (new, needs) = match e {
            Expr::Binary(op, sides) if op.is_comparison() => {
                let gap = self.linear(&sides[0])?.minus(&self.linear(&sides[1])?).filter(|gap| gap.slope != 0)?;
                // An inner loop that skips the outer one's iteration meets it everywhere.
                (gap.span[0] == gap.span[1] || !matches!(op, BinOp::Eq | BinOp::Ne)).then_some(())?;
                let [a, b] = gap.span.clone();
                let zeros = if gap.slope < 0 { [a, b] } else { [b, a].map(|end| Expr::index(0) - end) };
                (gap.at(self.inside).op(*op, 0), [gap.needs, vec![Need::ClearOf(zeros)]].concat())
            }
            Expr::Binary(op @ (BinOp::AddOverflows | BinOp::SubOverflows), sides) => {
                let result = self.linear(&(&sides[0]).op(op.overflow_of()?, &sides[1]));
                (Expr::FALSE, result.filter(|result| result.slope != 0)?.needs)
            }
            Expr::Select(parts) => {
                self.bends |= parts[1..].iter().any(|part| self.linear(part).is_some_and(|part| part.slope != 0));
                return None;
            }
            Expr::Cast(_, a) if a.ty().bits() >= e.ty().bits() => return None,
            Expr::Binary(BinOp::Min | BinOp::Max | BinOp::SaturatingSub | BinOp::Rem, _) | Expr::Cast(..) => {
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
        for need in needs {
            let trivial = matches!(&need, Need::Natural(0, rest) if rest.as_int() >= Some(0));
            self.needs.extend((!trivial && !self.needs.contains(&need)).then_some(need));
        }
        Some(new)
    }

    fn block(&mut self, block: &mut Block) {
        for stmt in block {
            match stmt {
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
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
        }
    }
}

/// The interior of `body` for `x` in `start..end`, if it has edges.
pub fn interior(region: &mut Region, x: Var, [start, end]: [&Expr; 2], body: &[Stmt]) -> Option<Interior> {
    let Effects { declared, assigned: mutable, .. } = Effects::of(body);
    let late = declared.union(&mutable).copied().chain([x]).collect();
    let (inside, mut body) = (region.counter(), body.to_vec());
    let linear = [(x, Linear { slope: 1, ..Linear::fixed(Expr::index(0)) }.within(Ty::I64))].into();
    let mut finder = Finder {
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
    finder.block(&mut body);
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
    Some(Interior { setup, range: [from, to], body, bends: finder.bends })
}
