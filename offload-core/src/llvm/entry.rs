//! The functions that the runtime calls, and the services that they call back.

use super::Target;
use super::kernel::{Kernels, from_bits, to_bits, working_memory};
use super::lower::{Base, Lowering};
use super::text::Module;
use crate::abi::{self, Host, NO_MEMORY};
use crate::ir::BufferId;
use crate::ir::{ArrayId, Check, Expr, Operators, Origin, Stmt, Storage, Ty, UnOp};
use crate::machine::Device;
use crate::program::{Forecast, Program, RECORD_SITE, RECORD_WORDS};
use std::mem::offset_of;

const SLOT: usize = size_of::<u128>();

/// The most bytes of an array that CPU kernels share on their caller's stack, which saves an allocation.
const STACK_BYTES: i128 = 2048;

fn head(name: &str) -> String {
    format!("i32 @{name}(i32 %mode, ptr noalias %slots, ptr %context) #0")
}

/// The function for `Mode::ESTIMATE`.
pub fn forecast(module: &mut Module, target: Target, forecast: &Forecast, name: &str) {
    let mut this = Lowering::for_host(module, target, &forecast.body);
    this.statements(&forecast.body);
    let least = this.field("%context", offset_of!(abi::Estimate, work), Ty::F64);
    let (work, end) = (this.atom(&forecast.work), this.out.new_block());
    let wanted = this.out.eval(&!work.below(least));
    this.out.require(&wanted, end, None);
    for (offset, figure) in [
        (offset_of!(abi::Estimate, work), &forecast.work),
        (offset_of!(abi::Estimate, serial_work), &forecast.serial_work),
        (offset_of!(abi::Estimate, launches), &forecast.launches),
        (offset_of!(abi::Estimate, span), &forecast.span),
        (offset_of!(abi::Estimate, vector_work), &forecast.vector_work),
        (offset_of!(abi::Estimate, double_work), &forecast.double_work),
        (offset_of!(abi::Estimate, is_guess), &Expr::index(forecast.is_guess.into())),
        (offset_of!(abi::Estimate, is_reordered), &Expr::index(forecast.is_reordered.into())),
        (offset_of!(abi::Estimate, is_learnt), &Expr::index(1)),
        (offset_of!(abi::Estimate, pieces), &forecast.pieces),
    ] {
        let figure = this.atom(figure);
        this.set_field("%context", offset, &figure);
    }
    let (holds, address) =
        (this.atom(&forecast.guard), this.field("%context", offset_of!(abi::Estimate, footprints), Ty::U64));
    this.when(&(&holds & (&address).above(0)), None, |this| {
        let list = this.pointer(&address);
        for (buffer, footprint) in forecast.footprints.iter().enumerate() {
            for (offset, ends) in [
                (offset_of!(abi::Footprint, needed), &footprint.needed),
                (offset_of!(abi::Footprint, written), &footprint.written),
                (offset_of!(abi::Footprint, certain), &footprint.certain),
                (offset_of!(abi::Footprint, solid), &footprint.solid),
            ] {
                let ends = ends.each_ref().map(|end| this.atom(&end.max(0)));
                this.set_words(&list, buffer * size_of::<abi::Footprint>() + offset, &ends);
            }
        }
    });
    let status = this.out.eval(&(!holds).cast(Ty::U32));
    this.out.line(&format!("ret {}", this.out.typed(&status)));
    this.out.start(end);
    this.finish(Expr::int(Ty::U32, 1), name);
}

/// The function that runs `program`. Returns its kernels.
pub fn run(module: &mut Module, target: Target, program: &Program, name: &str) -> Kernels {
    let mut this = Lowering::for_host(module, target, &program.body);
    let buffers = this.field("%context", offset_of!(Host, buffers), Ty::U64);
    let buffers = this.pointer(&buffers);
    for (id, array) in target.region.arrays.iter().enumerate() {
        if let Storage::Buffer(buffer) = array.storage {
            let address = this.field(&buffers, 8 * buffer.0 as usize, Ty::U64) + this.atom(&array.offset);
            let pointer = this.pointer(&address);
            this.locate(ArrayId(id as u32), pointer, "ptr", false);
        }
    }
    let (setup, code) = program.body.split_at(program.body.len() - 1);
    this.statements(setup);
    if target.device != Device::Gpu {
        let is_known = |var| target.region.inputs.contains(&var) || setup.iter().any(|it| it.declares() == Some(var));
        this.reserve(&working_memory(target.region, code, &is_known));
    }
    this.statements(code);

    let outputs = target.region.inputs.len();
    for (at, &var) in program.outputs.iter().enumerate() {
        let bits = to_bits(this.variable(var).all, Ty::U128);
        this.set_field("%slots", SLOT * (outputs + at), &bits);
    }
    let mut status = Expr::int(Ty::U32, 0);
    if let Some(record) = program.record {
        let word = |at: usize| Expr::Load(target.region.element(record, [Expr::index(at as i64)]));
        let may_fail = this.atom(&program.may_fail);
        let site = |this: &mut Lowering, may_fail| {
            Some(if may_fail { this.atom(&word(RECORD_SITE).cast(Ty::U32)) } else { status.clone() })
        };
        status = this.branch(&may_fail, None, site).expect("both arms have a value");
        this.when(&(&status).above(0), Some(false), |this| {
            for at in 0..Check::MAX_ARGS {
                let arg = this.atom(&to_bits(word(RECORD_WORDS + at), Ty::U128));
                this.set_field("%slots", SLOT * (outputs + program.outputs.len() + at), &arg);
            }
        });
    }
    let kernels = this.kernels.take().unwrap_or_default();
    this.finish(status, name);
    kernels
}

