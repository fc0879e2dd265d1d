//! Generates a parallel nest from a schedule: its body by isl's AST generator, its bounds by projection.

use super::Step;
use super::leaves::LeafStatement;
use super::problem::{Hazards, coordinates, only};
use super::staging::Staged;
use crate::access::flow::contain;
use crate::access::nest::{Axis, Lineage, Nest};
use crate::access::strides::{Along, in_normal_form};
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, For, Hints, Origin, Stmt, Ty, Unroll, Var, visit};
use crate::isl::{self, BUDGET};
use crate::isl::{Ast, Formula, Op, PwAff, Relation, Set};
use crate::model::facts::{translate, truth};
use crate::model::{Model, facts};
use crate::transform::promote::Apart;
use crate::transform::{promote, shift};
use std::collections::BTreeSet;
use std::collections::HashMap;

/// Leaves, with `{ S<position>[iterators] -> [time] }`, for the values of the outer variables in `context`.
pub struct Scheduled<'a> {
    pub leaves: &'a [LeafStatement],
    pub order: Relation,
    pub context: Set,
    /// Known if the loops were taken apart.
    pub hazards: Option<&'a Hazards>,
}

/// What is learnt about the loops while they are generated.
#[derive(Default)]
struct Generated {
    locals: HashMap<String, Var>,
    apart: Apart,
    /// The hint of the user's loop that each generated loop or axis steps through.
    hints: HashMap<Var, u32>,
}

fn name(var: Var) -> String {
    facts::name(&[var])
}

pub fn value(model: &Model, f: &PwAff, context: &Set) -> Option<Expr> {
    model.facts.compute(&model.facts.formulas.value(f, context)?)
}

pub fn condition(model: &Model, set: &Set, context: &Set) -> Option<Expr> {
    Some(truth(model.facts.compute(&model.facts.formulas.condition(set, context)?)?))
}

fn position_of(call: &[Formula]) -> Option<usize> {
    let Formula::Name(name) = call.first()? else { return None };
    name.strip_prefix('S')?.parse().ok()
}

fn leaves_in(nodes: &[Ast]) -> BTreeSet<usize> {
    let of = |node: &Ast| match node {
        Ast::For { body, .. } => leaves_in(body),
        Ast::If(_, yes, no) => &leaves_in(yes) | &leaves_in(no),
        Ast::Statement(Formula::Op(_, call)) => position_of(call).into_iter().collect(),
        Ast::Statement(_) => BTreeSet::new(),
    };
    nodes.iter().flat_map(of).collect()
}

