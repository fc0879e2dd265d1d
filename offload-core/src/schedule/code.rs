//! Steps as ordinary code, so that a schedule can be verified and printed.

use super::Step;
use crate::ir::{Block, For, Stmt};

/// What the GPU or the CPU runs, with an `independent` loop for each axis of a nest.
pub fn as_code(steps: &[Step], on_gpu: bool) -> Block {
    let code = |inner: &[Step]| as_code(inner, on_gpu);
    let each = |step: &Step| match step {
        Step::Host(stmt) => vec![stmt.clone()],
        Step::Alloc(array) => vec![Stmt::Alloc(*array)],
        Step::Stop => Vec::new(),
        Step::Repeat(head, inner) => {
            let mut whole = head.clone();
            *whole.blocks_mut().remove(0) = code(inner);
            vec![whole]
        }
        Step::Scope(label, inner) => vec![Stmt::Scope(*label, code(inner))],
        Step::If(cond, yes, no) => vec![Stmt::If(cond.clone(), code(yes), code(no))],
        Step::Serial(block) => block.clone(),
        Step::Nest(nest) => {
            let point = vec![Stmt::when(nest.inside.clone(), nest.body.clone())];
            let loops = nest.axes.iter().rev().fold(point, |body, axis| {
                let [start, end] = axis.tight.clone();
                let plain = For::new(axis.var, start, end, body, nest.origin);
                vec![For { independent: true, open: axis.open, ..plain }.into()]
            });
            vec![Stmt::when(nest.occupied.clone(), loops)]
        }
        Step::Reduce(l, _) => vec![l.clone().into()],
        Step::Rounds(.., inner) => code(inner),
        Step::ByDevice { cpu, gpu } => code(if on_gpu { gpu } else { cpu }),
    };
    steps.iter().flat_map(each).collect()
}
