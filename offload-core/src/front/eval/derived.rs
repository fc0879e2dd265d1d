//! What `#[derive]` gives a type, and std gives tuples and primitives: the trait applied to each field in turn.

use super::value::{Place, TAG, Value, tag, zero};
use super::{Evaluator, Result, Stop};
use crate::front::program::{Derived, Structure};
use crate::front::tree::Operator;
use crate::front::types::{Mutability, Prim, Type};
use crate::ir::{Expr, Operators, Ty};

/// Compares two places of one type. The answer is `neutral` when they are equal.
type Comparison<'a, 'b> = &'a dyn Fn(&mut Evaluator<'b>, Place, Place, Type) -> Result<Expr>;

type WithFields<'a, 'b> = &'a dyn Fn(&mut Evaluator<'b>, Option<usize>, &Place) -> Result<Value>;

impl<'b> Evaluator<'b> {
    pub(super) fn derived(&mut self, derived: Derived, ty: &Type, args: &[Value]) -> Result<Value> {
        if matches!(derived, Derived::Clone | Derived::Default) && ty.adt().is_some() {
            self.program.check_constructible(ty).map_err(|reason| self.unsupported(reason))?;
        }
        let places = args.iter().map(|arg| self.target(arg)).collect::<Result<Vec<_>>>()?;
        match (derived, &places[..]) {
            (Derived::Clone, [place]) => self.clone_fields(ty, place),
            (Derived::Default, []) => self.default_fields(ty),
            (Derived::Eq, [a, b]) => {
                let equal: Comparison = &|this, a, b, ty| this.compare(Operator::Eq, (a, ty.clone()), (b, ty));
                self.compare_fields(ty, (a, b), &Expr::TRUE, equal).map(Value::Scalar)
            }
            (Derived::Order, [a, b]) => {
                let order: Comparison = &|this, a, b, ty| {
                    let args = [a, b].map(|place| Value::reference(Mutability::Shared, place)).to_vec();
                    this.call_library("order_of", vec![ty], args).and_then(|order| this.scalar(&order))
                };
                self.compare_fields(ty, (a, b), &zero(Ty::I8), order).map(Value::Scalar)
            }
            _ => Err(self.misuse(&Value::Unset)),
        }
    }

    fn clone_fields(&mut self, ty: &Type, place: &Place) -> Result<Value> {
        if self.program.clones_bitwise(ty) {
            return self.read(place);
        }
        self.by_variant(ty, place, 0, &|this, variant, place| {
            let mut fields = Vec::new();
            for (position, field) in this.program.fields(ty, variant).into_iter().enumerate() {
                let part = Value::reference(Mutability::Shared, this.part(place.clone(), position)?);
                fields.push(this.call_trait(("Clone", "clone"), vec![field.ty], vec![part])?);
            }
            Ok(Value::compound(variant, fields))
        })
    }

    /// Does something with the fields of a struct, or with those of the variant from `first` on that an enum is.
    fn by_variant(&mut self, ty: &Type, place: &Place, first: usize, work: WithFields<'_, 'b>) -> Result<Value> {
        match self.program.structure(ty) {
            Structure::Record => work(self, None, place),
            Structure::Enum(count) if first < count => {
                let ((found, possible), fields) = (self.tag(place, first)?, self.part(place.clone(), first)?);
                let is_it = if first + 1 < count { found.equals(tag(first)) } else { Expr::TRUE };
                let others = |this: &mut Self| this.by_variant(ty, place, first + 1, work);
                self.branch(if possible { is_it } else { Expr::FALSE }, |this| work(this, Some(first), &fields), others)
            }
            Structure::Enum(_) => Err(Stop::Diverged),
            _ => Err(self.unsupported(self.program.why_opaque(ty))),
        }
    }

    fn default_fields(&mut self, ty: &Type) -> Result<Value> {
        let default = |this: &mut Self, ty: Type| this.call_trait(("Default", "default"), vec![ty], Vec::new());
        match (self.program.structure(ty), self.program.default_variant(ty)) {
            (Structure::Scalar(prim), _) => Ok(Value::Scalar(zero(prim.ty()))),
            (Structure::Array, _) => self.array(ty, &mut |this, _| default(this, ty.arg(0))),
            (Structure::Record, variant) | (Structure::Enum(_), variant @ Some(_)) => {
                let fields = self.program.fields(ty, variant).into_iter().map(|field| default(self, field.ty));
                Ok(Value::compound(variant, fields.collect::<Result<_>>()?))
            }
            _ => Err(self.unsupported(self.program.why_opaque(ty))),
        }
    }

    /// The first answer of `compare` that is not `neutral`: for the variants, then for each field.
    fn compare_fields(
        &mut self,
        ty: &Type,
        (a, b): (&Place, &Place),
        neutral: &Expr,
        compare: Comparison<'_, 'b>,
    ) -> Result<Expr> {
        let unless_decided = |this: &mut Self, answer: Expr, next: &dyn Fn(&mut Self) -> Result<Value>| {
            let value = this.branch((&answer).equals(neutral), next, |_| Ok(Value::Scalar(answer.clone())))?;
            this.scalar(&value)
        };
        let mut answer = neutral.clone();
        if let Structure::Enum(count) = self.program.structure(ty) {
            let ranks = self.program.discriminants(ty).map_err(|reason| self.unsupported(reason))?;
            let [x, y] = [self.tag(a, 0)?.0, self.tag(b, 0)?.0].map(|found| Place::Frozen(Value::Scalar(found)));
            if neutral.ty() != Ty::Bool && !ranks.is_sorted() {
                return Err(self.unsupported("the variants of this enum are not declared in the order of their values"));
            }
            answer = compare(self, x, y, Prim::Plain(TAG).into())?;
            if (0..count).all(|variant| self.program.fields(ty, Some(variant)).is_empty()) {
                return Ok(answer);
            }
        }
        unless_decided(self, answer, &|this| {
            this.by_variant(ty, a, 0, &|this, variant, a| {
                let mut b = b.clone();
                if let Some(variant) = variant {
                    b = if this.tag(&b, variant)?.1 { this.part(b, variant)? } else { return Err(Stop::Diverged) };
                }
                let mut answer = neutral.clone();
                for (position, field) in this.program.fields(ty, variant).into_iter().enumerate() {
                    answer = unless_decided(this, answer, &|this| {
                        let (a, b) = (this.part(a.clone(), position)?, this.part(b.clone(), position)?);
                        compare(this, a, b, field.ty.clone()).map(Value::Scalar)
                    })?;
                }
                Ok(Value::Scalar(answer))
            })
        })
    }
}
