//! Loads 16 bytes for each SIMD lane, and transposes them with shuffles that stay within 16 bytes of a register.

use super::lower::Lowering;
use super::text::scalar_type;
use crate::ir::Expr;

impl Lowering<'_> {
    /// The value of `UnOp::Ahead`. LLVM merges the loads and shuffles that the elements of one run share.
    pub fn load_ahead(&mut self, load: &Expr, places: u8) -> Expr {
        let Expr::Load(access) = load else { unreachable!("only an element has neighbours") };
        let (ty, lanes, run) = (access.ty, self.out.lanes, 16 / access.ty.bytes() as u32);
        let (place, offset) = self.element(access);
        let Some(line) = offset.line.filter(|line| line.holds == Expr::TRUE && self.mask == Expr::TRUE && lanes >= run)
        else {
            return self.gather(&place, &(offset.all + i64::from(places) * ty.bytes() as i64), ty);
        };
        let vector = |len: u32| format!("<{len} x {}>", scalar_type(ty));
        // Row `r` holds the runs of the lanes `r`, `r + run` and so on.
        let mut rows = Vec::new();
        for row in 0..run {
            let mut parts = Vec::from_iter((row..lanes).step_by(run as usize).map(|lane| {
                let from = self.at(&place, &(&line.first + &line.step * i64::from(lane)));
                self.out.named(&format!("load {}, {from}, align {}{}", vector(run), ty.bytes(), place.tags[0]))
            }));
            while parts.len() > 1 {
                let len = lanes / parts.len() as u32;
                parts = parts
                    .chunks(2)
                    .map(|pair| self.out.mix(&vector(len), [&pair[0], &pair[1]], 2 * len, |at| at))
                    .collect();
            }
            rows.extend(parts);
        }
        for _ in 0..run.ilog2() {
            let zipped = (0..run).map(|row| {
                let pair = [0, run / 2].map(|apart| rows[(row / 2 + apart) as usize].as_str());
                let source = |at: u32| at % 2 * lanes + at / run * run + row % 2 * (run / 2) + at % run / 2;
                self.out.mix(&vector(lanes), pair, lanes, source)
            });
            rows = zipped.collect();
        }
        self.out.atom(ty, true, rows.swap_remove(places.into()))
    }
}
