//! Lets a loop that only overwrites what it has already read, such as `a[i] = a[i] + a[i + 1]`, read from a copy.

use super::Model;
use super::dependences::{Group, Statement};
use super::facts::Domain;
use super::temporaries::coordinate;
use crate::ir::{
    Array, ArrayId, Block, Check, CheckKind, Expr, For, Operators, Site, Stmt, Storage, Ty, visit, visit::Effects,
};
use crate::isl::{Relation, Set};

/// With a larger copy, a call could take over half as much memory again as the plain code, and 32 MiB more.
const MOST_BYTES: i64 = 64 << 20;

impl Model {
    /// The copies and the loop that reads them.
    pub(super) fn with_old_values(&mut self, l: &For, domain: &Domain) -> Option<Block> {
        let (mut out, mut reader) = (Vec::new(), l.clone());
        for array in Effects::of(&l.body).changed() {
            let Some(bounds) = self.overwritten_after_reading(l, array, domain) else { continue };
            let old = self.region.array(array).clone();
            let lens = old.dims.into_iter().map(|dim| dim.len).collect();
            let copy = self.region.new_array(Array::dense(old.name, old.ty, Storage::Local, lens));
            let (cond, site) = (self.region.array(copy).bytes().at_most(MOST_BYTES), Site(u32::MAX - 1));
            out.push(Stmt::Check(Check {
                cond,
                kind: CheckKind::Assumption,
                site,
                args: Vec::new(),
                origin: l.origin,
            }));
            out.push(Stmt::Alloc(copy));
            out.extend(self.fill_box(l, copy, Some(array), bounds));
            visit::map_accesses(&mut reader.body, &mut |access| {
                access.array = if access.array == array { copy } else { access.array }
            });
            visit::each_mut(&mut reader.body, &mut |stmt| match stmt {
                Stmt::Store(access, _) if access.array == copy => access.array = array,
                _ => {}
            });
        }
        (!out.is_empty()).then(|| [out, vec![reader.into()]].concat())
    }

    /// The box that `l` reads, if later iterations write to it and every load sees the value from before the loop.
    fn overwritten_after_reading(&self, l: &For, array: ArrayId, domain: &Domain) -> Option<Vec<[Expr; 2]>> {
        let (mut stored, mut in_order) = (false, true);
        visit::each(&l.body, &mut |stmt| {
            visit::own_accesses(stmt, &mut |access, writes| in_order &= access.array != array || writes || !stored);
            stored |= stmt.stores().is_some_and(|access| access.array == array);
        });
        let (facts, statements) = (&self.facts, [Statement::of(l, domain)]);
        let group = Group::of(facts, &statements);
        let (touches, later) =
            (group.touches(array, false), Relation::new("{ [a] -> [b] : a < b }").within(&facts.context));
        let (writes, reads) = (touches.union(&|touch| touch.writes), touches.union(&|touch| !touch.writes));
        let is_apart = |first: &Relation, then: &Relation| first.then(&then.reversed()).and(&later).is_empty();
        (in_order && touches.guard == Expr::TRUE && is_apart(&writes, &reads)? && !is_apart(&reads, &writes)?)
            .then_some(())?;

        let mut read = Set::nothing();
        for touch in touches.list.iter().filter(|touch| !touch.writes) {
            read = read.or(&Some(self.elements(touch.access)).filter(|(_, is_exact)| *is_exact)?.0);
        }
        let read = read.and(&domain.set).and(&facts.context);
        let dims = self.region.array(array).dims.iter().enumerate();
        dims.map(|(at, dim)| {
            let [low, high] = self.span(read.range_of(&coordinate(at), &|name| group.is_fixed(name)))?;
            Some([low.max(0), high.min(dim.len.clone().cast(Ty::I64))])
        })
        .collect()
    }
}
