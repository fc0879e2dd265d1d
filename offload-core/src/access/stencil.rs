//! Reads the body of a time loop as sweeps over one grid, each of which touches fixed neighbours of its points.

use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, For, Operators, Stmt, Ty, Var, visit};
use crate::model::Model;
use crate::model::poly::Poly;
use std::collections::BTreeMap;

const MAX_REACH: i128 = 4;

/// A row and a column.
pub type Pair<T> = [T; 2];

pub struct Stencil {
    /// What the sweeps of one step share.
    pub values: Block,
    pub sweeps: Vec<Sweep>,
    /// The arrays that change, each with the length of a row if that is folded into its one subscript.
    pub arrays: BTreeMap<ArrayId, Option<Poly>>,
    /// Whether the grid has rows.
    pub planar: bool,
}

pub struct Sweep {
    /// The points that it stores to, from the first to one past the last.
    pub bounds: Pair<[Expr; 2]>,
    /// The loop variable that moves along each, and its value at coordinate 0.
    pub iters: Pair<Option<(Var, Expr)>>,
    pub body: Block,
    /// Each access to an array that changes, with its distance from the point and whether it writes.
    pub touches: Vec<(Access, Pair<i64>, bool)>,
}

/// The loops of a perfect nest, and its body with the declarations between them.
fn peel(stmt: &Stmt) -> (Vec<&For>, Block) {
    let (mut loops, mut body, mut rest) = (Vec::new(), Vec::new(), stmt.alone());
    while let Some((Stmt::For(l), values)) = rest.split_last()
        && values.iter().all(|stmt| matches!(stmt, Stmt::Let(..)))
    {
        loops.push(&**l);
        body.extend_from_slice(values);
        rest = &l.body;
    }
    (loops, [&body, rest].concat())
}

impl Stencil {
    pub fn of(model: &Model, l: &For) -> Option<Stencil> {
        let effects = Effects::of(&l.body);
        let irregular = |stmt: &Stmt| stmt.is_check() || matches!(stmt, Stmt::Alloc(_) | Stmt::Loop(..));
        let plain =
            effects.carried().next().is_none() && visit::escape(&l.body).is_none() && l.hints == Default::default();
        (plain && !visit::any(&l.body, &irregular)).then_some(())?;
        let (values, nests): (Block, Block) = l.body.iter().cloned().partition(|stmt| matches!(stmt, Stmt::Let(..)));
        let shared = Effects::of(&values);
        (shared.loaded.is_disjoint(&effects.stored) && shared.declared.is_disjoint(&effects.assigned)).then_some(())?;

        let nests: Vec<_> = nests.iter().map(peel).collect();
        let (deepest, _) =
            nests.iter().max_by_key(|nest| nest.0.len()).filter(|nest| (1..=2).contains(&nest.0.len()))?;
        let planar = deepest.len() == 2;
        let mut arrays: BTreeMap<ArrayId, Option<Poly>> = effects.stored.iter().map(|&array| (array, None)).collect();
        for (loops, body) in nests.iter().filter(|nest| nest.0.len() == 2) {
            visit::each_access(body, &mut |access, _| {
                if let (Some(row), [flat]) = (arrays.get_mut(&access.array), &access.index[..]) {
                    *row = row.take().or_else(|| Poly::of(flat)?.slope(loops[0].var).filter(|len| !len.is_zero()));
                }
            });
        }
        let mut stencil = Stencil { values, sweeps: Vec::new(), arrays, planar };
        for (loops, body) in nests {
            let fixed = |e: &Expr| !e.loads() && !e.uses(&|var| !model.facts.is_param(var));
            let regular = |l: &&For| {
                model.facts.is_iter(l.var)
                    && model.is_plainly_parallel(l)
                    && fixed(&l.start)
                    && fixed(&l.end)
                    && l.hints.unroll.is_none()
            };
            (loops.iter().all(regular) && !visit::any(&body, &Stmt::is_loop)).then_some(())?;
            stencil.sweeps.push(stencil.sweep(model, &loops, body)?);
        }
        let moves = |sweep: &Sweep| sweep.touches.iter().any(|touch| touch.1 != [0, 0]);
        stencil.sweeps.iter().any(moves).then_some(stencil)
    }

    fn coordinates(&self, access: &Access) -> Option<Pair<Poly>> {
        match (&access.index[..], &self.arrays[&access.array]) {
            ([row, column], _) if self.planar => Some([Poly::of(row)?, Poly::of(column)?]),
            ([only], _) if !self.planar => Some([Poly::default(), Poly::of(only)?]),
            ([flat], Some(len)) => match len.as_constant() {
                // With a constant length, the nearest row takes the constant term.
                Some(len) => {
                    let flat = Poly::of(flat)?;
                    let row = flat.multiples_of(&[], len).filter(&|monomial, _| !monomial.is_empty());
                    let row = row.plus(&(flat.coefficient(&[]) + MAX_REACH).div_euclid(len).into());
                    Some([row.clone(), flat.minus(&row.scaled(len))])
                }
                None => Poly::of(flat)?.divide(len).map(Into::into),
            },
            _ => None,
        }
    }

