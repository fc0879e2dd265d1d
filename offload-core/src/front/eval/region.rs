//! From statements of the annotated function to a region.

use std::rc::Rc;

use super::outputs::Outputs;
use super::value::{Place, Value};
use super::{Evaluator, Lessons, Result, Stop};
use crate::front::boundary::{Loops, Lowered, Shape, Unsupported};
use crate::front::idioms;
use crate::front::program::Program;
use crate::front::tree::{Body, LocalId, Node, Statement, TargetId, TypeId};
use crate::front::types::{Head, Type};
use crate::ir::{Stmt, visit};
use crate::simplify::prune;

/// The most variables whose arrays are moved to memory, each of which starts the region over.
const MAX_SPILLS: usize = 64;

pub struct Request<'a> {
    pub body: &'a Rc<Body>,
    pub statements: &'a [Statement],
    /// Whether the last statement gives a value.
    pub has_value: bool,
    /// The variables that the statements declare and later ones use.
    pub exported: &'a [LocalId],
    pub entry: &'a dyn Fn(LocalId) -> Entry,
    /// Whether no other statement uses a variable that is declared before these.
    pub is_private: &'a dyn Fn(LocalId) -> bool,
    pub rows: Rows,
    /// Whether a short loop that no other encloses may be unrolled.
    pub unroll_outermost: bool,
    /// Whether recursion may use a stack, and so panic at a depth that the plain code survives.
    pub allows_stack: bool,
}

/// How a variable that is declared before the region gets into it.
pub enum Entry {
    Variable,
    /// It has no value yet, and nothing outside the region uses it.
    Scratch,
    /// By evaluating this expression again.
    Value(Node),
    Barred(String),
}

/// What a region assumes about the inner `Vec`s or slices of the user's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    Equal,
    Jagged,
}

pub fn lower(program: &Program, request: &Request) -> std::result::Result<Lowered, Unsupported> {
    let mut lessons = Lessons::default();
    loop {
        let mut evaluator =
            Evaluator { lessons: lessons.clone(), ..Evaluator::new(program, request.body.clone(), Some(request)) };
        if let Some(Statement::Expr(first) | Statement::Let { value: Some(first), .. }) = request.statements.first()
            && let Some(extent) = first.at
        {
            evaluator.at = (extent, program.origin(first, extent));
        }
        match evaluator.region(request) {
            Ok(lowered) => return Ok(lowered),
            Err(Stop::Spill(variable)) if lessons.spilled.len() < MAX_SPILLS => _ = lessons.spilled.insert(variable),
            Err(Stop::Recursive(instance)) => _ = lessons.recursive.insert(instance),
            Err(Stop::Jagged) => lessons.is_jagged = true,
            Err(Stop::Irreversible) => lessons.cannot_start_over = true,
            Err(Stop::WritesSizes) => lessons.writes_sizes = true,
            Err(Stop::Unsupported(_)) if evaluator.cells.iter().any(|it| it.is_renewed) => lessons.cannot_renew = true,
            Err(Stop::Unsupported(_)) if evaluator.has_rotated => lessons.cannot_group = true,
            Err(Stop::Unsupported(why)) => return Err((*why).clone()),
            Err(Stop::Diverged) => return Err(evaluator.explain("this never finishes without a panic")),
            Err(_) => return Err(evaluator.explain("too many arrays here are indexed at run time")),
        }
    }
}

