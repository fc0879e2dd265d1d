//! Loads whole registers, and shuffles their elements to the SIMD lanes that asked for them.

use super::lines::Line;
use super::lower::{Lowering, Place};
use super::text::scalar_type;
use crate::ir::{Expr, Ty};

fn vector(len: u32, ty: Ty) -> String {
    format!("<{len} x {}>", scalar_type(ty))
}

impl Lowering<'_> {
    /// Every `apart`th element from `first` on. The last load overlaps the one before, to end at the last lane's element.
    pub fn load_interleaved(&mut self, place: &Place, first: &Expr, ty: Ty, apart: u32) -> Expr {
        let lanes = self.out.lanes;
        if (ty.bytes(), apart) == (1, 3) && lanes >= 8 {
            return self.load_triples(place, first, ty);
        }
        let starts = (0..apart).map(|part| (part * lanes).min((lanes - 1) * (apart - 1)));
        starts.fold(self.out.spread(&Expr::Const(ty, 0)), |so_far, start| {
            let part = self.load_at(place, &(first + i64::from(start) * ty.bytes() as i64), ty, true);
            let pair = [&so_far, &part].map(|atom| self.out.argument(atom).1);
            let source =
                |lane: u32| (lane * apart).checked_sub(start).filter(|&at| at < lanes).map_or(lane, |at| lanes + at);
            let mixed = self.out.mix(&vector(lanes, ty), [&pair[0], &pair[1]], lanes, source);
            self.out.atom(ty, true, mixed)
        })
    }

    /// Every third byte, by way of a word for each lane: bytes move cheaply only within 16 of them.
    fn load_triples(&mut self, place: &Place, first: &Expr, ty: Ty) -> Expr {
        let lanes = self.out.lanes;
        let start = |lane: u32| (lane / 4 * 12).min(3 * lanes - 18);
        let parts = Vec::from_iter(
            (0..lanes).step_by(4).map(|lane| self.load_run(place, &(first + i64::from(start(lane))), ty)),
        );
        let (all, bytes) = (self.joined(parts, ty), format!("<{} x i8>", 4 * lanes));
        let source = |at: u32| if at % 4 == 0 { at / 16 * 16 + at / 4 * 3 - start(at / 4) } else { 4 * lanes };
        let spaced = self.out.mix(&bytes, [&all, "zeroinitializer"], 4 * lanes, source);
        let words = self.out.value(Ty::U32, true, &format!("bitcast {bytes} {spaced} to <{lanes} x i32>"));
        self.out.eval(&words.cast(ty))
    }

    /// The name of a vector of the 16 bytes at `offset`.
    fn load_run(&mut self, place: &Place, offset: &Expr, ty: Ty) -> String {
        let (from, run) = (self.at(place, offset), vector(16 / ty.bytes() as u32, ty));
        self.out.named(&format!("load {run}, {from}, align {}{}", ty.bytes(), place.tags[0]))
    }

    /// The name of a vector of these runs, whose number is a power of two.
    fn joined(&mut self, mut parts: Vec<String>, ty: Ty) -> String {
        let mut len = 16 / ty.bytes() as u32;
        while parts.len() > 1 {
            let join = |pair: &[String]| self.out.mix(&vector(len, ty), [&pair[0], &pair[1]], 2 * len, |at| at);
            parts = parts.chunks(2).map(join).collect();
            len *= 2;
        }
        parts.swap_remove(0)
    }

    /// The value of `UnOp::Beside`. LLVM drops the registers of the second load that no lane needs.
    pub fn load_beside(&mut self, load: &Expr, places: i8) -> Expr {
        let Expr::Load(access) = load else { unreachable!("only an element has neighbours") };
        let (ty, lanes, mut moved) = (access.ty, self.out.lanes, access.clone());
        let last = moved.index.last_mut().expect("an element with neighbours has a subscript");
        *last = &*last + Expr::index(places.into()).cast(last.ty());
        let (moved, (place, offset)) = (self.load(&moved), self.element(access));
        let step = self.region.array(access.array).dims.last().and_then(|dim| dim.stride.as_int());
        let is_row = |line: &Line| line.holds == Expr::TRUE && line.slope() == step && step == Some(ty.bytes().into());
        let Some(line) = offset.line.filter(|line| is_row(line) && self.mask == Expr::TRUE && !place.per_lane) else {
            return moved;
        };
        let pair = [self.load_at(&place, &line.first, ty, true), moved].map(|atom| self.out.argument(&atom).1);
        let source =
            |lane: u32| lane.checked_add_signed(places.into()).filter(|&at| at < lanes).unwrap_or(lanes + lane);
        let mixed = self.out.mix(&vector(lanes, ty), [&pair[0], &pair[1]], lanes, source);
        self.out.atom(ty, true, mixed)
    }

    /// The value of `UnOp::Ahead`. LLVM merges the loads and shuffles that the elements of one run share.
    pub fn load_ahead(&mut self, load: &Expr, places: u8) -> Expr {
        let Expr::Load(access) = load else { unreachable!("only an element has neighbours") };
        let (ty, lanes, run) = (access.ty, self.out.lanes, 16 / access.ty.bytes() as u32);
        let (place, offset) = self.element(access);
        let Some(line) = offset.line.filter(|line| line.holds == Expr::TRUE && self.mask == Expr::TRUE && lanes >= run)
        else {
            return self.gather(&place, &(offset.all + i64::from(places) * ty.bytes() as i64), ty);
        };
        // Row `r` holds the runs of the lanes `r`, `r + run` and so on.
        let mut rows = Vec::from_iter((0..run).map(|row| {
            let starts = (row..lanes).step_by(run as usize).map(|lane| &line.first + &line.step * i64::from(lane));
            let parts = starts.map(|start| self.load_run(&place, &start, ty)).collect();
            self.joined(parts, ty)
        }));
        for _ in 0..run.ilog2() {
            let zipped = (0..run).map(|row| {
                let pair = [0, run / 2].map(|apart| rows[(row / 2 + apart) as usize].as_str());
                let source = |at: u32| at % 2 * lanes + at / run * run + row % 2 * (run / 2) + at % run / 2;
                self.out.mix(&vector(lanes, ty), pair, lanes, source)
            });
            rows = zipped.collect();
        }
        self.out.atom(ty, true, rows.swap_remove(places.into()))
    }
}
