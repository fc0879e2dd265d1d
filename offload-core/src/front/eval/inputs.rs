//! The function's variables as a region finds them. A variable is taken apart when it is first mentioned; the parts
//! that turn out not to be needed are never read.

use std::collections::HashMap;
use std::rc::Rc;

use super::builder::Definition;
use super::memory::{Home, Trail};
use super::region::{Entry, Rows};
use super::value::{CellId, Place, TAG, Value, Window, usize};
use super::{Evaluator, Frame, Result};
use crate::front::boundary::{Condition, Input, Path, Reading, Route, Step, Unsupported};
use crate::front::program::{MAX_TYPE_DEPTH, Ownership, Structure};
use crate::front::tree::{LocalId, TargetId};
use crate::front::types::{Head, Mutability, Prim, Type};
use crate::ir::{ArrayId, Expr, Ty, Var};
use crate::source::ItemId;

#[derive(Default)]
pub struct Host {
    pub variables: HashMap<LocalId, CellId>,
    /// Each cell that stands for a place of the user's.
    pub places: Vec<HostPlace>,
    pub inputs: Vec<(Var, Input)>,
    /// Each matters only if its variable is used.
    pub conditions: Vec<(Option<Var>, Condition)>,
    pub statics: Vec<(LocalId, Path, Value)>,
    pub parameters: HashMap<u32, Var>,
    /// The targets outside the region that it jumps to, and whether it first does so from a loop.
    pub exits: Vec<(TargetId, Type, bool)>,
}

#[derive(Clone)]
pub struct HostPlace {
    pub cell: CellId,
    pub route: Route,
    pub ty: Type,
    pub initial: Value,
    pub writable: bool,
}

/// How a part of a variable is reached.
#[derive(Clone)]
struct Way {
    route: Route,
    name: String,
    writable: bool,
}

impl Way {
    fn then(&self, step: Step, suffix: &str) -> Way {
        Way { route: self.route.then([step]), name: format!("{}{suffix}", self.name), writable: self.writable }
    }
}

