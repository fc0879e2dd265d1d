//! Which instances of some statements touch the same array element, at least one of them writing it.

use super::facts::{self, Domain, Facts};
use super::references::References;
use super::shape;
use crate::ir::poly::Poly;
use crate::ir::{Access, ArrayId, Expr, For, Stmt, Var, visit, visit::Effects};
use crate::isl::{PwAff, Relation, Set};
use std::collections::BTreeSet;

/// Code that is scheduled as a whole, once for each value of its iterators.
pub struct Statement<'a> {
    pub name: String,
    pub iters: Vec<Var>,
    pub domain: Domain,
    pub body: &'a [Stmt],
}

impl<'a> Statement<'a> {
    /// The body of a loop.
    pub fn of(l: &'a For, domain: &Domain) -> Statement<'a> {
        Statement { name: String::new(), iters: vec![l.var], domain: domain.clone(), body: &l.body }
    }

    pub fn iter_names(&self) -> Vec<String> {
        self.iters.iter().map(|&var| facts::name(&[var])).collect()
    }
}

/// An access, as `{ statement[iterators] -> element[subscripts] }`.
pub struct Touch<'a> {
    pub access: &'a Access,
    pub writes: bool,
    pub elements: Relation,
    /// Whether every subscript is known.
    pub known: bool,
    /// Whether it happens in all of those instances.
    pub is_certain: bool,
}

/// The accesses to one array. They are right only where the guard holds.
pub struct Touches<'a> {
    pub list: Vec<Touch<'a>>,
    pub guard: Expr,
}

impl Touches<'_> {
    pub fn union(&self, wanted: &dyn Fn(&Touch) -> bool) -> Relation {
        Relation::union(self.list.iter().filter(|touch| wanted(touch)).map(|touch| &touch.elements))
    }

    /// `{ statement[..] -> statement[..] }`, in both directions.
    pub fn conflicts(&self) -> Relation {
        let one_way = self.union(&|touch| touch.writes).then(&self.union(&|_| true).reversed());
        one_way.or(&one_way.reversed())
    }
}

/// Statements whose dependences are asked for, during one iteration of the loops around them all.
pub struct Group<'a> {
    pub facts: &'a Facts,
    pub statements: &'a [Statement<'a>],
    /// The variables that differ between instances.
    pub inner: BTreeSet<Var>,
}