impl<'a> Lowering<'a> {
    /// Starts a function of the host's, with the region's inputs declared.
    fn for_host(module: &'a mut Module, target: Target<'a>, body: &[Stmt]) -> Lowering<'a> {
        let mut this = Lowering::new(module, target, body, Origin::default());
        (this.kernels, this.out.float_flags) = (Some(Kernels::default()), "");
        for (at, &var) in target.region.inputs.iter().enumerate() {
            let bits = this.field("%slots", SLOT * at, Ty::int(var.ty.bits().max(64), false));
            let value = this.out.eval(&from_bits(bits, var.ty));
            this.declare(var, value.into());
        }
        this
    }

    fn finish(mut self, status: Expr, name: &str) {
        let status = self.out.eval(&status);
        self.out.line(&format!("ret {}", self.out.typed(&status)));
        self.out.finish(&head(name));
    }

    fn pointer(&mut self, address: &Expr) -> String {
        let address = self.out.eval(address);
        self.out.named(&format!("inttoptr {} to ptr", self.out.typed(&address)))
    }

    pub fn field(&mut self, base: &str, offset: usize, ty: Ty) -> Expr {
        let from = self.advance("ptr", base, &Expr::index(offset as i64));
        self.out.value(ty, false, &format!("load {}, ptr {from}, align 8", self.out.type_of(ty, false)))
    }

    /// Stores an expression of atoms.
    pub fn set_field(&mut self, base: &str, offset: usize, value: &Expr) {
        let (to, value) = (self.advance("ptr", base, &Expr::index(offset as i64)), self.out.eval(value));
        self.out.line(&format!("store {}, ptr {to}, align 8", self.out.typed(&value)));
    }

    pub fn set_words(&mut self, base: &str, offset: usize, values: &[Expr]) {
        values.iter().enumerate().for_each(|(at, value)| self.set_field(base, offset + 8 * at, value));
    }

    /// The text of a call of the `Host`'s function at `offset`.
    pub fn service(&mut self, offset: usize, result: &str, args: &str) -> String {
        let address = self.field("%context", offset, Ty::U64);
        format!("call {result} {}(ptr %context, {args})", self.pointer(&address))
    }

    /// What the runtime knows about the machine.
    pub fn ask(&mut self, question: UnOp, about: &Expr) -> Expr {
        if question == UnOp::Pieces {
            return self.field("%context", offset_of!(Host, pieces), Ty::I64);
        }
        let about = self.atom(about);
        let call = self.service(
            if question == UnOp::Threads { offset_of!(Host, threads) } else { offset_of!(Host, cached) },
            "i64",
            &self.out.typed(&about),
        );
        self.out.value(Ty::I64, false, &call)
    }

    pub fn ready(&mut self, buffer: BufferId, ends: &[Expr; 2]) {
        let [touched, written] = ends.each_ref().map(|end| self.atom(&end.max(0))).map(|end| self.out.typed(&end));
        let call = self.service(offset_of!(Host, ready), "void", &format!("i64 {}, {touched}, {written}", buffer.0));
        self.out.line(&call);
    }

    /// Ends the region if the runtime's `answer` is zero. No kernel has been launched yet, so the plain code can run.
    fn need_memory(&mut self, answer: Expr) {
        self.when(&answer.equals(0), Some(false), |this| {
            this.out.line(&format!("ret {}", this.out.typed(&Expr::int(Ty::U32, NO_MEMORY.into()))));
            let unreached = this.out.new_block();
            this.out.start(unreached);
        });
    }

    fn reserve(&mut self, bytes: &Expr) {
        if bytes.as_int() != Some(0) {
            let bytes = self.atom(bytes);
            let call = self.service(offset_of!(Host, reserve), "i64", &self.out.typed(&bytes));
            let answer = self.out.value(Ty::U64, false, &call);
            self.need_memory(answer);
        }
    }

    pub fn allocate_scratch(&mut self, id: ArrayId, zeroed: bool) {
        let array = self.region.array(id);
        let bytes = self.atom(&(array.count() * array.ty.bytes() as i64));
        let pointer = match bytes.as_int().filter(|&bytes| bytes <= STACK_BYTES && self.target.device != Device::Gpu) {
            Some(bytes) => {
                let slot = self.out.slot(&format!("[{bytes} x i8]"), 64);
                if zeroed {
                    let args = [("ptr", &*slot), ("i8", "0"), ("i64", &bytes.to_string()), ("i1", "false")];
                    let args = args.map(|(ty, value)| (ty.to_owned(), value.to_owned()));
                    let call = self.out.call("", "void", "llvm.memset.p0.i64", &args);
                    self.out.line(&call);
                }
                slot
            }
            None => {
                let call = self.service(
                    offset_of!(Host, alloc),
                    "i64",
                    &format!("{}, i64 {}", self.out.typed(&bytes), u8::from(zeroed)),
                );
                let address = self.out.value(Ty::U64, false, &call);
                if self.target.device != Device::Gpu {
                    self.need_memory(address.clone());
                }
                self.pointer(&address)
            }
        };
        self.locate(id, pointer, "ptr", false);
    }

    /// Waits for the GPU, and fetches an element from it.
    pub fn read_back(&mut self, place: &Base, offset: &Expr, ty: Ty) -> Expr {
        let (copy, from) = (self.out.slot("i128", 16), self.advance("ptr", &place.pointer, offset));
        let call = self.service(offset_of!(Host, read), "void", &format!("ptr {copy}, ptr {from}, i64 {}", ty.bytes()));
        self.out.line(&call);
        self.field(&copy, 0, ty)
    }
}
