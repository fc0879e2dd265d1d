//! Strings the kernels together. A variable that passes from one to another, or to the host, lives in a cell of
//! device memory, so that the host need not wait unless it wants the value itself.

use super::checks::{RECORD_SITE, RECORD_WORDS};
use super::locals::{place_locals, with_locals};
use super::polls::lower_polls;
use super::rounds::is_parallel_loop;
use super::safety::cannot_fail;
use super::{Program, checks, launch};
use crate::access::flow::{can_abandon, contain};
use crate::cpu::lanes::vectorise_within;
use crate::gpu::blocks::gpu_serial;
use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, Kernel, Label, Operators, Origin, Stmt, Storage, Ty, Var, visit};
use crate::machine::Device;
use crate::plan::Context;
use crate::schedule::Step;
use crate::transform::vectorise::records::with_records;
use crate::{schedule, simplify};
use std::collections::{BTreeMap, BTreeSet};

pub fn connect(mut cx: Context, steps: Vec<Step>) -> Program {
    let mut wanted: BTreeSet<Var> = cx.model.region.outputs.iter().copied().collect();
    let mut checks = false;
    schedule::each(&steps, &mut |step| {
        let code = match step {
            Step::Host(stmt) | Step::Repeat(stmt, _) => vec![stmt.clone()],
            Step::If(cond, ..) => vec![Stmt::when(cond.clone(), Vec::new())],
            Step::Serial(code) => code.clone(),
            Step::Nest(nest) => nest.loops(),
            _ => return,
        };
        wanted.extend(visit::free(&code));
        checks |= visit::any(&code, &Stmt::is_check);
    });
    let words = Expr::index((RECORD_WORDS + cx.model.check_words) as i64);
    let record = checks.then(|| cx.temporary(Ty::I64, Storage::Scratch { zeroed: true }, [words]));
    let exit = cx.new_label();
    let mut body = cx.model.prologue.clone();
    let may_fail = if checks && cx.device == Device::Gpu { !cannot_fail(cx.model, &mut body) } else { Expr::TRUE };
    let mut linker = Linker {
        cx,
        wanted,
        cells: BTreeMap::new(),
        waiting: Vec::new(),
        record,
        may_fail,
        exit,
        latch: None,
        is_endless: false,
    };

    let mut code = linker.steps(steps, true);
    let mut outputs = Vec::new();
    for var in linker.cx.model.region.outputs.clone() {
        let output = linker.cx.declare(&mut body, Expr::Const(var.ty, 0));
        let mut fetch = vec![Stmt::set(output, var.into())];
        code.extend(linker.fetch(&mut fetch));
        code.extend(fetch);
        outputs.push(output);
    }
    let Linker { mut cx, latch, may_fail, .. } = linker;
    each_kernel(&mut code, &mut |kernel| {
        if let Some(record) = record {
            kernel.body = lower_polls(&mut cx, std::mem::take(&mut kernel.body), record);
        }
        kernel.body = checks::lower(&mut cx.model.region, std::mem::take(&mut kernel.body));
        if let Some(latch) = latch.filter(|latch| !Effects::of(&kernel.body).stored.contains(latch)) {
            kernel.body = vec![Stmt::when(cx.load(latch, []).equals(0), std::mem::take(&mut kernel.body))];
        }
    });
    let scratch = cx.scratch_in(&code).into_iter().filter(|&array| Some(array) != record);
    body.extend(scratch.chain(record).map(Stmt::Alloc));
    body.push(Stmt::Scope(exit, code));
    Program { body, outputs, record, may_fail, report: cx.report }
}

fn each_kernel(host: &mut [Stmt], f: &mut dyn FnMut(&mut Kernel)) {
    visit::each_mut(host, &mut |stmt| {
        if let Stmt::Launch(kernel) = stmt {
            f(kernel);
        }
    });
}

struct Linker<'a> {
    cx: Context<'a>,
    /// The variables that some step takes from another.
    wanted: BTreeSet<Var>,
    cells: BTreeMap<Var, ArrayId>,
    /// Declarations whose values the host knows, such as `let mut sum = 0`. No kernel is launched just for them.
    waiting: Block,
    record: Option<ArrayId>,
    may_fail: Expr,
    exit: Label,
    /// On a GPU, a cell that tells the kernels after a `Stop` that they are not to run, so that the host need not wait to see.
    latch: Option<ArrayId>,
    /// Whether the host is within a loop that only a failure might end.
    is_endless: bool,
}

