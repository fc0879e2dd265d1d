//! What the runtime asks before it chooses a device: whether the guards hold, and what a run would take.

use crate::abi::Footprint;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Region, Stmt, Ty, Var};
use crate::model::{Model, work};
use crate::schedule;
use crate::schedule::Step;
use std::collections::BTreeSet;

/// A launch is counted as so many operations that those of the host's loops around it vanish.
const LAUNCH: f64 = 1e9;

/// The expressions use the inputs and what `body` declares.
pub struct Forecast {
    pub body: Block,
    pub guard: Expr,
    pub work: Expr,
    pub serial_work: Expr,
    pub launches: Expr,
    pub footprints: Vec<Footprint<Expr>>,
}

impl Forecast {
    /// Code whose outputs are the answers, in the order of the fields.
    pub fn as_region(&self, region: &Region) -> Region {
        let (mut region, mut body) = (region.clone(), self.body.clone());
        let ends = self.footprints.iter().flat_map(|it| [&it.needed, &it.written, &it.certain, &it.solid]).flatten();
        let answers = [&self.guard, &self.work, &self.serial_work, &self.launches].into_iter().chain(ends);
        let outputs = answers.map(|answer| region.declare(&mut body, answer.clone())).collect();
        Region { body, outputs, ..region }
    }
}

pub fn forecast(model: &mut Model, steps: &[Step]) -> Forecast {
    let mut guards = model.guards.clone();
    schedule::each(steps, &mut |step| match step {
        Step::Nest(nest) => guards.add(nest.guard.clone()),
        Step::Reduce(_, parallel) => guards.add(parallel.guard.clone()),
        _ => {}
    });
    let mut body = model.prologue.clone();
    let known: BTreeSet<Var> = Effects::of(&body).declared.into_iter().chain(model.region.inputs.clone()).collect();
    let everything = model.region.body.clone();
    let serial = outline(steps, &|step| if let Step::Serial(code) = step { code.clone() } else { Vec::new() });
    let launches = outline(steps, &|_| vec![Stmt::Barrier]);
    let weight = |stmt: &Stmt| matches!(stmt, Stmt::Barrier).then(|| Expr::float(Ty::F64, LAUNCH));
    let [work, serial_work, launches] = [everything, serial, launches]
        .map(|code| work::estimate(&mut model.region, &code, &|var| known.contains(&var), &weight, &mut body));
    Forecast {
        body,
        guard: guards.conditions.into_iter().fold(Expr::TRUE, |all, one| all & one),
        work,
        serial_work,
        launches: launches / Expr::float(Ty::F64, LAUNCH),
        footprints: model.footprints().to_vec(),
    }
}

/// The host's control flow on the way to a GPU, around the code that `kernel` gives for each step that launches one.
fn outline(steps: &[Step], kernel: &dyn Fn(&Step) -> Block) -> Block {
    let each = |step: &Step| match step {
        Step::Host(stmt) => vec![stmt.clone()],
        Step::Alloc(_) | Step::Stop => Vec::new(),
        Step::Repeat(head, inner) => {
            let mut whole = head.clone();
            *whole.blocks_mut().remove(0) = outline(inner, kernel);
            vec![whole]
        }
        Step::Scope(_, inner) | Step::Rounds(.., inner) | Step::ByDevice { gpu: inner, .. } => outline(inner, kernel),
        Step::If(_, yes, no) => [outline(yes, kernel), outline(no, kernel)].concat(),
        Step::Serial(_) | Step::Nest(_) | Step::Reduce(..) => kernel(step),
    };
    steps.iter().flat_map(each).collect()
}