impl Scheduled<'_> {
    /// Turns one coordinate of the time into a new variable from outside.
    pub fn fix(&mut self, model: &mut Model, coordinate: usize) -> Option<Var> {
        let var = model.region.counter();
        self.fix_as(coordinate, var).map(|()| var)
    }

    pub fn fix_as(&mut self, coordinate: usize, var: Var) -> Option<()> {
        let time: Vec<String> = coordinates('t', self.order.image_rank()?);
        let (name, time) = (name(var), time.join(", "));
        self.order = self
            .order
            .then(&Relation::new(&format!("[{name}] -> {{ [{time}] -> [{time}] : t{coordinate} = {name} }}")));
        Some(())
    }

    /// The values of the outer and the fixed variables for which anything may run.
    pub fn points(&self) -> Set {
        self.order.when().relaxed().and(&self.context)
    }

    /// The range of the fixed `var` over all values of `others`, and whether it has any.
    pub fn range(&self, model: &Model, var: Var, others: &[Var]) -> Option<([Expr; 2], Expr)> {
        let hidden: Vec<String> = others.iter().chain([&var]).map(|&var| name(var)).collect();
        let [low, high] = self.points().bounds_of(&PwAff::variable(&name(var)), &|n| !hidden.iter().any(|h| h == n));
        let bounds =
            [value(model, &low, &self.context)?, value(model, &high.plus(&PwAff::constant(1)), &self.context)?];
        Some((bounds, condition(model, &low.domain(), &self.context)?))
    }

    /// Sequential code for one of the `points`, and the hints.
    pub fn code(&self, model: &mut Model, context: &Set) -> Option<(Block, HashMap<Var, u32>)> {
        let small = |name: &String| {
            facts::monomial(name)
                .is_some_and(|vars| vars.iter().all(|&v| !model.facts.is_param(v) || model.facts.is_small(v)))
        };
        self.points().given(&self.context).names().iter().all(small).then_some(())?;
        let mut generated = Generated::default();
        let code = self.block(model, &self.order.loops(context)?, &mut generated)?;
        generated.apart.throughout = self.apart(0);
        Some((promote::run(&mut model.region, code, &generated.apart), generated.hints))
    }

    /// Whether no pair of instances has times that agree in the first `shared` coordinates and differ at `differing`.
    fn separates(&self, pairs: &Relation, shared: usize, differing: Option<usize>) -> Option<bool> {
        let [a, b] = ['a', 'b'].map(|prefix| Some(coordinates(prefix, self.order.image_rank()?).join(", ")));
        let equal: String = (0..shared).map(|at| format!(" and a{at} = b{at}")).collect();
        let unequal = differing.map_or("true".to_owned(), |at| format!("a{at} != b{at}"));
        let wanted = Relation::new(&format!("{{ [{}] -> [{}] : {unequal}{equal} }}", a?, b?));
        self.order.reversed().then(pairs).then(&self.order).and(&wanted).within(&self.context).is_empty()
    }

    /// Whether no dependence crosses `coordinate` while the first `shared` ones stay the same.
    pub fn is_parallel(&self, coordinate: usize, shared: usize) -> bool {
        self.hazards.and_then(|hazards| self.separates(&hazards.dependences, shared, Some(coordinate))) == Some(true)
    }

    /// Whether the loop for `coordinate` is parallel, which only the leaves in its `body` decide.
    fn is_independent(&self, coordinate: usize, body: &[Ast]) -> bool {
        let own = Vec::from_iter(leaves_in(body).into_iter().map(|at| only(self.leaves, at)));
        let order = if own.len() < self.leaves.len() {
            Relation::union(own.iter()).then(&self.order)
        } else {
            self.order.clone()
        };
        Scheduled { order, context: self.context.clone(), ..*self }.is_parallel(coordinate, coordinate)
    }

    fn apart(&self, shared: usize) -> Vec<ArrayId> {
        let aliases = self.hazards.iter().flat_map(|hazards| &hazards.aliases);
        aliases.filter(|(_, pairs)| self.separates(pairs, shared, None) == Some(true)).map(|alias| alias.0).collect()
    }

    /// A nest over the `parallel` coordinates, or serial code if there are none.
    pub fn step(self, model: &mut Model, parallel: &[usize], origin: Origin, shape: Lineage) -> Option<Step> {
        Some(match parallel {
            [] => Step::Serial(self.code(model, &self.context)?.0),
            _ => Step::Nest(self.nest(model, parallel, origin, shape)?),
        })
    }

    /// The nest over the time's `coordinates`, which no dependence crosses.
    pub fn nest(mut self, model: &mut Model, coordinates: &[usize], origin: Origin, shape: Lineage) -> Option<Nest> {
        let vars: Vec<Var> = coordinates.iter().map(|&at| self.fix(model, at)).collect::<Option<_>>()?;
        self.over(model, &vars, origin, shape, None)
    }

    /// Likewise where each point is a tile for a GPU's block, which works in shared memory as far as it can.
    pub fn tiles(mut self, model: &mut Model, coordinates: &[usize], origin: Origin, side: i64) -> Option<Nest> {
        let vars: Vec<Var> = coordinates.iter().map(|&at| self.fix(model, at)).collect::<Option<_>>()?;
        let Staged { leaves, hazards, before, after } = Staged::of(model, &self)?;
        isl::budget(BUDGET);
        let staged = Scheduled { leaves: &leaves, hazards: Some(&hazards), ..self };
        let nest = staged.over(model, &vars, origin, Lineage::Blocked, Some(side))?;
        Some(Nest { body: [before, nest.body, after].concat(), ..nest })
    }

    fn over(self, model: &mut Model, vars: &[Var], origin: Origin, shape: Lineage, side: Option<i64>) -> Option<Nest> {
        let points = self.points();
        let (mut body, hints) = self.code(model, &points)?;
        if shape != Lineage::Blocked {
            let declared = Effects::of(&body).declared;
            body = shift::to_offsets(&mut model.region, body, vars, &|var| {
                !vars.contains(&var) && !declared.contains(&var)
            });
            visit::map_accesses(&mut body, &mut in_normal_form);
        }

        let mut order: Vec<usize> = (0..vars.len()).collect();
        let scores: Vec<f64> = vars.iter().map(|&var| Along::new(&model.region, &body, var).locality(&body)).collect();
        let best = order.iter().copied().max_by(|&a, &b| scores[a].total_cmp(&scores[b]))?;
        order[best..].rotate_left(1);

        let (mut axes, mut occupied) = (Vec::new(), Expr::TRUE);
        let mut hull = points.project(&|n| vars.iter().all(|&var| name(var) != n)).relaxed();
        let mut convex = true;
        for (depth, &at) in order.iter().enumerate() {
            let bounds;
            (bounds, occupied) = self.range(model, vars[at], vars)?;
            let hidden: Vec<String> = order[depth..].iter().map(|&at| name(vars[at])).collect();
            let f = PwAff::variable(&hidden[0]);
            let [low, high] = points.bounds_of(&f, &|n| !hidden.iter().any(|h| h == n));
            convex &= hull.is_surely_within(&low.domain());
            let tight = [value(model, &low, &hull)?, value(model, &high.plus(&PwAff::constant(1)), &hull)?];
            hull = hull.and(&low.at_most(&f)).and(&f.at_most(&high));
            let unroll = hints.get(&vars[at]).copied();
            axes.push(Axis { var: vars[at], bounds, tight, unroll, open: false });
        }
        let mut inside = Expr::TRUE;
        if !(convex && hull.is_surely_within(&points)) {
            inside = condition(model, &points, &self.context)?;
            axes.iter_mut().for_each(|axis| axis.tight = axis.bounds.clone());
        }
        Some(Nest { axes, occupied, inside, body, guard: Expr::TRUE, origin, shape, work: None, side })
    }

    fn block(&self, model: &mut Model, nodes: &[Ast], generated: &mut Generated) -> Option<Block> {
        let mut out = Vec::new();
        for node in nodes {
            match node {
                Ast::For {
                    name: Formula::Name(name),
                    start,
                    cond: Formula::Op(op @ (Op::Lt | Op::Le), sides),
                    step,
                    body,
                } => {
                    let expr = |term| translate(term, Ty::I64, &generated.locals);
                    let (start, step) = (expr(start)?, expr(step)?);
                    let end = expr(sides.get(1)?)? + i64::from(*op == Op::Le);
                    let var = model.region.counter();
                    let coordinate: usize = name.strip_prefix('c')?.parse().ok()?;
                    generated.locals.insert(name.clone(), var);
                    generated.apart.per_iteration.insert(var, self.apart(coordinate + 1));
                    let plain =
                        For::new(var, start, end, self.block(model, body, generated)?, self.leaves[0].loops[0].origin);
                    let hints = Hints { unroll: generated.hints.get(&var).copied().map(Unroll::By), order: None };
                    out.push(For { step, hints, independent: self.is_independent(coordinate, body), ..plain }.into());
                }
                Ast::If(cond, yes, no) => {
                    let cond = truth(translate(cond, Ty::I64, &generated.locals)?);
                    out.push(Stmt::If(cond, self.block(model, yes, generated)?, self.block(model, no, generated)?));
                }
                Ast::Statement(Formula::Op(Op::Call, call)) => {
                    let (leaf, coordinates) = (self.leaves.get(position_of(call)?)?, &call[1..]);
                    let mut values = HashMap::new();
                    for (l, term) in leaf.loops.iter().zip(coordinates) {
                        let value = translate(term, Ty::I64, &generated.locals)?;
                        // The variables of inner loops are the newer ones.
                        let mut used = Effects::default();
                        used.add(&value);

                        generated.hints.extend(used.read.last().copied().zip(l.unroll_factor()));
                        // Subscripts stay polynomials.
                        let value = if Poly::of(&value).is_some() { value } else { model.region.bind(&mut out, value) };
                        values.insert(l.var, value);
                    }
                    let mut body = leaf.body.clone();
                    let names = visit::fresh_names(&mut model.region, &body);
                    visit::rename(&mut body, &names);
                    generated
                        .apart
                        .by_data
                        .extend(names.iter().filter(|(old, _)| model.facts.is_by_data(**old)).map(|it| *it.1));
                    visit::substitute(&mut body, &values);

                    visit::map_accesses(&mut body, &mut in_normal_form);
                    out.extend(contain(body));
                }
                _ => return None,
            }
        }
        Some(out)
    }
}
