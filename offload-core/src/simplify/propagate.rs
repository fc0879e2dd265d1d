//! Propagates constants and copies, and drops the branches and checks that this decides. Short loops over a small
//! local array are written out, so that its elements can live in registers.

use crate::ir::{Access, BinOp, Block, Divergence, Expr, Region, Stmt, Storage, Var, visit, visit::Effects};
use std::collections::{BTreeSet, HashMap};

/// The most iterations that are written out, the most statements that they may come to, and a small array's length.
const MAX_TRIPS: usize = 16;
const MAX_STATEMENTS: usize = 1500;
const SMALL: i128 = 32;

/// Takes the region's body, and returns the new one.
pub fn run(region: &mut Region) -> Block {
    let body = std::mem::take(&mut region.body);
    within(region, body)
}

/// For a block in which no other code changes a variable.
pub fn within(region: &mut Region, body: Block) -> Block {
    let mutable = Effects::of(&body).assigned;
    Propagation { region, mutable, values: HashMap::new(), copies: Vec::new(), factors: HashMap::new(), loops: 0 }
        .block(body)
}

struct Propagation<'a> {
    region: &'a mut Region,
    mutable: BTreeSet<Var>,
    values: HashMap<Var, Expr>,
    /// The entries of `values` that are copies or values of a mutable variable, and hold until that is assigned.
    copies: Vec<(Var, Var)>,
    /// The variables that are products, quotients or remainders of integers that do not change.
    factors: HashMap<Var, (BinOp, [Expr; 2])>,
    /// How many loops enclose the current statement.
    loops: u32,
}

