//! Checks what the IR's types promise in their comments, as far as that does not depend on the values.

use super::{
    Access, Array, ArrayId, BinOp, Check, Divergence, Expr, For, Id, Kernel, Label, Region, Stmt, Storage, Ty, UnOp,
    Var, typing, visit::Effects,
};
use std::collections::BTreeSet;

/// How far a region has come, which decides what it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// From a front end or `simplify`.
    Source,
    /// Checks carry their position, and loop bounds do not change.
    Model,
    /// Loops have been rearranged, and copies of a piece of code may stand side by side.
    Schedule,
    /// The host's code for one device, with its kernels in it. Checks have become `Fail`s.
    Program,
}

type Verified = std::result::Result<(), String>;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

/// The error is one line, which names the first broken rule and the statement or array that breaks it.
pub fn verify(region: &Region, form: Form) -> Verified {
    let mut verifier = Verifier {
        region,
        form,
        mutable: Effects::of(&region.body).assigned,
        declared: vec![false; region.var_names.len()],
        visible: vec![None; region.var_names.len()],
        vars: Vec::new(),
        arrays: Vec::new(),
        labels: Vec::new(),
        kernel: None,
        lanes: None,
    };
    region.inputs.iter().try_for_each(|&var| verifier.declare(var, Role::Fixed("an input")))?;
    for (id, array) in region.arrays.iter().enumerate() {
        verifier.array(array).map_err(|fault| format!("{fault}, in the layout of a{id}"))?;
    }
    region.body.iter().try_for_each(|stmt| verifier.stmt(stmt))?;
    for &var in &region.outputs {
        require!(verifier.binding(var).is_ok_and(|it| it.role == Role::Let), "the output {var} has no top-level `let`");
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Let,
    /// What it is, that it cannot be assigned.
    Fixed(&'static str),
}

#[derive(Clone, Copy)]
struct Declared {
    ty: Ty,
    role: Role,
    in_kernel: bool,
    in_lanes: bool,
}

struct Verifier<'a> {
    region: &'a Region,
    form: Form,
    mutable: BTreeSet<Var>,
    /// These two are by each variable's number.
    declared: Vec<bool>,
    visible: Vec<Option<Declared>>,
    /// These three are what is in scope, outermost first. An array comes with whether a kernel declares it.
    vars: Vec<Var>,
    arrays: Vec<(ArrayId, bool)>,
    labels: Vec<Label>,
    kernel: Option<&'a Kernel>,
    lanes: Option<Divergence>,
}

impl<'a> Verifier<'a> {
    fn array(&self, array: &Array) -> Verified {
        for expr in array.layout() {
            require!(expr.ty() == Ty::U64 && !expr.loads(), "a length, stride or offset is no u64 or has a load");
            // Later stages also use what they derive from the inputs, which is checked where the array is used.
            if self.form == Form::Source {
                self.expr(expr)?;
            }
        }
        match &array.storage {
            Storage::Buffer(buffer) => require!(buffer.0 < self.region.buffers, "there is no buffer {}", buffer.0),
            storage => {
                let lens = array.dims.iter().map(|dim| dim.len.clone()).collect();
                let dense = Array::dense("", array.ty, Storage::Local, lens);
                require!(dense.layout().eq(array.layout()), "only an array in a buffer may have gaps or an offset");
                let is_early = matches!(storage, Storage::Local | Storage::Table(_));
                require!(is_early || self.form >= Form::Schedule, "only the back end has scratch memory and tiles");
            }
        }
        if let Storage::Table(entries) = &array.storage {
            require!(array.count().as_int() == Some(entries.len() as i128), "the table has another length");
            require!(entries.iter().all(|&bits| bits <= array.ty.mask()), "an entry is no {}", array.ty.name());
        }
        Ok(())
    }

    fn declare(&mut self, var: Var, role: Role) -> Verified {
        let id = var.id as usize;
        require!(id < self.declared.len(), "{var} is beyond the region's variables");
        let again = std::mem::replace(&mut self.declared[id], true) && self.form < Form::Schedule;
        require!(!again && self.visible[id].is_none(), "{var} is declared twice");
        let (in_kernel, in_lanes) = (self.kernel.is_some(), self.lanes.is_some());
        self.visible[id] = Some(Declared { ty: var.ty, role, in_kernel, in_lanes });
        self.vars.push(var);
        Ok(())
    }

    fn binding(&self, var: Var) -> std::result::Result<Declared, String> {
        let binding = self.visible.get(var.id as usize).copied().flatten();
        let binding = binding.ok_or_else(|| format!("{var} is not in scope"))?;
        require!(binding.ty == var.ty, "{var} is declared as {} and used as {}", binding.ty.name(), var.ty.name());
        Ok(binding)
    }

    fn array_named(&self, id: ArrayId) -> std::result::Result<&'a Array, String> {
        self.region.arrays.get(id.0 as usize).ok_or_else(|| format!("there is no array a{}", id.0))
    }

    fn expr(&self, expr: &Expr) -> Verified {
        expr.children().iter().try_for_each(|child| self.expr(child))?;
        typing::fault(expr).map_or(Ok(()), Err)?;
        match expr {
            Expr::Var(var) => self.binding(*var).map(drop),
            Expr::Load(access) => self.element(access),
            Expr::Unary(op, _) if op.is_of_machine() => {
                require!(self.form >= Form::Schedule, "only the back end has {op:?}");
                let is_allowed = match op {
                    UnOp::Threads | UnOp::Cached | UnOp::Pieces => self.kernel.is_none(),
                    UnOp::Ahead(_) | UnOp::Shifted(_) | UnOp::Field(..) => self.lanes.is_some(),
                    UnOp::Address => true,
                    _ => self.kernel.is_some(),
                };
                require!(is_allowed, "{op:?} means nothing here");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn typed(&self, expr: &Expr, ty: Ty) -> Verified {
        self.expr(expr)?;
        require!(expr.ty() == ty, "expected {}, found {}", ty.name(), expr.ty().name());
        Ok(())
    }

    /// All of an access but its subscripts' own rules.
    fn element(&self, access: &Access) -> Verified {
        let (array, id) = (self.array_named(access.array)?, access.array.0);
        require!(access.ty == array.ty, "a{id} holds {} and is used as {}", array.ty.name(), access.ty.name());
        require!(access.index.len() == array.dims.len(), "a{id} has rank {}", array.dims.len());
        let allocation = self.arrays.iter().find(|(allocated, _)| *allocated == access.array);
        let is_there = match array.storage {
            Storage::Buffer(_) | Storage::Table(_) => true,
            Storage::Scratch { .. } => allocation.is_some(),
            Storage::Local | Storage::Tile => allocation == Some(&(access.array, self.kernel.is_some())),
        };
        require!(is_there, "a{id} is not in scope");
        if self.form == Form::Source { Ok(()) } else { self.layout(array) }
    }

    fn layout(&self, array: &Array) -> Verified {
        array.layout().try_for_each(|expr| self.expr(expr))?;
        let changes = array.layout().any(|expr| expr.uses(&|var| self.mutable.contains(&var)));
        require!(!changes, "an array's layout depends on a variable that is assigned");
        Ok(())
    }

    fn store(&self, access: &Access, value: &Expr) -> Verified {
        access.index.iter().try_for_each(|subscript| self.typed(subscript, Ty::U64))?;
        self.element(access)?;
        require!(!matches!(self.region.array(access.array).storage, Storage::Table(_)), "a table is read-only");
        self.typed(value, access.ty)
    }

    fn stmt(&mut self, stmt: &'a Stmt) -> Verified {
        let (vars, arrays) = (self.vars.len(), self.arrays.len());
        let (labels, kernel) = (self.labels.clone(), self.kernel);
        self.enter(stmt).map_err(|fault| format!("{fault}, in `{}`", self.region.headline(stmt)))?;
        for block in stmt.blocks() {
            block.iter().try_for_each(|inner| self.stmt(inner))?;
            self.vars.drain(vars..).for_each(|var| self.visible[var.id as usize] = None);
            self.arrays.truncate(arrays);
        }
        (self.labels, self.kernel) = (labels, kernel);
        self.lanes.take_if(|_| matches!(stmt, Stmt::Lanes(..)));
        Ok(())
    }

    /// Checks `stmt` itself, and brings into scope what it declares.
    fn enter(&mut self, stmt: &'a Stmt) -> Verified {
        let is_allowed = match stmt {
            Stmt::Check(_) => self.form < Form::Program && (self.form > Form::Source || !stmt.is_poll()),
            Stmt::Unit(_) => self.form == Form::Schedule,
            Stmt::Launch(_) | Stmt::Ready(..) => self.form == Form::Program && self.kernel.is_none(),
            Stmt::Lanes(..) => self.kernel.is_some() && self.lanes.is_none(),
            Stmt::Fail(..)
            | Stmt::Teams(..)
            | Stmt::Barrier
            | Stmt::Update(..)
            | Stmt::Copy(..)
            | Stmt::Prefetch(_) => self.kernel.is_some(),
            _ => true,
        };
        require!(is_allowed, "this statement has no place here in the form {:?}", self.form);
        match stmt {
            Stmt::Let(var, value) => self.typed(value, var.ty).and_then(|()| self.declare(*var, Role::Let))?,
            Stmt::Assign(var, value, _) => self.assign(*var, value)?,
            Stmt::Alloc(array) => self.alloc(*array)?,
            Stmt::Store(access, value) => self.store(access, value)?,
            Stmt::If(cond, ..) => self.typed(cond, Ty::Bool)?,
            Stmt::Ready(_, ends) => ends.iter().try_for_each(|end| self.typed(end, Ty::I64))?,
            Stmt::Teams(size, _) => self.typed(size, Ty::I64)?,
            Stmt::Prefetch(address) => self.typed(address, Ty::U64)?,
            Stmt::For(l) => self.counted(l)?,
            Stmt::Scope(label, _) => {
                require!(label.0 < self.region.labels, "the label is beyond the region's");
                require!(!self.labels.contains(label), "a scope around this one has the same label");
                self.labels.push(*label);
            }
            Stmt::Break(label, _) => require!(self.labels.contains(label), "no scope around this has the label"),
            Stmt::Check(check) => self.check(check)?,
            Stmt::Fail(_, words) => self.words(words)?,
            Stmt::Lanes(lane, count, body) => {
                require!(lane.ty == Ty::I64 && (1..=64).contains(count), "an i64 numbers from 1 to 64 lanes");
                self.lanes = Some(Divergence::of_lanes(body, *lane));
                self.declare(*lane, Role::Fixed("a lane's number"))?;
            }
            Stmt::Update(op, access, value) => {
                let keeps_type = !op.is_comparison() && op.overflow_of().is_none();
                require!(keeps_type && BinOp::takes(*op, access.ty), "{op:?} does not update {}", access.ty.name());
                self.store(access, value)?;
            }
            Stmt::Copy(to, from) => self.copy(to, from)?,
            Stmt::Launch(kernel) => self.launch(kernel)?,
            Stmt::Loop(..) | Stmt::Unit(_) | Stmt::Barrier => {}
        }
        Ok(())
    }

    fn assign(&self, var: Var, value: &Expr) -> Verified {
        let binding = self.binding(var)?;
        if let Role::Fixed(what) = binding.role {
            return Err(format!("{var} is {what}, and is assigned"));
        }
        require!(binding.in_kernel == self.kernel.is_some(), "a kernel assigns the host's {var}");
        let differs = self.lanes.as_ref().is_some_and(|lanes| lanes.varies(value));
        require!(binding.in_lanes || !differs, "{var} is shared by the lanes, and is given different values");
        self.typed(value, var.ty)
    }

    fn alloc(&mut self, id: ArrayId) -> Verified {
        let array = self.array_named(id)?;
        let is_allowed = match array.storage {
            Storage::Buffer(_) | Storage::Table(_) => false,
            Storage::Scratch { .. } => self.kernel.is_none(),
            Storage::Local | Storage::Tile => self.kernel.is_some() || self.form < Form::Program,
        };
        require!(is_allowed, "an array with this storage is not allocated here");
        require!(self.arrays.iter().all(|(allocated, _)| *allocated != id), "a{} is allocated twice", id.0);
        self.arrays.push((id, self.kernel.is_some()));
        self.layout(array)
    }

    fn counted(&mut self, l: &For) -> Verified {
        require!(l.var.ty.is_int() && l.var.ty.bits() <= 64, "a loop counts in an integer of at most 64 bits");
        [&l.start, &l.end, &l.step].into_iter().try_for_each(|bound| self.typed(bound, l.var.ty))?;
        require!(l.step.as_int().is_none_or(|step| step > 0), "the step is not positive");
        require!(l.step.as_int() == Some(1) || self.form >= Form::Schedule, "only the back end has steps other than 1");
        let changes = |bound: &Expr| bound.loads() || bound.uses(&|var| self.mutable.contains(&var));
        require!(self.form != Form::Model || !(changes(&l.start) || changes(&l.end)), "a bound may change");
        self.declare(l.var, Role::Fixed("a loop's variable"))
    }

    fn check(&self, check: &Check) -> Verified {
        self.typed(&check.cond, Ty::Bool)?;
        if self.form > Form::Source {
            return self.words(&check.args);
        }
        require!(check.args.len() <= Check::MAX_ARGS, "a check has at most {} arguments", Check::MAX_ARGS);
        require!(check.args.iter().all(|arg| arg.ty().bits() <= 64), "an argument has more than 64 bits");
        check.args.iter().try_for_each(|arg| self.expr(arg))
    }

    fn words(&self, words: &[Expr]) -> Verified {
        require!(words.len() > Check::MAX_ARGS, "the position in source order is missing");
        words.iter().try_for_each(|word| self.typed(word, Ty::I64))
    }

    fn copy(&self, to: &Access, from: &Expr) -> Verified {
        self.store(to, from)?;
        let storage = |access: &Access| &self.region.array(access.array).storage;
        let in_memory = |access| storage(access).is_main_memory();
        let fits = matches!(from, Expr::Load(from) if in_memory(from) && matches!(from.ty.bytes(), 4 | 8));
        require!(fits && *storage(to) == Storage::Tile, "a copy takes 4 or 8 bytes from main memory to a tile");
        Ok(())
    }

    fn launch(&mut self, kernel: &'a Kernel) -> Verified {
        kernel.grid.iter().chain(&kernel.block).try_for_each(|side| self.typed(side, Ty::I64))?;
        self.typed(&kernel.work, Ty::F64)?;
        (self.kernel, self.labels) = (Some(kernel), Vec::new());
        for &(var, id) in &kernel.ids {
            let has_no_axis = matches!(id, Id::Thread(3..) | Id::Block(3..) | Id::BlockSize(3..) | Id::GridSize(3..));
            require!(var.ty == Ty::I64 && !has_no_axis, "an id is an i64 along one of three axes");
            self.declare(var, Role::Fixed("a kernel's id"))?;
        }
        Ok(())
    }
}
