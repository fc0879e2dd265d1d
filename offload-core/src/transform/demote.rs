//! The reverse of `promote`: a variable that ties loops together is kept in memory, so that the scheduler may interleave them.
//!
//! A copy of an element becomes that element. A sum is kept in the element that it ends up in, or in the same place of a second
//! array if that element's old value is still needed.

use crate::access::flow::protects;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, For, Stmt, Storage, Var, visit};
use crate::model::Model;
use crate::model::dependences::{Group, Statement};
use crate::model::facts::Domain;
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub struct Demoted {
    pub l: For,
    /// It is right where this holds.
    pub guard: Expr,
    /// The second arrays, which need an `Alloc`, by the arrays that they follow.
    pub twins: BTreeMap<ArrayId, ArrayId>,
}

pub fn run(model: &mut Model, l: &For, around: &Domain) -> Demoted {
    let mut result = Demoted { l: l.with_body(Vec::new()), guard: Expr::TRUE, twins: BTreeMap::new() };
    let (mut body, domain) = (l.body.clone(), around.and(&model.facts.loops[&l.var]));
    within(model, &mut body, &domain, &Effects::of(&l.body), &mut result);
    result.l.body = body;
    result
}

fn within(model: &mut Model, block: &mut Block, domain: &Domain, whole: &Effects, result: &mut Demoted) {
    for at in 0..block.len() {
        result.guard = &result.guard & reload(model, &mut block[at..], domain, whole).unwrap_or(Expr::TRUE);
    }
    let mut sums = BTreeSet::new();
    block.iter().filter(|stmt| stmt.is_loop()).for_each(|stmt| sums.extend(Effects::of(stmt.alone()).carried()));
    for at in (0..block.len()).rev() {
        let is_sum = block[at].declares().is_some_and(|var| sums.contains(&var));
        if let Some((var, element, last)) = is_sum.then(|| home(model, &block[at..], domain, result)).flatten() {
            let load = Expr::Load(element.clone());
            // A sum that starts from its own element is there already.
            let in_place = block[at].exprs()[0] == &load
                || matches!((&block[..at].last(), &block[at]), (Some(Stmt::Let(old, value)), Stmt::Let(_, Expr::Var(first))) if old == first && *value == load);
            visit::replace(&mut block[at..=at + last], &mut |e| {
                (*e == var.into()).then(|| Expr::Load(element.clone()))
            });
            visit::each_mut(&mut block[at..=at + last], &mut |stmt| match stmt {
                Stmt::Let(target, value) | Stmt::Assign(target, value, _) if *target == var => {
                    *stmt = Stmt::Store(element.clone(), value.clone());
                }
                Stmt::For(l) => l.independent = false,
                _ => {}
            });
            let is_idle = |stmt: &Stmt| matches!(stmt, Stmt::Store(to, value) if *to == element && *value == load);
            for end in [at + last, at]
                .into_iter()
                .filter(|&end| is_idle(&block[end]) || (end == at && in_place))
                .collect::<Vec<_>>()
            {
                block.remove(end);
            }
        }
    }
    for stmt in block {
        let domains: Vec<_> = (0..stmt.blocks().len()).map(|position| model.facts.within(stmt, position)).collect();
        for (inner, own) in stmt.blocks_mut().into_iter().zip(domains) {
            within(model, inner, &domain.and(&own), whole, result);
        }
    }
}

/// The element that `block` ends by storing on every path, without any other store.
fn final_store(stmt: &Stmt) -> Option<&Access> {
    let arm = |block: &'_ Block| {
        let (_, earlier) = block.split_last()?;
        Effects::of(earlier).stored.is_empty().then_some(())
    };
    match stmt {
        Stmt::Store(access, _) => Some(access),
        Stmt::If(_, yes, no) => {
            let (a, b) = (arm(yes).and(final_store(yes.last()?))?, arm(no).and(final_store(no.last()?))?);
            (a == b).then_some(a)
        }
        _ => None,
    }
}

