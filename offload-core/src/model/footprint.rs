//! The bytes of each buffer that a region needs on the device, and those that it may write.

use super::Model;
use super::facts::{Domain, Precision};
use super::guards::Scene;
use super::poly::Poly;
use super::references::{Reference, References};
use crate::ir::{Array, Expr, Operators, Stmt, Storage, Ty, visit};
use crate::isl;

const BUDGET: u32 = 400_000;

/// A range of bytes, as two `I64`s. It is empty when the first is not below the second.
pub type Bytes = [Expr; 2];

pub struct Footprint {
    pub needed: Bytes,
    pub written: Bytes,
}

fn nothing() -> Bytes {
    [Expr::index(i64::MAX), Expr::index(0)]
}

fn hull([a, b]: Bytes, [c, d]: Bytes) -> Bytes {
    [a.lesser(c), b.greater(d)]
}

impl Model {
    pub fn footprints(&self) -> Vec<Footprint> {
        let region = &self.region;
        let mut references = References::default();
        let shared = |array| matches!(region.array(array).storage, Storage::Buffer(_));
        references.collect(&self.facts, &region.body, &Domain::everything(), &|access| shared(access.array));
        let mut scenes: Vec<Scene> = references.domains.into_iter().map(Scene::new).collect();
        // After a panic, an element may have been left out.
        let completes = !visit::any(&region.body, &Stmt::is_check);

        let footprint = |buffer: u32| {
            let (mut read, mut written, mut covers) = (nothing(), nothing(), Vec::new());
            for reference in &references.list {
                let array = region.array(reference.access.array);
                if !matches!(array.storage, Storage::Buffer(id) if id.0 == buffer) {
                    continue;
                }
                isl::budget(BUDGET);
                let scene = &mut scenes[reference.domain];
                let bytes = self.bytes(scene, array, reference);
                if !reference.writes {
                    read = hull(read, bytes);
                    continue;
                }
                covers.extend(self.bytes_stored(scene, array, reference).filter(|_| completes));
                written = hull(written, bytes);
            }
            let overwritten =
                covers.into_iter().fold(Expr::FALSE, |any, stored| any | stored.equals(&written[1] - &written[0]));
            let all = hull(read.clone(), written.clone());
            let needed = [0, 1].map(|end| Expr::select(overwritten.clone(), read[end].clone(), all[end].clone()));
            Footprint { needed, written }
        };
        (0..region.buffers).map(footprint).collect()
    }

    fn bytes(&self, scene: &mut Scene, array: &Array, reference: &Reference) -> Bytes {
        let offset = array.offset.clone().cast(Ty::I64);
        let mut ends = [offset.clone(), offset + array.ty.bytes() as i64];
        for (subscript, dim) in reference.access.index.iter().zip(&array.dims) {
            let last = dim.len.clone().cast(Ty::I64) - 1;
            let [least, most] = match Poly::of(subscript).and_then(|poly| scene.extent(&self.facts, &poly)) {
                Some([least, most]) => [least.greater(0).lesser(&last), most.greater(0).lesser(last)],
                None => [Expr::index(0), last],
            };
            let stride = dim.stride.clone().cast(Ty::I64);
            ends = [&ends[0] + least.greater(0) * &stride, &ends[1] + most * stride];
        }
        let occupied = scene.occupied(&self.facts).unwrap_or(Expr::TRUE);
        let [start, end] = ends;
        let [no_start, no_end] = nothing();
        [Expr::select(occupied.clone(), start, no_start), Expr::select(occupied, end, no_end)]
    }

    /// How many different bytes a store surely writes, if its iterators fill a box; else -1 at run time.
    fn bytes_stored(&self, scene: &mut Scene, array: &Array, reference: &Reference) -> Option<Expr> {
        let facts = &self.facts;
        (scene.domain.precision == Precision::Exact).then_some(())?;
        let polys: Vec<Poly> = reference.access.index.iter().map(Poly::of).collect::<Option<_>>()?;
        let mut iters: Vec<_> = polys.iter().flat_map(Poly::vars).filter(|&var| !facts.is_param(var)).collect();
        iters.sort_unstable();
        iters.dedup();

        let set = scene.domain.set.clone();
        let (mut boxed, mut axes) = (facts.params_of(&set), Vec::new());
        for &iter in &iters {
            facts.is_iter(iter).then_some(())?;
            let own = super::facts::name(&[iter]);
            let f = facts.affine(&iter.into())?;
            let [low, high] = set.range_of(&f, &|name| facts.names_params(name));
            boxed = boxed.and(&low.at_most(&f)).and(&f.at_most(&high));
            let [least, most] = scene.extent(facts, &iter.into())?;
            let slopes = polys.iter().zip(&array.dims).map(|(poly, dim)| {
                let slope = poly.slope(iter).filter(|slope| slope.vars().all(|var| facts.is_param(var)))?;
                Some(slope.expr(Ty::I64) * dim.stride.clone().cast(Ty::I64))
            });
            let stride = slopes.reduce(|a, b| Some(a? + b?))??;
            axes.push((own, Expr::unary(crate::ir::UnOp::Abs, stride), most - least));
        }
        let visible = set.project(&|name| facts.names_params(name) || axes.iter().any(|axis| axis.0 == name));
        boxed.is_surely_within(&visible).then_some(())?;

        let steps: Vec<[Expr; 2]> = axes.into_iter().map(|(_, stride, width)| [stride, width]).collect();
        let count = steps.iter().fold(Expr::index(array.ty.bytes() as i64), |count, [_, width]| count * (width + 1));
        Some(Expr::select(scene.occupied(facts)? & super::shape::distinct(&steps), count, Expr::index(-1)))
    }
}
