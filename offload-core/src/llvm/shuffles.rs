//! Loads and stores whole registers, and shuffles their elements between the order of memory and that of the SIMD lanes.

use super::lower::{Base, Lowering};
use super::text::{list, vector_type};
use crate::access::strides::leading_record;
use crate::ir::{Access, Expr, Stmt, Ty};
use crate::machine::Device;

fn loaded(load: &Expr) -> &Access {
    let Expr::Load(access) = load else { unreachable!("only an element has neighbours") };
    access
}

impl Lowering<'_> {
    /// Every `apart`th element from `first` on. The last load overlaps the one before, to end at the last lane's element.
    pub fn load_interleaved(&mut self, place: &Base, first: &Expr, ty: Ty, apart: u32) -> Expr {
        let lanes = self.out.lanes;
        let starts = (0..apart).map(|part| (part * lanes).min((lanes - 1) * (apart - 1)));
        starts.fold(self.out.spread(&Expr::Const(ty, 0)), |so_far, start| {
            let part = self.load_vector(place, &(first + i64::from(start) * ty.bytes() as i64), lanes, ty);
            let pair = [self.out.argument(&so_far).1, part];
            let source =
                |lane: u32| (lane * apart).checked_sub(start).filter(|&at| at < lanes).map_or(lane, |at| lanes + at);
            let mixed = self.out.mix(&vector_type(lanes, ty), [&pair[0], &pair[1]], lanes, source);
            self.out.atom(ty, true, mixed)
        })
    }

    /// The name of a vector of the `len` elements at `offset`.
    fn load_vector(&mut self, place: &Base, offset: &Expr, len: u32, ty: Ty) -> String {
        let from = self.at(place, offset);
        self.out.named(&format!("load {}, {from}, align {}{}", vector_type(len, ty), ty.bytes(), place.tags[0]))
    }

    /// The name of these vectors of `len` elements in a row, padded to a power of two of them.
    pub fn joined(&mut self, mut parts: Vec<String>, mut len: u32, ty: Ty) -> String {
        parts.resize(parts.len().next_power_of_two(), "poison".to_owned());
        while parts.len() > 1 {
            let join = |pair: &[String]| self.out.mix(&vector_type(len, ty), [&pair[0], &pair[1]], 2 * len, |at| at);
            parts = parts.chunks(2).map(join).collect();
            len *= 2;
        }
        parts.swap_remove(0)
    }

    /// Where the first lane's element lies, if all lanes are active and each has `count` elements right after the last's.
    fn dense(&mut self, access: &Access, count: u32) -> Option<(Base, Expr)> {
        (self.out.lanes > 1 && self.mask == Expr::TRUE && access.ty != Ty::Bool).then_some(())?;
        let (size, (place, offset)) = (i128::from(access.ty.bytes()), self.element(access));
        let ramp = offset.ramp.filter(|ramp| ramp.holds == Expr::TRUE && !place.per_lane)?;
        let step = self.region.array(access.array).dims.last()?.stride.as_int()?;
        (step == size && ramp.slope()? == size * i128::from(count)).then_some((place, ramp.first))
    }

    /// Does the stores that begin `block`, and returns their number, if they are dense or a mask can skip the gaps.
    pub fn store_record(&mut self, block: &[Stmt]) -> Option<usize> {
        let (Device::Cpu(simd), stores) = (self.target.device, leading_record(block)?) else { return None };
        let (ty, lanes, count) = (stores[0].0.ty, self.out.lanes, stores.len() as u32);
        let (apart, (place, first)) =
            simd.record_steps(count).find_map(|apart| Some((apart, self.dense(stores[0].0, apart)?)))?;
        let fields = Vec::from_iter(stores.iter().map(|(_, value)| {
            let atom = self.atom(value);
            let wide = self.out.spread(&atom);
            self.out.argument(&wide).1
        }));
        let (len, all) = (apart * lanes, self.joined(fields, lanes, ty));
        let source = |at: u32| (at % apart).min(count - 1) * lanes + at / apart;
        let mixed = self.out.mix(&vector_type(count.next_power_of_two() * lanes, ty), [&all, "poison"], len, source);
        // LLVM makes a plain store of one whose mask has no gaps.
        let mask = list("i1", (0..len).map(|at| u32::from(at % apart < count)));
        self.store_masked(&place, &first, ty, len, [mixed, mask]);
        Some(stores.len())
    }

    /// The value of `UnOp::Field`. LLVM merges the loads of a record's fields.
    pub fn load_field(&mut self, load: &Expr, field: u8, count: u8) -> Expr {
        let (access, count) = (loaded(load), u32::from(count));
        let Some((place, first)) = self.dense(access, count) else { return self.load(&access.moved(field.into())) };
        let (ty, len) = (access.ty, count * self.out.lanes);
        let all = self.load_vector(&place, &first, len, ty);
        self.out.shuffle(ty, &vector_type(len, ty), &all, |lane| lane * count + u32::from(field))
    }

    /// The value of `UnOp::Shifted`. LLVM drops the registers of the second load that no lane needs.
    pub fn load_shifted(&mut self, load: &Expr, places: i8) -> Expr {
        let access = loaded(load);
        let (ty, lanes, moved) = (access.ty, self.out.lanes, self.load(&access.moved(places.into())));
        let Some((place, first)) = self.dense(access, 1) else { return moved };
        let pair = [self.load_vector(&place, &first, lanes, ty), self.out.argument(&moved).1];
        let source =
            |lane: u32| lane.checked_add_signed(places.into()).filter(|&at| at < lanes).unwrap_or(lanes + lane);
        let mixed = self.out.mix(&vector_type(lanes, ty), [&pair[0], &pair[1]], lanes, source);
        self.out.atom(ty, true, mixed)
    }

    /// The value of `UnOp::Ahead`. LLVM merges the loads and shuffles that the elements of one run share.
    pub fn load_ahead(&mut self, load: &Expr, places: u8) -> Expr {
        let access = loaded(load);
        let (ty, lanes, run) = (access.ty, self.out.lanes, 16 / access.ty.bytes() as u32);
        let (place, offset) = self.element(access);
        if self.mask != Expr::TRUE || lanes < run || !self.out.is_wide(&offset.all) {
            return self.gather(&place, &(offset.all + i64::from(places) * ty.bytes() as i64), ty);
        }
        let ramp = offset.ramp.filter(|ramp| ramp.holds == Expr::TRUE);
        let starts = Vec::from_iter((0..i64::from(lanes)).map(|lane| match &ramp {
            Some(ramp) => &ramp.first + &ramp.step * lane,
            None => {
                let all = self.out.eval(&offset.all);
                self.out.extract(&all, &Expr::index(lane))
            }
        }));
        // Row `r` holds the runs of the lanes `r`, `r + run` and so on.
        let mut rows = Vec::from_iter((0..run).map(|row| {
            let starts = starts.iter().skip(row as usize).step_by(run as usize);
            let parts = starts.map(|start| self.load_vector(&place, start, run, ty)).collect();
            self.joined(parts, run, ty)
        }));
        for _ in 0..run.ilog2() {
            let zipped = (0..run).map(|row| {
                let pair = [0, run / 2].map(|apart| rows[(row / 2 + apart) as usize].as_str());
                let source = |at: u32| at % 2 * lanes + at / run * run + row % 2 * (run / 2) + at % run / 2;
                self.out.mix(&vector_type(lanes, ty), pair, lanes, source)
            });
            rows = zipped.collect();
        }
        self.out.atom(ty, true, rows.swap_remove(places.into()))
    }
}