/// If `block` starts by declaring such a sum: its variable, its element, and the position of the store.
fn home(model: &mut Model, block: &[Stmt], domain: &Domain, result: &mut Demoted) -> Option<(Var, Access, usize)> {
    let Stmt::Let(var, _) = block[0] else { return None };
    let last = block.iter().position(|stmt| !Effects::of(stmt.alone()).stored.is_empty())?;
    let (span, element) = (&block[1..=last], final_store(&block[last])?);
    let effects = Effects::of(span);
    let summed = span.iter().any(|stmt| stmt.is_loop() && Effects::of(stmt.alone()).assigned.contains(&var));
    let invariant = element.index.iter().all(|e| !e.loads() && !e.uses(&|v| v == var || effects.declared.contains(&v)));
    let ends_here = Effects::of(&block[last + 1..]).free().all(|later| later != var);
    (summed
        && invariant
        && ends_here
        && element.ty == var.ty
        && visit::escape(span).is_none()
        && !visit::any(span, &protects))
    .then_some(())?;

    if let Some(guard) = never_meet(model, span, domain, element.array, &|_| true) {
        result.guard = &result.guard & guard;
        return Some((var, element.clone(), last));
    }
    let feeds_itself =
        span.iter().any(|stmt| stmt.is_loop() && Effects::of(stmt.alone()).loaded.contains(&element.array));
    feeds_itself.then_some(())?;
    let lens = Vec::from_iter(model.region.array(element.array).dims.iter().map(|dim| dim.len.clone()));
    let twin =
        result.twins.entry(element.array).or_insert_with(|| model.region.temporary(element.ty, Storage::Local, lens));
    Some((var, Access { array: *twin, ..element.clone() }, last))
}

/// If `block` starts by loading a variable or storing one, makes its loops load that element in place of the variable.
/// Returns the guard under which the element does not change until then.
fn reload(model: &Model, block: &mut [Stmt], domain: &Domain, whole: &Effects) -> Option<Expr> {
    let (Stmt::Let(var, Expr::Load(element)) | Stmt::Store(element, Expr::Var(var))) = block[0].clone() else {
        return None;
    };
    // What follows from the element alone, such as a pivot's reciprocal, is computed again.
    let is_derived =
        |own: &Var, value: &Expr| !whole.assigned.contains(own) && !value.loads() && !value.uses(&|used| used != var);
    let mut values = HashMap::from([(var, Expr::Load(element.clone()))]);
    for stmt in &block[1..] {
        if let Stmt::Let(own, value) = stmt
            && own.ty.is_float()
            && value.mentions(var)
            && is_derived(own, value)
        {
            values.insert(*own, value.substitute(&values));
        }
    }
    let uses =
        |stmt: &Stmt| stmt.is_loop() && Effects::of(stmt.alone()).read.iter().any(|used| values.contains_key(used));
    let last = block.iter().rposition(uses).filter(|_| whole.stored.contains(&element.array))?;
    let changes = |used| whole.assigned.contains(&used);
    (!changes(var) && !element.index.iter().any(|e| e.uses(&changes))).then_some(())?;
    let span = [&[Stmt::Let(var, Expr::Load(element.clone()))], &block[1..=last]].concat();
    let guard = never_meet(model, &span, domain, element.array, &|load| *load == element)?;
    for stmt in block[1..=last].iter_mut().filter(|stmt| stmt.is_loop()) {
        visit::each_mut(stmt.blocks_mut().remove(0), &mut |inner| {
            // Subscripts and bounds stay as the model has read them.
            if let Stmt::Let(_, value) | Stmt::Assign(_, value, _) | Stmt::Store(_, value) = inner {
                *value = value.replace(&mut |e| match e {
                    Expr::Load(_) => Some(e.clone()),
                    Expr::Var(used) => values.get(used).cloned(),
                    _ => None,
                });
            }
        });
    }
    Some(guard)
}

/// The guard under which no store of `span` to `array` names the element of a `wanted` load.
fn never_meet(
    model: &Model,
    span: &[Stmt],
    domain: &Domain,
    array: ArrayId,
    wanted: &dyn Fn(&Access) -> bool,
) -> Option<Expr> {
    let statements = [Statement { name: String::new(), iters: Vec::new(), domain: domain.clone(), body: span }];
    let touches =
        Group { facts: &model.facts, statements: &statements, inner: Effects::of(span).declared }.touches(array, false);
    let loads = touches.union(&|touch| !touch.writes && wanted(touch.access));
    let clashes = touches.union(&|touch| touch.writes).then(&loads.reversed());
    clashes.within(&model.facts.context).is_empty()?.then_some(touches.guard)
}
