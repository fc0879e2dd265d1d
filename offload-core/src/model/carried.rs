//! What a loop does with the variables that outlive an iteration, where iterations can run apart all the same.

use crate::ir::{BinOp, Check, CheckKind, Divergence, Expr, For, Origin, Stmt, UnOp, Var, visit, visit::Effects};
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Debug)]
pub enum Carry {
    Fold(Fold),
    /// `if x < key { key = x; companion = .. }`, with any ordering comparison.
    Best {
        key: Var,
        wins: BinOp,
        companions: Vec<Var>,
    },
    /// No iteration reads what an earlier one assigned.
    Last(Var),
}

/// `var = var op x`, any number of times, with an associative and commutative `op`.
#[derive(Clone, Debug)]
pub struct Fold {
    pub var: Var,
    pub op: BinOp,
    /// `var`, and the variables of the body that hold partial results.
    pub family: BTreeSet<Var>,
    /// How many times `op` is written.
    pub steps: usize,
    /// The first of the overflow checks that every step has, if they have any.
    pub check: Option<Check>,
    /// Whether the body also reads the running value, which makes this a scan.
    pub observed: bool,
}

/// Why iterations cannot run apart.
pub struct Knot {
    pub var: Var,
    /// It is a float sum or product, and nothing else is in the way.
    pub needs_reassociate: bool,
}

/// Explains every variable that `l` carries. `may_reorder` says whether a float sum into that variable may be.
pub fn classify(l: &For, may_reorder: &dyn Fn(Var) -> bool) -> Result<Vec<Carry>, Knot> {
    let carried: Vec<Var> = Effects::of(&l.body).carried().collect();
    let mut carries = Vec::new();
    for &var in &carried {
        if let Some(best) = best(&l.body, var, &carried) {
            carries.push(best);
        }
    }
    let in_best = |var: Var| {
        carries
            .iter()
            .any(|c| matches!(c, Carry::Best { key, companions, .. } if *key == var || companions.contains(&var)))
    };
    let rest: Vec<Var> = carried.iter().copied().filter(|&var| !in_best(var)).collect();
    let mut floats = None;
    for var in rest {
        if !reads_old_value(&l.body, var, &mut false) {
            carries.push(Carry::Last(var));
            continue;
        }
        let fold = fold(&l.body, var).ok_or(Knot { var, needs_reassociate: false })?;
        if var.ty.is_float() && matches!(fold.op, BinOp::Add | BinOp::Mul) && !may_reorder(var) {
            floats = floats.or(Some(var));
        }
        carries.push(Carry::Fold(fold));
    }

    // The first pass of a scan finds each total without knowing any running value.
    let scans =
        || carries.iter().filter_map(|c| if let Carry::Fold(f) = c { Some(f) } else { None }).filter(|f| f.observed);
    for (scan, other) in scans().flat_map(|a| scans().map(move |b| (a.var, b.var))) {
        if scan != other && influence(&l.body, [other]).vars.contains(&scan) {
            return Err(Knot { var: scan, needs_reassociate: false });
        }
    }
    floats.map_or(Ok(carries), |var| Err(Knot { var, needs_reassociate: true }))
}

/// Where `var` is first assigned in `body`, and where a statement first reads it.
pub fn sites(body: &[Stmt], var: Var) -> (Origin, Origin) {
    let (mut write, mut read) = (None, None);
    visit::each(body, &mut |stmt| {
        let reads = stmt.exprs().into_iter().any(|e| e.uses(&|v| v == var));
        let origin = match stmt {
            Stmt::Assign(_, _, origin) | Stmt::Break(_, origin) => *origin,
            Stmt::Store(access, _) => access.origin,
            Stmt::Check(check) => check.origin,
            _ => return,
        };
        read = read.or(reads.then_some(origin));
        write = write.or(matches!(stmt, Stmt::Assign(v, ..) if *v == var).then_some(origin));
    });
    let write = write.unwrap_or_default();
    (write, read.unwrap_or(write))
}

/// Whether `block` can read `var` before assigning it. `fresh` says whether it surely has been assigned.
fn reads_old_value(block: &[Stmt], var: Var, fresh: &mut bool) -> bool {
    for stmt in block {
        if *fresh {
            return false;
        }
        if stmt.exprs().into_iter().any(|e| e.uses(&|v| v == var)) {
            return true;
        }
        let mut all = matches!(stmt, Stmt::If(..));
        for inner in stmt.blocks() {
            let mut assigned = false;
            if reads_old_value(inner, var, &mut assigned) {
                return true;
            }
            all &= assigned;
        }
        *fresh = all || matches!(stmt, Stmt::Assign(v, ..) if *v == var);
    }
    false
}

fn count_reads(block: &[Stmt], test: &dyn Fn(Var) -> bool) -> usize {
    let mut count = 0;
    visit::each_expr(block, &mut |e| count += usize::from(matches!(e, Expr::Var(var) if test(*var))));
    count
}

