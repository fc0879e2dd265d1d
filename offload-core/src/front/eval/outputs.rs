//! What a region hands back: new values, and changes to the user's variables.

use std::collections::HashMap;

use super::builder::Definition;
use super::inputs::HostPlace;
use super::memory::{Home, Layout};
use super::value::{Place, Value, Window, usize, zero};
use super::{Evaluator, Result};
use crate::front::boundary::{Route, Shape, Source, Step};
use crate::front::program::{Field, Ownership, Structure};
use crate::front::types::{Head, Type};
use crate::ir::{ArrayId, Expr, Stmt};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backing {
    /// All arrays of this allocation, as the user laid them out.
    Direct(usize),
    Column(ArrayId),
}

#[derive(Default)]
pub struct Outputs {
    /// By `BufferId`.
    pub buffers: Vec<Backing>,
    pub updates: Vec<(Route, Shape)>,
    /// The new length of each of the user's `Vec`s that has one, by allocation.
    pub lens: HashMap<usize, Source>,
}

impl Outputs {
    pub fn buffer(&mut self, backing: Backing) -> usize {
        self.buffers.iter().position(|known| *known == backing).unwrap_or_else(|| {
            self.buffers.push(backing);
            self.buffers.len() - 1
        })
    }
}

type Parts<'a, 'b> = &'a mut dyn FnMut(&mut Evaluator<'b>, usize, &Field) -> Result<Shape>;

impl<'b> Evaluator<'b> {
    pub(super) fn output(&mut self, scalar: &Expr) -> Source {
        if let Expr::Const(..) = scalar {
            return Source::Known(scalar.clone());
        }
        let var = self.builder.var("", scalar.ty(), Definition::Snapshot, 0);
        self.builder.push(Stmt::Let(var, scalar.clone()));
        self.builder.region.outputs.push(var);
        Source::Output(self.builder.region.outputs.len() - 1)
    }

    /// A tuple, a struct or a variant, from the shape of each field.
    fn record(&mut self, ty: &Type, variant: Option<usize>, part: Parts<'_, 'b>) -> Result<Shape> {
        let fields = self.program.fields(ty, variant);
        let shapes = fields.iter().enumerate().map(|(k, field)| part(self, k, field)).collect::<Result<Vec<_>>>()?;
        if ty.head() == Some(Head::Tuple) {
            return Ok(Shape::Tuple(shapes));
        }
        let path = self.program.constructor_path(ty, variant).map_err(|reason| self.unsupported(reason))?;
        Ok(Shape::Record(path, fields.iter().map(|field| field.member()).zip(shapes).collect()))
    }

    pub(super) fn export(&mut self, value: &Value, ty: &Type, outputs: &mut Outputs) -> Result<Shape> {
        match (value, self.program.structure(ty)) {
            (Value::Scalar(scalar), Structure::Scalar(prim)) if prim.ty() == scalar.ty() => {
                Ok(Shape::Scalar(prim, self.output(scalar)))
            }
            (Value::Fields(_), Structure::Record) => {
                self.record(ty, None, &mut |this, k, field| this.export(value.part(k), &field.ty, outputs))
            }
            (Value::Fields(elements), Structure::Array) => elements
                .iter()
                .map(|element| self.export(element, &ty.arg(0), outputs))
                .collect::<Result<_>>()
                .map(Shape::Array),
            (Value::Enum(tag, variants), Structure::Enum(_)) => {
                let mut shapes = Vec::new();
                for (position, variant) in variants.iter().enumerate().filter(|(_, it)| !matches!(it, Value::Unset)) {
                    let part: Parts = &mut |this, k, field| this.export(variant.part(k), &field.ty, outputs);
                    shapes.push((position, self.record(ty, Some(position), part)?));
                }
                Ok(Shape::Choice(self.output(tag), shapes))
            }
            (Value::Array(memory), _) => self.export_memory(memory, None, outputs),
            (Value::Vector(memory, len), _) => {
                let len = self.output(len);
                let vec = self.export_memory(memory, Some(len), outputs)?;
                let is_vec = self.program.is_library_type(ty, "Vec");
                Ok(if is_vec { vec } else { Shape::Collected("::offload_rt::Buffer::<_>".into(), Box::new(vec)) })
            }
            (Value::Ref(_, place), Structure::Pointer(Ownership::Owned)) if matches!(**place, Place::Slice(_)) => {
                let Window { of, len, .. } = self.window(place)?;
                let vec = self.export(
                    &Value::Vector(of, len),
                    &self.program.library_type("Vec", [ty.arg(0).arg(0)]),
                    outputs,
                )?;
                Ok(Shape::Collected("::std::boxed::Box::<[_]>".into(), Box::new(vec)))
            }
            (Value::Opaque(_), _) => Err(self.misuse(value)),
            _ => {
                Err(self.unsupported(format!("a value of type `{}` cannot leave a kernel", self.program.describe(ty))))
            }
        }
    }

