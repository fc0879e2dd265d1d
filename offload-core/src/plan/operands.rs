//! Takes the operands out of a loop's body: the largest pure parts of it that a plan is willing to stage.

use crate::access::flow::protects;
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, Region, Stmt, UnOp, Var, visit};
use crate::model::Model;
use crate::simplify::prune;
use crate::transform::stage::{Operand, guard_loads, in_bounds};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Larger bodies are far from waiting for their loads.
const MAX_STATEMENTS: usize = 400;
/// The most nodes of an integer expression that is written out where it is used.
const MAX_NODES: usize = 200;

/// A statement outside every other, but for the branches that lead to an update of a carried variable.
struct Line {
    stmt: Stmt,
    effects: Effects,
    /// The conditions of those branches.
    path: Vec<Expr>,
    /// Whether it follows a check on which its loads may rely.
    is_protected: bool,
}

struct Slicer<'a> {
    lines: Vec<Line>,
    /// The lines that declare or assign each variable.
    definitions: HashMap<Var, Vec<usize>>,
    /// The variables and the arrays whose values are not known ahead of the loop.
    late: BTreeSet<Var>,
    stored: &'a BTreeSet<ArrayId>,
}

/// The operands of `body`, and `body` with their variables in their place. `before` precedes it, `stored` are the arrays
/// that cannot be read ahead of it, and `axes` tell points apart. `wanted` is shown the code for a value.
pub fn extract(
    model: &mut Model,
    [before, body]: [&[Stmt]; 2],
    stored: &BTreeSet<ArrayId>,
    axes: &[Var],
    wanted: &dyn Fn(&Region, &Block) -> bool,
) -> (Vec<Operand>, Block) {
    let carried = BTreeSet::from_iter(Effects::of(body).carried());
    let mut body = flattened(&mut model.region, body.to_vec());
    let mut late = &carried | &Effects::of(before).assigned;
    let is_value = |stmt: &&Stmt| matches!(stmt, Stmt::Let(..));
    let mut lines = Vec::from_iter(before.iter().filter(is_value).map(|stmt| Line::new(stmt, &[], false)));
    let first = lines.len();
    collect(&body, &carried, &[], &mut false, &mut lines, &mut late);
    let mut definitions: HashMap<Var, Vec<usize>> = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        line.defines().for_each(|var| definitions.entry(var).or_default().push(at));
    }
    let ragged = Effects::of(&[before, &body].concat())
        .loaded
        .into_iter()
        .filter(|&it| model.region.is_in(&model.region.ragged, it));
    let stored = &stored.iter().copied().chain(ragged).collect();
    let slicer = Slicer { lines, definitions, late, stored };

    let (mut operands, mut needed, mut names) = (Vec::<Operand>::new(), BTreeSet::new(), HashMap::new());
    for (at, line) in slicer.lines.iter().enumerate().skip(first).rev().filter(|_| slicer.lines.len() <= MAX_STATEMENTS)
    {
        let mut stays = line.defines().next().is_none() || line.defines().any(|var| slicer.late.contains(&var));
        for var in line.defines().filter(|var| needed.contains(var)).collect::<Vec<_>>() {
            let is_last = slicer.definitions[&var].last() == Some(&at);
            if let Some(code) = is_last.then(|| slicer.operand(model, var, axes, wanted)).flatten() {
                let new = Operand::new(&mut model.region, code, var.into());
                let same = operands.iter().find(|old| old.element().is_some() && old.element() == new.element());
                names.insert(var, same.unwrap_or(&new).var);
                operands.splice(0..0, same.is_none().then_some(new));
            }
            stays |= !names.contains_key(&var);
        }
        if stays {
            needed.extend(&line.effects.read);
            line.path.iter().for_each(|cond| needed.extend(variables(cond)));
        }
    }
    visit::substitute(&mut body, &names.into_iter().map(|(old, new)| (old, new.into())).collect());
    (operands, prune(body, &[]))
}

fn variables(expr: &Expr) -> BTreeSet<Var> {
    let mut effects = Effects::default();
    effects.add(expr);
    effects.read
}

/// `body` with a variable for each load and float, and with its integer arithmetic written out, so that subscripts show
/// their strides.
fn flattened(region: &mut Region, mut body: Block) -> Block {
    fn named(region: &mut Region, e: &Expr, is_root: bool, out: &mut Block) -> Expr {
        let mut is_whole = true;
        let is_element =
            matches!(e, Expr::Load(_) | Expr::Unary(UnOp::Word | UnOp::SignedPair | UnOp::UnsignedPair, _));
        let value = e.replace(&mut |part| {
            let is_own = std::mem::take(&mut is_whole)
                || matches!(e, Expr::Unary(_, load) if is_element && std::ptr::eq(&**load, part));
            (!is_own).then(|| named(region, part, false, out))
        });
        // One instruction adds a dot product to its sum.
        let is_dot = matches!(value, Expr::Binary(op, _) if op.is_dot());
        let is_worth = is_element || (value.ty().is_float() && !value.children().is_empty() && !is_dot);
        if is_worth && !is_root { region.declare(out, value).into() } else { value }
    }
    let (mutable, mut values) = (Effects::of(&body).assigned, HashMap::new());
    visit::each_mut(&mut body, &mut |stmt| {
        stmt.exprs_mut().into_iter().for_each(|e| *e = e.substitute(&values));
        if let Stmt::Let(var, value) = stmt
            && !mutable.contains(var)
            && value.nodes() <= MAX_NODES
            && !value.uses(&|used| mutable.contains(&used))
            && (Poly::of(value).is_some() || matches!(value, Expr::Var(_)))
        {
            values.insert(*var, value.clone());
        }
    });
    visit::flat_map(body, &mut |mut stmt, out| {
        let is_root = matches!(stmt, Stmt::Let(..));
        if matches!(stmt, Stmt::Let(..) | Stmt::Assign(..) | Stmt::Store(..) | Stmt::If(..)) {
            stmt.exprs_mut().into_iter().for_each(|e| *e = named(region, e, is_root, out));
        }
        out.push(stmt);
    })
}