/// What the seeds can influence within one iteration, in which a store does not reach the loads before it.
pub fn influence(body: &[Stmt], seeds: impl IntoIterator<Item = Var>) -> Divergence {
    let is_final =
        |at: usize| body[at].stores().is_some_and(|it| !Effects::of(&body[at + 1..]).loaded.contains(&it.array));
    Divergence::of_values(
        &Vec::from_iter((0..body.len()).filter(|&at| !is_final(at)).map(|at| body[at].clone())),
        seeds,
    )
}

/// Follows the accumulator through the expressions that update it.
struct Chain<'a> {
    influence: &'a Divergence,
    op: Option<BinOp>,
    reached: Vec<Var>,
    steps: usize,
}

impl Chain<'_> {
    fn follow(&mut self, expr: &Expr) -> Option<()> {
        match expr {
            Expr::Var(var) if self.influence.varies(expr) => self.reached.push(*var),
            Expr::Select(e) if !self.influence.varies(&e[0]) => e[1..].iter().try_for_each(|e| self.follow(e))?,
            Expr::Binary(op, e) => self.step(*op, e)?,
            _ => return None,
        }
        Some(())
    }

    fn step(&mut self, op: BinOp, operands: &[Expr; 2]) -> Option<()> {
        use BinOp::*;
        let accumulator = match (operands.each_ref().map(|e| self.influence.varies(e)), op) {
            ([true, false], Add | Sub | Mul | Min | Max | And | Or | Xor) => &operands[0],
            ([false, true], Add | Mul | Min | Max | And | Or | Xor) => &operands[1],
            _ => return None,
        };
        let op = if op == Sub { Add } else { op };
        self.steps += 1;
        (*self.op.get_or_insert(op) == op).then_some(())?;
        self.follow(accumulator)
    }
}

/// The arithmetic and operands that an overflow check is about.
pub fn overflow_test(check: &Check) -> Option<(BinOp, &[Expr; 2])> {
    let Expr::Unary(UnOp::Not, test) = &check.cond else { return None };
    let Expr::Binary(op, operands) = &**test else { return None };
    Some((op.overflow_of().filter(|_| check.kind == CheckKind::Overflow)?, operands))
}

/// Whether the arithmetic that a check is about is the next thing to be done to the accumulator, and not something
/// like it beside a step that wraps.
fn precedes_its_step(body: &[Stmt], check: &Check, family: &BTreeSet<Var>) -> bool {
    fn flatten<'a>(block: &'a [Stmt], branches: usize, all: &mut Vec<(&'a Stmt, usize)>) {
        for stmt in block {
            all.push((stmt, branches));
            stmt.blocks()
                .into_iter()
                .for_each(|it| flatten(it, branches + usize::from(matches!(stmt, Stmt::If(..))), all));
        }
    }
    let (Some((op, [a, b])), mut all) = (overflow_test(check), Vec::new()) else { return false };
    flatten(body, 0, &mut all);
    let mut rest = all.into_iter().skip_while(|it| !matches!(it.0, Stmt::Check(other) if std::ptr::eq(other, check)));
    let branches = rest.next().map_or(0, |it| it.1);
    let is_step = |it: &Expr| matches!(it, Expr::Binary(own, e) if *own == op && ([a, b] == e.each_ref() || op != BinOp::Sub && [b, a] == e.each_ref()));
    let mut is_chosen = false;
    for (stmt, own) in rest {
        let (Stmt::Let(var, value) | Stmt::Assign(var, value, _)) = stmt else { continue };
        if family.contains(var) {
            is_chosen |= value.any(&|it| matches!(it, Expr::Select(_)));
            let is_stored = matches!(stmt, Stmt::Assign(..));
            if value.any(&is_step) && (own >= branches || is_chosen || !is_stored) {
                return true;
            } else if is_stored && a.uses(&|it| it == *var) | b.uses(&|it| it == *var) {
                break;
            }
        }
    }
    false
}

