//! Contractions that leave out some of their products, as for weights of zero or for padding.
//!
//! The mask is applied to one factor as it is packed, and the register blocks then add zeros. That gives the same bits unless
//! the other factor is infinite or a NaN, or the sum is `-0.0`. Such tiles, and those with few terms, go term by term.

use super::packing::{Round, counted};
use crate::ir::{BinOp, Block, Expr, Operators, Region, Stmt, Storage, Ty, UnOp, Var, visit};
use crate::plan::reuse::InnerLoop;
use crate::transform::stage::Operand;

/// Register blocks are this many times quicker than going term by term.
const SPARSE: i64 = 5;

pub struct Mask {
    /// The operands for the condition, and for the factor that it does not apply to.
    pub test: Var,
    other: Var,
    sum: Var,
    /// The loop with no condition.
    dense: InnerLoop,
}

impl Mask {
    /// If the body is `if test { sum += a * b }`, applies the mask to the operand on its own side.
    pub fn of(region: &mut Region, inner: &mut InnerLoop, tiled: [Var; 2]) -> Option<Mask> {
        let [only] = &inner.l.body[..] else { return None };
        let (cond, body) = only.one_armed().filter(|_| inner.ragged == [false; 2])?;
        let (Stmt::Assign(sum, value, _), values) = body.split_last()? else { return None };
        let value = values.iter().try_rfold(value.clone(), |value, stmt| match stmt {
            Stmt::Let(var, own) => Some(value.substitute(&[(*var, own.clone())].into())),
            _ => None,
        })?;
        let product = match &value {
            Expr::Binary(BinOp::Add | BinOp::Sub, sides) if sides[0] == (*sum).into() => &sides[1],
            Expr::Binary(BinOp::Add, sides) if sides[1] == (*sum).into() => &sides[0],
            _ => return None,
        };
        let Expr::Binary(BinOp::Mul, factors) = product else { return None };
        let position = |e: &Expr| inner.operands.iter().position(|operand| *e == operand.var.into());
        let test = &inner.operands[position(&cond).or_else(|| position(&!&cond))?];
        let [a, b] = [position(&factors[0])?, position(&factors[1])?];
        let is_beside = |at: usize| tiled.iter().all(|&axis| !test.uses(axis) || inner.operands[at].uses(axis));
        let (masked, other) = [(a, b), (b, a)].into_iter().find(|&(at, _)| is_beside(at) && a != b)?;

        let (old, mut code) = (&inner.operands[masked], test.code().clone());
        let mut own = old.code().clone();
        let names = visit::fresh_names(region, &own);
        visit::rename(&mut own, &names);
        code.extend(own);
        let mut new = Operand::new(
            region,
            code.clone(),
            Expr::select(cond.clone(), names[&old.var].into(), Expr::Const(sum.ty, 0)),
        );
        let mut holds = Operand::new(region, test.code().clone(), cond);
        (new.arguments, holds.arguments) = (&old.arguments | &test.arguments, test.arguments.clone());
        let mut body = body.clone();
        visit::substitute(&mut body, &[(old.var, new.var.into())].into());
        let (sum, test, other) = (*sum, holds.var, inner.operands[other].clone());
        inner.l.body = vec![Stmt::when(test.into(), body.clone())];
        inner.operands = vec![holds, new, other];
        Some(Mask {
            test,
            other: inner.operands[2].var,
            sum,
            dense: InnerLoop { l: inner.l.with_body(body), ..inner.clone() },
        })
    }

    /// The code for a block of rows. What all blocks of the round share is appended to `each_round`.
    pub fn multiply(&self, region: &mut Region, round: &Round, each_round: &mut Block) -> Block {
        let (inner, width) = (&round.tile.plan.contraction.inner, round.tile.plan.width);
        let [row, panel, lane, step] = [(); 4].map(|()| region.counter());
        let ([rows, panels], place) = (round.tile.extent(), [row, panel, lane].map(Expr::from));
        let is_by_column = |var| inner.operands.iter().any(|it| it.var == var && it.uses(round.tile.points[1].0));
        // How many elements of an array pass a test. Those that pad it are zeros.
        let tally = |region: &mut Region, out: &mut Block, loops: [(Var, Expr, i64); 2], passes: Expr| {
            let total = region.temporary(Ty::U32, Storage::Tile, [Expr::index(1)]);
            let (total, mut own) = (region.element(total, [Expr::index(0)]), Vec::new());
            let count = region.declare(&mut own, Expr::int(Ty::U32, 0));
            let add = Stmt::set(count, count + passes.cast(Ty::U32));
            own.push(loops.into_iter().rfold(add, |body, (var, end, by)| counted(var, end, by, vec![body])));
            own.push(Stmt::Update(BinOp::Add, total.clone(), count.into()));
            out.extend([
                Stmt::Alloc(total.array),
                Stmt::Store(total.clone(), Expr::int(Ty::U32, 0)),
                Stmt::Lanes(lane, width as u32, own),
            ]);
            Expr::Load(total).cast(Ty::I64)
        };
        let in_pack = |region: &mut Region, out: &mut Block, var: Var, test: &dyn Fn(Expr) -> Expr| {
            let (loops, index) = match is_by_column(var) {
                true => (
                    [(panel, panels.clone(), 1), (step, round.count.clone(), 1)],
                    vec![panel.into(), step.into(), lane.into()],
                ),
                false => ([(row, rows.clone(), 1), (step, round.count.clone(), width)], vec![row.into(), step + lane]),
            };
            let passes = test(region.load(round.packs[&var], index));
            tally(region, out, loops, passes)
        };

        let (mut code, mut is_dense) = (Vec::new(), Expr::TRUE);
        if self.sum.ty.is_float() {
            let is_wild = |x: Expr| !Expr::unary(UnOp::Abs, x).below(Expr::float(self.sum.ty, f64::INFINITY));
            let wild =
                in_pack(region, if is_by_column(self.other) { each_round } else { &mut code }, self.other, &is_wild);
            let bits = |x: Expr| x.bitcast(Ty::int(self.sum.ty.bits(), false));
            let sum = region.load(round.states.array(self.sum), [panel.into(), &round.first_row + row, lane.into()]);
            let loops = [(panel, panels.clone(), 1), (row, rows.clone(), 1)];
            is_dense = (wild + tally(region, &mut code, loops, bits(sum).equals(bits(Expr::float(self.sum.ty, -0.0)))))
                .equals(0);
        }
        let term = round.with_state(region, round.step(region, inner, place.each_ref(), step, false), place.each_ref());
        let mut terms = counted(
            panel,
            panels.clone(),
            1,
            vec![Stmt::Lanes(lane, width as u32, [round.tile.point(place.each_ref()), term].concat())],
        );
        if !is_by_column(self.test) {
            terms = Stmt::when(region.load(round.packs[&self.test], [row.into(), step.into()]), vec![terms]);
            is_dense =
                is_dense & (in_pack(region, &mut code, self.test, &|holds| holds) * SPARSE).above(&rows * &round.count);
        }
        let sparse = counted(row, rows, 1, vec![counted(step, round.count.clone(), 1, vec![terms])]);
        code.push(Stmt::If(is_dense, vec![round.multiply(region, &self.dense)], vec![sparse]));
        code
    }
}
