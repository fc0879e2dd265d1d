//! Gives each iteration its own copy of an array that it only uses as working memory.

use super::Model;
use super::facts::{self, Domain, Precision};
use super::references::{Reference, References};
use crate::ir::poly::Poly;
use crate::ir::{Access, Array, ArrayId, Block, Expr, For, Operators, Stmt, Storage, Ty, visit, visit::Effects};
use crate::isl::{PwAff, Set};

pub fn coordinate(dim: usize) -> PwAff {
    PwAff::variable(&format!("at{dim}"))
}

fn touches(block: &[Stmt], array: ArrayId) -> bool {
    Effects::of(block).arrays().any(|used| used == array)
}

impl Model {
    /// `l` with private copies of its temporary arrays, if that makes it parallel.
    pub(super) fn with_private_arrays(&mut self, l: &For, domain: &Domain) -> Option<For> {
        let temporary = |&array: &ArrayId| {
            let mut moves = false;
            visit::each_access(&l.body, &mut |access, writes| {
                moves |= writes && access.array == array && access.index.iter().any(|e| e.uses(&|var| var == l.var))
            });
            !moves && self.reads_own_values(&l.body, array, &domain.set, Set::nothing())
        };
        let arrays: Vec<ArrayId> = Effects::of(&l.body).changed().filter(temporary).collect();
        (!arrays.is_empty()).then_some(())?;
        let mut trial = l.with_body(arrays.iter().map(|&array| Stmt::Alloc(array)).chain(l.body.clone()).collect());
        self.judge(&mut trial, domain).ok()?;

        let mut private = l.clone();
        for array in arrays {
            let mut elsewhere = 0;
            visit::each_access(&self.region.body, &mut |access, writes| {
                elsewhere += i32::from(access.array == array && !writes)
            });
            visit::each_access(&l.body, &mut |access, writes| elsewhere -= i32::from(access.array == array && !writes));
            let dead = elsewhere == 0 && self.region.array(array).storage == Storage::Local;
            self.privatise(&mut private, array, domain, (!dead).then_some(Expr::TRUE))?;
        }
        Some(private)
    }

    /// Declares the copy as deep as it can be. `last` says whether the loops around `l` are in their last iteration,
    /// if what that leaves in the array is wanted afterwards.
    fn privatise(&mut self, l: &mut For, array: ArrayId, domain: &Domain, last: Option<Expr>) -> Option<()> {
        let last = last.map(|outer| outer & l.var.equals(&l.end - 1));
        (last.is_none() || self.facts.is_iter(l.var)).then_some(())?;
        let mut users = l.body.iter_mut().filter(|stmt| touches(stmt.alone(), array));
        if let (Some(Stmt::For(inner)), None) = (users.next(), users.next())
            && ![&inner.start, &inner.end].iter().any(|e| e.loads() || e.uses(&|var| !self.facts.is_param(var)))
        {
            let (within, mut deeper) = (domain.and(&self.facts.loops[&inner.var]), (**inner).clone());
            if self.reads_own_values(&inner.body, array, &within.set, Set::nothing())
                && self.privatise(&mut deeper, array, &within, last.clone()).is_some()
            {
                **inner = deeper;
                return Some(());
            }
        }

        let old = self.region.array(array).clone();
        // After a failed check, an element may be read that was never written, so each iteration clears its copy.
        let is_cleared = visit::any(&l.body, &Stmt::is_check);
        let written = match last {
            Some(_) => Some(self.written_box(l, array, domain)?),
            None if is_cleared && old.count().as_int().is_none() => self.written_box(l, array, domain),
            None => None,
        };
        let lens = match &written {
            Some(bounds) => bounds.iter().map(|[start, end]| (end - start).cast(Ty::U64)).collect(),
            None => old.dims.into_iter().map(|dim| dim.len).collect(),
        };
        let copy = self.region.new_array(Array::dense(old.name, old.ty, Storage::Local, lens));
        let mut hand_over = Vec::from_iter(
            last.zip(written.clone())
                .map(|(last, bounds)| Stmt::when(last, self.fill_box(l, array, Some(copy), bounds))),
        );
        let move_to_copy = |access: &mut Access| {
            access.array = copy;
            for (subscript, [start, _]) in access.index.iter_mut().zip(written.iter().flatten()) {
                *subscript = &*subscript - start.clone().cast(Ty::U64);
            }
        };
        for (code, from) in [(&mut l.body, array), (&mut hand_over, copy)] {
            visit::map_accesses(code, &mut |access| {
                if access.array == from {
                    move_to_copy(access)
                }
            });
        }
        if is_cleared {
            let whole = self.region.array(copy).dims.iter().map(|dim| [Expr::index(0), dim.len.clone().cast(Ty::I64)]);
            let clear = self.fill_box(l, copy, None, whole.collect());
            l.body.splice(0..0, clear);
        }
        l.body.insert(0, Stmt::Alloc(copy));
        l.body.extend(hand_over);
        Some(())
    }

