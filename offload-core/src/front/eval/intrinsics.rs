//! The functions of the library that the evaluator itself carries out.

use std::rc::Rc;

use super::bounds::distance;
use super::loops::Range;
use super::value::{Place, Value, Window, usize};
use super::{Evaluator, Result};
use crate::front::program::Intrinsic;
use crate::front::tree::Message;
use crate::front::types::{Head, Instance, Mutability, Prim, Type};
use crate::ir::{CheckKind, Expr, Operators, Ty};

impl Evaluator<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, instance: &Instance, args: Vec<Value>) -> Result<Value> {
        let ty = instance.args.first().cloned().unwrap_or_else(Type::unit);
        let arg = |position: usize| args.get(position).unwrap_or(&Value::Unset);
        let scalar = match intrinsic {
            Intrinsic::Count => {
                let (start, end) = (self.scalar(arg(0))?, self.scalar(arg(1))?);
                let range = Range { start, end, inclusive: self.scalar(arg(2))? == Expr::TRUE };
                let hints = std::mem::take(&mut self.pending_hints);
                self.count(range, hints, self.frame.loops, &mut |this, k| {
                    this.call(arg(3), vec![Value::Scalar(k)]).map(drop)
                })?;
                return Ok(Value::unit());
            }
            Intrinsic::Len => self.sequence(arg(0))?.len,
            Intrinsic::Element(access) => {
                let (window, k) = (self.sequence(arg(0))?, self.scalar(arg(1))?);
                return Ok(Value::reference(access, self.element(&window, k, access, &ty)?));
            }
            Intrinsic::Window => {
                let (Window { of, start, .. }, offset) = (self.sequence(arg(0))?, self.scalar(arg(1))?);
                let window = Window { of, start: self.builder.bind(start + offset), len: self.scalar(arg(2))? };
                return Ok(Value::reference(Mutability::Unique, Place::Slice(window)));
            }
            Intrinsic::CheckRange => {
                let args = self.scalars(&args)?.into_iter().map(|arg| (Prim::Usize, arg)).collect::<Vec<_>>();
                for pair in args.windows(2) {
                    self.check((&pair[0].1).at_most(&pair[1].1), CheckKind::Bounds, Message::SliceRange, &args)?;
                }
                return Ok(Value::unit());
            }
            Intrinsic::FromFn => {
                let ty = Type::new(Head::Array, instance.args.iter().take(2).cloned());
                return self.array(&ty, &mut |this, k| this.call(arg(0), vec![Value::Scalar(k)]));
            }
            Intrinsic::Allocate => {
                let len = self.scalar(arg(0))?;
                let memory = self.allocate_local(&self.program.library_type("Vec", [ty]), &len)?;
                return Ok(Value::Vector(Rc::new(memory), len));
            }
            Intrinsic::Resize => return self.resize(arg(0), &ty, arg(1), arg(2)),
            Intrinsic::Swap => {
                let (a, b) = (self.target(arg(0))?, self.target(arg(1))?);
                return self.swap(&a, &b, &ty).map(|()| Value::unit());
            }
            Intrinsic::Same => return Ok(arg(0).clone()),
            Intrinsic::Moved => {
                return match self.target(arg(0))? {
                    Place::Cell(cell, path) => Ok(self.take(cell, &path)),
                    place => self.read(&place),
                };
            }
            Intrinsic::Boxed => {
                let cell = self.temporary(arg(0).clone(), Mutability::Unique);
                return Ok(Value::reference(Mutability::Unique, cell));
            }
            Intrinsic::IsPure => {
                let lends = ty.contains(&|it| it.head() == Some(Head::Ref(Mutability::Unique)));
                Expr::int(Ty::Bool, (!lends && self.is_pure(arg(0))?).into())
            }
            Intrinsic::IsInteger => Expr::int(Ty::Bool, ty.peeled().prim().is_some_and(Prim::is_int).into()),
            Intrinsic::IsSmall => Expr::int(Ty::Bool, self.is_small_data(ty.peeled()).into()),
            Intrinsic::IsScratch => {
                let memory = self.sequence(arg(0))?.of;
                Expr::int(Ty::Bool, self.is_scratch(&memory).into())
            }
            Intrinsic::IsConstant => Expr::int(Ty::Bool, arg(0).is_constant().into()),
            Intrinsic::IsFixed => {
                let value = self.scalar(arg(0))?;
                Expr::int(Ty::Bool, self.of_inputs(&value).is_some().into())
            }
            Intrinsic::IsSamePlace => match (self.target(arg(0))?, self.target(arg(1))?) {
                (Place::Memory(a, p), Place::Memory(b, q))
                    if Rc::ptr_eq(&a, &b) && self.program.size_of(&ty) != Some(0) =>
                {
                    p.iter().zip(q).fold(Expr::TRUE, |all, (p, q)| all & p.equals(q))
                }
                _ => return Err(self.unsupported("a kernel cannot compare these addresses; compare their indices")),
            },
            Intrinsic::SizeOf => match self
                .program
                .size_of(&ty)
                .filter(|_| !ty.contains(&|it| matches!(it.head(), Some(Head::Adt(_) | Head::Tuple))))
            {
                Some(bytes) => usize(bytes),
                None => return Err(self.unsupported("the size of this type is up to rustc")),
            },
            Intrinsic::Derived(derived) => return self.derived(derived, &ty, &args),
            _ => {
                let (operands, result) = (self.scalars(&args)?, instance.args.last().and_then(Type::prim));
                self.numeric(intrinsic, instance, operands, result.map(Prim::ty))?
            }
        };
        Ok(Value::Scalar(self.builder.bind(scalar)))
    }

    fn numeric(
        &mut self,
        intrinsic: Intrinsic,
        instance: &Instance,
        operands: Vec<Expr>,
        ty: Option<Ty>,
    ) -> Result<Expr> {
        Ok(match (intrinsic, &operands[..], ty) {
            (Intrinsic::Unary(op), [a], _) => Expr::unary(op, a.clone()),
            (Intrinsic::Binary(op), [a, b], _) if a.ty() == b.ty() => a.op(op, b),
            (Intrinsic::Fma, [a, b, c], _) => Expr::Fma(Box::new([a.clone(), b.clone(), c.clone()])),
            (Intrinsic::Bitcast, [a], Some(ty)) if instance.args[0].prim().is_some() && a.ty().bits() == ty.bits() => {
                a.clone().bitcast(ty)
            }
            (Intrinsic::Distance, [start, end], _) if start.ty().bits() <= 64 => distance(start.clone(), end.clone()),
            (Intrinsic::Difference, [end, start], _) => self.difference(end.clone(), start.clone()),
            (Intrinsic::Math, [a, ..], _) => {
                let name = self.program.source.name(instance.item);
                self.approximate |= name != "round";
                self.call_math(&format!("{name}_{}", a.ty().name()), operands)?
            }
            _ => return Err(self.misuse(&Value::Unset)),
        })
    }

    fn scalars(&mut self, values: &[Value]) -> Result<Vec<Expr>> {
        values.iter().map(|value| self.scalar(value)).collect()
    }

    fn sequence(&mut self, reference: &Value) -> Result<Window> {
        self.target(reference).and_then(|place| self.window(&place))
    }
}