fn collect(
    block: &[Stmt],
    carried: &BTreeSet<Var>,
    path: &[Expr],
    protected: &mut bool,
    lines: &mut Vec<Line>,
    late: &mut BTreeSet<Var>,
) {
    for stmt in block {
        let line = Line::new(stmt, path, *protected);
        match stmt {
            Stmt::Unit(inner) => collect(inner, carried, path, protected, lines, late),
            Stmt::If(cond, yes, no) if !line.effects.assigned.is_disjoint(carried) => {
                late.extend(line.effects.carried());
                for (arm, taken) in [(yes, cond.clone()), (no, !cond)] {
                    collect(arm, carried, &[path, &[taken]].concat(), protected, lines, late);
                }
            }
            _ => {
                let is_pure =
                    !visit::any(stmt.alone(), &|it| !matches!(it, Stmt::Let(..) | Stmt::Assign(..) | Stmt::If(..)));
                late.extend(line.defines().filter(|_| !is_pure || !line.effects.assigned.is_disjoint(carried)));
                *protected |= visit::any(stmt.alone(), &protects) || visit::escape(stmt.alone()).is_some();
                lines.push(line);
            }
        }
    }
}

impl Line {
    fn new(stmt: &Stmt, path: &[Expr], is_protected: bool) -> Line {
        Line { stmt: stmt.clone(), effects: Effects::of(stmt.alone()), path: path.to_vec(), is_protected }
    }

    fn defines(&self) -> impl Iterator<Item = Var> {
        self.effects.carried().chain(self.stmt.declares().filter(|_| self.stmt.blocks().is_empty()))
    }
}

impl Slicer<'_> {
    /// Adds the lines that `vars` depend on, unless one of those cannot run ahead of the loop.
    fn closure(&self, vars: BTreeSet<Var>, mut chosen: BTreeSet<usize>) -> Option<BTreeSet<usize>> {
        let mut pending = Vec::from_iter(vars);
        while let Some(var) = pending.pop() {
            (!self.late.contains(&var)).then_some(())?;
            for &at in self.definitions.get(&var).into_iter().flatten().filter(|&&at| chosen.insert(at)) {
                self.lines[at].effects.loaded.is_disjoint(self.stored).then_some(())?;
                pending.extend(self.lines[at].effects.free());
            }
        }
        Some(chosen)
    }

    fn code(&self, chosen: &BTreeSet<usize>) -> Block {
        chosen.iter().map(|&at| self.lines[at].stmt.clone()).collect()
    }

    /// The tests that make up a condition, through the variables that name them.
    fn tests(&self, cond: &Expr) -> Vec<Expr> {
        let each = |test: &Expr| match test {
            Expr::Var(var) => match self.definitions.get(var).map(Vec::as_slice) {
                Some(&[only]) if self.lines[only].effects.loaded.is_empty() => {
                    self.tests(self.lines[only].stmt.exprs()[0])
                }
                _ => vec![test.clone()],
            },
            _ => vec![test.clone()],
        };
        cond.conjuncts().into_iter().flat_map(each).collect()
    }

    /// The code for `var`. A load keeps those of its tests that depend on no other axis, and without the rest makes sure that
    /// its element is there.
    fn operand(
        &self,
        model: &Model,
        var: Var,
        axes: &[Var],
        wanted: &dyn Fn(&Region, &Block) -> bool,
    ) -> Option<Block> {
        let own = &self.definitions[&var];
        let reads_early = |at: usize| self.lines[at].effects.read.contains(&var);
        (var.ty.bits() <= 64 && (own.len() == 1 || !(0..=own[own.len() - 1]).any(reads_early))).then_some(())?;
        let mut chosen =
            self.closure([var].into(), BTreeSet::new()).filter(|it| wanted(&model.region, &self.code(it)))?;
        let sides = |code: &Block| Vec::from_iter(axes.iter().map(|axis| visit::free(code).contains(axis)));
        let (own_sides, mut guarded) = (sides(&self.code(&chosen)), BTreeMap::new());
        while let Some(at) = chosen.iter().copied().find(|at| !guarded.contains_key(at)) {
            let (line, mut kept) = (&self.lines[at], Expr::TRUE);
            let mut is_sure = !line.is_protected;
            for test in line.path.iter().filter(|_| !line.effects.loaded.is_empty()).flat_map(|cond| self.tests(cond)) {
                let with_test = self.closure(variables(&test), chosen.clone()).filter(|more| {
                    let code = [self.code(more), vec![Stmt::when(test.clone(), Vec::new())]].concat();
                    sides(&code) == own_sides && wanted(&model.region, &code)
                });
                match with_test {
                    Some(more) => (chosen, kept) = (more, kept & test),
                    None => is_sure = false,
                }
            }
            let may_load = |access: &Access| {
                if is_sure { kept.clone() } else { &kept & in_bounds(&model.region, access) & model.is_read(access) }
            };
            guarded.insert(at, guard_loads(vec![line.stmt.clone()], &may_load));
        }
        Some(guarded.into_values().flatten().collect())
    }
}