    /// What an iteration touches, if every iteration writes all of one and the same box.
    fn written_box(&self, l: &For, array: ArrayId, domain: &Domain) -> Option<Vec<[Expr; 2]>> {
        let facts = &self.facts;
        let (known, rank) = (domain.set.and(&facts.context), self.region.array(array).dims.len());
        let written = self.surely_written(&l.body, array).and(&known);
        let (mut boxed, mut bounds) = (known.clone(), Vec::new());
        for at in (0..rank).map(coordinate) {
            let [low, high] = written.range_of(&at, &|name| facts.names_params(name));
            boxed = boxed.and(&low.at_most(&at)).and(&at.at_most(&high));
            bounds.push(self.span([low, high])?);
        }
        let mut references = References::default();
        references.collect(facts, &l.body, domain, &|access| access.array == array);
        let within_box = |r: &Reference| {
            self.elements(r.access).0.and(&references.domains[r.domain].set).and(&known).is_surely_within(&boxed)
        };
        (boxed.is_surely_within(&written) && references.list.iter().all(within_box)).then_some(bounds)
    }

    /// From the least and the greatest value, the start and the end of a range, which is empty where there are none.
    pub(super) fn span(&self, [low, high]: [PwAff; 2]) -> Option<[Expr; 2]> {
        let occupied = self.facts.test(&low.domain())?;
        let [low, high] = [low, high].map(|f| self.facts.value(&f));
        Some([low?, high? + 1].map(|end| Expr::select(occupied.clone(), end, Expr::index(0))))
    }

    /// Sets a box of `array` to the same box of `from`, or to zeros.
    pub(super) fn fill_box(&mut self, l: &For, array: ArrayId, from: Option<ArrayId>, bounds: Vec<[Expr; 2]>) -> Block {
        let vars: Vec<_> = bounds.iter().map(|_| self.region.new_var("", Ty::I64)).collect();
        let element = |array| self.region.element(array, vars.iter().map(|&var| var.into()));
        let value = from.map_or(Expr::Const(element(array).ty, 0), |from| Expr::Load(element(from)));
        let nest = |body, (&var, [start, end]): (_, [Expr; 2])| vec![For::new(var, start, end, body, l.origin).into()];
        vars.iter().zip(bounds).rev().fold(vec![Stmt::Store(element(array), value)], nest)
    }

    /// The elements that `access` may name, and whether it is just one.
    pub(super) fn elements(&self, access: &Access) -> (Set, bool) {
        let affine = |e: &Expr| self.facts.affine(&Poly::of(e)?);
        let dims = access.index.iter().zip(&self.region.array(access.array).dims).enumerate();
        dims.fold((Set::everything(), true), |(set, exact), (at, (subscript, dim))| {
            let at = coordinate(at);
            let inside = affine(&dim.len).map_or(Set::everything(), |len| at.below(&len));
            match affine(subscript) {
                Some(f) => (set.and(&at.equals(&f)), exact),
                None => (set.and(&PwAff::constant(0).at_most(&at)).and(&inside), false),
            }
        })
    }

    fn surely_written(&self, block: &[Stmt], array: ArrayId) -> Set {
        let reached = block.iter().take_while(|stmt| visit::escape(stmt.alone()).is_none());
        reached.filter(|stmt| touches(stmt.alone(), array)).fold(Set::nothing(), |all, stmt| {
            let inner = stmt
                .blocks()
                .into_iter()
                .enumerate()
                .map(|(at, block)| (self.facts.within(stmt, at), self.surely_written(block, array)));
            let inner: Vec<(Domain, Set)> = inner.collect();
            let exact = inner.iter().all(|(domain, _)| domain.precision == Precision::Exact);
            all.or(&match (stmt, &inner[..]) {
                (Stmt::Store(access, _), _) if access.array == array => {
                    Some(self.elements(access)).filter(|found| found.1).map_or(Set::nothing(), |found| found.0)
                }
                (Stmt::For(l), [(domain, each)]) if exact => {
                    each.and(&domain.set).project(&|name| name != facts::name(&[l.var]))
                }
                (Stmt::If(..), [(a, yes), (b, no)]) if exact => yes.and(&a.set).or(&no.and(&b.set)),
                (Stmt::If(..), [(_, yes), (_, no)]) => yes.and(no),
                (Stmt::Scope(..), [(_, inside)]) => inside.clone(),
                _ => Set::nothing(),
            })
        })
    }

    /// Whether every load of `array` in `block` is of an element that is `written`, or that `block` has stored before.
    fn reads_own_values(&self, block: &[Stmt], array: ArrayId, when: &Set, mut written: Set) -> bool {
        block.iter().filter(|stmt| touches(stmt.alone(), array)).all(|stmt| {
            let mut covered = true;
            visit::own_accesses(stmt, &mut |access, writes| {
                let read = || self.elements(access).0.and(when).and(&self.facts.context);
                covered &= writes || access.array != array || read().is_surely_within(&written);
            });
            for (at, inner) in stmt.blocks().into_iter().enumerate() {
                let (domain, mut before) = (self.facts.within(stmt, at), written.clone());
                if let Stmt::For(l) = stmt
                    && self.facts.is_iter(l.var)
                {
                    let name = facts::name(&[l.var]);
                    let (now, then) = (PwAff::variable(&name), PwAff::variable("earlier"));
                    let each = self.surely_written(inner, array).and(&domain.set).and(&now.equals(&then));
                    before =
                        before.or(&each.project(&|n| n != name).and(&then.below(&now)).project(&|n| n != "earlier"));
                }
                covered = covered && self.reads_own_values(inner, array, &when.and(&domain.set), before);
            }
            written = written.or(&self.surely_written(stmt.alone(), array));
            covered
        })
    }
}
