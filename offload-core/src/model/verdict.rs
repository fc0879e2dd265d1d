//! Decides for each loop whether its iterations can run apart, and words the reason where they cannot.

use super::carried::{self, Carry, Knot};
use super::dependences::{Group, Statement, Touch, Touches};
use super::facts::Domain;
use super::{Model, pairs, scatter};
use crate::ir::Remark;
use crate::ir::{ArrayId, BinOp, Expr, For, Order, Origin, Stmt, Var, visit};
use crate::isl::{self, Relation};

/// isl's operations for one array in one loop.
const BUDGET: u32 = 1_000_000;

#[derive(Clone)]
pub enum Verdict {
    Parallel(Parallel),
    Sequential(Remark),
}

#[derive(Clone)]
pub struct Parallel {
    /// The proof holds only where this does.
    pub guard: Expr,
    pub carries: Vec<Carry>,
    /// The arrays that iterations accumulate into.
    pub histograms: Vec<ArrayId>,
}

impl Parallel {
    /// Whether iterations have nothing to do with each other.
    pub fn is_plain(&self) -> bool {
        self.carries.is_empty() && self.histograms.is_empty()
    }
}

impl Model {
    /// Judges every `For` in `block`.
    pub(super) fn judge_all(&mut self, block: &mut [Stmt], around: &Domain) {
        for stmt in block.iter_mut().filter(|stmt| visit::any(stmt.alone(), &Stmt::is_loop)) {
            let domains: Vec<_> = (0..stmt.blocks().len()).map(|at| around.and(&self.facts.within(stmt, at))).collect();
            if let Stmt::For(l) = stmt {
                let verdict = self.judge(l, &domains[0]).map_or_else(Verdict::Sequential, Verdict::Parallel);
                self.verdicts.insert(l.var, verdict);
            }
            for (inner, domain) in stmt.blocks_mut().into_iter().zip(&domains) {
                self.judge_all(inner, domain);
            }
        }
    }

    pub(super) fn judge(&mut self, l: &mut For, domain: &Domain) -> Result<Parallel, Remark> {
        let remark = |message: &str, notes| Remark { at: l.origin, message: message.to_owned(), notes };
        if l.hints.order == Some(Order::Sequential) {
            return Err(remark("this loop is marked `#[sequential]`", Vec::new()));
        }
        if let Some(Stmt::Break(_, at)) = visit::escape(&l.body) {
            let message = "this loop can end early, so each iteration must wait for the ones before it";
            return Err(remark(message, vec![(*at, "the loop is left here".to_owned())]));
        }
        let carries = carried::classify(l, &|var| self.may_reorder(var));

        let statements = [Statement::of(l, domain)];
        let group = Group::of(&self.facts, &statements);
        let later = Relation::new("{ [a] -> [b] : a < b }").within(&self.facts.context);
        let (mut guard, mut histograms, mut apart) = (Expr::TRUE, Vec::new(), true);
        // The first array that looks like scratch space, and whether each iteration also has an output of its own.
        let mut scratch = (None, false);
        for array in group.written() {
            isl::budget(BUDGET);
            let touches = group.touches(array, false);
            let clear = |touches: &Touches| touches.conflicts().and(&later).is_empty() == Some(true);
            let proof = Some(&touches).filter(|touches| clear(touches)).map(|touches| touches.guard.clone());
            if let Some(needed) = proof.or_else(|| Some(group.touches(array, true)).filter(clear).map(|t| t.guard)) {
                guard = guard & needed;
                scratch.1 = true;
                continue;
            }
            if pairs::are_apart(l, array) {
                continue;
            }
            apart = false;
            if carries.is_ok() && self.appends.contains(&(l.origin, array)) {
                continue;
            }
            let fold = scatter::histogram(&mut self.region, &l.body, array);
            let inexact = |fold: &carried::Fold| fold.var.ty.is_float() && matches!(fold.op, BinOp::Add | BinOp::Mul);
            let atomic = |fold: &carried::Fold| fold.var.ty.bits() <= 64 && fold.op != BinOp::Mul;
            if fold.as_ref().is_some_and(|fold| (self.reassociate || !inexact(fold)) && atomic(fold)) {
                histograms.push(array);
                continue;
            }
            isl::budget(BUDGET);
            let mut remark = self.collision(l, array, &touches, &later);
            if is_set_before_use(&touches) {
                scratch.0.get_or_insert(remark);
                continue;
            }
            remark.message += if fold.is_some_and(|fold| inexact(&fold)) { REASSOCIATE } else { "" };
            return Err(remark);
        }
        if let Some(mut remark) = scratch.0 {
            remark.message += if carries.is_ok() && scratch.1 { SCRATCH } else { "" };
            return Err(remark);
        }
        isl::budget(BUDGET);
        let carries = carries.map_err(|knot| self.knot(l, &knot, &group, &later));
        l.independent = apart && guard == Expr::TRUE;
        let carries = carries?;
        let scans = carries.iter().filter_map(|c| if let Carry::Fold(fold) = c { Some(fold) } else { None });
        match scans.filter(|fold| fold.observed).find(|fold| !super::scan::can_total_first(&l.body, fold)) {
            Some(fold) => {
                let message =
                    format!("`{}` is a running total of elements that the loop also writes", self.name_of(fold.var));
                Err(Remark { at: l.origin, message, notes: Vec::new() })
            }
            None => Ok(Parallel { guard, carries, histograms }),
        }
    }

