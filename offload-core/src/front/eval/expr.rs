//! Expressions and statements.

use std::rc::Rc;

use super::value::{Callable, Value};
use super::{Evaluator, Result};
use crate::front::tree::{Kind, Literal, Node, Pattern, Statement};
use crate::front::types::{Instance, Mutability, Type};
use crate::ir::{Expr, Ty};

/// The most elements of an array in a constant.
const MAX_CONSTANT_ARRAY: i128 = 1 << 16;

impl Evaluator<'_> {
    pub(super) fn eval(&mut self, node: &Node) -> Result<Value> {
        self.at(node, |this| this.eval_here(node))
    }

    pub(super) fn eval_all(&mut self, nodes: &[Node]) -> Result<Vec<Value>> {
        nodes.iter().map(|node| self.eval(node)).collect()
    }

    fn eval_here(&mut self, node: &Node) -> Result<Value> {
        let instance = |this: &Self, item, args| Instance { item, args: this.frame.body.ty(args).args().to_vec() };
        let callable = |callable| Ok(Value::Callable(Rc::new(callable)));
        match &node.kind {
            Kind::Literal(literal) => self.literal(literal, &self.type_of(node)),
            Kind::Local(_) | Kind::Field(..) | Kind::Deref(_) | Kind::Index(..) => {
                let place = self.place(node, Mutability::Shared)?;
                self.read(&place)
            }
            Kind::Last(local) => self.cell_of(*local).map(|cell| self.take(cell, &[])),
            Kind::Constant(item, _)
                if !self.is_constant() && self.program.is_library_type(&self.type_of(node), "LazyLock") =>
            {
                self.host_static(*item, &self.type_of(node))
            }
            Kind::Constant(item, args) => self.constant(instance(self, *item, *args)),
            Kind::ConstParam(parameter) => {
                let ty = self.type_of(node).prim().ok_or_else(|| self.misuse(&Value::Unset))?.ty();
                Ok(Value::Scalar(self.const_value(&self.frame.body.ty(*parameter).clone(), ty)?))
            }
            Kind::Function(item, args) => callable(Callable::Function(instance(self, *item, *args))),
            Kind::Constructor(variant) => {
                self.program
                    .check_constructible(&self.type_of(node).arg(0))
                    .map_err(|reason| self.unsupported(reason))?;
                callable(Callable::Constructor(*variant))
            }
            Kind::Closure(closure) => self.closure(closure),
            Kind::Compound { variant, fields, base } => self.compound(node, *variant, fields, base.as_ref()),
            Kind::Array(elements) => Ok(Value::fields(self.eval_all(elements)?)),
            Kind::Repeat(element) => {
                let element = self.eval(element)?;
                self.array(&self.type_of(node), &mut |_, _| Ok(element.clone()))
            }
            Kind::Borrow(mutability, place) => Ok(Value::reference(*mutability, self.place(place, *mutability)?)),
            Kind::Negate(operand) => self.negate(operand),
            Kind::Not(operand) => self.not(operand),
            Kind::Binary(operator, left, right) => self.binary(*operator, left, right),
            Kind::Cast(operand) => self.cast(operand, &self.type_of(node)),
            Kind::Assign(place, value) => self.assign(place, value).map(|()| Value::unit()),
            Kind::Update(operator, place, value) => self.update(*operator, place, value).map(|()| Value::unit()),
            Kind::Call(callee, args) => self.eval_call(node, callee, args),
            Kind::Block(block) => self.statements(&block.statements, block.has_value),
            Kind::If(cond, yes, no) => {
                let cond = self.eval_scalar(cond)?;
                self.branch(cond, |this| this.eval(yes), |this| this.eval(no))
            }
            Kind::Match(scrutinee, arms) => self.eval_match(scrutinee, arms),
            Kind::Loop(body, hints) => self.forever(body, *hints),
            Kind::For(drive, args, hints) => self.eval_for(drive, args, *hints),
            Kind::Scope(id, body) => {
                let target = self.new_target();
                self.frame.targets.insert(*id, target);
                self.scope(target, |this| this.eval(body))
            }
            Kind::Jump(id, value) => self.jump(*id, value),
            Kind::Panic(message, args) => self.panic(message, args),
            Kind::Unknown(reason) => Err(self.unsupported(reason)),
        }
    }

    fn literal(&self, literal: &Literal, ty: &Type) -> Result<Value> {
        let scalar = match (literal, ty.prim().map(|prim| prim.ty())) {
            (Literal::Text(text), _) => return Ok(Value::Text(Some(text.clone()))),
            (Literal::Bits(bits), Some(ty)) if !ty.is_float() => Some(Expr::Const(ty, bits & ty.mask())),
            (Literal::Float(text), Some(Ty::F32)) => text.parse::<f32>().ok().map(|it| Expr::float(Ty::F32, it.into())),
            (Literal::Float(text), Some(Ty::F64)) => text.parse().ok().map(|it| Expr::float(Ty::F64, it)),
            _ => None,
        };
        scalar
            .map(Value::Scalar)
            .ok_or_else(|| self.unsupported("the type of this number is not known; give it a suffix"))
    }

    fn compound(
        &mut self,
        node: &Node,
        variant: Option<usize>,
        given: &[(usize, Node)],
        base: Option<&Node>,
    ) -> Result<Value> {
        let ty = self.type_of(node);
        self.program.check_constructible(&ty).map_err(|reason| self.unsupported(reason))?;
        let mut fields = vec![None; self.program.fields(&ty, variant).len()];
        for (position, field) in given {
            let value = self.eval(field)?;
            fields.get_mut(*position).into_iter().for_each(|slot| *slot = Some(value.clone()));
        }
        let base = base.map(|base| self.place(base, Mutability::Shared)).transpose()?;
        let complete = |(position, field): (usize, Option<Value>)| match (field, &base) {
            (Some(value), _) => Ok(value),
            (None, Some(base)) => self.part(base.clone(), position).and_then(|place| self.read(&place)),
            (None, None) => Err(self.misuse(&Value::Unset)),
        };
        Ok(Value::compound(variant, fields.into_iter().enumerate().map(complete).collect::<Result<_>>()?))
    }

    /// An array of that type, with an element for each index.
    pub(super) fn array(
        &mut self,
        ty: &Type,
        element: &mut dyn FnMut(&mut Self, Expr) -> Result<Value>,
    ) -> Result<Value> {
        let len = self.const_value(&ty.arg(1), Ty::U64)?;
        if let Some(len) = len.as_int().filter(|&len| self.is_short(ty) && len <= MAX_CONSTANT_ARRAY) {
            return Ok(Value::fields((0..len).map(|k| element(self, Expr::int(Ty::U64, k))).collect::<Result<_>>()?));
        }
        let memory = self.allocate_local(ty, &len)?;
        self.each(len, &mut |this, k| {
            let (value, place) = (element(this, k.clone())?, this.in_memory(&memory, k)?);
            this.write(&place, value)
        })?;
        Ok(Value::Array(Rc::new(memory)))
    }

    fn assign(&mut self, place: &Node, value: &Node) -> Result<()> {
        if let Kind::Local(local) = place.kind {
            let cell = self.cell_of(local)?;
            self.expect_assignment(cell, &[])?;
        }
        let (value, place) = (self.eval(value)?, self.place(place, Mutability::Unique)?);
        self.write(&place, value)
    }

    pub(super) fn statements(&mut self, statements: &[Statement], has_value: bool) -> Result<Value> {
        let mut value = Value::unit();
        for statement in statements {
            match statement {
                Statement::Expr(node) => value = self.eval(node)?,
                Statement::Let { pattern, value: None, .. } => self.declare_unset(pattern),
                Statement::Let { pattern, value: Some(value), otherwise } => {
                    self.at(value, |this| this.eval_let(pattern, value, otherwise.as_ref()))?;
                }
            }
        }
        Ok(if has_value { value } else { Value::unit() })
    }

    fn eval_let(&mut self, pattern: &Pattern, value: &Node, otherwise: Option<&Node>) -> Result<()> {
        if matches!(pattern, Pattern::Bind(_, None, inner) if matches!(**inner, Pattern::Any)) {
            let value = self.eval(value)?;
            return self.bind_value(pattern, value);
        }
        let place = self.place(value, pattern.access())?;
        if let Some(otherwise) = otherwise {
            let matches = self.test(pattern, &place)?;
            self.branch(matches, |_| Ok(Value::unit()), |this| this.eval(otherwise))?;
        }
        self.bind(pattern, &place)
    }
}
