//! Outlines each kernel into a function, and launches it through the runtime. Every argument is a 64-bit word.

use super::lower::Lowering;
use super::text::Module;
use super::{ORIGIN_MARK, Target};
use crate::abi::{Host, Launch};
use crate::ir::{
    Array, ArrayId, BinOp, Expr, Id, Kernel, Operators, Region, Stmt, Storage, Ty, Var, visit, visit::Effects,
};
use crate::machine::{Device, gpu::MAX_BLOCK};
use std::collections::{BTreeSet, HashMap};
use std::mem::offset_of;

#[derive(Default)]
pub struct Kernels {
    /// The GPU's kernels go here. Those of the CPU join the host's function in its module.
    pub module: Module,
    pub names: Vec<String>,
    /// The number of each kernel so far. A launch in an unrolled loop is met several times.
    numbers: HashMap<*const Kernel, usize>,
}

/// What a kernel takes from around it.
struct Signature {
    effects: Effects,
    vars: Vec<Var>,
    arrays: Vec<ArrayId>,
    /// Each tile with its offset in a CPU thread's working memory, and the size of that.
    tiles: Vec<(ArrayId, Expr)>,
    tile_bytes: Expr,
}

impl Signature {
    fn of(target: Target, kernel: &Kernel) -> Signature {
        let mut effects = Effects::of(&kernel.body);
        effects.stored.extend(target.record.filter(|_| fails(kernel)));
        let (mut arrays, mut tiles, mut tile_bytes) = (Vec::new(), Vec::new(), Expr::int(Ty::U64, 0));
        let mut free = visit::free(&kernel.body);
        for id in effects.arrays() {
            let array = target.region.array(id);
            array
                .layout()
                .for_each(|e| e.visit(&mut |e| free.extend(if let Expr::Var(var) = e { Some(*var) } else { None })));
            match array.storage {
                Storage::Buffer(_) | Storage::Scratch { .. } => arrays.push(id),
                Storage::Tile => {
                    tiles.push((id, tile_bytes.clone()));
                    tile_bytes = tile_bytes + tile_room(array);
                }
                Storage::Local | Storage::Table(_) => {}
            }
        }
        let vars = free.into_iter().filter(|var| kernel.ids.iter().all(|id| id.0 != *var)).collect();
        Signature { effects, vars, arrays, tiles, tile_bytes }
    }
}

fn fails(kernel: &Kernel) -> bool {
    visit::any(&kernel.body, &|stmt| matches!(stmt, Stmt::Fail(..)))
}

/// The bytes that a tile takes of a CPU thread's working memory.
fn tile_room(tile: &Array) -> Expr {
    (tile.count() * tile.ty.bytes() as i64 + 63) & -64
}

/// The most working memory that a thread of any kernel in `code` needs. Tiles that `code` itself sizes are left out:
/// those are made to fit a cache.
pub fn working_memory(region: &Region, code: &[Stmt], is_known: &dyn Fn(Var) -> bool) -> Expr {
    let mut most = Expr::int(Ty::U64, 0);
    visit::each(code, &mut |stmt| {
        let Stmt::Launch(kernel) = stmt else { return };
        let mut allocated = BTreeSet::new();
        visit::each(&kernel.body, &mut |stmt| {
            allocated.extend(if let Stmt::Alloc(id) = stmt { Some(*id) } else { None })
        });
        let tiles = allocated.into_iter().map(|id| region.array(id)).filter(|array| array.storage == Storage::Tile);
        let sum = tiles.map(tile_room).filter(|room| !room.uses(&|var| !is_known(var))).reduce(|sum, room| sum + room);
        most = sum.into_iter().fold(most.clone(), Expr::max);
    });
    most
}

/// The bits of a value, as an unsigned integer of the type `whole`.
pub fn to_bits(value: Expr, whole: Ty) -> Expr {
    let ty = value.ty();
    if ty == Ty::Bool { value } else { value.bitcast(Ty::int(ty.bits(), false)) }.cast(whole)
}

pub fn from_bits(bits: Expr, ty: Ty) -> Expr {
    if ty == Ty::Bool { bits.cast(Ty::U8).op(BinOp::Ne, 0) } else { bits.cast(Ty::int(ty.bits(), false)).bitcast(ty) }
}