pub fn fold(body: &[Stmt], var: Var) -> Option<Fold> {
    let influence = influence(body, [var]);
    let declared = Effects::of(body).declared;
    let mut values: HashMap<Var, Vec<&Expr>> = HashMap::new();
    visit::each(body, &mut |stmt| {
        if let Stmt::Let(target, value) | Stmt::Assign(target, value, _) = stmt {
            values.entry(*target).or_default().push(value);
        }
    });
    let mut chain = Chain { influence: &influence, op: None, reached: vec![var], steps: 0 };
    let (mut family, mut next) = (BTreeSet::new(), 0);
    while let Some(&member) = chain.reached.get(next) {
        next += 1;
        (member == var || declared.contains(&member)).then_some(())?;
        if family.insert(member) {
            values.get(&member)?.iter().try_for_each(|value| chain.follow(value))?;
        }
    }

    // Whether an update happens must not depend on the running value.
    let updates = |s: &Stmt| matches!(s, Stmt::Assign(v, ..) if family.contains(v));
    let steered = |s: &Stmt| match s {
        Stmt::Scope(label, inner) => influence.labels.contains(label) && visit::any(inner, &updates),
        _ => influence.affects(s) && s.blocks().into_iter().any(|inner| visit::any(inner, &updates)),
    };
    (!visit::any(body, &steered)).then_some(())?;

    let (op, steps, mut reads) = (chain.op?, chain.steps, chain.reached.len() - 1);
    let mut checks = Vec::new();
    visit::each(body, &mut |stmt| {
        let Stmt::Check(check) = stmt else { return };
        let mut own = Chain { influence: &influence, op: Some(op), reached: Vec::new(), steps: 0 };
        if overflow_test(check).and_then(|(op, operands)| own.step(op, operands)).is_some()
            && own.reached.iter().all(|member| family.contains(member))
            && precedes_its_step(body, check, &family)
        {
            reads += own.reached.len();
            checks.push(check.clone());
        }
    });
    // A total says nothing about a sum in which only some steps may not wrap.
    (checks.is_empty() || var.ty.bits() <= 64).then_some(())?;
    let observed = count_reads(body, &|v| family.contains(&v)) > reads || !(checks.is_empty() || checks.len() == steps);
    Some(Fold { var, op, family, steps, check: checks.into_iter().next(), observed })
}

/// Finds `if x < key { key = x; .. }` as the only use of `key`.
fn best(body: &[Stmt], key: Var, carried: &[Var]) -> Option<Carry> {
    let assigns = |block: &[Stmt], var: Var| {
        let mut count = 0;
        visit::each(block, &mut |s| count += usize::from(matches!(s, Stmt::Assign(v, ..) if *v == var)));
        count
    };
    (assigns(body, key) == 1).then_some(())?;
    let mut found = None;
    let mut blocks = vec![body];
    visit::each(body, &mut |stmt| blocks.extend(stmt.blocks().into_iter().map(|b| &b[..])));
    for (block, at) in blocks.into_iter().flat_map(|block| (0..block.len()).map(move |at| (block, at))) {
        if let Stmt::If(cond, yes, no) = &block[at]
            && no.is_empty()
            && yes.iter().any(|s| matches!(s, Stmt::Assign(v, ..) if *v == key))
        {
            found = Some((&block[..at], cond, yes));
        }
    }
    let (before, cond, update) = found?;

    // The declarations directly around the test are read as parts of it: nothing changes between them.
    let mutable = Effects::of(body).assigned;
    let quiet = |s: &&Stmt| matches!(s, Stmt::Let(..) | Stmt::Check(_));
    let recent: Vec<&Stmt> = before.iter().rev().take_while(quiet).take(24).collect();
    let mut values: HashMap<Var, Expr> = HashMap::new();
    for stmt in recent.into_iter().rev().chain(update) {
        if let Stmt::Let(var, value) = stmt {
            let (value, mut size) = (value.substitute(&values), 0);
            value.visit(&mut |_| size += 1);
            values.extend((size < 200 && !mutable.contains(var)).then_some((*var, value)));
        }
    }
    let mut terms = vec![cond.substitute(&values)];
    while let Some(at) = terms.iter().position(|e| matches!(e, Expr::Binary(BinOp::And, _))) {
        let both = terms.swap_remove(at);
        terms.extend_from_slice(both.children());
    }
    let influence = Divergence::of_values(body, [key]);
    terms.retain(|term| influence.varies(term));
    let [Expr::Binary(op, operands)] = &terms[..] else { return None };
    let mirror = Some(crate::simplify::mirrored(*op)).filter(|mirror| mirror != op)?;
    let (wins, candidate) = match &**operands {
        [candidate, Expr::Var(v)] if *v == key => (*op, candidate),
        [Expr::Var(v), candidate] if *v == key => (mirror, candidate),
        _ => return None,
    };

    let mut companions = Vec::new();
    for stmt in update {
        match stmt {
            Stmt::Assign(var, value, _) if *var == key => (value.substitute(&values) == *candidate).then_some(())?,
            Stmt::Assign(var, ..) if carried.contains(var) && assigns(body, *var) == 1 => companions.push(*var),
            Stmt::Let(..) => {}
            _ => return None,
        }
    }
    // Nothing else may depend on the key, and nothing at all on a companion.
    let steers = |s: &Stmt| match s {
        Stmt::Let(..) => false,
        Stmt::If(_, yes, _) if std::ptr::eq(yes, update) => false,
        _ => influence.affects(s),
    };
    let clean = !influence.varies(candidate) && !visit::any(body, &steers);
    (clean && count_reads(body, &|v| companions.contains(&v)) == 0).then_some(Carry::Best { key, wins, companions })
}
