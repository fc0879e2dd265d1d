//! Picks among the plans for a nest by their costs, or has the host pick by the sizes of the call.

use super::Context;
use crate::access::nest::Nest;
use crate::ir::{BinOp, Block, Expr, Operators, Stmt, Ty, UnOp, Var, visit};
use crate::machine::Device;
use crate::simplify::prune;
use std::collections::HashMap;
use std::fmt::Display;

/// The values that each size is tried with, and the most combinations of them.
const SAMPLES: [f64; 5] = [1.0, 3.0, 24.0, 300.0, 4000.0];
/// Further values for a GPU, which few loops of one dimension fill otherwise.
const GPU_SAMPLES: [f64; 5] = [1.0, 8.0, 100.0, 700.0, 300_000.0];
const MAX_TRIALS: usize = 400;
/// For a CPU and for a GPU: how much quicker than the others a further version of the nest must be for some sizes, and the
/// most versions. A CPU's are compiled three times.
const VERSIONS: [(f64, usize); 2] = [(1.8, 3), (1.4, 5)];

/// How a nest is to run. It says what it does, for the report.
pub trait Plan: Display {
    /// Follows "not", as in "not tiled".
    fn name(&self) -> &'static str;
    /// The host's code, with the launch in it.
    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block;
}

/// The plans for one nest, with what they cost.
pub struct Candidates {
    /// The host's code that the costs need.
    pub sizes: Block,
    /// What any call costs, in the same units.
    overhead: f64,
    plans: Vec<(Box<dyn Plan>, Expr)>,
}

pub fn number(value: f64) -> Expr {
    Expr::float(Ty::F64, value)
}

/// A count as an `F64` that is at least 1.
pub fn count(len: Expr) -> Expr {
    len.max(1).cast(Ty::F64)
}

impl Candidates {
    pub fn new(overhead: f64) -> Candidates {
        Candidates { sizes: Vec::new(), overhead, plans: Vec::new() }
    }

    /// `cost` is an `F64`.
    pub fn add(&mut self, plan: impl Plan + 'static, cost: Expr) {
        self.plans.push((Box::new(plan), cost));
    }

    /// The code for the plans that are worth having, of which there is only one unless `by_size`.
    pub fn choose(mut self, cx: &mut Context, nest: &Nest, by_size: bool) -> Block {
        let mut trials = self.trials(SAMPLES);
        // Speed matters most where even the best plan takes long.
        let least = |costs: &&Vec<f64>| costs.iter().copied().fold(f64::MAX, f64::min);
        let typical = trials.iter().max_by(|a, b| least(a).total_cmp(&least(b))).expect("there is a trial").clone();
        if cx.device == Device::Gpu {
            trials.extend(self.trials(GPU_SAMPLES));
        }
        let mut kept = Vec::from_iter((0..self.plans.len()).min_by(|&a, &b| typical[a].total_cmp(&typical[b])));
        let (least_gain, most) = VERSIONS[usize::from(cx.device == Device::Gpu)];
        while by_size && kept.len() < most {
            let gain = |other: usize| {
                let each = |costs: &Vec<f64>| kept.iter().map(|&at| costs[at]).fold(f64::MAX, f64::min) / costs[other];
                trials.iter().map(each).fold(1.0, f64::max)
            };
            let best = (0..self.plans.len()).rev().max_by(|&a, &b| gain(a).total_cmp(&gain(b)));
            let Some(best) = best.filter(|&it| gain(it) >= least_gain) else { break };
            kept.push(best);
        }
        for (at, (plan, _)) in self.plans.iter().enumerate() {
            let message = match kept.iter().position(|&it| it == at) {
                Some(0) => plan.to_string(),
                Some(_) => format!("for sizes that suit it better, {plan}"),
                None if kept.iter().any(|&it| self.plans[it].0.name() == plan.name()) => continue,
                None => format!(
                    "not {}, because that is estimated to take {:.1} times as long",
                    plan.name(),
                    typical[at] / typical[kept[0]]
                ),
            };
            cx.note(nest.origin, message);
        }

        let costs = Vec::from_iter(kept.iter().map(|&at| cx.declare(&mut self.sizes, self.plans[at].1.clone())));
        let mut code = self.plans[kept[0]].0.emit(cx, nest);
        for later in 1..kept.len() {
            let wins = costs[..later].iter().fold(Expr::TRUE, |all, &other| all & costs[later].below(other));
            code = vec![Stmt::If(wins, self.plans[kept[later]].0.emit(cx, nest), code)];
        }
        [prune(self.sizes, if kept.len() > 1 { &costs } else { &[] }), code].concat()
    }

    /// The cost of each plan for various sizes.
    fn trials(&self, samples: [f64; 5]) -> Vec<Vec<f64>> {
        let costs = Vec::from_iter(self.plans.iter().map(|(_, cost)| Stmt::when(cost.clone(), Vec::new())));
        let sizes = visit::free(&[&self.sizes[..], &costs].concat());
        let all = SAMPLES.len().saturating_pow(sizes.len().min(12) as u32);
        let trial = |number: usize| {
            // A prime stride visits combinations that differ in all sizes.
            let mut digits = number * 7919 % all;
            let mut values = HashMap::new();
            for &size in &sizes {
                values.insert(size, samples[SAMPLES.len() - 1 - digits % SAMPLES.len()]);
                digits /= SAMPLES.len();
            }
            for stmt in &self.sizes {
                values.extend(stmt.declares().map(|var| (var, evaluate(stmt.exprs()[0], &values))));
            }
            self.plans.iter().map(|(_, cost)| evaluate(cost, &values).max(0.0) + self.overhead).collect()
        };
        (0..if self.plans.len() > 1 { all.min(MAX_TRIALS) } else { 1 }).map(trial).collect()
    }
}

/// The value of a cost, without regard to overflow.
fn evaluate(e: &Expr, values: &HashMap<Var, f64>) -> f64 {
    let part = |at: usize| evaluate(&e.children()[at], values);
    let value = match e {
        Expr::Const(..) => e.as_float().or(e.as_int().map(|it| it as f64)).unwrap_or(0.0),
        Expr::Var(var) => values[var],
        Expr::Select(_) => part(if part(0) != 0.0 { 1 } else { 2 }),
        Expr::Unary(UnOp::Neg, _) => -part(0),
        Expr::Unary(UnOp::Ceil, _) => part(0).ceil(),
        Expr::Unary(UnOp::Not, _) => 1.0 - part(0),
        Expr::Binary(op, _) => {
            let (a, b) = (part(0), part(1));
            match op {
                BinOp::Add => a + b,
                BinOp::Sub | BinOp::SaturatingSub => a - b,
                BinOp::Mul => a * b,
                BinOp::Div => a / b,
                BinOp::Shr => a / b.exp2(),
                BinOp::Min => a.min(b),
                BinOp::Max | BinOp::Or => a.max(b),
                BinOp::And if e.ty() == Ty::Bool => a * b,
                _ if op.is_comparison() => Expr::binary(*op, number(a), number(b)).as_int().unwrap_or(0) as f64,
                _ => a,
            }
        }
        _ => e.children().first().map_or(1.0, |_| part(0)),
    };
    if e.ty().is_float() { value } else { value.floor() }
}
