//! The shape of the overlapping tiles in which a GPU takes a stencil through several steps.

use crate::access::stencil::{Pair, Stencil, Sweep, contains, hull};
use crate::ir::{ArrayId, Expr, For, Operators, Region, Ty, Var};
use crate::machine::gpu::{MAX_BLOCK, SHARED_BYTES, TRAFFIC};
use std::collections::BTreeMap;

const MAX_STEPS: i64 = 32;
/// The columns of a planar tile, its rim included. Each has a thread of its own in every few rows.
const WIDTH: i64 = 64;
/// Tiles start at multiples of this many columns, so that warps load whole sectors.
const ALIGN: i64 = 4;

pub struct Tiling<'a> {
    pub l: &'a For,
    pub stencil: &'a Stencil,
    pub threads: Pair<i64>,
    /// The points that a block computes, and the rim around them that it only reads.
    pub size: Pair<i64>,
    pub pad: Pair<i64>,
    pub steps: i64,
    /// How far from each edge of the padded tile the values are stale after that many steps.
    pub stale: Pair<[i64; 2]>,
}

/// Where an array's elements exist: within a box, and from one element to another in row-major order.
pub struct Extent {
    pub bounds: Pair<[Expr; 2]>,
    pub width: Expr,
    pub ends: [Expr; 2],
}

impl Extent {
    /// A box that is right for one column.
    pub fn in_column(&self, column: &Expr) -> Pair<[Expr; 2]> {
        let [[top, bottom], columns] = self.bounds.clone();
        let starts_late = (&top * &self.width + column).below(&self.ends[0]);
        let ends_early = ((&bottom - 1) * &self.width + column).at_least(&self.ends[1]);
        [[top + starts_late.cast(Ty::I64), bottom - ends_early.cast(Ty::I64)], columns]
    }
}

impl<'a> Tiling<'a> {
    /// The best tiling, if it beats a launch for each sweep.
    pub fn of(region: &Region, l: &'a For, stencil: &'a Stencil) -> Option<Tiling<'a>> {
        let touches = || stencil.sweeps.iter().flat_map(|sweep| &sweep.touches);
        let pad = [0, 1].map(|at| touches().map(|touch| touch.1[at].abs()).max().unwrap_or(0));
        let bytes: i64 = stencil.arrays.keys().map(|&array| region.array(array).ty.bytes() as i64).sum();
        let (threads, size) = if stencil.planar {
            (
                [MAX_BLOCK / WIDTH, WIDTH],
                [(SHARED_BYTES / bytes / WIDTH - 2 * pad[0]).min(48) / 4 * 4, WIDTH - 2 * pad[1]],
            )
        } else {
            ([1, MAX_BLOCK], [1, (SHARED_BYTES / bytes - 2 * pad[1]).min(2048) / MAX_BLOCK * MAX_BLOCK])
        };
        (size[0] > 0 && size[1] > 0).then_some(())?;
        let tiling = |steps| Tiling { l, stencil, threads, size, pad, steps, stale: stale_after(stencil, pad, steps) };
        let best = (1..=MAX_STEPS).map(tiling).min_by(|a, b| a.cost().total_cmp(&b.cost()))?;
        (best.cost() < 0.8 * TRAFFIC * stencil.sweeps.len() as f64).then_some(best)
    }

    pub fn padded(&self, at: usize) -> i64 {
        self.size[at] + 2 * self.pad[at]
    }

    pub fn fresh(&self, at: usize) -> i64 {
        (self.padded(at) - self.stale[at][0] - self.stale[at][1]).max(0) & -[1, ALIGN][at]
    }

    /// The row and the column of a thread.
    pub fn seat(&self, thread: Var) -> Pair<Expr> {
        let [rows, columns] = self.threads;
        [(thread >> i64::from(columns.ilog2())) & (rows - 1), thread & (columns - 1)]
    }

    /// The box of the tile whose values are right after the sweeps.
    pub fn middle(&self) -> Pair<[i64; 2]> {
        [0, 1].map(|at| [self.stale[at][0], self.stale[at][0] + self.fresh(at)])
    }

    /// The box that the middles of the tiles must cover, from an aligned tile on.
    pub fn cover(&self, extents: &BTreeMap<ArrayId, Extent>) -> Pair<[Expr; 2]> {
        let mut whole = hull(extents.values().map(|extent| extent.bounds.clone()));
        whole[1][0] = ((&whole[1][0] - self.stale[1][0]) & -ALIGN) + self.stale[1][0];
        whole
    }

    /// Whether the sweep covers an area, and not just an edge of the grid.
    pub fn is_spanned_by(&self, sweep: &Sweep) -> bool {
        sweep.iters[usize::from(!self.stencil.planar)..].iter().all(Option::is_some)
    }

    /// Whether the tile at `corner` is clear of all edges, so that its elements are loaded and stored alike.
    pub fn is_interior(&self, extents: &BTreeMap<ArrayId, Extent>, corner: &Pair<Expr>) -> Expr {
        let far = [0, 1].map(|at| &corner[at] + (self.padded(at) - 1));
        extents.iter().fold(Expr::TRUE, |all, (&array, Extent { bounds, width, ends })| {
            let exists =
                (&corner[0] * width + &corner[1]).at_least(&ends[0]) & (&far[0] * width + &far[1]).below(&ends[1]);
            let within = |bounds| contains(bounds, corner) & contains(bounds, &far);
            let apart = |[from, to]: &[Expr; 2], at: usize| (&far[at]).below(from) | (&corner[at]).at_least(to);
            all & exists
                & within(bounds)
                & match self.stencil.overwriting(array) {
                    Some(sweep) if self.is_spanned_by(sweep) => within(&sweep.bounds),
                    Some(Sweep { bounds, .. }) => apart(&bounds[0], 0) | apart(&bounds[1], 1),
                    None => Expr::TRUE,
                }
        })
    }

    /// Per point and step.
    fn cost(&self) -> f64 {
        let useful = (self.fresh(0) * self.fresh(1)) as f64 / (self.padded(0) * self.padded(1)) as f64;
        (self.stencil.sweeps.len() as f64 + TRAFFIC / self.steps as f64) / useful
    }
}

fn stale_after(stencil: &Stencil, pad: Pair<i64>, steps: i64) -> Pair<[i64; 2]> {
    [0, 1].map(|at| {
        [-1, 1].map(|towards| {
            let mut stale: BTreeMap<ArrayId, i64> = stencil.arrays.keys().map(|&array| (array, 0)).collect();
            for sweep in (0..steps).flat_map(|_| &stencil.sweeps) {
                let reads =
                    sweep.touches.iter().map(|(access, distance, _)| stale[&access.array] + distance[at] * towards);
                let result = reads.fold(pad[at], i64::max);
                stale.extend(sweep.touches.iter().filter(|touch| touch.2).map(|touch| (touch.0.array, result)));
            }
            stale.into_values().max().unwrap_or(0)
        })
    })
}