impl<'a> Group<'a> {
    /// The iterations of one loop.
    pub fn of(facts: &'a Facts, statements: &'a [Statement<'a>; 1]) -> Group<'a> {
        let [Statement { iters, body, .. }] = statements;
        let effects = Effects::of(body);
        let mut inner: BTreeSet<_> = effects.declared.iter().chain(iters).copied().collect();
        // A value such as `rows[i]` is the same for all, though each iteration loads it again.
        visit::each(body, &mut |stmt| {
            let varies = |part: &Expr| match part {
                Expr::Var(var) => inner.contains(var) || effects.assigned.contains(var),
                Expr::Load(access) => effects.stored.contains(&access.array),
                _ => false,
            };
            if let Stmt::Let(var, value) = stmt
                && facts.is_opaque(*var)
                && !effects.assigned.contains(var)
                && !value.any(&varies)
            {
                inner.remove(var);
            }
        });
        Group { facts, statements, inner }
    }

    /// Whether this name of isl's has one value for the whole group.
    pub fn is_fixed(&self, name: &str) -> bool {
        facts::monomial(name).is_some_and(|vars| !vars.iter().any(|var| self.varies(var)))
    }

    fn varies(&self, var: &Var) -> bool {
        self.inner.contains(var) || self.facts.ceilings.stand_ins.contains(var)
    }

    /// The arrays that instances share and write.
    pub fn written(&self) -> BTreeSet<ArrayId> {
        self.statements.iter().flat_map(|s| Effects::of(s.body).changed().collect::<Vec<_>>()).collect()
    }

    /// The accesses to `array`. With `shaped`, flattened subscripts are split even where they need not be, which
    /// proves rows apart at the price of a guard.
    pub fn touches(&self, array: ArrayId, shaped: bool) -> Touches<'a> {
        let mut references = References::default();
        let mut owners = Vec::new();
        for statement in self.statements {
            references.collect(self.facts, statement.body, &statement.domain, &|access| access.array == array);
            owners.resize(references.list.len(), statement);
        }
        let References { domains, list } = references;
        let mut coordinates: Vec<Vec<Option<PwAff>>> = vec![Vec::new(); list.len()];
        let mut guard = Expr::TRUE;
        let (mut sets, mut is_widened) = (Vec::from_iter(list.iter().map(|r| domains[r.domain].set.clone())), false);
        for dim in 0..list.first().map_or(0, |r| r.access.index.len()) {
            let mut polys: Vec<Option<Poly>> = list.iter().map(|r| Poly::of(&r.access.index[dim])).collect();
            let (mut levels, mut needed) = self.coordinates(array, &polys, &Vec::from_iter(&sets), shaped);
            let widened = Vec::from_iter(list.iter().map(|r| self.facts.widened(array, &r.access.index[dim])));
            if levels.iter().flatten().any(Option::is_none) && widened.iter().any(Option::is_some) {
                for (at, widened) in widened.into_iter().enumerate().filter_map(|(at, it)| Some((at, it?))) {
                    (polys[at], sets[at]) = (Some(widened.poly.clone()), sets[at].and(&widened.set));
                }
                ((levels, needed), is_widened) =
                    (self.coordinates(array, &polys, &Vec::from_iter(&sets), shaped), true);
            }
            coordinates.iter_mut().zip(levels).for_each(|(all, more)| all.extend(more));
            guard = guard & needed;
        }

        let touches =
            list.iter().zip(owners).zip(coordinates).zip(sets).map(|(((reference, owner), coordinates), set)| {
                let names: Vec<String> = (0..coordinates.len()).map(|at| format!("at{at}")).collect();
                let equations = names
                    .iter()
                    .zip(&coordinates)
                    .filter_map(|(name, f)| Some(PwAff::variable(name).equals(f.as_ref()?)));
                let set = equations.fold(set, |set, equation| set.and(&equation));
                let elements =
                    set.relate((&owner.name, &owner.iter_names()), ("element", &names), &|name| self.is_fixed(name));
                let known = !is_widened && coordinates.iter().all(Option::is_some);
                let is_certain = domains[reference.domain].precision == facts::Precision::Exact;
                Touch { access: reference.access, writes: reference.writes, elements, known, is_certain }
            });
        Touches { list: touches.collect(), guard }
    }

    /// The coordinates that stand for one subscript of each access, `None` where any value is possible.
    fn coordinates(
        &self,
        array: ArrayId,
        polys: &[Option<Poly>],
        sets: &[&Set],
        shaped: bool,
    ) -> (Vec<Vec<Option<PwAff>>>, Expr) {
        let facts = self.facts;
        // An offset that all accesses share tells none of them apart, however it was computed.
        let shared = |keep_rows: bool| {
            let Some(Some(first)) = polys.first() else { return Poly::default() };
            first.filter(&|monomial, c| {
                let is_row = || facts.levels(&Poly::term(monomial.clone(), c)).is_some();
                !monomial.iter().any(|var| self.varies(var))
                    && polys.iter().all(|poly| poly.as_ref().is_some_and(|poly| poly.coefficient(monomial) == c))
                    && !(keep_rows && is_row())
            })
        };
        let offset = shared(false);
        let only_iter = if let [Statement { iters, .. }] = self.statements { iters.first().copied() } else { None };
        let plain: Vec<_> = polys.iter().map(|p| facts.affine_in(&p.as_ref()?.minus(&offset), only_iter)).collect();
        if shaped || plain.iter().any(Option::is_none) {
            for offset in [shared(shaped), offset] {
                let subscripts: Option<Vec<_>> =
                    polys.iter().zip(sets).map(|(p, &set)| Some((p.as_ref()?.minus(&offset), set))).collect();
                if let Some(shape) = subscripts.and_then(|subscripts| shape::recover(facts, array, &subscripts)) {
                    return (
                        shape.levels.into_iter().map(|parts| parts.into_iter().map(Some).collect()).collect(),
                        shape.guard,
                    );
                }
            }
        }
        (plain.into_iter().map(|f| vec![f]).collect(), Expr::TRUE)
    }
}
