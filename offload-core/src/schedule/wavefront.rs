//! Skews and tiles loops that all carry dependences, and runs the tiles of each diagonal in parallel.

use super::Step;

use super::problem::{Problem, coordinates, solve};
use crate::access::nest::Lineage;
use crate::ir::visit::depth;
use crate::ir::{For, Operators, Stmt, Ty, visit};
use crate::isl::{Component, Goal, Relation};
use crate::model::facts::Domain;
use crate::model::{Model, work};

/// The rows that advance together within a CPU's tile, so that it works on one while another waits for a result.
const STRIP: u32 = 32;

pub fn run(model: &mut Model, l: &For, around: &Domain) -> Option<Vec<Step>> {
    let problem = solve(model, &[l], around, Goal::Tilable)?;
    problem.components.iter().any(|component| component.band.len() > 1).then_some(())?;
    let steps = problem.components.iter().map(|component| match component.band.len().min(3) {
        dims @ 2.. if !component.band.contains(&true) => {
            let wave = Wave { problem: &problem, component, around, l, dims, is_deep: depth(&l.body) + 1 > dims };
            Some(Step::ByDevice { cpu: wave.on_cpu(model)?, gpu: wave.on_gpu(model)? })
        }
        _ => problem.parallel_or_serial(model, component, around, l),
    });
    let steps = steps.collect::<Option<_>>()?;
    Some(problem.accept(model, steps))
}

pub struct Wave<'a> {
    pub problem: &'a Problem,
    pub component: &'a Component,
    pub around: &'a Domain,
    pub l: &'a For,
    pub dims: usize,
    /// Whether a point has a loop of its own.
    pub is_deep: bool,
}

impl Wave<'_> {
    /// A thread wants tens of microseconds of work at a time.
    fn on_cpu(&self, model: &mut Model) -> Option<Vec<Step>> {
        let Wave { problem, component, around, l, dims, is_deep } = *self;
        let sizes: &[u32] = match (dims, is_deep) {
            (3, _) => &[16, 32, 256],
            (_, true) => &[32, 32],
            _ => &[128, 256],
        };
        let time = coordinates('t', component.order.image_rank()?);
        let tiles: Vec<String> = time.iter().zip(sizes).map(|(t, size)| format!("floor({t}/{size})")).collect();
        let (mut within, mut floats) = (time.clone(), false);
        visit::each_access(&l.body, &mut |access, writes| floats |= writes && access.ty.is_float());
        if floats && !is_deep {
            let (row, column) = (&time[dims - 2], &time[dims - 1]);
            within.splice(dims - 2..dims, [format!("floor({row}/{STRIP})"), format!("{row} + {column}"), row.clone()]);
        }
        let [from, across, within] = [&time, &tiles[..dims - 1], &within].map(|it| it.join(", "));
        let skew = Relation::new(&format!("{{ [{from}] -> [{}, {across}, {within}] }}", tiles.join(" + ")));
        let mut scheduled = problem.scheduled(&component.order.then(&skew), &around.set);
        let var = scheduled.fix(model, 0)?;
        let ([start, end], occupied) = scheduled.range(model, var, &[])?;
        let mut nest = scheduled.nest(model, &Vec::from_iter(1..dims), l.origin, Lineage::Wavefront)?;
        let mut host = Vec::new();
        let all = work::estimate(&mut model.region, Stmt::from(l.clone()).alone(), &|_| true, &|_| None, &mut host);
        nest.work = Some(model.region.bind(&mut host, all / (&end - &start).max(1).cast(Ty::F64)));
        let each_front = Step::Repeat(For::new(var, start, end, Vec::new(), l.origin).into(), vec![Step::Nest(nest)]);
        Some(vec![Step::If(occupied, host.into_iter().map(Step::Host).chain([each_front]).collect(), Vec::new())])
    }
}
