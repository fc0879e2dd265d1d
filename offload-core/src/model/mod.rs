//! The polyhedral model of a region: domains, accesses, guards, dependences and reductions.

mod appends;
pub mod carried;
mod ceilings;
pub mod dependences;
pub mod facts;
mod first_case;
pub mod footprint;
pub mod guards;
pub mod hints;
mod newest_last;
mod normalise;
mod old_values;
mod order;
mod pairs;
mod params;
pub mod pivot;
pub mod polls;
mod previous;
pub mod references;
mod refine;
mod room;
mod rows;
pub mod scan;
pub mod scatter;
mod shape;
mod short_circuit;
mod sizes;
mod temporaries;
mod values;
pub mod verdict;
pub mod work;

use crate::abi::Footprint;
use crate::ir::{Block, Expr, Region, Var};
use facts::{Domain, Facts};
use guards::Guards;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use verdict::Verdict;

pub struct Model {
    /// Its subscripts and affine bounds are polynomials, and it holds only the checks that no guard covers.
    pub region: Region,
    /// Computes the derived parameters from the inputs.
    pub prologue: Block,
    pub facts: Facts,
    pub guards: Guards,
    /// By each `For`'s variable.
    pub verdicts: HashMap<Var, Verdict>,
    /// How many words each check carries.
    pub check_words: usize,
    pub reassociate: bool,
    /// Float accumulators of the compiler's own, which may always be reordered.
    pub estimates: HashSet<Var>,

    appends: appends::Appends,
    footprints: OnceCell<Vec<Footprint<Expr>>>,
}

impl Model {
    pub fn of(mut region: Region, reassociate: bool, may_hope: bool) -> Model {
        first_case::drop_all(&mut region.body);
        let appends = appends::find(&region.body);
        let mut model = Model::under(Guards::new(may_hope), appends, region, reassociate);
        for improve in [Model::with_rows, Model::refined] {
            if let Some(body) = improve(&mut model) {
                let region = Region { body: [model.prologue, body].concat(), ..model.region };
                model = Model::under(model.guards, model.appends, region, reassociate);
            }
        }
        model.limit_room();
        let mut body = std::mem::take(&mut model.region.body);
        if model.add_polls(&mut body, false) {
            order::seal(&mut model.region, &mut body, false);
            model.check_words = order::number_checks(&mut body);
        }
        model.region.body = body;
        model
    }

    fn under(mut guards: Guards, appends: appends::Appends, mut region: Region, reassociate: bool) -> Model {
        let mut facts = Facts::new();
        let prologue = normalise::run(&mut region, &mut facts, &mut guards);
        let mut body = crate::simplify::prune(std::mem::take(&mut region.body), &region.outputs);
        order::seal(&mut region, &mut body, false);
        let check_words = order::number_checks(&mut body);
        let (verdicts, estimates) = (HashMap::new(), HashSet::new());
        let mut model = Model {
            region,
            prologue,
            facts,
            guards,
            verdicts,
            check_words,
            reassociate,
            estimates,

            appends,
            footprints: OnceCell::new(),
        };
        model.judge_all(&mut body, &Domain::everything());
        model.region.body = body;
        model
    }

    pub fn may_reorder(&self, var: Var) -> bool {
        self.reassociate || self.estimates.contains(&var)
    }
}