impl Propagation<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut out = Vec::new();
        for mut stmt in block {
            stmt.exprs_mut().into_iter().for_each(|e| *e = self.expr(e));
            match stmt {
                Stmt::If(Expr::TRUE, taken, _) | Stmt::If(Expr::FALSE, _, taken) => {
                    out.extend(self.block(taken));
                    continue;
                }
                Stmt::Check(ref check) if check.cond == Expr::TRUE => continue,
                Stmt::Assign(var, Expr::Var(same), _) if var == same => continue,
                Stmt::Let(var, ref value) | Stmt::Assign(var, ref value, _) => self.learn(var, value),
                Stmt::For(_) | Stmt::Loop(..) => {
                    if let Some(straight) = self.written_out(&stmt) {
                        out.extend(straight);
                        continue;
                    }
                }
                _ => {}
            }
            // What an inner block finds out about a variable does not hold for another, nor after it.
            let assigned = if stmt.blocks().is_empty() { BTreeSet::new() } else { Effects::of(stmt.alone()).assigned };
            let repeats = stmt.is_loop();
            self.loops += u32::from(repeats);
            // Both branches start with what was known before them.
            let before = if matches!(stmt, Stmt::If(..)) { &self.copies[..] } else { &[] };
            let known =
                |it: &(Var, Var)| Some((*it, self.values.get(&it.0).filter(|_| assigned.contains(&it.1))?.clone()));
            let before = Vec::from_iter(before.iter().filter_map(known));
            for (at, inner) in stmt.blocks_mut().into_iter().enumerate() {
                for (copy, value) in before.iter().filter(|_| at > 0) {
                    self.copies.push(*copy);
                    self.values.insert(copy.0, value.clone());
                }
                self.forget(&|source| repeats && assigned.contains(&source));
                *inner = self.block(std::mem::take(inner));
                self.forget(&|source| assigned.contains(&source));
            }
            self.loops -= u32::from(repeats);
            out.push(stmt);
        }
        out
    }

    fn learn(&mut self, var: Var, value: &Expr) {
        let mutable = self.mutable.contains(&var);
        if mutable {
            self.forget(&|source| source == var);
        }
        match *value {
            Expr::Binary(op @ (BinOp::Mul | BinOp::Div | BinOp::Rem), ref sides) if !mutable && var.ty.is_int() => {
                let is_fixed = !value.loads() && !value.uses(&|it| self.mutable.contains(&it));
                return self.factors.extend(is_fixed.then(|| (var, (op, (**sides).clone()))));
            }
            Expr::Const(..) if mutable => self.copies.push((var, var)),
            Expr::Var(source) if !mutable && self.mutable.contains(&source) => self.copies.push((var, source)),
            Expr::Const(..) | Expr::Var(_) if !mutable => {}
            _ => return,
        }
        self.values.insert(var, value.clone());
    }

    /// An inner loop as straight code, if it runs once, or its counter indexes a small local array and soon ends.
    fn written_out(&mut self, stmt: &Stmt) -> Option<Block> {
        let (body, counters, trips) = match stmt {
            Stmt::For(l) if l.hints == Default::default() => (&l.body, vec![l.var], usize::try_from(l.trips()?).ok()?),
            Stmt::Loop(body, hints, _) if *hints == Default::default() => {
                (body, Effects::of(body).carried().filter(|var| self.values.contains_key(var)).collect(), MAX_TRIPS)
            }
            _ => return None,
        };
        (self.loops > 0 && trips <= MAX_TRIPS && !counters.is_empty()).then_some(())?;
        let (influence, mut pays) = (Divergence::of_values(body, counters), trips == 1);
        visit::each_access(body, &mut |access, _| {
            let array = self.region.array(access.array);
            let small = array.storage == Storage::Local && array.count().as_int().is_some_and(|count| count <= SMALL);
            pays |= small && access.index.iter().any(|e| influence.varies(e));
        });
        let hinted = |stmt: &Stmt| matches!(stmt, Stmt::For(l) if l.hints != Default::default() || l.trips().is_none_or(|trips| trips > SMALL));
        (pays && !visit::any(body, &hinted)).then_some(())?;

        // Only an innermost loop that the counter can end is tried, since a try in vain costs all its copies.
        let ends = |stmt: &Stmt| {
            matches!(stmt, Stmt::If(cond, ..) if influence.varies(cond)) && visit::escape(stmt.alone()).is_some()
        };
        (matches!(stmt, Stmt::For(_)) || (body.iter().any(ends) && !visit::any(body, &Stmt::is_loop))).then_some(())?;

        // The copies share the body's arrays.
        let mut out = Vec::from_iter(Effects::of(body).allocated.into_iter().map(Stmt::Alloc));
        let (saved, mut size) = ((self.values.clone(), self.copies.clone()), 0);
        for trip in 0..trips {
            let mut copy = visit::flat_map(body.clone(), &mut |stmt, out| {
                out.extend((!matches!(stmt, Stmt::Alloc(_))).then_some(stmt))
            });
            visit::freshen(self.region, &mut copy);

            self.mutable.extend(Effects::of(&copy).assigned);
            if let Stmt::For(l) = stmt {
                visit::substitute(&mut copy, &[(l.var, &l.start + trip as i64)].into());
            }
            let mut copy = self.block(copy);

            let end = copy.iter().position(|stmt| matches!(stmt, Stmt::Break(..)));
            copy.truncate(end.map_or(usize::MAX, |at| at + 1));
            visit::each(&copy, &mut |_| size += 1);
            out.append(&mut copy);
            if size > MAX_STATEMENTS {
                break;
            }
            if end.is_some() || (trip + 1 == trips && matches!(stmt, Stmt::For(_))) {
                return Some(out);
            }
        }
        (self.values, self.copies) = saved;
        None
    }

    fn forget(&mut self, changed: &dyn Fn(Var) -> bool) {
        self.copies.retain(|&(copy, source)| !changed(source) || self.values.remove(&copy).is_none());
    }

    fn expr(&self, expr: &Expr) -> Expr {
        expr.replace(&mut |e| match e {
            Expr::Var(var) => self.values.get(var).cloned(),
            Expr::Binary(BinOp::Add, sides) => {
                self.rejoined(&sides[0], &sides[1]).or_else(|| self.rejoined(&sides[1], &sides[0]))
            }
            Expr::Load(access) => {
                let access = Access { index: access.index.iter().map(|e| self.expr(e)).collect(), ..*access };
                Some(self.table_entry(&access).unwrap_or(Expr::Load(access)))
            }
            _ => None,
        })
    }

    /// The `a` of `a / b * b + a % b`, as a position that was split into its row and its column is put together again.
    fn rejoined(&self, whole: &Expr, rest: &Expr) -> Option<Expr> {
        let operands = |value: &Expr, wanted: BinOp| {
            let Expr::Var(var) = value else { return None };
            let var = if let Some(Expr::Var(source)) = self.values.get(var) { source } else { var };
            self.factors.get(var).filter(|(op, _)| *op == wanted).map(|(_, sides)| sides)
        };
        let (division, [x, y]) = (operands(rest, BinOp::Rem)?, operands(whole, BinOp::Mul)?);
        let is_whole =
            |(quotient, by): (&Expr, &Expr)| operands(quotient, BinOp::Div) == Some(division) && *by == division[1];
        [(x, y), (y, x)].into_iter().any(is_whole).then(|| division[0].clone())
    }

    fn table_entry(&self, access: &Access) -> Option<Expr> {
        let array = self.region.array(access.array);
        let Storage::Table(entries) = &array.storage else { return None };
        let mut bytes = array.offset.as_int()?;
        for (subscript, dim) in access.index.iter().zip(&array.dims) {
            bytes = bytes.checked_add(subscript.as_int()?.checked_mul(dim.stride.as_int()?)?)?;
        }
        Some(Expr::Const(access.ty, *entries.get(usize::try_from(bytes / i128::from(access.ty.bytes())).ok()?)?))
    }
}