impl Linker<'_> {
    fn steps(&mut self, steps: Vec<Step>, outermost: bool) -> Block {
        let mut out = Vec::new();
        for step in steps {
            if matches!(step, Step::Repeat(..) | Step::Scope(..) | Step::If(..)) && !self.waiting.is_empty() {
                self.serial(Vec::new(), &mut out);
            }
            let mut stmt = match step {
                Step::Host(stmt) => place_locals(&mut self.cx, vec![stmt]).remove(0),
                Step::Repeat(mut head, inner) => {
                    let around = self.is_endless;
                    self.is_endless |= head.is_unbounded();
                    *head.blocks_mut().remove(0) = self.steps(inner, false);
                    self.is_endless = around;
                    head
                }
                Step::Scope(label, inner) => Stmt::Scope(label, self.steps(inner, false)),
                Step::If(cond, yes, no) => Stmt::If(cond, self.steps(yes, false), self.steps(no, false)),
                Step::Nest(nest) => {
                    let mut code = launch(&mut self.cx, &nest);
                    each_kernel(std::slice::from_mut(&mut code), &mut |kernel| kernel.origin = nest.origin);
                    code
                }
                Step::Serial(code) => {
                    let on_device = |var| self.cx.on_device.contains(&var);
                    let known =
                        |s: &Stmt| matches!(s, Stmt::Let(_, value) if !value.loads() && !value.uses(&on_device));
                    if code.iter().all(known) {
                        self.waiting.extend(code)
                    } else {
                        self.serial(code, &mut out)
                    }
                    continue;
                }
                Step::Stop => {
                    out.extend(self.stop());
                    continue;
                }
                _ => unreachable!("the device has expanded its own steps"),
            };
            self.supply(&mut stmt, &mut out);
            out.push(stmt);
        }
        if !outermost {
            self.waiting.clear();
        }
        out
    }

    /// Gives the kernels in `stmt` the variables that they still lack, and appends to `out` what the host lacks.
    fn supply(&mut self, stmt: &mut Stmt, out: &mut Block) {
        let (host, mut bodies) = (std::slice::from_mut(stmt), Vec::new());
        each_kernel(host, &mut |kernel| bodies.push(std::mem::take(&mut kernel.body)));
        out.extend(self.fetch(host));
        let mut bodies = bodies.into_iter();
        each_kernel(host, &mut |kernel| {
            kernel.body = bodies.next().expect("the same kernels");
            kernel.body.splice(0..0, self.loads(&kernel.body));
        });
    }

    fn cell(&mut self, var: Var) -> ArrayId {
        *self.cells.entry(var).or_insert_with(|| self.cx.scratch(var.ty, []))
    }

    /// Declares the device's variables that `code` takes from outside.
    fn loads(&mut self, code: &[Stmt]) -> Block {
        let lacking: Vec<Var> = visit::free(code).into_iter().filter(|var| self.cx.on_device.contains(var)).collect();
        let load = |var: Var| match self.waiting.iter().find(|stmt| stmt.declares() == Some(var)) {
            Some(declaration) => declaration.clone(),
            None => {
                let cell = self.cell(var);
                Stmt::Let(var, self.cx.load(cell, []))
            }
        };
        lacking.into_iter().map(load).collect()
    }

    /// Like `loads` for the host, which stops instead if a check has failed, since the cell may not be set.
    /// The host may fetch a variable many times, so `code` is given copies.
    fn fetch(&mut self, code: &mut [Stmt]) -> Block {
        let mut loads = self.loads(code);
        if !loads.is_empty() {
            let copies = visit::fresh_names(&mut self.cx, &loads);
            [&mut loads[..], code].into_iter().for_each(|block| visit::rename(block, &copies));
        }
        let waits = loads.iter().any(|stmt| stmt.exprs()[0].loads());
        self.stop_if_failed().filter(|_| waits).into_iter().chain(loads).collect()
    }

    /// Keeps all later kernels from running if a check has failed.
    fn stop(&mut self) -> Option<Stmt> {
        if self.cx.device != Device::Gpu || self.is_endless {
            return self.stop_if_failed();
        }
        let site = self.cx.load(self.record?, [Expr::index(RECORD_SITE as i64)]);
        let latch =
            *self.latch.get_or_insert_with(|| self.cx.temporary(Ty::I64, Storage::Scratch { zeroed: true }, []));
        let kernel = Kernel { parallel: false, body: vec![self.cx.store(latch, [], site)], ..Kernel::empty() };
        Some(Stmt::when(self.may_fail.clone(), vec![Stmt::Launch(kernel.into())]))
    }

    fn stop_if_failed(&self) -> Option<Stmt> {
        let failed = self.cx.load(self.record?, [Expr::index(RECORD_SITE as i64)]).above(0);
        Some(Stmt::when(
            self.may_fail.clone(),
            vec![Stmt::when(failed, vec![Stmt::Break(self.exit, Origin::default())])],
        ))
    }

    fn serial(&mut self, code: Block, out: &mut Block) {
        let mut code = [std::mem::take(&mut self.waiting), code].concat();
        let effects = Effects::of(&code);
        let results = effects.declared.union(&effects.assigned).copied();
        let results: Vec<Var> =
            results.filter(|var| self.cx.on_device.contains(var) && self.wanted.contains(var)).collect();
        code.splice(0..0, self.loads(&code));
        for var in results {
            let cell = self.cell(var);
            code.push(self.cx.store(cell, [], var.into()));
        }
        let code = simplify::prune(code, &[]);
        if code.is_empty() {
            return;
        }
        // Later steps may rely on these checks.
        let stop = can_abandon(&code).then(|| self.stop()).flatten();
        let kernel = serial_kernel(&mut self.cx, contain(code));
        out.extend(with_locals(&mut self.cx, kernel));
        out.extend(stop);
    }
}

fn serial_kernel(cx: &mut Context, body: Block) -> Kernel {
    let (parallel, mut origin) = (visit::any(&body, &|stmt| is_parallel_loop(cx, stmt)), None);
    visit::each(&body, &mut |stmt| origin = origin.or_else(|| stmt.origin()));
    let kernel = Kernel { parallel, body, origin: origin.unwrap_or_default(), ..Kernel::empty() };
    match cx.device {
        Device::Cpu(simd) => {
            let body = with_records(cx, kernel.body);
            Kernel { body: vectorise_within(cx, body, simd), ..kernel }
        }
        Device::Gpu => gpu_serial(cx, kernel),
    }
}
