//! The bytes of each buffer that a region needs on the device, and those that it may write.

use super::Model;
use super::facts::{Domain, Precision};
use super::guards::{Extremes, Scene};
use super::references::{Reference, References};
use crate::abi::Footprint;
use crate::ir::poly::Poly;
use crate::ir::{Access, Array, ArrayId, BufferId, Expr, Operators, Stmt, Storage, Ty, visit};
use crate::isl;
use std::ops::Range;

const BUDGET: u32 = 400_000;

/// A range of bytes, as two `I64`s. It is empty when the first is not below the second.
pub type Bytes = [Expr; 2];

/// A sum of polynomials, each with a number that divides it.
type Multiples = Vec<(Poly, i128)>;

fn nothing() -> Bytes {
    [Expr::index(i64::MAX), Expr::index(0)]
}

fn hull([a, b]: Bytes, [c, d]: Bytes) -> Bytes {
    [a.min(c), b.max(d)]
}

fn only_if(cond: Expr, [start, end]: Bytes) -> Bytes {
    let [no_start, no_end] = nothing();
    [Expr::select(cond.clone(), start, no_start), Expr::select(cond, end, no_end)]
}

impl Model {
    /// Whether an element that is in bounds may be loaded on any device, although the user's code might not load it.
    pub fn is_read(&self, access: &Access) -> Expr {
        let array = self.region.array(access.array);
        let Storage::Buffer(buffer) = array.storage else { return Expr::TRUE };
        let [start, end] = &self.footprints()[buffer.0 as usize].needed;
        let at = access
            .index
            .iter()
            .zip(&array.dims)
            .fold(array.offset.clone(), |sum, (at, dim)| sum + at * &dim.stride)
            .cast(Ty::I64);
        (&at).at_least(start) & at.below(end)
    }

    pub fn footprints(&self) -> &[Footprint<Expr>] {
        self.footprints.get_or_init(|| self.find_footprints())
    }

    fn find_footprints(&self) -> Vec<Footprint<Expr>> {
        let region = &self.region;
        let mut references = References::default();
        let shared = |array| matches!(region.array(array).storage, Storage::Buffer(_));
        references.collect(&self.facts, &region.body, &Domain::everything(), &|access| shared(access.array));
        let mut scenes: Vec<Scene> = references.domains.into_iter().map(Scene::new).collect();
        // After a panic, an element may have been left out.
        let completes = !visit::any(&region.body, &Stmt::is_check);

        // Of an array that one nest both loads and stores, a plan may load all that is touched.
        let effects = region.body.iter().map(|nest| visit::Effects::of(nest.alone()));
        let mixed = Vec::from_iter(effects.flat_map(|it| &it.loaded & &it.stored));

        let footprint = |buffer: u32| {
            let (mut read, mut written, mut certain, mut covers) = (nothing(), nothing(), nothing(), Vec::new());
            let is_window = region.windows.contains(&BufferId(buffer));
            for reference in &references.list {
                let array = region.array(reference.access.array);
                if !matches!(array.storage, Storage::Buffer(id) if id.0 == buffer) {
                    continue;
                }
                isl::budget(BUDGET);
                let scene = &mut scenes[reference.domain];
                let bytes = self.bytes(scene, array, reference);
                let count = (completes && (is_window || reference.writes))
                    .then(|| self.bytes_in_box(scene, array, reference))
                    .flatten();
                if let Some(count) = count.as_ref().filter(|_| is_window) {
                    certain = hull(certain, only_if(count.above(0), bytes.clone()));
                }
                if !reference.writes {
                    read = hull(read, bytes);
                    continue;
                }
                // An element that the code may read is loaded ahead of the loops that update it.
                let is_updated = references.list.iter().any(|other| !other.writes && other.access == reference.access);
                if is_updated || mixed.contains(&reference.access.array) {
                    read = hull(read, bytes.clone());
                }
                covers.extend(count.map(|count| (reference, count)));
                written = hull(written, bytes);
            }
            let overwritten = self
                .with_neighbours(covers)
                .into_iter()
                .fold(Expr::FALSE, |any, stored| any | stored.equals(&written[1] - &written[0]));
            let all = hull(read.clone(), written.clone());
            let needed = [0, 1].map(|end| Expr::select(overwritten.clone(), read[end].clone(), all[end].clone()));
            Footprint {
                needed,
                solid: only_if(overwritten & Expr::int(Ty::Bool, is_window.into()), written.clone()),
                written,
                certain,
            }
        };
        (0..region.buffers).map(footprint).collect()
    }