impl Evaluator<'_> {
    /// The target and the value for a jump out of the region. Its end is the first target, whose value is an enum with
    /// a variant for each way to get there.
    pub(super) fn leave_region(&mut self, id: TargetId, value: Value, ty: Type) -> (usize, Value) {
        let known = self.host.exits.iter().position(|exit| exit.0 == id);
        let position = known.unwrap_or_else(|| {
            self.host.exits.push((id, ty, self.builder.loop_depth() > 0));
            self.host.exits.len() - 1
        });
        (0, Value::compound(Some(position + 1), vec![value]))
    }

    /// The type of something that leaves the region, which the host code could not correct.
    pub(super) fn certain(&self, ty: TypeId) -> Result<Type> {
        let reason = "the type of the result depends on code that is not understood; write the type in its `let`";
        if self.frame.body.is_guessed(ty) { Err(self.unsupported(reason)) } else { Ok(self.frame.body.ty(ty).clone()) }
    }

    fn region(&mut self, request: &Request) -> Result<Lowered> {
        let end = self.new_target();
        let ending = self.scope(end, |this| {
            let mut values = vec![this.statements(request.statements, request.has_value)?];
            for &local in request.exported {
                let cell = this.cell_of(local)?;
                let held = this.peek(cell, &[]);
                values.push(this.snapshot(&held));
            }
            Ok(Value::compound(Some(0), values))
        })?;

        let mut outputs = Outputs::default();
        let mut endings = Vec::new();
        if let [value, variables @ ..] = ending.part(0).parts() {
            let ty = match request.statements.last() {
                Some(Statement::Expr(last)) if request.has_value => self.certain(last.ty)?,
                _ => Head::Tuple.into(),
            };
            let mut shapes = vec![self.export(value, &ty, &mut outputs)?];
            for (value, &local) in variables.iter().zip(request.exported) {
                let ty = self.certain(request.body.local(local).ty);
                let shape = ty.and_then(|ty| self.export(value, &ty, &mut outputs));
                shapes.push(shape.map_err(|stop| match stop {
                    Stop::Unsupported(why) => {
                        Stop::Unsupported(Rc::new(Unsupported { variable: Some(local), ..(*why).clone() }))
                    }
                    other => other,
                })?);
            }
            endings.push((0, None, Shape::Tuple(shapes)));
        }
        for (position, (target, ty, in_loop)) in self.host.exits.clone().into_iter().enumerate() {
            if let [value] = ending.part(position + 1).parts() {
                let is_error = self.program.is_library_type(&ty, "Result") && matches!(value.part(0), Value::Unset);
                endings.push(match self.export(value, &ty, &mut outputs) {
                    Err(Stop::Unsupported(_)) if is_error && in_loop && !self.lessons.cannot_start_over => {
                        (position + 1, Some(TargetId::PLAIN), Shape::Tuple(Vec::new()))
                    }
                    shape => (position + 1, Some(target), shape?),
                });
            }
        }
        let ending = {
            let tag = self.tag(&Place::Frozen(ending), 0)?.0;
            self.output(&tag)
        };
        for place in self.host.places.clone() {
            let is_spent = self.cells[place.cell.0].is_renewed && place.route.steps.is_empty();
            if !(is_spent && (request.is_private)(place.route.root)) {
                self.update_variable(&place, &mut outputs)?;
            }
        }

        let body = self.builder.end();
        self.builder.region.body = prune(self.with_allocations(body), &self.builder.region.outputs);
        self.builder.begin(None);
        if endings.iter().any(|ending| ending.1 == Some(TargetId::PLAIN)) && !self.is_repeatable() {
            return Err(Stop::Irreversible);
        }
        let buffers = self.place_arrays(&mut outputs)?;
        idioms::run(&mut self.builder.region, &mut self.incidental);
        let has_loop = visit::any(&self.builder.region.body, &Stmt::is_loop);
        let mut lowered = Lowered {
            region: std::mem::take(&mut self.builder.region),
            inputs: std::mem::take(&mut self.host.inputs),
            statics: self.host.statics.drain(..).map(|(root, path, _)| (root, path)).collect(),
            conditions: Vec::new(),
            buffers,
            updates: outputs.updates,
            endings,
            ending,
            sites: std::mem::take(&mut self.sites),
            loops: if has_loop { self.loops } else { Loops::None },
            unrolled_outermost: self.unrolled_outermost,
            incidental: std::mem::take(&mut self.incidental),
            approximate: self.approximate,
        };
        lowered.keep_needed(std::mem::take(&mut self.host.conditions));
        Ok(lowered)
    }
}
