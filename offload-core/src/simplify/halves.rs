//! Finds conversions of 16 bits to an `f32`, however they are written, by running them on all 65,536 values.

use super::prune;
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Region, Stmt, Ty, UnOp, Var, visit};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

/// The most statements after the 16 bits that are looked at.
const REACH: usize = 64;

/// `bf16` and `f16`.
const FORMATS: [fn(Expr) -> Expr; 2] =
    [|bits| (bits << 16).bitcast(Ty::F32), |bits| Expr::unary(UnOp::FromHalf, bits).bitcast(Ty::F32)];

/// Whether anything changed.
pub fn find(region: &mut Region) -> bool {
    let (mut body, mut changed) = (std::mem::take(&mut region.body), false);
    let mut look = |block: &mut Block| {
        for at in (0..block.len()).rev() {
            if let Some((end, old, value)) = conversion(&block[at..]) {
                let new = region.new_var("", Ty::F32);
                visit::substitute(&mut block[at + end..], &[(old, new.into())].into());
                block.insert(at + end, Stmt::Let(new, value));
                changed = true;
            }
        }
    };
    visit::each_mut(&mut body, &mut |stmt| stmt.blocks_mut().into_iter().for_each(&mut look));
    region.body = body;
    changed
}

/// If `block` starts with 16 bits: after how many statements a variable is their conversion, and the plain way to that.
fn conversion(block: &[Stmt]) -> Option<(usize, Var, Expr)> {
    let Stmt::Let(source, Expr::Load(_)) = *block.first()? else { return None };
    (source.ty.bits() == 16 && !Effects::of(block).assigned.contains(&source)).then_some(())?;
    let (mut known, mut code) = (BTreeSet::from([source]), Vec::new());
    for (at, stmt) in block.iter().enumerate().take(REACH).skip(1) {
        let effects = Effects::of(stmt.alone());
        let is_pure = !visit::any(stmt.alone(), &|it| !matches!(it, Stmt::Let(..) | Stmt::Assign(..) | Stmt::If(..)));
        if !is_pure
            || !effects.loaded.is_empty()
            || !effects.free().chain(effects.carried()).all(|var| known.contains(&var))
        {
            known.retain(|var| !effects.assigned.contains(var));
            continue;
        }
        code.push(stmt.clone());
        known.extend(stmt.declares());
        let later = &block[at + 1..];
        for var in effects.carried().chain(stmt.declares()).filter(|var| var.ty == Ty::F32) {
            let own = prune(code.clone(), &[var]);
            if visit::any(&own, &|it| it.exprs().iter().any(|e| e.any(&|e| e.ty() == Ty::Bool)))
                && is_only_an_operand(later, var)
                && let Some(format) = format_of(own, source, var)
            {
                return Some((at + 1, var, FORMATS[format](Expr::from(source).cast(Ty::U16).cast(Ty::U32))));
            }
        }
    }
    None
}

/// Whether only arithmetic sees `var`, so that one NaN is as good as another.
fn is_only_an_operand(block: &[Stmt], var: Var) -> bool {
    let (mut uses, mut operands) = (0, 0);
    visit::each_expr(block, &mut |e| {
        uses += usize::from(*e == var.into());
        if matches!(e, Expr::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Div, _) | Expr::Fma(_)) {
            operands += e.children().iter().filter(|it| **it == var.into()).count();
        }
    });
    uses > 0 && uses == operands && !Effects::of(block).assigned.contains(&var)
}

fn format_of(mut code: Block, source: Var, result: Var) -> Option<usize> {
    // The same code comes up for each loop around it, and in each function that calls it.
    static SEEN: Mutex<BTreeMap<String, Option<usize>>> = Mutex::new(BTreeMap::new());
    let all = [source].into_iter().chain(Effects::of(&code).declared);
    let names = HashMap::<Var, Var>::from_iter(all.zip(0..).map(|(var, id)| (var, Var { id, ..var })));
    visit::rename(&mut code, &names);
    let mut text = format!("{} {}", source.ty.name(), names[&result]);
    visit::each(&code, &mut |stmt| {
        let own = if let Stmt::Assign(var, ..) = stmt { Some(*var) } else { stmt.declares() };
        text += &format!(";{own:?} {} {:?}", stmt.exprs()[0], Vec::from_iter(stmt.blocks().iter().map(|it| it.len())));
    });
    let agrees = |format: usize, bits: u16| {
        let mut values = vec![Expr::int(source.ty, bits.into()); names.len()];
        let got = run(&code, &mut values).and_then(|()| values[names[&result].id as usize].as_float());
        let wanted = [f32::from_bits(u32::from(bits) << 16).into(), half(bits)][format];
        got.is_some_and(|got| got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan()))
    };
    let find =
        || (0..FORMATS.len()).find(|&format| (0..=u16::MAX).all(|bits| agrees(format, bits.wrapping_mul(40_503))));
    *SEEN.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).entry(text).or_insert_with(find)
}

fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023) / 1024.0);
    let size = match exponent {
        0 => fraction * 2f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1.0 + fraction) * 2f64.powi(exponent - 15),
    };
    if bits >> 15 == 0 { size } else { -size }
}

/// `None` if something does not fold to a constant.
fn run(code: &[Stmt], values: &mut [Expr]) -> Option<()> {
    for stmt in code {
        let (Stmt::Let(_, e) | Stmt::Assign(_, e, _) | Stmt::If(e, ..)) = stmt else { return None };
        let value =
            e.replace(&mut |e| if let Expr::Var(var) = e { Some(values[var.id as usize].clone()) } else { None });
        match stmt {
            _ if !matches!(value, Expr::Const(..)) => return None,
            Stmt::If(_, yes, no) => run(if value == Expr::TRUE { yes } else { no }, values)?,
            Stmt::Let(var, _) | Stmt::Assign(var, ..) => values[var.id as usize] = value,
            _ => {}
        }
    }
    Some(())
}