fn define(module: &mut Module, target: Target, kernel: &Kernel, signature: &Signature, name: &str) {
    let mut this = Lowering::new(module, target, &kernel.body, kernel.origin);
    this.is_narrow = kernel.is_narrow;
    let (gpu, space) = (this.on_gpu(), this.global_space());
    let mut params = Vec::new();
    let mut word = |this: &mut Lowering| {
        let at = params.len();
        params.push(format!("i64 %a{at}"));
        if gpu { this.out.atom(Ty::U64, false, format!("%a{at}")) } else { this.field("%args", 8 * at, Ty::U64) }
    };
    for &var in &signature.vars {
        let mut bits = word(&mut this);
        if var.ty.bits() > 64 {
            bits = bits.cast(Ty::U128) | word(&mut this).cast(Ty::U128) << 64;
        }
        let value = this.out.eval(&from_bits(bits, var.ty));
        this.declare(var, value.into());
    }
    for &array in &signature.arrays {
        let address = word(&mut this);
        let pointer = this.out.named(&format!("inttoptr {} to {space}", this.out.typed(&address)));
        this.locate(array, pointer, space, !signature.effects.stored.contains(&array));
    }
    for (tile, offset) in &signature.tiles {
        if gpu {
            let (array, name) = (target.region.array(*tile), format!("@{name}_tile{}", tile.0));
            let bytes =
                array.count().as_int().expect("shared memory has a constant size") * i128::from(array.ty.bytes());
            this.out
                .module
                .shared
                .insert(format!("{name} = internal addrspace(3) global [{bytes} x i8] undef, align 16"));
            this.locate(*tile, name, "ptr addrspace(3)", false);
        } else {
            let offset = this.atom(offset);
            let pointer = this.advance("ptr", "%scratch", &offset);
            this.locate(*tile, pointer, "ptr", false);
        }
    }
    for array in signature.effects.arrays() {
        if let Storage::Table(entries) = &target.region.array(array).storage {
            this.embed(array, entries);
        }
    }
    let polls = fails(kernel) && target.record.is_some_and(|record| signature.effects.loaded.contains(&record));
    let ticket = (gpu && polls).then(|| this.take_ticket());
    for &(var, id) in &kernel.ids {
        let value = match id {
            Id::Block(0) => ticket.clone().unwrap_or_else(|| this.coordinate(id)),
            Id::FirstTask => this.out.atom(Ty::I64, false, "%first".to_owned()),
            Id::EndTask => this.out.atom(Ty::I64, false, "%end".to_owned()),
            _ => this.coordinate(id),
        };
        this.declare(var, value.into());
    }
    this.block(&kernel.body);
    this.out.line("ret void");
    if !gpu {
        let params = "ptr noalias %args, i64 %first, i64 %end, ptr noalias align 64 %scratch";
        return this.out.finish(&format!("private void @{name}({params}) #0"));
    }
    this.out.finish(&format!("ptx_kernel void @{name}({}) #0", params.join(", ")));
    let threads = kernel.block.iter().try_fold(1, |all, side| Some(all * side.as_int()?));
    let flat = kernel.block[1..].iter().all(|side| side.as_int() == Some(1));
    let most = threads.filter(|_| flat).unwrap_or(MAX_BLOCK.into());
    let bound = module.node(&format!("!{{ptr @{name}, !\"maxntidx\", i32 {most}}}"));
    let company = kernel.resident.map(|blocks| format!("!{{ptr @{name}, !\"minctasm\", i32 {blocks}}}"));
    for node in company.map(|text| module.node(&text)).into_iter().chain([bound]) {
        module.shared.insert(format!("!nvvm.annotations = !{{{node}}}"));
    }
}

impl Lowering<'_> {
    pub fn launch(&mut self, kernel: &Kernel) {
        let (target, signature) = (self.target, Signature::of(self.target, kernel));
        let kernels = self.kernels.as_mut().expect("kernels launch no kernels");
        let number = *kernels.numbers.entry(kernel).or_insert_with(|| {
            let name = format!("{}_{}{ORIGIN_MARK}{}_", target.settings.name, kernels.names.len(), kernel.origin.0);
            let module = if target.device == Device::Gpu { &mut kernels.module } else { &mut *self.out.module };
            define(module, target, kernel, &signature, &name);
            kernels.names.push(name);
            kernels.names.len() - 1
        });
        let (handle, scratch) = match target.device {
            Device::Gpu => (Expr::index(number as i64), Expr::index(0)),
            Device::Cpu(_) => {
                let address = format!("ptrtoint (ptr @{} to i64)", kernels.names[number]);
                (self.out.atom(Ty::U64, false, address), self.atom(&signature.tile_bytes))
            }
        };

        let mut words = Vec::new();
        for &var in &signature.vars {
            let bits = to_bits(self.variable(var).all, Ty::int(var.ty.bits().max(64), false));
            words.extend((0..i64::from(var.ty.bits())).step_by(64).map(|shift| (&bits >> shift).cast(Ty::U64)));
        }
        for array in &signature.arrays {
            let pointer = &self.arrays.get(array).unwrap_or_else(|| panic!("{array:?} is not allocated")).pointer;
            words.push(self.out.value(Ty::U64, false, &format!("ptrtoint ptr {pointer} to i64")));
        }
        let [grid, block] = [&kernel.grid, &kernel.block].map(|sides| sides.each_ref().map(|side| self.atom(side)));
        let work = self.atom(&kernel.work.clone().cast(Ty::U64));
        let occupied = grid.iter().fold(Expr::TRUE, |all, side| all & side.above(0));
        self.when(&occupied, None, |this| {
            let args = this.out.slot(&format!("[{} x i64]", words.len()), 8);
            this.set_words(&args, 0, &words);
            let args = this.out.value(Ty::U64, false, &format!("ptrtoint ptr {args} to i64"));
            let launch = this.out.slot(&format!("[{} x i8]", size_of::<Launch>()), 8);
            for (offset, values) in [
                (offset_of!(Launch, kernel), &[handle.clone()][..]),
                (offset_of!(Launch, args), &[args]),
                (offset_of!(Launch, arg_count), &[Expr::index(words.len() as i64)]),
                (offset_of!(Launch, grid), &grid),
                (offset_of!(Launch, block), &block),
                (offset_of!(Launch, scratch), std::slice::from_ref(&scratch)),
                (offset_of!(Launch, work), std::slice::from_ref(&work)),
                (offset_of!(Launch, parallel), &[Expr::index(kernel.parallel.into())]),
            ] {
                this.set_words(&launch, offset, values);
            }
            let call = this.service(offset_of!(Host, launch), "void", &format!("ptr {launch}"));
            this.out.line(&call);
        });
    }
}
