//! Operators and casts, with the panics that Rust gives them.

use super::value::{Place, Value, tag, zero};
use super::{Evaluator, Result};
use crate::front::program::Structure;
use crate::front::tree::{Node, Operator};
use crate::front::types::{Mutability, Type};
use crate::ir::{BinOp, CheckKind, Expr, Operators, Ty, UnOp};

fn operation(operator: Operator) -> BinOp {
    match operator {
        Operator::Add => BinOp::Add,
        Operator::Sub => BinOp::Sub,
        Operator::Mul => BinOp::Mul,
        Operator::Div => BinOp::Div,
        Operator::Rem => BinOp::Rem,
        Operator::BitAnd => BinOp::And,
        Operator::BitOr => BinOp::Or,
        Operator::BitXor => BinOp::Xor,
        Operator::Shl => BinOp::Shl,
        Operator::Shr => BinOp::Shr,
        Operator::Eq => BinOp::Eq,
        Operator::Ne => BinOp::Ne,
        Operator::Lt => BinOp::Lt,
        Operator::Le => BinOp::Le,
        Operator::Gt => BinOp::Gt,
        Operator::Ge => BinOp::Ge,
    }
}

fn least(ty: Ty) -> Expr {
    Expr::int(ty, ty.range().0)
}

impl Evaluator<'_> {
    fn is_primitive(&self, node: &Node) -> bool {
        self.frame.body.ty(node.ty).peeled().prim().is_some()
    }

    pub(super) fn negate(&mut self, operand: &Node) -> Result<Value> {
        let value = self.eval(operand)?;
        if !self.is_primitive(operand) {
            return self.call_trait(("Neg", "neg"), vec![self.type_of(operand)], vec![value]);
        }
        let a = self.scalar(&value)?;
        if a.ty().is_int() && self.frame.body.overflow_checks {
            self.require(!(&a).equals(least(a.ty())), CheckKind::Other, "attempt to negate with overflow")?;
        }
        Ok(Value::Scalar(self.builder.bind(Expr::unary(UnOp::Neg, a))))
    }

    pub(super) fn not(&mut self, operand: &Node) -> Result<Value> {
        let value = self.eval(operand)?;
        if !self.is_primitive(operand) {
            return self.call_trait(("Not", "not"), vec![self.type_of(operand)], vec![value]);
        }
        let inverse = !self.scalar(&value)?;
        Ok(Value::Scalar(self.builder.bind(inverse)))
    }

    pub(super) fn binary(&mut self, operator: Operator, left: &Node, right: &Node) -> Result<Value> {
        let types = (self.type_of(left), self.type_of(right));
        if self.is_primitive(left) && self.is_primitive(right) {
            let (a, b) = (self.eval_scalar(left)?, self.eval_scalar(right)?);
            let result = self.arithmetic(operator, a, b)?;
            return Ok(Value::Scalar(self.builder.bind(result)));
        }
        if operator.is_comparison() {
            let (a, b) = (self.place(left, Mutability::Shared)?, self.place(right, Mutability::Shared)?);
            return self.compare(operator, (a, types.0), (b, types.1)).map(Value::Scalar);
        }
        let ((name, method), args) = (operator.overload(false), vec![self.eval(left)?, self.eval(right)?]);
        self.call_trait((&name, &method), vec![types.0, types.1], args)
    }

    /// Compares what two places of these types hold.
    pub(super) fn compare(&mut self, operator: Operator, a: (Place, Type), b: (Place, Type)) -> Result<Expr> {
        if a.1.is_ref() && b.1.is_ref() {
            let (a, b) = ((self.follow(&a.0)?, a.1.arg(0)), (self.follow(&b.0)?, b.1.arg(0)));
            return self.compare(operator, a, b);
        }
        let [x, y] = [a.0, b.0].map(|place| Value::reference(Mutability::Shared, place));
        if a.1.prim().is_some() && b.1.prim().is_some() {
            let (x, y) = (self.scalar(&x)?, self.scalar(&y)?);
            let holds = self.arithmetic(operator, x, y)?;
            return Ok(self.builder.bind(holds));
        }
        let (name, method) = operator.overload(false);
        let holds = self.call_trait((&name, &method), vec![a.1, b.1], vec![x, y])?;
        self.scalar(&holds)
    }

    pub(super) fn update(&mut self, operator: Operator, place: &Node, value: &Node) -> Result<()> {
        if !(self.is_primitive(place) && self.is_primitive(value)) {
            let ((name, method), types) = (operator.overload(true), vec![self.type_of(place), self.type_of(value)]);
            let args =
                vec![Value::reference(Mutability::Unique, self.place(place, Mutability::Unique)?), self.eval(value)?];
            return self.call_trait((&name, &method), types, args).map(drop);
        }
        let (b, place) = (self.eval_scalar(value)?, self.place(place, Mutability::Unique)?);
        if let Place::Cell(cell, path) = &place {
            self.expect_assignment(*cell, path)?;
        }
        let a = self.read(&place).and_then(|old| self.scalar(&old))?;
        let result = self.arithmetic(operator, a, b)?;
        self.write(&place, Value::Scalar(result))
    }

    fn arithmetic(&mut self, operator: Operator, a: Expr, b: Expr) -> Result<Expr> {
        let (ty, checked, exact) = (a.ty(), self.frame.body.overflow_checks, self.frame.body.exact_products);
        if if operator.is_shift() { !(ty.is_int() && b.ty().is_int()) } else { ty != b.ty() } {
            return Err(self.unsupported("the operands of this operator seem to have different types"));
        }
        let mut overflow = |test, verb| {
            self.require(!(&a).op(test, &b), CheckKind::Overflow, &format!("attempt to {verb} with overflow"))
        };
        match operator {
            Operator::Rem if ty.is_float() => return self.call_math(&format!("rem_{}", ty.name()), vec![a, b]),
            // The back end fuses no addition with this.
            Operator::Mul if ty.is_float() && exact && a.as_float().and(b.as_float()).is_none() => {
                return Ok(Expr::Fma(Box::new([a, b, Expr::float(ty, -0.0)])));
            }
            _ if !ty.is_int() => {}
            Operator::Add if checked => overflow(BinOp::AddOverflows, "add")?,
            Operator::Sub if checked => overflow(BinOp::SubOverflows, "subtract")?,
            Operator::Mul if checked => overflow(BinOp::MulOverflows, "multiply")?,
            Operator::Div => self.divisible(&a, &b, "divide by zero", "divide")?,
            Operator::Rem => {
                self.divisible(&a, &b, "calculate the remainder with a divisor of zero", "calculate the remainder")?;
            }
            Operator::Shl | Operator::Shr if checked => {
                let amount = b.clone().cast(Ty::int(b.ty().bits(), false));
                let direction = if operator == Operator::Shl { "left" } else { "right" };
                let message = format!("attempt to shift {direction} with overflow");
                self.require(amount.below(i64::from(ty.bits())), CheckKind::Other, &message)?;
            }
            _ => {}
        }
        Ok(a.op(operation(operator), b.cast(ty)))
    }

    fn divisible(&mut self, a: &Expr, b: &Expr, by_zero: &str, verb: &str) -> Result<()> {
        self.require(b.op(BinOp::Ne, zero(b.ty())), CheckKind::Other, &format!("attempt to {by_zero}"))?;
        if !a.ty().is_signed() {
            return Ok(());
        }
        let fits = a.op(BinOp::Ne, least(a.ty())) | b.op(BinOp::Ne, -1);
        self.require(fits, CheckKind::Other, &format!("attempt to {verb} with overflow"))
    }

    pub(super) fn cast(&mut self, operand: &Node, to: &Type) -> Result<Value> {
        let (from, value) = (self.type_of(operand), self.eval(operand)?);
        let result = match (&value, self.program.structure(&from), to.prim().map(|prim| prim.ty())) {
            (Value::Scalar(a), _, Some(to))
                if a.ty().is_float() != to.is_float() && a.ty().bits().max(to.bits()) > 64 =>
            {
                self.call_math(&format!("{}_to_{}", a.ty().name(), to.name()), vec![a.clone()])?
            }
            (Value::Scalar(a), _, Some(to)) if to != Ty::Bool || a.ty() == to => a.clone().cast(to),
            (Value::Enum(found, _), Structure::Enum(_), Some(to)) => {
                let values = self.program.discriminants(&from).map_err(|reason| self.unsupported(reason))?;
                let special = values.into_iter().enumerate().filter(|&(position, value)| position as i128 != value);
                special.fold(found.clone().cast(to), |other, (position, value)| {
                    Expr::select(found.equals(tag(position)), Expr::int(to, value), other)
                })
            }
            (Value::Opaque(_), ..) => return Err(self.misuse(&value)),
            _ => return Err(self.unsupported(format!("a kernel cannot cast to `{}`", self.program.describe(to)))),
        };
        Ok(Value::Scalar(self.builder.bind(result)))
    }
}
