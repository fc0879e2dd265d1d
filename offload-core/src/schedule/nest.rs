//! Generates a parallel nest from a schedule: its body by isl's AST generator, its bounds by projection.

use super::leaves::{Leaf, contain};
use super::strides::Along;
use super::{Axis, Nest, Shape, promote};
use crate::ir::{Block, Expr, For, Origin, Stmt, Ty, Var, visit};
use crate::isl::{Ast, Op, PwAff, Relation, Set, Term};
use crate::model::Model;
use crate::model::facts::{self, translate, truth};
use crate::model::poly::Poly;
use std::collections::HashMap;

/// Leaves, with `{ S<position>[iterators] -> [time] }`, for the values of the outer variables in `context`.
pub struct Scheduled<'a> {
    pub leaves: &'a [Leaf],
    pub order: Relation,
    pub context: Set,
}

fn name(var: Var) -> String {
    facts::name(&[var])
}

fn value(f: &PwAff, context: &Set) -> Option<Expr> {
    translate(&f.term(context)?, Ty::I64, &HashMap::new())
}

fn condition(set: &Set, context: &Set) -> Option<Expr> {
    Some(truth(translate(&set.condition(context)?, Ty::I64, &HashMap::new())?))
}

impl Scheduled<'_> {
    /// Turns one coordinate of the time into a new variable from outside.
    pub fn fix(&mut self, model: &mut Model, coordinate: usize) -> Option<Var> {
        let var = model.region.new_var("", Ty::I64);
        let time: Vec<String> = (0..self.order.image_rank()?).map(|at| format!("t{at}")).collect();
        let (name, time) = (name(var), time.join(", "));
        self.order = self
            .order
            .then(&Relation::new(&format!("[{name}] -> {{ [{time}] -> [{time}] : t{coordinate} = {name} }}")));
        Some(var)
    }

    /// The values of the outer and the fixed variables for which anything runs.
    pub fn points(&self) -> Set {
        self.order.when().and(&self.context)
    }

    /// The range of the fixed `var` over all values of `others`, and whether it has any.
    pub fn range(&self, var: Var, others: &[Var]) -> Option<([Expr; 2], Expr)> {
        let hidden: Vec<String> = others.iter().chain([&var]).map(|&var| name(var)).collect();
        let [low, high] = self.points().range_of(&PwAff::variable(&name(var)), &|n| !hidden.iter().any(|h| h == n));
        let bounds = [value(&low, &self.context)?, value(&high.plus(&PwAff::constant(1)), &self.context)?];
        Some((bounds, condition(&low.domain(), &self.context)?))
    }

    /// Sequential code for one of the `points`.
    pub fn code(&self, model: &mut Model, context: &Set) -> Option<Block> {
        let small = |name: &String| {
            facts::monomial(name)
                .is_some_and(|vars| vars.iter().all(|&v| !model.facts.is_param(v) || model.facts.is_small(v)))
        };
        self.points().given(&self.context).names().iter().all(small).then_some(())?;
        let code = self.block(model, &self.order.loops(context)?, &mut HashMap::new())?;
        Some(promote::run(&mut model.region, code))
    }

    /// The nest over the time's `coordinates`, which no dependence crosses.
    pub fn nest(mut self, model: &mut Model, coordinates: &[usize], origin: Origin, shape: Shape) -> Option<Nest> {
        let vars: Vec<Var> = coordinates.iter().map(|&at| self.fix(model, at)).collect::<Option<_>>()?;
        let points = self.points();
        let body = self.code(model, &points)?;

        let mut order: Vec<usize> = (0..vars.len()).collect();
        let scores: Vec<f64> = vars.iter().map(|&var| Along::new(&model.region, &body, var).locality(&body)).collect();
        let best = order.iter().copied().max_by(|&a, &b| scores[a].total_cmp(&scores[b]))?;
        order[best..].rotate_left(1);

        let (mut axes, mut occupied) = (Vec::new(), Expr::TRUE);
        let mut hull = points.project(&|n| vars.iter().all(|&var| name(var) != n));
        let mut convex = true;
        for (depth, &at) in order.iter().enumerate() {
            let bounds;
            (bounds, occupied) = self.range(vars[at], &vars)?;
            let hidden: Vec<String> = order[depth..].iter().map(|&at| name(vars[at])).collect();
            let f = PwAff::variable(&hidden[0]);
            let [low, high] = points.range_of(&f, &|n| !hidden.iter().any(|h| h == n));
            convex &= hull.is_surely_within(&low.domain());
            let tight = [value(&low, &hull)?, value(&high.plus(&PwAff::constant(1)), &hull)?];
            hull = hull.and(&low.at_most(&f)).and(&f.at_most(&high));
            let unroll = self.leaves.iter().find_map(|leaf| leaf.loops.get(coordinates[at])?.unroll_factor());
            axes.push(Axis { var: vars[at], bounds, tight, unroll });
        }
        let mut inside = Expr::TRUE;
        if !(convex && hull.is_surely_within(&points)) {
            inside = condition(&points, &self.context)?;
            axes.iter_mut().for_each(|axis| axis.tight = axis.bounds.clone());
        }
        Some(Nest { axes, occupied, inside, body, guard: Expr::TRUE, origin, shape })
    }

    fn block(&self, model: &mut Model, nodes: &[Ast], locals: &mut HashMap<String, Var>) -> Option<Block> {
        let mut out = Vec::new();
        for node in nodes {
            match node {
                Ast::For {
                    name: Term::Name(name),
                    start,
                    cond: Term::Op(op @ (Op::Lt | Op::Le), sides),
                    step,
                    body,
                } => {
                    let expr = |term| translate(term, Ty::I64, locals);
                    let (start, step) = (expr(start)?, expr(step)?);
                    let end = expr(sides.get(1)?)? + i64::from(*op == Op::Le);
                    let var = model.region.new_var("", Ty::I64);
                    locals.insert(name.clone(), var);
                    let origin = self.leaves[0].loops[0].origin;
                    out.push(
                        For { step, ..For::new(var, start, end, self.block(model, body, locals)?, origin) }.into(),
                    );
                }
                Ast::If(cond, yes, no) => {
                    let cond = truth(translate(cond, Ty::I64, locals)?);
                    out.push(Stmt::If(cond, self.block(model, yes, locals)?, self.block(model, no, locals)?));
                }
                Ast::Statement(Term::Op(Op::Call, call)) => {
                    let (Term::Name(name), coordinates) = call.split_first()? else { return None };
                    let leaf = self.leaves.get(name.strip_prefix('S')?.parse::<usize>().ok()?)?;
                    let mut values = HashMap::new();
                    for (iter, term) in leaf.iters().into_iter().zip(coordinates) {
                        let value = translate(term, Ty::I64, locals)?;
                        // Subscripts stay polynomials.
                        let value = if Poly::of(&value).is_some() { value } else { model.region.bind(&mut out, value) };
                        values.insert(iter, value);
                    }
                    let mut body = leaf.body.clone();
                    let names = visit::fresh_names(&mut model.region, &body);
                    visit::rename(&mut body, &names);
                    visit::substitute(&mut body, &values);
                    out.extend(contain(body));
                }
                _ => return None,
            }
        }
        Some(out)
    }
}
