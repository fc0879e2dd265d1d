//! Skews and tiles loops that all carry dependences, and runs the tiles of each diagonal in parallel.

use super::Step;
use super::problem::{Problem, coordinates, solve};
use crate::access::nest::Lineage;
use crate::access::strides::Along;
use crate::ir::visit::depth;
use crate::ir::{For, Operators, Stmt, Ty, visit};
use crate::isl::{Component, Goal, Relation};
use crate::model::facts::Domain;
use crate::model::{Model, work};

/// The rows that advance together within a tile: a GPU's warp, or enough for a processor to work on one while another
/// waits for a result.
const STRIP: u32 = 32;

pub fn run(model: &mut Model, l: &For, around: &Domain) -> Option<Vec<Step>> {
    let problem = solve(model, &[l], around, Goal::Tilable)?;
    problem.components.iter().any(|component| component.band.len() > 1).then_some(())?;
    let steps = problem.components.iter().map(|component| match component.band.len().min(3) {
        dims @ 2.. if !component.band.contains(&true) => {
            // A CPU thread wants tens of microseconds of work at a time. A GPU wants as many threads as it can get.
            let deep = depth(&l.body) + 1 > dims;
            let sizes: &[u32] = if dims == 3 {
                &[16, 32, 256]
            } else if deep {
                &[32, 32]
            } else {
                &[128, 256]
            };
            let mut floats = false;
            visit::each_access(&l.body, &mut |access, writes| floats |= writes && access.ty.is_float());
            let cpu = fronts(model, &problem, component, around, l, sizes, floats && !deep)?;
            // The fronts of a plane are too short for a launch each.
            let plane = dims == 2 && !deep;
            let gpu =
                fronts(model, &problem, component, around, l, &[if plane { STRIP } else { 1 }; 3][..dims], plane)?;
            Some(Step::ByDevice { cpu, gpu })
        }
        _ => problem.parallel_or_serial(model, component, around, l),
    });
    let steps = steps.collect::<Option<_>>()?;
    Some(problem.accept(model, steps))
}

fn fronts(
    model: &mut Model,
    problem: &Problem,
    component: &Component,
    around: &Domain,
    l: &For,
    sizes: &[u32],
    waves_within: bool,
) -> Option<Vec<Step>> {
    let (time, dims, tiled) = (coordinates('t', component.order.image_rank()?), sizes.len(), sizes[0] > 1);
    let tiles: Vec<String> = time.iter().zip(sizes).map(|(t, size)| format!("floor({t}/{size})")).collect();
    let mut within = time.clone();
    if waves_within {
        let (row, column) = (&time[dims - 2], &time[dims - 1]);
        within.splice(dims - 2..dims, [format!("floor({row}/{STRIP})"), format!("{row} + {column}"), row.clone()]);
    }
    let shape = if waves_within { Lineage::WaveTiles } else { Lineage::Wavefront };
    let mut wave = |across: String| {
        let (from, front, within) = (time.join(", "), tiles.join(" + "), within.join(", "));
        let skew = Relation::new(&format!("{{ [{from}] -> [{front}, {across}, {within}] }}"));
        let mut scheduled = problem.scheduled(&component.order.then(&skew), &around.set);
        let var = scheduled.fix(model, 0)?;
        let range = scheduled.range(model, var, &[])?;
        let nest = scheduled.nest(model, &(1..dims).collect::<Vec<_>>(), l.origin, shape)?;
        let locality = Along::new(&model.region, &nest.body, nest.axes.last()?.var).locality(&nest.body);
        Some((locality > 0.0, var, range, nest))
    };
    let mut best = wave(tiles[..dims - 1].join(", "))?;
    // Within a front of sweeps in place, the points that share a row belong to successive steps.
    if !tiled && dims == 3 && !best.0 {
        best = wave(format!("{0}, {1} - {0}", time[0], time[1])).filter(|other| other.0).unwrap_or(best);
    }
    let (_, var, ([start, end], occupied), mut nest) = best;
    let mut host = Vec::new();
    if tiled {
        let all = work::estimate(&mut model.region, Stmt::from(l.clone()).alone(), &|_| true, &|_| None, &mut host);
        nest.work = Some(model.region.bind(&mut host, all / (&end - &start).max(1).cast(Ty::F64)));
    }
    let each_front = Step::Repeat(For::new(var, start, end, Vec::new(), l.origin).into(), vec![Step::Nest(nest)]);
    let steps = host.into_iter().map(Step::Host).chain([each_front]).collect();
    Some(vec![Step::If(occupied, steps, Vec::new())])
}
