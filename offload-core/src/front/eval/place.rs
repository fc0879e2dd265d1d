//! Place expressions, and reading and writing places.

use std::rc::Rc;

use super::memory::Layout;
use super::value::{Place, Value, Window, usize};
use super::{Evaluator, Result, Stop, survived};
use crate::front::program::Structure;
use crate::front::tree::{Kind, Message, Node};
use crate::front::types::{Head, Mutability, Prim, Type};
use crate::ir::{CheckKind, Expr, Operators, Ty};

/// The most scalars that an index chooses among with selects. Beyond that the array goes to memory.
const MAX_SELECTED: usize = 12;

type OnPlace<'a> = &'a dyn Fn(&mut Evaluator, &Place) -> Result<Value>;

impl Evaluator<'_> {
    /// Where an expression's value is. `access` says whether it will be changed there.
    pub(super) fn place(&mut self, node: &Node, access: Mutability) -> Result<Place> {
        self.at(node, |this| match &node.kind {
            Kind::Local(local) => Ok(Place::Cell(this.cell_of(*local)?, Vec::new())),
            Kind::Field(base, position) => {
                let base = this.place(base, access)?;
                this.part(base, *position)
            }
            Kind::Deref(base) => this.dereference(base, access),
            Kind::Index(base, index) => this.index(base, index, access),
            _ => {
                let value = this.eval(node)?;
                Ok(this.temporary(value, access))
            }
        })
    }

    pub(super) fn temporary(&mut self, value: Value, access: Mutability) -> Place {
        match access {
            Mutability::Shared => Place::Frozen(value),
            Mutability::Unique => Place::Cell(self.new_cell("", value), Vec::new()),
        }
    }

    /// A field of a struct, or a variant of an enum.
    pub(super) fn part(&mut self, place: Place, position: usize) -> Result<Place> {
        match place {
            Place::Cell(cell, path) => Ok(Place::Cell(cell, [&path[..], &[position]].concat())),
            Place::Frozen(value) => Ok(Place::Frozen(value.part(position).clone())),
            Place::Memory(layout, index) => match &*layout {
                Layout::Fields(parts) | Layout::Enum(_, parts) if position < parts.len() => {
                    Ok(Place::Memory(parts[position].clone(), index))
                }
                _ => Err(self.misuse_of(&Place::Memory(layout, index))),
            },
            Place::Either(cond, sides) => Ok(Place::Either(
                cond,
                Rc::new([self.part(sides[0].clone(), position)?, self.part(sides[1].clone(), position)?]),
            )),
            Place::Slice(_) => Err(self.misuse(&Value::Unset)),
        }
    }

    fn misuse_of(&self, place: &Place) -> Stop {
        match place {
            Place::Memory(layout, _) => match &**layout {
                Layout::Opaque(why) => self.misuse(&Value::Opaque(why.clone())),
                _ => self.misuse(&Value::Unset),
            },
            _ => self.misuse(&Value::Unset),
        }
    }

    /// What a variable or a frozen value holds.
    fn held(&mut self, place: &Place) -> Option<Value> {
        match place {
            Place::Cell(cell, path) => Some(self.peek(*cell, path)),
            Place::Frozen(value) => Some(value.clone()),
            Place::Memory(..) | Place::Slice(_) | Place::Either(..) => None,
        }
    }

    /// Does something with the side that a condition chooses.
    fn either(&mut self, cond: &Expr, [a, b]: &[Place; 2], work: OnPlace) -> Result<Value> {
        self.branch(cond.clone(), |this| work(this, a), |this| work(this, b))
    }

    /// The position of an enum's variant, and whether the one at `wanted` is possible.
    pub(super) fn tag(&mut self, place: &Place, wanted: usize) -> Result<(Expr, bool)> {
        if let Place::Memory(layout, index) = place {
            let Layout::Enum(tag, _) = **layout else { return Err(self.misuse_of(place)) };
            return Ok((self.load_scalar(tag, index), true));
        }
        if let Place::Either(cond, sides) = place {
            let possible = std::cell::Cell::new(false);
            let found = self.either(cond, sides, &|this, side| {
                let (found, here) = this.tag(side, wanted)?;
                possible.update(|elsewhere| elsewhere || here);
                Ok(Value::Scalar(found))
            })?;
            return Ok((self.scalar(&found)?, possible.get()));
        }
        match self.held(place).unwrap_or(Value::Unset) {
            ref value @ Value::Enum(ref tag, _) => {
                Ok((self.builder.bind(tag.clone()), !matches!(value.part(wanted), Value::Unset)))
            }
            other => Err(self.misuse(&other)),
        }
    }

    pub(super) fn read(&mut self, place: &Place) -> Result<Value> {
        match place {
            Place::Memory(layout, index) => self.load(layout, index),
            Place::Either(cond, sides) => self.either(cond, sides, &|this, side| match this.read(side)? {
                value if value.contains(&|part| matches!(part, Value::Vector(..))) => {
                    Err(this.unsupported("which `Vec` is moved here depends on run-time control flow"))
                }
                value => Ok(value),
            }),
            // Only `try_into` makes a slice the place of an array.
            Place::Slice(window) => {
                let len = window.len.as_int().ok_or_else(|| self.misuse(&Value::Unset))?;
                let element = |k| {
                    let element = self.element(window, usize(k), Mutability::Shared, &Head::Unknown.into())?;
                    self.read(&element)
                };
                Ok(Value::fields((0..len as usize).map(element).collect::<Result<_>>()?))
            }
            _ => {
                let value = match place {
                    Place::Cell(cell, path) => self.take(*cell, path),
                    _ => self.held(place).unwrap_or(Value::Unset),
                };
                if self.is_constant() { Ok(value) } else { self.copy_arrays(value) }
            }
        }
    }

    fn copy_arrays(&mut self, value: Value) -> Result<Value> {
        if !value.contains(&|part| matches!(part, Value::Array(_))) {
            return Ok(value);
        }
        let mut parts = || value.parts().iter().map(|part| self.copy_arrays(part.clone())).collect::<Result<Vec<_>>>();
        match &value {
            Value::Enum(tag, _) => Ok(Value::Enum(tag.clone(), parts()?)),
            Value::Array(place) => self.read(place),
            _ => Ok(Value::fields(parts()?)),
        }
    }

    pub(super) fn write(&mut self, place: &Place, value: Value) -> Result<()> {
        match place {
            Place::Cell(cell, path) => self.assign_cell(*cell, path, value),
            Place::Memory(layout, index) => self.store(layout, index, &value),
            Place::Either(cond, sides) => self
                .either(cond, sides, &|this, side| this.write(side, value.clone()).map(|()| Value::unit()))
                .map(drop),
            Place::Slice(window) if matches!(value, Value::Fields(_)) => {
                value.parts().iter().enumerate().try_for_each(|(k, part)| {
                    let element = self.element(window, usize(k), Mutability::Unique, &Head::Unknown.into())?;
                    self.write(&element, part.clone())
                })
            }
            _ => Err(self.unsupported("this cannot be assigned to in a kernel")),
        }
    }

    pub(super) fn target(&self, reference: &Value) -> Result<Place> {
        match reference {
            Value::Ref(_, place) => Ok((**place).clone()),
            Value::Callable(_) | Value::Text(_) => Ok(Place::Frozen(reference.clone())),
            Value::Enum(position, choices) if reference.choices().is_some() => {
                let places = choices.iter().map(|choice| self.target(choice)).collect::<Result<_>>()?;
                Place::chosen(position, places).ok_or_else(|| self.misuse(reference))
            }
            other => Err(self.misuse(other)),
        }
    }

    /// The place that the reference in this one leads to.
    pub(super) fn follow(&mut self, place: &Place) -> Result<Place> {
        let reference = self.read(place)?;
        self.target(&reference)
    }

    fn dereference(&mut self, base: &Node, access: Mutability) -> Result<Place> {
        let ty = self.type_of(base);
        let through = if ty.head() == Some(Head::Ref(Mutability::Shared)) { Mutability::Shared } else { access };
        let place = self.place(base, through)?;
        match self.program.structure(&ty) {
            Structure::Pointer(_) => self.follow(&place),
            Structure::Vector | Structure::Array => Ok(Place::Slice(self.window(&place)?)),
            _ => {
                let overload =
                    if access == Mutability::Unique { ("DerefMut", "deref_mut") } else { ("Deref", "deref") };
                let reference = self.call_trait(overload, vec![ty], vec![Value::reference(access, place)])?;
                self.target(&reference)
            }
        }
    }

    /// All the elements of the array, slice or `Vec` in a place.
    pub(super) fn window(&mut self, place: &Place) -> Result<Window> {
        let whole = |of, len| Window { of, start: usize(0), len };
        match (place, self.held(place)) {
            (Place::Slice(window), _) => Ok(window.clone()),
            (Place::Memory(layout, index), _) => match &**layout {
                Layout::Sequence(sequence) => Ok(whole(Rc::new(place.clone()), self.sequence_len(sequence, index)?)),
                _ => Err(self.misuse_of(place)),
            },
            (Place::Either(cond, sides), _) => {
                let len = self.either(cond, sides, &|this, side| Ok(Value::Scalar(this.window(side)?.len)))?;
                Ok(whole(Rc::new(place.clone()), self.scalar(&len)?))
            }
            (_, Some(Value::Fields(elements))) => Ok(whole(Rc::new(place.clone()), usize(elements.len()))),
            (_, Some(Value::Text(Some(text)))) => {
                let bytes = text.bytes().map(|byte| Value::Scalar(Expr::int(Ty::U8, byte.into())));
                self.window(&Place::Frozen(Value::fields(bytes.collect())))
            }
            (_, Some(Value::Array(memory))) => self.window(&memory),
            (_, Some(Value::Vector(memory, len))) => {
                let len = self.builder.bind(len);
                Ok(whole(memory.clone(), self.length_of(&memory, len)))
            }
            (_, other) => Err(self.misuse(&other.unwrap_or(Value::Unset))),
        }
    }

    fn index(&mut self, base: &Node, index: &Node, access: Mutability) -> Result<Place> {
        let (ty, index_ty) = (self.type_of(base), self.type_of(index));
        let (place, subscript) = (self.place(base, access)?, self.eval(index)?);
        if ty.head() != Some(Head::Slice) || index_ty.prim().is_none() {
            let is_mut = access == Mutability::Unique && ty.head() != Some(Head::Slice);
            let overload = if is_mut { ("IndexMut", "index_mut") } else { ("Index", "index") };
            let reference =
                self.call_trait(overload, vec![ty, index_ty], vec![Value::reference(access, place), subscript])?;
            return self.target(&reference);
        }
        let (window, k) = (self.window(&place)?, self.scalar(&subscript)?);
        if index_ty.prim() != Some(Prim::Usize) || k.ty() != window.len.ty() {
            return Err(self.misuse(&Value::Unset));
        }
        let message = Message::Format("index out of bounds: the len is {} but the index is {}".into());
        let args = [(Prim::Usize, window.len.clone()), (Prim::Usize, k.clone())];
        self.check((&k).below(&window.len), CheckKind::Bounds, message, &args)?;
        self.element(&window, k, access, &ty.arg(0))
    }

    /// An element of that type, which is known to be in bounds.
    pub(super) fn element(&mut self, window: &Window, k: Expr, access: Mutability, ty: &Type) -> Result<Place> {
        let k = self.builder.bind(&window.start + k);
        let of = (*window.of).clone();
        if matches!(of, Place::Memory(..)) {
            return self.in_memory(&of, k);
        }
        if let Place::Either(cond, sides) = &of {
            let [a, b] = sides.each_ref().map(|side| {
                survived(match side {
                    Place::Memory(..) => self.in_memory(side, k.clone()),
                    _ => self.window(side).and_then(|window| self.element(&window, k.clone(), access, ty)),
                })
            });
            return match (a?, b?) {
                (Some(a), Some(b)) => Ok(Place::Either(cond.clone(), Rc::new([a, b]))),
                (a, b) => a.or(b).ok_or(Stop::Diverged),
            };
        }
        let array = self.held(&of).unwrap_or(Value::Unset);
        let count = array.parts().len();
        if let Some(k) = k.as_int() {
            // An index beyond the end is only computed where control never gets.
            return if (k as usize) < count { self.part(of, k as usize) } else { Err(Stop::Diverged) };
        }
        if count == 0 {
            return Err(Stop::Diverged);
        }
        if let Some(counter) = self.unrolling_for(&k) {
            return Err(Stop::Unroll(counter));
        }
        if array.contains(&|part| matches!(part, Value::Vector(..) | Value::Ref(Mutability::Unique, _))) {
            let places = (0..count).map(|position| self.part(of.clone(), position)).collect::<Result<_>>()?;
            return Place::chosen(&k, places).ok_or(Stop::Diverged);
        }
        let array_ty = Type::new(Head::Array, [ty.clone(), Head::Value(count as u128).into()]);
        let is_small = self.program.scalar_count(&array_ty).is_none_or(|scalars| scalars <= MAX_SELECTED);
        if access == Mutability::Unique || !(is_small || array.is_constant()) {
            match &of {
                Place::Cell(cell, _)
                    if self.cells[cell.0].variable.is_some_and(|it| !self.lessons.spilled.contains(&it)) =>
                {
                    return Err(self.cells[cell.0].variable.map_or(Stop::Diverged, Stop::Spill));
                }
                _ if access == Mutability::Shared => {}
                _ => return Err(self.unsupported("bind this array with `let` before changing it at a run-time index")),
            }
        }
        let array = self.snapshot(&array);
        if array.is_constant() || !is_small {
            let memory = self.spill(&array, &array_ty, array.is_constant())?;
            return self.in_memory(&memory, k);
        }
        let mut chosen = self.settle(array.part(0), self.builder.depth())?;
        for (position, element) in array.parts().iter().enumerate().skip(1) {
            let (cond, element) =
                (self.builder.bind((&k).equals(usize(position))), self.settle(element, self.builder.depth())?);
            chosen = self.select(&cond, &element, &chosen)?;
        }
        Ok(Place::Frozen(chosen))
    }

    /// The value with its short arrays in memory.
    pub(super) fn spill_arrays(&mut self, value: Value, ty: &Type) -> Result<Value> {
        match (&value, self.program.structure(ty)) {
            (Value::Fields(_), Structure::Array) => Ok(Value::Array(Rc::new(self.spill(&value, ty, false)?))),
            (Value::Fields(parts), Structure::Record) => {
                let fields = parts.iter().zip(self.program.fields(ty, None));
                Ok(Value::fields(
                    fields.map(|(part, field)| self.spill_arrays(part.clone(), &field.ty)).collect::<Result<_>>()?,
                ))
            }
            _ => Ok(value),
        }
    }
}
