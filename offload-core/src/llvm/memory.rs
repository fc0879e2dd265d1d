//! Loads and stores, for one thread or for the active lanes.

use super::lower::{Base, Lowering};
use super::ramps::{Lowered, Ramp};
use super::text::{scalar_type, vector_type};
use crate::ir::{Access, ArrayId, BinOp, Expr, Operators, Storage, Ty};
use crate::machine::{Device, MAX_RECORD};

fn in_memory(ty: Ty) -> Ty {
    if ty == Ty::Bool { Ty::U8 } else { ty }
}

impl Lowering<'_> {
    /// Says where `array` is. No other array has its alias type, and one that is `constant` here is loaded as such.
    pub fn locate(&mut self, array: ArrayId, pointer: String, space: &'static str, constant: bool) {
        let kind = format!("!{{!\"a{}\", !{{!\"arrays\"}}, i64 0}}", array.0);
        let alias = format!(", !tbaa {}", self.out.module.node(&format!("!{{{kind}, {kind}, i64 0}}")));
        let load = format!("{alias}{}", if constant { ", !invariant.load !{}" } else { "" });
        self.arrays.insert(array, Base { pointer, space, per_lane: false, tags: [load, alias] });
    }

    /// The pointer type of the device's main memory.
    pub fn global_space(&self) -> &'static str {
        if self.on_gpu() { "ptr addrspace(1)" } else { "ptr" }
    }

    /// Puts an array of constant size on the stack.
    pub fn allocate(&mut self, id: ArrayId) {
        let array = self.region.array(id);
        let count = array.count().as_int().expect("an array on the stack has a constant size");
        let ty = format!("[{} x {}]", count * i128::from(self.out.lanes), scalar_type(in_memory(array.ty)));
        let align = if self.on_gpu() { 16 } else { 64 };
        let pointer = self.stack.entry((id, self.out.lanes)).or_insert_with(|| self.out.slot(&ty, align)).clone();
        self.locate(id, pointer, "ptr", false);
        self.arrays.entry(id).and_modify(|place| place.per_lane = self.out.lanes > 1);
    }

    /// Defines a table in the module.
    pub fn embed(&mut self, id: ArrayId, entries: &[u128]) {
        let array = self.region.array(id);
        let size = array.ty.bytes() as usize;
        let bytes: Vec<u8> = entries.iter().flat_map(|entry| entry.to_le_bytes().into_iter().take(size)).collect();
        let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let words: Vec<String> = bytes.chunks(8).map(|chunk| format!("i64 {}", word(chunk))).collect();
        let (name, space) = (format!("@{}_table{}", self.target.settings.name, id.0), self.global_space());
        let contents = format!("[{} x i64] [{}]", words.len(), words.join(", "));
        self.out.module.shared.insert(format!("{name} = private {} constant {contents}, align 16", &space[3..]));
        let offset = self.atom(&array.offset);
        let pointer = self.advance(space, &name, &offset);
        self.locate(id, pointer, space, true);
    }

    pub fn advance(&mut self, space: &str, pointer: &str, bytes: &Expr) -> String {
        let bytes = self.out.eval(bytes);
        if bytes.as_int() == Some(0) {
            return pointer.to_owned();
        }
        self.out.named(&format!("getelementptr i8, {space} {pointer}, {}", self.out.typed(&bytes)))
    }

    /// The array's place, and the element's distance from it in bytes.
    pub fn element(&mut self, access: &Access) -> (Base, Lowered) {
        self.element_near(access, false)
    }

    /// If it `may_advance`, the place may be one that is nearer to the lanes' elements.
    fn element_near(&mut self, access: &Access, may_advance: bool) -> (Base, Lowered) {
        let place = self.arrays.get(&access.array).unwrap_or_else(|| panic!("{access} is used outside its scope"));
        let (place, dims) = (place.clone(), &self.region.array(access.array).dims);
        assert!(dims.len() == access.index.len(), "{access} has the wrong number of subscripts");
        let bytes = access.index.iter().zip(dims).fold(Expr::int(Ty::U64, 0), |sum, (at, dim)| sum + at * &dim.stride);
        if self.out.lanes == 1 {
            let (place, constant) = self.offset_by(place, &bytes);
            return (place, constant.into());
        }
        // Inactive lanes need the array's own start: see `gather`.
        let advances = may_advance && self.mask == Expr::TRUE && !place.per_lane && !self.on_gpu();
        let (place, bytes) = if advances { self.offset_by_shared(place, &bytes) } else { (place, bytes) };
        let offset = self.value(&bytes.cast(Ty::I64));
        if !place.per_lane {
            return (place, offset);
        }
        let (first, step) = (&offset.all * i64::from(self.out.lanes), Expr::index(access.ty.bytes() as i64));
        if self.out.is_wide(&first) {
            return (place, (first + self.out.iota(Ty::I64) * step).into());
        }
        (place, self.on_ramp(Ramp { first, step, holds: Expr::TRUE }, None))
    }

    /// The pointer operand for an offset that the lanes share.
    pub fn at(&mut self, place: &Base, offset: &Expr) -> String {
        format!("{} {}", place.space, self.advance(place.space, &place.pointer, offset))
    }

    fn load_at(&mut self, place: &Base, offset: &Expr, ty: Ty, wide: bool) -> Expr {
        let (from, whole) = (self.at(place, offset), self.out.type_of(ty, wide));
        self.out.value(ty, wide, &format!("load {whole}, {from}, align {}{}", self.alignment(ty, wide), place.tags[0]))
    }

    fn store_at(&mut self, place: &Base, offset: &Expr, atom: &Expr) {
        let (to, value) = (self.at(place, offset), self.out.typed(atom));
        let align = self.alignment(atom.ty(), self.out.is_wide(atom));
        self.out.line(&format!("store {value}, {to}, align {align}{}", place.tags[1]));
    }

    fn alignment(&self, ty: Ty, wide: bool) -> u64 {
        // A CPU's word may start at any byte.
        if self.on_gpu() { ty.bytes() * if wide { self.out.lanes.into() } else { 1 } } else { 1 }
    }

    /// Whether the processor loads and stores neighbouring elements under a mask.
    fn has_masks(&self, ty: Ty) -> bool {
        matches!(self.target.device, Device::Cpu(simd) if simd.has_masks(ty.bits()))
    }

    /// The arguments of a masked load or store that say where its elements are.
    fn masked_place(&mut self, place: &Base, offset: &Expr, ty: Ty) -> [(String, String); 2] {
        let pointer = ("ptr".to_owned(), self.advance("ptr", &place.pointer, offset));
        [pointer, self.out.argument(&Expr::int(Ty::I32, ty.bytes().into()))]
    }

    /// The inactive lanes get zero.
    fn load_masked(&mut self, place: &Base, offset: &Expr, ty: Ty) -> Expr {
        let zero = self.out.spread(&Expr::Const(ty, 0));
        let [pointer, align] = self.masked_place(place, offset, ty);
        let [mask, zero] = [&self.mask, &zero].map(|atom| self.out.argument(atom));
        let name = format!("llvm.masked.load.{}.p0", self.out.suffix(ty, true));
        let call = self.out.call("", &zero.0.clone(), &name, &[pointer, align, mask, zero]);
        self.out.value(ty, true, &(call + &place.tags[1]))
    }

    /// Stores those of the `len` elements of `value` that `mask` has. Both are the names of vectors.
    pub fn store_masked(&mut self, place: &Base, offset: &Expr, ty: Ty, len: u32, [value, mask]: [String; 2]) {
        let [pointer, align] = self.masked_place(place, offset, ty);
        let name = format!("llvm.masked.store.v{len}{}.p0", self.out.suffix(ty, false));
        let arguments = [(vector_type(len, ty), value), pointer, align, (vector_type(len, Ty::Bool), mask)];
        let call = self.out.call("", "void", &name, &arguments);
        self.out.line(&(call + &place.tags[1]));
    }

    /// The pointer operand for an element that the lanes share.
    pub fn pointer_to(&mut self, access: &Access) -> String {
        let (place, offset) = self.element(access);
        self.at(&place, &offset.all)
    }

    pub fn address(&mut self, load: &Expr) -> Expr {
        let Expr::Load(access) = load else { unreachable!("only an element has an address") };
        let pointer = self.pointer_to(access);
        self.out.value(Ty::U64, false, &format!("ptrtoint {pointer} to i64"))
    }

    pub fn prefetch(&mut self, address: &Expr) {
        let address = self.atom(address);
        let pointer = ("ptr".to_owned(), self.out.named(&format!("inttoptr {} to ptr", self.out.typed(&address))));
        // For reading, into all caches, as data.
        let [read, near, data] = [0, 3, 1].map(|flag| self.out.argument(&Expr::int(Ty::I32, flag)));
        let call = self.out.call("", "void", "llvm.prefetch.p0", &[pointer, read, near, data]);
        self.out.line(&call);
    }

    pub fn load(&mut self, access: &Access) -> Expr {
        let around = self.out.origin;
        self.out.origin = access.origin.known().unwrap_or(around);
        let loaded = self.load_as(access, in_memory(access.ty));
        self.out.origin = around;
        if access.ty == Ty::Bool { self.out.eval(&loaded.op(BinOp::Ne, 0)) } else { loaded }
    }

    /// The `ty` that starts where the element does.
    pub fn load_as(&mut self, access: &Access, ty: Ty) -> Expr {
        // Words are loaded from many rows at a time. A stencil's few rows are quicker from one pointer.
        let (place, offset) = self.element_near(access, ty.bytes() > access.ty.bytes());
        match &offset.ramp {
            _ if self.kernels.is_some() && self.target.device == Device::Gpu => self.read_back(&place, &offset.all, ty),
            _ if !self.out.is_wide(&offset.all) => self.load_at(&place, &offset.all, ty, false),
            None => self.gather(&place, &offset.all, ty),
            Some(ramp) => {
                let maskable =
                    ramp.slope().map(i128::abs) == Some(ty.bytes().into()) && (place.per_lane || self.has_masks(ty));
                let regular =
                    &ramp.holds & if maskable { Expr::TRUE } else { self.may_load_all(access, ty, &place, ramp) };
                let likely = (ramp.holds != Expr::TRUE || self.cold).then_some(true);
                let loaded = self.branch(&regular, likely, |this, regular| {
                    Some(if regular { this.load_ramp(&place, ramp, ty) } else { this.gather(&place, &offset.all, ty) })
                });
                loaded.expect("both arms load")
            }
        }
    }

    /// Whether the inactive lanes may load too, since there are none or their elements lie within the array.
    fn may_load_all(&mut self, access: &Access, ty: Ty, place: &Base, ramp: &Ramp) -> Expr {
        let dims = &self.region.array(access.array).dims;
        let solid = !place.per_lane
            && ty.bytes() == access.ty.bytes()
            && !self.region.is_in(&self.region.rows, access.array)
            && dims.iter().all(|dim| dim.stride.as_int().is_some());
        if self.mask == Expr::TRUE || !solid || ramp.slope().is_none_or(|slope| slope.abs() > 64) {
            return self.all_lanes(&self.mask.clone());
        }
        let last = self.atom(&dims.iter().fold(Expr::int(Ty::U64, 0), |sum, dim| sum + (&dim.len - 1) * &dim.stride));
        let ends = [ramp.first.clone(), &ramp.first + &ramp.step * i64::from(self.out.lanes - 1)];
        ends.into_iter().fold(Expr::TRUE, |all, end| all & end.cast(Ty::U64).at_most(&last))
    }

    fn load_ramp(&mut self, place: &Base, ramp: &Ramp, ty: Ty) -> Expr {
        let (size, last) = (i128::from(ty.bytes()), self.out.lanes - 1);
        match ramp.slope().filter(|slope| slope % size == 0).map(|slope| slope / size) {
            Some(1) if self.mask != Expr::TRUE && !place.per_lane && self.has_masks(ty) => {
                self.load_masked(place, &ramp.first, ty)
            }
            Some(1) => self.load_at(place, &ramp.first, ty, true),
            Some(-1) => {
                let (first, step) = (&ramp.first + &ramp.step * i64::from(last), Expr::index(size as i64));
                let mirrored = self.out.permute(&self.mask.clone(), |lane| last - lane);
                let mask = std::mem::replace(&mut self.mask, mirrored);
                let backwards = self.load_ramp(place, &Ramp { first, step, holds: Expr::TRUE }, ty);
                self.mask = mask;
                self.out.permute(&backwards, |lane| last - lane)
            }
            Some(apart @ 2..=MAX_RECORD) => self.load_interleaved(place, &ramp.first, ty, apart as u32),
            _ => self.assemble(ty, |this, lane| this.load_at(place, &(&ramp.first + &ramp.step * lane), ty, false)),
        }
    }

    /// A wide register whose active lanes `each` gives.
    fn assemble(&mut self, ty: Ty, mut each: impl FnMut(&mut Self, &Expr) -> Expr) -> Expr {
        let vector = self.out.type_of(ty, true);
        if !self.cold {
            return (0..self.out.lanes).fold(self.out.spread(&Expr::Const(ty, 0)), |so_far, lane| {
                let one = each(self, &Expr::index(lane.into()));
                let insert = format!("insertelement {}, {}, i32 {lane}", self.out.typed(&so_far), self.out.typed(&one));
                self.out.value(ty, true, &insert)
            });
        }
        let (pointer, tags) = (self.out.slot(&vector, 64), Default::default());
        let lanes = Base { pointer, space: "ptr", per_lane: true, tags };
        let zeros = self.out.spread(&Expr::Const(ty, 0));
        self.store_at(&lanes, &Expr::index(0), &zeros);
        self.each_lane(&self.mask.clone(), |this, lane| {
            let one = each(this, lane);
            this.store_at(&lanes, &(lane * ty.bytes() as i64), &one);
        });
        self.load_at(&lanes, &Expr::index(0), ty, true)
    }

    /// The inactive lanes read the first element, which exists since an active lane reads some element.
    pub fn gather(&mut self, place: &Base, offsets: &Expr, ty: Ty) -> Expr {
        if self.cold
            && matches!(self.target.device, Device::Cpu(simd) if simd.is_avx512())
            && matches!(ty.bits(), 32 | 64)
        {
            return self.gather_at_once(place, offsets, ty);
        }
        let offsets = self.out.eval(&Expr::select(self.mask.clone(), offsets.clone(), Expr::index(0)));
        self.assemble(ty, |this, lane| {
            let offset = this.out.extract(&offsets, lane);
            this.load_at(place, &offset, ty, false)
        })
    }

    /// The processor's own gather is slower than a load for each lane, but as short as a loop over them and faster.
    fn gather_at_once(&mut self, place: &Base, offsets: &Expr, ty: Ty) -> Expr {
        let (lanes, offsets) = (self.out.lanes, self.out.eval(offsets));
        let [offsets, mask, zero] = [offsets, self.mask.clone(), Expr::Const(ty, 0)].map(|atom| {
            let wide = self.out.spread(&atom);
            self.out.argument(&wide)
        });
        let pointers = self.out.named(&format!("getelementptr i8, ptr {}, {} {}", place.pointer, offsets.0, offsets.1));
        let align = self.out.argument(&Expr::int(Ty::I32, ty.bytes().into()));
        let name = format!("llvm.masked.gather.{}.v{lanes}p0", self.out.suffix(ty, true));
        let call =
            self.out.call("", &zero.0.clone(), &name, &[(format!("<{lanes} x ptr>"), pointers), align, mask, zero]);
        self.out.value(ty, true, &(call + &place.tags[1]))
    }

    pub fn store(&mut self, access: &Access, value: &Expr) {
        assert!(access.ty == value.ty(), "{access} is given a value of another type");
        let ty = in_memory(access.ty);
        let value = self.atom(&value.clone().cast(ty));
        let (place, offset) = self.element(access);
        if !self.out.is_wide(&offset.all) && !self.out.is_wide(&value) {
            return self.store_at(&place, &offset.all, &value);
        }
        let Some(ramp) = &offset.ramp else { return self.scatter(&place, &offset.all, &value) };
        let value = self.out.spread(&value);
        if place.per_lane {
            let old = if self.mask == Expr::TRUE { value.clone() } else { self.load_at(&place, &ramp.first, ty, true) };
            let merged = self.out.eval(&Expr::select(self.mask.clone(), value, old));
            return self.store_at(&place, &ramp.first, &merged);
        }
        // Storing under a mask is slow on some processors, even with all lanes active.
        let whole = &ramp.holds & self.all_lanes(&self.mask.clone());
        let maskable = ramp.holds == Expr::TRUE && ramp.slope() == Some(ty.bytes().into()) && self.has_masks(ty);
        self.branch(&whole, None, |this, whole| {
            match whole {
                true => this.store_ramp(&place, ramp, &value),
                false if maskable => {
                    let names = [&value, &this.mask].map(|atom| this.out.argument(atom).1);
                    this.store_masked(&place, &ramp.first, ty, this.out.lanes, names);
                }
                false => this.scatter(&place, &offset.all, &value),
            }
            None
        });
    }

    fn store_ramp(&mut self, place: &Base, ramp: &Ramp, value: &Expr) {
        let (size, last) = (i128::from(value.ty().bytes()), self.out.lanes - 1);
        if ramp.slope() == Some(size) {
            return self.store_at(place, &ramp.first, value);
        }
        if ramp.slope() == Some(-size) {
            let backwards = self.out.permute(value, |lane| last - lane);
            return self.store_at(place, &(&ramp.first + &ramp.step * i64::from(last)), &backwards);
        }
        for lane in (0..=last).map(|lane| Expr::index(lane.into())) {
            let one = self.out.extract(value, &lane);
            self.store_at(place, &(&ramp.first + &ramp.step * lane), &one);
        }
    }

    fn scatter(&mut self, place: &Base, offsets: &Expr, value: &Expr) {
        let offsets = self.out.eval(offsets);
        self.each_lane(&self.mask.clone(), |this, lane| {
            let (offset, one) = (this.out.extract(&offsets, lane), this.out.extract(value, lane));
            this.store_at(place, &offset, &one);
        });
    }

    pub fn update(&mut self, op: BinOp, access: &Access, value: &Expr) {
        let (place, offset) = self.element(access);
        let apart = |ramp: &Ramp| ramp.holds == Expr::TRUE && ramp.slope().is_some_and(|slope| slope != 0);
        if !self.on_gpu() && (self.out.lanes == 1 || offset.ramp.as_ref().is_some_and(apart)) {
            return self.store(access, &Expr::Load(access.clone()).op(op, value));
        }
        let (ty, value) = (in_memory(access.ty), self.atom(&value.clone().cast(in_memory(access.ty))));
        if !self.on_gpu() {
            let offsets = self.out.eval(&offset.all);
            return self.each_lane(&self.mask.clone(), |this, lane| {
                let (offset, own) = (this.out.extract(&offsets, lane), this.out.extract(&value, lane));
                let new = this.load_at(&place, &offset, ty, false).op(op, own);
                let new = this.out.eval(&new);
                this.store_at(&place, &offset, &new);
            });
        }
        if ty.is_float() && op != BinOp::Add {
            let to = self.at(&place, &offset.all);
            return self.exchange_until_done(op, &to, &value);
        }
        let name = match op {
            BinOp::Add => "add",
            BinOp::Min => "min",
            BinOp::Max => "max",
            BinOp::And => "and",
            BinOp::Or => "or",
            BinOp::Xor => "xor",
            _ => unreachable!("{op:?} is not atomic"),
        };
        let unsigned = matches!(op, BinOp::Min | BinOp::Max) && !ty.is_signed();
        let kind = if ty.is_float() { "f" } else { ["", "u"][usize::from(unsigned)] };
        let (to, value) = (self.at(&place, &offset.all), self.out.typed(&value));
        self.out.named(&format!("atomicrmw {kind}{name} {to}, {value} monotonic, align {}", ty.bytes()));
    }

    /// An atomic update that has no instruction. LLVM's own loop would start with a load that races with the others.
    fn exchange_until_done(&mut self, op: BinOp, to: &str, value: &Expr) {
        let (bits, again) = (Ty::int(value.ty().bits(), false), self.out.new_block());
        let (word, guess) = (scalar_type(bits), self.out.slot(scalar_type(bits), bits.bytes()));
        self.out.line(&format!("store {word} 0, ptr {guess}"));
        self.out.enter(again);
        let old = self.out.value(bits, false, &format!("load {word}, ptr {guess}"));
        let new = self.out.eval(&old.clone().bitcast(value.ty()).op(op, value).bitcast(bits));
        let exchange = format!("cmpxchg {to}, {}, {} monotonic monotonic", self.out.typed(&old), self.out.typed(&new));
        let pair = self.out.named(&exchange);
        let found = self.out.value(bits, false, &format!("extractvalue {{ {word}, i1 }} {pair}, 0"));
        self.out.line(&format!("store {}, ptr {guess}", self.out.typed(&found)));
        let is_done = self.out.eval(&found.equals(old));
        self.out.require(&is_done, again, None);
    }

    /// Handles an `Alloc`. A kernel's tiles have their places from its start.
    pub fn alloc(&mut self, array: ArrayId) {
        match self.region.array(array).storage {
            Storage::Local => self.allocate(array),
            Storage::Scratch { zeroed } => self.allocate_scratch(array, zeroed),
            _ => {}
        }
    }
}