    fn export_memory(&mut self, memory: &Place, len: Option<Source>, outputs: &mut Outputs) -> Result<Shape> {
        if let Place::Memory(layout, _) = memory
            && let Layout::Sequence(sequence) = &**layout
            && let home @ (Home::Local(_) | Home::Exported) = &mut self.memory.allocations[sequence.allocation].home
        {
            *home = Home::Exported;
            return Ok(match (self.rebuild(layout, &sequence.ty, outputs)?, len) {
                (Shape::Sequence { room, element, .. }, Some(len)) => match *element {
                    Shape::Scalar(_, Source::Column(column)) => Shape::Column(column, len),
                    _ => Shape::Sequence { len: Some(len), room, element },
                },
                (array, _) => array,
            });
        }
        Err(self.unsupported("a `Vec` cannot be moved through a kernel"))
    }

    /// Builds a value of that type from the columns of its layout.
    pub(super) fn rebuild(&mut self, layout: &Layout, ty: &Type, outputs: &mut Outputs) -> Result<Shape> {
        let mut fields = |this: &mut Self, layout: &Layout, variant| match layout {
            Layout::Fields(parts) => {
                this.record(ty, variant, &mut |this, k, field| this.rebuild(&parts[k], &field.ty, outputs))
            }
            _ => Err(this.misuse(&Value::Unset)),
        };
        match layout {
            Layout::Fields(_) => fields(self, layout, None),
            Layout::Enum(tag, variants) => {
                let shape = |(k, variant): (usize, &std::rc::Rc<Layout>)| Ok((k, fields(self, variant, Some(k))?));
                let shapes = variants.iter().enumerate().map(shape).collect::<Result<_>>()?;
                Ok(Shape::Choice(Source::Column(outputs.buffer(Backing::Column(*tag))), shapes))
            }
            Layout::Scalar(array) => {
                let column = Source::Column(outputs.buffer(Backing::Column(*array)));
                Ok(Shape::Scalar(self.memory.leaves[array.0 as usize].prim, column))
            }
            Layout::Sequence(sequence) if !self.program.is_library_type(ty, "Buffer") => {
                let (room, element) = (self.room(sequence.room), self.rebuild(&sequence.element, &ty.arg(0), outputs)?);
                let own = sequence.lens.map(|lens| Source::Column(outputs.buffer(Backing::Column(lens))));
                let len = own.or_else(|| (ty.head() != Some(Head::Array)).then(|| Source::Known(room.clone())));
                Ok(Shape::Sequence { len, room, element: Box::new(element) })
            }
            _ => {
                Err(self.unsupported(format!("a value of type `{}` cannot leave a kernel", self.program.describe(ty))))
            }
        }
    }

    /// A value of a type that is plain data, with zero in each scalar.
    pub(super) fn zeros(&mut self, ty: &Type) -> Result<Shape> {
        match self.program.structure(ty) {
            Structure::Scalar(prim) => Ok(Shape::Scalar(prim, Source::Known(zero(prim.ty())))),
            Structure::Array => {
                Ok(Shape::Sequence { len: None, room: usize(0), element: Box::new(self.zeros(&ty.arg(0))?) })
            }
            _ => self.record(ty, None, &mut |this, _, field| this.zeros(&field.ty)),
        }
    }

    pub(super) fn update_variable(&mut self, place: &HostPlace, outputs: &mut Outputs) -> Result<()> {
        let now = self.peek(place.cell, &[]);
        if !place.writable && !place.initial.is_same(&now) {
            return Err(self.not_writable());
        }
        self.update_part((&place.initial, &now), &place.route, &place.ty, outputs)
    }

    fn update_part(
        &mut self,
        (old, new): (&Value, &Value),
        route: &Route,
        ty: &Type,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let mut fields = |this: &mut Self, (old, new): (&Value, &Value), variant| {
            for (k, field) in this.program.fields(ty, variant).iter().enumerate() {
                if !old.part(k).is_same(new.part(k)) {
                    let step =
                        this.program.field_step(ty, variant, field).map_err(|reason| this.unsupported(reason))?;
                    this.update_part((old.part(k), new.part(k)), &route.then([step]), &field.ty, outputs)?;
                }
            }
            Ok(())
        };
        match (old, new) {
            _ if old.is_same(new) => Ok(()),
            (Value::Fields(_), Value::Fields(_)) if ty.head() != Some(Head::Array) => fields(self, (old, new), None),
            (Value::Fields(elements), Value::Fields(_)) => (0..elements.len()).try_for_each(|k| {
                self.update_part((old.part(k), new.part(k)), &route.then([Step::Element(k)]), &ty.arg(0), outputs)
            }),
            (Value::Enum(a, variants), Value::Enum(b, _)) if a == b => {
                (0..variants.len()).try_for_each(|k| fields(self, (old.part(k), new.part(k)), Some(k)))
            }
            (Value::Vector(memory, old_len), Value::Vector(now, len))
                if old.is_same(&Value::Vector(now.clone(), old_len.clone())) =>
            {
                let Place::Memory(layout, _) = &**memory else { return Err(self.misuse(old)) };
                let Layout::Sequence(sequence) = &**layout else { return Err(self.misuse(old)) };
                outputs.lens.insert(sequence.allocation, self.output(len));
                Ok(())
            }
            _ => self.export(new, ty, outputs).map(|shape| outputs.updates.push((route.clone(), shape))),
        }
    }
}