    fn collision(&self, l: &For, array: ArrayId, touches: &Touches, later: &Relation) -> Remark {
        let name = &self.region.array(array).name;
        let name = if name.contains(' ') { name.clone() } else { format!("`{name}`") };
        let pairs = touches.list.iter().flat_map(|a| touches.list.iter().map(move |b| (a, b)));
        let mut pairs: Vec<_> = pairs.filter(|(a, b)| a.writes || b.writes).collect();
        // A value that flows from one iteration to another is the clearest evidence.
        pairs.sort_by_key(|(a, b)| (b.writes, !a.writes));
        for (first, second) in pairs {
            let collisions = first.elements.then(&second.elements.reversed()).and(later);
            let Some([a, b]) = self.iterations(l, &collisions) else { continue };
            let verb = |writes: bool| if writes { "writes" } else { "reads" };
            let (does, also) = (verb(first.writes), verb(second.writes));
            // The analysis has forgotten how a parameter is computed.
            let is_derived = |var| !self.facts.is_iter(var) && !self.region.inputs.contains(&var);
            let is_exact = |it: &Touch| it.is_certain && !it.access.index.iter().any(|it| it.uses(&is_derived));
            let message = if first.known && second.known && is_exact(first) && is_exact(second) {
                format!("{a} {does} an element of {name} that {b} {also}, so this loop cannot run in parallel")
            } else if first.known && second.known {
                format!(
                    "{a} may {} an element of {name} that {b} {also}, so this loop cannot run in parallel: it could not be proved that this never happens",
                    does.trim_end_matches('s')
                )
            } else {
                format!(
                    "{a} {does} an element of {name} that {b} may also touch, so this loop cannot run in parallel: \
                     the subscripts are not known before it runs"
                )
            };
            let note =
                |writes: bool, by: &str| format!("{name} is {} here by {by}", if writes { "written" } else { "read" });
            let notes =
                vec![(first.access.origin, note(first.writes, &a)), (second.access.origin, note(second.writes, &b))];
            return Remark { at: l.origin, message, notes };
        }
        let message = format!("the subscripts of {name} are too complex to prove that iterations keep apart");
        Remark { at: l.origin, message, notes: Vec::new() }
    }

    fn knot(&self, l: &For, knot: &Knot, group: &Group, later: &Relation) -> Remark {
        let name = self.name_of(knot.var);
        let name = if name.contains(' ') { name.trim_start_matches("a ").to_owned() } else { format!("`{name}`") };
        let statement = &group.statements[0];
        let all =
            statement.domain.set.relate(("", &statement.iter_names()), ("cell", &[]), &|name| group.is_fixed(name));
        let pair = self.iterations(l, &all.then(&all.reversed()).and(later));
        let [a, b] = pair.unwrap_or(["one iteration", "the next"].map(str::to_owned));
        let mut message = format!("{b} reads the {name} that {a} writes, so this loop cannot run in parallel");
        message += if knot.needs_reassociate { REASSOCIATE } else { "" };
        let subject = if name.contains(' ') { "it" } else { &name };
        let (write, read) = carried::sites(&l.body, knot.var);
        let or_loop = |at: Origin| if at == Origin::default() { l.origin } else { at };
        let notes = vec![
            (or_loop(write), format!("{subject} is written here by {a}")),
            (or_loop(read), format!("{subject} is read here by {b}")),
        ];
        Remark { at: l.origin, message, notes }
    }

    /// Names the two iterations of one pair in `{ [a] -> [b] }`.
    fn iterations(&self, l: &For, pairs: &Relation) -> Option<[String; 2]> {
        let natural = Relation::new("{ [a] -> [b] : a >= 0 }").and(pairs);
        let values = natural.example().or_else(|| pairs.example())?;
        Some(values.map(|value| match self.region.var_name(l.var) {
            "" | "_" => format!("iteration {value}"),
            name => format!("iteration `{name} = {value}`"),
        }))
    }

    pub fn is_plainly_parallel(&self, l: &For) -> bool {
        matches!(self.verdicts.get(&l.var), Some(Verdict::Parallel(parallel)) if parallel.is_plain())
    }

    pub fn name_of(&self, var: Var) -> &str {
        Some(self.region.var_name(var)).filter(|name| !name.is_empty()).unwrap_or("accumulator")
    }
}

/// Whether an array is read, but only after it has been written to.
fn is_set_before_use(touches: &Touches) -> bool {
    touches.list.first().is_some_and(|it| it.writes) && touches.list.iter().any(|it| !it.writes)
}

pub const SCRATCH: &str = "; if each iteration reads only what it has put there itself, declare it inside the loop";
const REASSOCIATE: &str =
    "; adding or multiplying floats in another order changes the last bits, which `#[offload(reassociate)]` allows";