impl Evaluator<'_> {
    pub(super) fn cell_of(&mut self, local: LocalId) -> Result<CellId> {
        if let Some(&cell) = self.frame.locals.get(&local) {
            return Ok(cell);
        }
        let Some(request) = self.request.filter(|request| Rc::ptr_eq(request.body, &self.frame.body)) else {
            return Err(self.unsupported("this variable is not understood"));
        };
        if let Some(&cell) = self.host.variables.get(&local) {
            return Ok(cell);
        }
        let cell = self.at_depth(0, |this| this.enter_variable(local, (request.entry)(local)))?;
        self.host.variables.insert(local, cell);
        Ok(cell)
    }

    fn enter_variable(&mut self, local: LocalId, entry: Entry) -> Result<CellId> {
        let body = self.frame.body.clone();
        let (name, ty) = (body.local(local).name.to_string(), body.ty(body.local(local).ty));
        let way = Way { route: Route { root: local, steps: Vec::new() }, name, writable: body.local(local).mutable };
        let value = match entry {
            Entry::Variable => {
                let guess = ty.prim().filter(|_| body.is_guessed(body.local(local).ty));
                self.host.conditions.extend(guess.map(|prim| (None, Condition::Is(way.route.clone(), prim))));
                return self.host_cell(&way, ty);
            }
            Entry::Scratch => Value::Unset,
            Entry::Barred(reason) => return Err(self.misuse(&self.barred(&way, reason))),
            Entry::Value(recipe) => {
                let outside = Frame { locals: HashMap::new(), ..self.frame.clone() };
                let inside = std::mem::replace(&mut self.frame, outside);
                let value = self.eval(&recipe);
                self.frame = inside;
                value?
            }
        };
        Ok(self.new_cell(&way.name, value))
    }

    /// The value of a static that the host reads, such as a `LazyLock`.
    pub(super) fn host_static(&mut self, item: ItemId, ty: &Type) -> Result<Value> {
        let name = self.program.source.name(item);
        let reason =
            format!("`{name}` gets its value at run time, and is private to another module; make it `pub(crate)`");
        let path = self.program.source.path_to(item, self.program.viewer).ok_or_else(|| self.unsupported(reason))?;
        if let Some((.., value)) = self.host.statics.iter().find(|known| known.1 == path) {
            return Ok(value.clone());
        }
        let root = self.program.root_of_static(item);
        let way = Way { route: Route { root, steps: vec![Step::Deref] }, name, writable: false };
        let value = self.at_depth(0, |this| this.host_value(&way, ty))?;
        self.host.statics.push((root, path, value.clone()));
        Ok(value)
    }

    fn barred(&self, way: &Way, reason: String) -> Value {
        Value::Opaque(Rc::new(Unsupported { variable: Some(way.route.root), ..self.explain(reason) }))
    }

    fn host_cell(&mut self, way: &Way, ty: &Type) -> Result<CellId> {
        let initial = self.host_value(way, ty)?;
        let cell = self.new_cell(&way.name, initial.clone());
        self.cells[cell.0].variable = Some((Rc::as_ptr(&self.frame.body), way.route.root));
        self.host.places.push(HostPlace {
            cell,
            route: way.route.clone(),
            ty: ty.clone(),
            initial,
            writable: way.writable,
        });
        Ok(cell)
    }

    pub(super) fn input(&mut self, name: &str, ty: Ty, input: Input) -> Var {
        let var = self.builder.var(name, ty, Definition::Input, 0);
        self.host.inputs.push((var, input));
        var
    }

    fn host_value(&mut self, way: &Way, ty: &Type) -> Result<Value> {
        let structure =
            if way.route.steps.len() > MAX_TYPE_DEPTH { Structure::Opaque } else { self.program.structure(ty) };
        let read = |reading| Input::Read(way.route.clone(), reading);
        Ok(match structure {
            Structure::Scalar(prim) => {
                Value::Scalar(self.input(&way.name, prim.ty(), read(Reading::Value(prim))).into())
            }
            Structure::Record if self.program.is_library_type(ty, "RangeInclusive") && ty.arg(0).prim().is_some() => {
                let getters = [("start", true), ("end", true), ("is_empty", false)].into_iter();
                let fields = getters.zip(self.program.fields(ty, None)).map(|((name, is_reference), field)| {
                    self.host_value(&way.then(Step::Getter(name, is_reference), &format!(".{name}()")), &field.ty)
                });
                Value::fields(fields.collect::<Result<_>>()?)
            }
            Structure::Record => self.host_fields(way, ty, None)?,
            Structure::Enum(count) => match self.program.variant_paths(ty) {
                Ok(paths) => {
                    let variants =
                        (0..count).map(|variant| self.host_fields(way, ty, Some(variant))).collect::<Result<_>>()?;
                    Value::Enum(self.input(&way.name, TAG, read(Reading::Tag(paths))).into(), variants)
                }
                Err(reason) => self.barred(way, reason),
            },
            Structure::Pointer(ownership) => {
                let writable = ownership == Ownership::Unique || ownership == Ownership::Owned && way.writable;
                let (way, target) = (Way { writable, ..way.then(Step::Deref, "") }, ty.arg(0));
                let place = match target.head() {
                    Some(Head::Slice) => {
                        let (of, len) = self.host_sequence(&way, &target)?;
                        Place::Slice(Window { of, start: usize(0), len })
                    }
                    Some(Head::Str) => {
                        let (of, len) = self.host_sequence(&way.then(Step::Bytes, ""), &Type::bytes())?;
                        Place::Slice(Window { of, start: usize(0), len })
                    }
                    _ => Place::Cell(self.host_cell(&way, &target)?, Vec::new()),
                };
                Value::reference(if writable { Mutability::Unique } else { Mutability::Shared }, place)
            }
            Structure::Array => match ty.arg(1).head() {
                Some(Head::Value(len))
                    if self.is_short(ty)
                        && !self.lessons.spilled.contains(&(Rc::as_ptr(&self.frame.body), way.route.root)) =>
                {
                    let element = |k| self.host_value(&way.then(Step::Element(k), &format!("[{k}]")), &ty.arg(0));
                    Value::fields((0..len as usize).map(element).collect::<Result<_>>()?)
                }
                _ => Value::Array(self.host_sequence(way, ty)?.0),
            },
            Structure::Vector => {
                let (memory, len) = self.host_sequence(way, ty)?;
                Value::Vector(memory, len)
            }
            Structure::Slice | Structure::Opaque => {
                self.barred(way, format!("`{}` cannot enter a kernel: {}", way.name, self.program.why_opaque(ty)))
            }
        })
    }

    fn host_fields(&mut self, way: &Way, ty: &Type, variant: Option<usize>) -> Result<Value> {
        let fields = self.program.fields(ty, variant).into_iter();
        let field = |field| match self.program.field_step(ty, variant, &field) {
            Ok(step) => self.host_value(&way.then(step, &format!(".{}", field.name)), &field.ty),
            Err(reason) => Ok(self.barred(way, reason)),
        };
        Ok(Value::fields(fields.map(field).collect::<Result<_>>()?))
    }

    fn host_sequence(&mut self, way: &Way, ty: &Type) -> Result<(Rc<Place>, Expr)> {
        let len = match ty.head() {
            Some(Head::Array) if ty.arg(1).head() != Some(Head::Unknown) => self.const_value(&ty.arg(1), Ty::U64)?,
            _ => {
                self.input(&format!("{}.len()", way.name), Ty::U64, Input::Read(way.route.clone(), Reading::Len)).into()
            }
        };
        let home = Home::Host { route: way.route.clone(), ty: ty.clone(), writable: way.writable };
        Ok((Rc::new(self.allocate(&way.name, home, ty, len.clone())?), len))
    }

    /// An element such as `shape[1]` as an input, which the analysis can take for a size. The region must not write it.
    pub(super) fn size_at(&mut self, array: ArrayId, index: &[Expr]) -> Option<Expr> {
        let leaf = &self.memory.leaves[array.0 as usize];
        let (allocation, k) = (&self.memory.allocations[leaf.allocation], index[0].as_int()?.try_into().ok()?);
        let Home::Host { route, ty, .. } = &allocation.home else { return None };
        (!self.lessons.writes_sizes
            && ty.arg(0).prim() == Some(Prim::Usize)
            && !self.program.is_library_type(ty, "Buffer"))
        .then_some(())?;
        let (name, input) =
            (format!("{}[{k}]", allocation.name), Input::Read(route.then([Step::Get(k)]), leaf.reading.clone()));
        let var = self.memory.sizes.get(&(array, k)).copied().unwrap_or_else(|| self.input(&name, Ty::U64, input));
        self.memory.sizes.insert((array, k), var);
        Some(var.into())
    }

    /// The room for the user's inner sequences at the end of a route, and their lengths if those may differ.
    pub(super) fn rows(&mut self, route: &Route, trail: &Trail) -> (Option<Expr>, Option<ArrayId>) {
        let name = format!("{}{}.len()", self.memory.allocations[trail.allocation].name, trail.suffix);
        let longest = self.input(&name, Ty::U64, Input::Read(route.clone(), Reading::Len));
        if self.request.is_some_and(|request| request.rows == Rows::Jagged) {
            return (Some(longest.into()), Some(self.lengths_leaf(trail)));
        }
        self.host.conditions.push((Some(longest), Condition::Rectangular(route.clone(), longest.into())));
        (Some(longest.into()), None)
    }

    /// The value of a const argument, whose type is `ty`.
    pub(super) fn const_value(&mut self, argument: &Type, ty: Ty) -> Result<Expr> {
        match argument.head() {
            Some(Head::Value(bits)) => Ok(Expr::Const(ty, bits & ty.mask())),
            Some(Head::Param(position)) if !self.is_constant() => {
                if !self.host.parameters.contains_key(&position) {
                    let name = self.program.parameter(position);
                    let var = self.input(&name.to_string(), ty, Input::ConstParam(name));
                    self.host.parameters.insert(position, var);
                }
                Ok(self.host.parameters[&position].into())
            }
            _ => Err(self.unsupported("the length of this array type is not understood")),
        }
    }
}
