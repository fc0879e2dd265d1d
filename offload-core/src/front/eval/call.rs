//! Inlining functions and closures, and evaluating constants.

use std::rc::Rc;

use super::value::{Callable, CellId, Place, Value, tag};
use super::{Evaluator, Frame, Result, Stop};
use crate::front::boundary::Loops;
use crate::front::program::{Program, Role};
use crate::front::tree::{Body, Closure, Kind, Node, Pattern};
use crate::front::types::{Instance, Mutability, Type};
use crate::ir::{Expr, Hints, Operators};

/// How deep, and how often, a function may be inlined into one call of itself.
const MAX_RECURSION: usize = 12;
const MAX_COPIES: usize = 40;

/// The value of a body that has no parameters.
pub fn constant(program: &Program, body: &Rc<Body>) -> std::result::Result<Value, String> {
    let mut evaluator = Evaluator::new(program, body.clone(), None);
    match evaluator.eval(&body.value).and_then(|value| evaluator.settle(&value, 0)) {
        Ok(value) => Ok(value),
        Err(Stop::Unsupported(why)) => Err(why.reason.clone()),
        Err(_) => Err("its evaluation panics".into()),
    }
}

impl Evaluator<'_> {
    pub(super) fn constant(&mut self, instance: Instance) -> Result<Value> {
        let instance = self.program.resolve(instance).map_err(|reason| self.unsupported(reason))?;
        if self.program.is_generic(&instance) {
            return self.call_function(instance, Vec::new());
        }
        self.program.constant(&instance).map_err(|reason| {
            self.unsupported(format!(
                "the value of `{}` is not known: {reason}",
                self.program.source.name(instance.item)
            ))
        })
    }

    pub(super) fn closure(&mut self, closure: &Rc<Closure>) -> Result<Value> {
        let mut locals = Vec::new();
        for &local in &closure.captured {
            let mut cell = self.cell_of(local)?;
            if closure.moves {
                let (value, name) = (self.read(&Place::Cell(cell, Vec::new()))?, self.cells[cell.0].name.clone());
                cell = self.new_cell(&name, value);
            }
            locals.push((local, cell));
        }
        let Frame { body, targets, calls, is_users, loops, .. } = &self.frame;
        let (body, targets, calls, locals) =
            (body.clone(), targets.clone(), calls.clone(), locals.into_iter().collect());
        let frame = Frame { body, locals, targets, calls, is_users: *is_users, loops: *loops };
        Ok(Value::Callable(Rc::new(Callable::Closure(closure.clone(), frame))))
    }

    /// The variables that a closure has captured.
    pub(super) fn cells_of(&self, callable: &Callable) -> impl Iterator<Item = CellId> + use<> {
        let cells: Vec<_> = match callable {
            Callable::Closure(_, frame) => frame.locals.values().copied().collect(),
            _ => Vec::new(),
        };
        cells.into_iter()
    }

    pub(super) fn eval_call(&mut self, node: &Node, callee: &Node, args: &[Node]) -> Result<Value> {
        if let (Kind::Constructor(Some(1)), [error]) = (&callee.kind, args)
            && self.program.is_library_type(&self.type_of(node), "Result")
        {
            return self.error(error);
        }
        let function = self.eval(callee)?;
        let advances = matches!(callee.kind, Kind::Function(item, _) if self.program.role(item) == Role::Advances);
        let args = match args {
            [receiver, rest @ ..] if advances => {
                let place = self.place(receiver, Mutability::Unique)?;
                let args = [vec![self.read(&place)?], self.eval_all(rest)?].concat();
                let spent = self.explain("this iterator is used again after a search that has advanced it");
                self.write(&place, Value::Opaque(Rc::new(spent)))?;
                args
            }
            _ => self.eval_all(args)?,
        };
        self.call_from(&function, args, Some(node))
    }

    /// Whether a call changes nothing that the function has captured.
    pub(super) fn is_pure(&mut self, function: &Value) -> Result<bool> {
        match function {
            Value::Ref(_, place) => self.read(place).and_then(|target| self.is_pure(&target)),
            _ => Ok(!function.contains(&|part| {
                matches!(part, Value::Callable(it) if matches!(&**it, Callable::Closure(closure, _) if !closure.pure))
            })),
        }
    }

    pub(super) fn call(&mut self, function: &Value, args: Vec<Value>) -> Result<Value> {
        self.call_from(function, args, None)
    }

    /// Calls the one at this position among the choices from `first` on.
    fn call_chosen(&mut self, (position, choices): (&Expr, &[Value]), first: usize, args: &[Value]) -> Result<Value> {
        let is_it = if first + 1 < choices.len() { position.equals(tag(first)) } else { Expr::TRUE };
        let others = |this: &mut Self| this.call_chosen((position, choices), first + 1, args);
        self.branch(is_it, |this| this.call(&choices[first], args.to_vec()), others)
    }

    /// `call` is the expression, if the function is called by one of its own.
    fn call_from(&mut self, function: &Value, args: Vec<Value>, call: Option<&Node>) -> Result<Value> {
        let callable = match function {
            Value::Callable(callable) => callable,
            Value::Ref(_, place) => return self.read(place).and_then(|target| self.call(&target, args)),
            Value::Enum(position, choices) => return self.call_chosen((position, choices), 0, &args),
            other => return Err(self.misuse(other)),
        };
        match &**callable {
            Callable::Function(instance) => self.call_at(instance.clone(), args, call),
            Callable::Constructor(variant) => Ok(Value::compound(*variant, args)),
            Callable::Closure(closure, frame) => {
                // The hints of a loop are not for the loops in its iterator's closures.
                let hints = frame.is_users.then(|| std::mem::take(&mut self.pending_hints));
                let result = self.enter(frame.clone(), &closure.params, args, &closure.body);
                self.pending_hints = hints.unwrap_or(self.pending_hints);
                result
            }
        }
    }

    pub(super) fn enter(&mut self, frame: Frame, params: &[Pattern], args: Vec<Value>, body: &Node) -> Result<Value> {
        if params.len() != args.len() {
            return Err(self.unsupported("this call has the wrong number of arguments"));
        }
        let caller = std::mem::replace(&mut self.frame, frame);
        let bound = params.iter().zip(args).try_for_each(|(pattern, arg)| self.bind_value(pattern, arg));
        let result = bound.and_then(|()| self.eval(body));
        self.frame = caller;
        result
    }

    fn call_function(&mut self, instance: Instance, args: Vec<Value>) -> Result<Value> {
        self.call_at(instance, args, None)
    }

    fn call_at(&mut self, instance: Instance, args: Vec<Value>, call: Option<&Node>) -> Result<Value> {
        let instance = self.program.resolve(instance).map_err(|reason| self.unsupported(reason))?;
        let role = self.program.role(instance.item);
        let loops = match role {
            Role::Intrinsic(intrinsic) => return self.intrinsic(intrinsic, &instance, args),
            Role::Users => Loops::Written,
            Role::Copies => Loops::Copies,
            // Those of `powi` and its like are no loops to the user.
            Role::Library if !args.is_empty() && args.iter().all(|arg| matches!(arg, Value::Scalar(_))) => Loops::None,
            Role::Library | Role::Advances => self.frame.loops,
        };
        let body = self.program.body(&instance).map_err(|reason| self.unsupported(reason))?;
        let ((locals, targets), calls) = (Default::default(), self.frame.calls.clone());
        let mut frame = Frame { body: body.clone(), locals, targets, calls, is_users: role == Role::Users, loops };
        if !frame.is_users || self.is_constant() {
            return self.enter(frame, &body.params, args, &body.value);
        }
        let name = self.program.describe_function(instance.item);
        let is_annotated = self.program.declaration(instance.item).is_ok_and(|it| it.has_attribute("offload"));
        let its_own = self.explain(format!("`{name}` has an `#[offload]` of its own"));
        Rc::make_mut(&mut frame.calls).push(name);
        match self.inline(instance, frame, args, call) {
            Err(Stop::Unsupported(why)) if is_annotated && !its_own.in_loop && why.variable.is_none() => {
                Err(Stop::Unsupported(Rc::new(its_own)))
            }
            other => other,
        }
    }

    /// Calls a function of the user's.
    fn inline(&mut self, instance: Instance, frame: Frame, args: Vec<Value>, call: Option<&Node>) -> Result<Value> {
        let body = frame.body.clone();
        if self.lessons.recursive.contains(&instance) {
            return self
                .call_again(&instance, &args, call)
                .unwrap_or_else(|| self.call_recursive(instance, frame, args));
        }
        let depth = self.inlining.iter().filter(|(open, _)| *open == instance).count();
        if let Some((_, copies)) = self.inlining.iter_mut().find(|(open, _)| *open == instance) {
            *copies += 1;
            if depth >= MAX_RECURSION || *copies >= MAX_COPIES {
                return Err(Stop::Recursive(instance));
            }
        }
        self.inlining.push((instance, 0));
        let result = self.enter(frame, &body.params, args, &body.value);
        self.inlining.pop();
        result
    }

    /// Calls a method of one of std's traits, given `Self` and the trait's arguments.
    pub(super) fn call_trait(&mut self, method: (&str, &str), types: Vec<Type>, args: Vec<Value>) -> Result<Value> {
        let item = self.program.library_member(method.0, method.1).ok_or_else(|| self.misuse(&Value::Unset))?;
        self.call_function(Instance { item, args: types }, args)
    }

    /// Calls a function of the library.
    pub(super) fn call_library(&mut self, name: &str, types: Vec<Type>, args: Vec<Value>) -> Result<Value> {
        let item =
            self.program.library_function(name).ok_or_else(|| self.unsupported(format!("kernels have no `{name}`")))?;
        self.call_function(Instance { item, args: types }, args)
    }

    pub(super) fn call_math(&mut self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let args = args.into_iter().map(|arg| Value::Scalar(self.builder.bind(arg))).collect();
        self.call_library(name, Vec::new(), args).and_then(|result| self.scalar(&result))
    }

    pub(super) fn eval_for(&mut self, drive: &Node, args: &[Node], hints: Hints) -> Result<Value> {
        let (drive, args) = (self.eval(drive)?, self.eval_all(args)?);
        // A loop of the library's carries out one of the user's, whose hints still wait.
        if !self.frame.is_users {
            return self.call(&drive, args);
        }
        let outer = std::mem::replace(&mut self.pending_hints, hints);
        let result = self.call(&drive, args);
        self.pending_hints = outer;
        result
    }
}