    /// Adds up the bytes of those stores that fill different parts of the same elements, as the fields of a struct.
    fn with_neighbours(&self, stores: Vec<(&Reference, Expr)>) -> Vec<Expr> {
        let mut groups: Vec<(_, Vec<Range<i128>>, Expr)> = Vec::new();
        let mut counts = Vec::from_iter(stores.iter().map(|it| it.1.clone()));
        for (reference, count) in stores {
            let Some((steps, bytes)) = self.part_of_element(reference.access) else { continue };
            let pitch = steps.iter().map(|it| it.1).min().unwrap_or(i128::MAX);
            let is_apart = |other: &Range<i128>| {
                (other.end <= bytes.start || bytes.end <= other.start)
                    && other.end.max(bytes.end) - other.start.min(bytes.start) <= pitch
            };
            let is_even = steps.iter().all(|it| it.1 % pitch == 0);
            let key = (reference.domain, steps);
            match groups.iter_mut().find(|it| it.0 == key) {
                Some(group) if is_even && group.1.iter().all(is_apart) => {
                    group.1.push(bytes);
                    group.2 = &group.2 + count;
                }
                Some(_) => {}
                None => groups.push((key, vec![bytes], count)),
            }
        }
        counts.extend(groups.into_iter().filter(|it| it.1.len() > 1).map(|it| it.2));
        counts
    }

    /// The part of an address that moves, and the bytes that are touched from there.
    fn part_of_element(&self, access: &Access) -> Option<(Multiples, Range<i128>)> {
        let array = self.region.array(access.array);
        let (mut steps, mut start) = (Vec::new(), array.offset.as_int()?);
        for (subscript, dim) in access.index.iter().zip(&array.dims) {
            let (poly, stride) = (Poly::of(subscript)?, dim.stride.as_int().filter(|it| *it > 0)?);
            let moving = poly.filter(&|monomial, _| !monomial.is_empty());
            let factor = moving.terms().map(|it| it.1.abs()).min().filter(|by| moving.terms().all(|it| it.1 % by == 0));
            start += poly.coefficient(&[]) * stride;
            steps.extend((!moving.is_zero()).then(|| (moving.scaled(stride), stride * factor.unwrap_or(1))));
        }
        Some((steps, start..start + i128::from(array.ty.bytes())))
    }

    fn bytes(&self, scene: &mut Scene, array: &Array, reference: &Reference) -> Bytes {
        let offset = array.offset.clone().cast(Ty::I64);
        let mut ends = [offset.clone(), offset + array.ty.bytes() as i64];
        for (subscript, dim) in reference.access.index.iter().zip(&array.dims) {
            let last = dim.len.clone().cast(Ty::I64) - 1;
            let [least, most] = match self.extent(scene, reference.access.array, subscript) {
                Some([least, most]) => [least.max(0).min(&last), most.max(0).min(last)],
                None => [Expr::index(0), last],
            };
            let stride = dim.stride.clone().cast(Ty::I64);
            ends = [&ends[0] + least.max(0) * &stride, &ends[1] + most * stride];
        }
        only_if(scene.occupied(&self.facts).unwrap_or(Expr::TRUE), ends)
    }

    fn extent(&self, scene: &mut Scene, array: ArrayId, subscript: &Expr) -> Option<Extremes> {
        let Some(widened) = self.facts.widened(array, subscript) else {
            return scene.extent(&self.facts, &Poly::of(subscript)?);
        };
        let set = scene.domain.set.and(&widened.set);
        Scene::new(Domain { set, ..scene.domain }).extent(&self.facts, &widened.poly)
    }

    /// An access to a window that nothing bounds.
    pub fn unbounded_access(&self) -> Option<&Access> {
        let mut references = References::default();
        let is_window = |it: &Access| self.region.is_in(&self.region.windows, it.array);
        references.collect(&self.facts, &self.region.body, &Domain::everything(), &is_window);
        let mut scenes: Vec<Scene> = references.domains.into_iter().map(Scene::new).collect();
        let is_unbounded = |it: &Reference| {
            isl::budget(BUDGET);
            it.access
                .index
                .iter()
                .any(|subscript| self.extent(&mut scenes[it.domain], it.access.array, subscript).is_none())
        };
        references.list.into_iter().find(is_unbounded).map(|it| it.access)
    }

    /// How many different bytes an access surely touches, if its iterators fill a box; else -1 at run time.
    fn bytes_in_box(&self, scene: &mut Scene, array: &Array, reference: &Reference) -> Option<Expr> {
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
