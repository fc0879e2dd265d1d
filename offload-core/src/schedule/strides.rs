//! How the address of an access moves when one variable grows by 1.

use crate::ir::{Access, Divergence, Region, Stmt, Storage, Var, visit};
use crate::model::poly::Poly;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Zero,
    /// To the next or the previous element.
    Unit,
    /// Within a cache line or so, as between the fields of neighbouring structs.
    Short,
    Long,
    /// By no fixed amount.
    Unknown,
}

const SHORT_BYTES: i128 = 32;
/// How many times a loop is taken to run when its bounds are not constants.
const TYPICAL_TRIPS: f64 = 32.0;

/// The strides of the accesses in a block, along one variable.
pub struct Along<'a> {
    region: &'a Region,
    var: Var,
    pub divergence: Divergence,
}

impl<'a> Along<'a> {
    pub fn new(region: &'a Region, block: &[Stmt], var: Var) -> Along<'a> {
        Along { region, var, divergence: Divergence::of_lanes(block, var) }
    }

    pub fn stride(&self, access: &Access) -> Stride {
        let array = self.region.array(access.array);
        let mut result = Stride::Zero;
        for (at, (subscript, dim)) in access.index.iter().zip(&array.dims).enumerate() {
            if !self.divergence.varies(subscript) {
                continue;
            }
            let regular = |poly: &Poly| poly.vars().all(|var| var == self.var || !self.divergence.vars.contains(&var));
            let Some(slope) = Poly::of(subscript).filter(regular).and_then(|poly| poly.slope(self.var)) else {
                return Stride::Unknown;
            };
            let own = match (slope.as_constant().map(i128::abs), dim.stride.as_int()) {
                (Some(steps), Some(bytes)) if steps * bytes == array.ty.bytes().into() => Stride::Unit,
                (Some(steps), Some(bytes)) if steps * bytes <= SHORT_BYTES => Stride::Short,
                (Some(1), None) if at + 1 == array.dims.len() => Stride::Short,
                _ => Stride::Long,
            };
            result = if result == Stride::Zero { own } else { Stride::Long };
        }
        result
    }

    /// How well neighbouring values of the variable share cache lines: above zero is good.
    pub fn locality(&self, block: &[Stmt]) -> f64 {
        let mut score = 0.0;
        each_weighted(block, 1.0, &mut |stmt, weight| {
            visit::own_accesses(stmt, &mut |access, writes| {
                let own = match self.stride(access) {
                    _ if self.region.array(access.array).storage == Storage::Local => 0.0,
                    Stride::Unit => 1.0,
                    Stride::Short => 0.5,
                    Stride::Long => -1.0,
                    Stride::Zero | Stride::Unknown => 0.0,
                };
                score += own * weight * if writes { 1.5 } else { 1.0 };
            });
        });
        score
    }
}

/// Calls `f` on every statement, with about how often it runs.
pub fn each_weighted(block: &[Stmt], weight: f64, f: &mut dyn FnMut(&Stmt, f64)) {
    for stmt in block {
        f(stmt, weight);
        let times = match stmt {
            Stmt::For(l) => l.trips().map_or(TYPICAL_TRIPS, |trips| trips as f64),
            Stmt::Loop(..) => TYPICAL_TRIPS,
            _ => 1.0,
        };
        stmt.blocks().into_iter().for_each(|inner| each_weighted(inner, weight * times, f));
    }
}