    fn sweep(&self, model: &Model, loops: &[&For], body: Block) -> Option<Sweep> {
        let mut accesses = Vec::new();
        visit::each_access(&body, &mut |access, writes| {
            accesses.extend(self.arrays.contains_key(&access.array).then(|| (access.clone(), writes)));
        });
        // An element that is touched only under a condition need not exist.
        let mut certain = Vec::new();
        body.iter().for_each(|stmt| visit::own_accesses(stmt, &mut |access, _| certain.push(access)));
        accesses.iter().all(|(access, _)| certain.contains(&access)).then_some(())?;
        let point = self.coordinates(&accesses.iter().find(|access| access.1)?.0)?;
        let touch = |(access, writes): (Access, bool)| {
            let [row, column] = self.coordinates(&access)?;
            let distance =
                |own: Poly, at: usize| own.minus(&point[at]).as_constant().filter(|by| by.abs() <= MAX_REACH);
            let distance = [distance(row, 0)? as i64, distance(column, 1)? as i64];
            (!writes || distance == [0, 0]).then_some((access, distance, writes))
        };
        let touches = accesses.into_iter().map(touch).collect::<Option<_>>()?;

        let side = |coordinate: &Poly| {
            let l = loops.iter().find(|l| coordinate.vars().any(|var| var == l.var));
            let offset = l.map_or(coordinate.clone(), |l| coordinate.minus(&l.var.into()));
            let at = offset.vars().all(|var| model.facts.is_param(var)).then(|| offset.expr(Ty::I64))?;
            Some(match l {
                Some(l) => ([&l.start + &at, &l.end + &at], Some((l.var, Expr::index(0) - at))),
                None => ([at.clone(), at + 1], None),
            })
        };
        let (rows, columns) = (side(&point[0])?, side(&point[1])?);
        let iters = [rows.1, columns.1];
        let covered = loops.iter().all(|l| iters.iter().flatten().filter(|iter| iter.0 == l.var).count() == 1);
        covered.then_some(Sweep { bounds: [rows.0, columns.0], iters, body, touches })
    }

    /// The subscripts of the element at a point.
    pub fn subscripts(&self, array: ArrayId, [row, column]: Pair<Expr>) -> Vec<Expr> {
        match &self.arrays[&array] {
            _ if !self.planar => vec![column],
            Some(len) => vec![row * len.expr(Ty::I64) + column],
            None => vec![row, column],
        }
    }

    /// The boxes of `array` that are touched.
    pub fn boxes(&self, array: ArrayId) -> Vec<Pair<[Expr; 2]>> {
        let mut boxes = Vec::new();
        for sweep in &self.sweeps {
            for (_, distance, _) in sweep.touches.iter().filter(|touch| touch.0.array == array) {
                let moved = [0, 1].map(|at| sweep.bounds[at].clone().map(|end| end + distance[at]));
                boxes.extend((!boxes.contains(&moved)).then_some(moved));
            }
        }
        boxes
    }

    /// The sweep that starts each step by overwriting a box of `array`, whose old contents then matter to nobody.
    pub fn overwriting(&self, array: ArrayId) -> Option<&Sweep> {
        let sweep = self.sweeps.iter().find(|sweep| sweep.touches.iter().any(|touch| touch.0.array == array))?;
        let surely = sweep.body.iter().any(|stmt| stmt.stores().is_some_and(|access| access.array == array));
        (surely && sweep.touches.iter().all(|touch| touch.0.array != array || touch.2)).then_some(sweep)
    }
}

/// The least box around `boxes`.
pub fn hull(boxes: impl IntoIterator<Item = Pair<[Expr; 2]>>) -> Pair<[Expr; 2]> {
    let join = |[a, b]: [Expr; 2], [c, d]: [Expr; 2]| [a.min(c), b.max(d)];
    let both = |[a, b]: Pair<[Expr; 2]>, [c, d]: Pair<[Expr; 2]>| [join(a, c), join(b, d)];
    boxes.into_iter().reduce(both).expect("something is touched")
}

pub fn contains(bounds: &Pair<[Expr; 2]>, point: &Pair<Expr>) -> Expr {
    bounds.iter().zip(point).fold(Expr::TRUE, |all, ([from, to], at)| all & at.at_least(from) & at.below(to))
}
