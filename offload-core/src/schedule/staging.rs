//! Keeps the elements that a tile touches in its block's shared memory.
//!
//! All that the tile stores to an array lies in one box, its home. An element within that is found nowhere else, so the
//! other boxes may overlap at will. Exactly the elements that the tile needs are copied, since other tiles run beside it.

use super::grid::GridLayout;
use super::leaves::LeafStatement;
use super::nest::{Scheduled, condition, value};
use super::problem::Hazards;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, For, Operators, Origin, Stmt, Storage, Ty, Var, visit};
use crate::isl::{self, BUDGET, PwAff, Relation, Set};
use crate::machine::gpu::SHARED_BYTES;
use crate::model::facts::{Domain, Precision};
use crate::model::references::References;
use crate::model::{Model, facts};
use crate::transform::split::unflatten;
use crate::transform::stage::in_bounds;
use std::collections::BTreeSet;

/// How many elements longer a box may get on each side to take in another access.
const SLACK: i128 = 4;
/// What is left of shared memory for combining the results of a block's threads.
const RESERVE: i64 = 6 << 10;

pub struct Staged {
    pub leaves: Vec<LeafStatement>,
    pub hazards: Hazards,
    pub before: Block,
    pub after: Block,
}

/// One access of a leaf.
#[derive(Clone)]
struct Use {
    leaf: usize,
    access: Access,
    writes: bool,
    is_certain: bool,
    coordinates: Vec<Expr>,
    /// The leaf's instances with the element that each touches, and those elements alone.
    touches: Relation,
    elements: Set,
}

/// A box around some elements, with its first coordinate and its length along each axis.
#[derive(Clone)]
struct Frame {
    elements: Set,
    sides: Vec<(PwAff, i128)>,
}

/// The variables that stand for an element's coordinates.
struct Places(Vec<Var>);

impl Places {
    fn names(&self) -> Vec<String> {
        self.0.iter().map(|&var| facts::name(&[var])).collect()
    }

    fn frame(&self, elements: Set) -> Option<Frame> {
        let names = self.names();
        let side =
            |name: &String| elements.window_of(&PwAff::variable(name), &|other| !names.iter().any(|it| it == other));
        let sides = names.iter().map(side).collect::<Option<Vec<_>>>()?;
        sides.iter().all(|side| side.1 <= SHARED_BYTES.into()).then_some(Frame { elements, sides })
    }

    fn inside(&self, frame: &Frame) -> Set {
        self.names().iter().zip(&frame.sides).fold(Set::everything(), |all, (name, (first, len))| {
            let at = PwAff::variable(name);
            all.and(&first.at_most(&at)).and(&at.below(&first.plus(&PwAff::constant(*len))))
        })
    }

    /// Whether `frame` has been widened a little to hold `elements` too.
    fn widen(&self, frame: &mut Frame, elements: &Set, first: &[(PwAff, i128)]) -> bool {
        let is_near = |wider: &Frame| wider.sides.iter().zip(first).all(|(new, old)| new.1 <= old.1 + SLACK);
        self.frame(frame.elements.or(elements)).filter(is_near).map(|wider| *frame = wider).is_some()
    }
}

/// Where an access finds its element: at home, in another box, or in either. With neither it stays as it is.
#[derive(Clone, Copy, Default)]
struct Whereabouts {
    at_home: bool,
    elsewhere: Option<usize>,
}

/// A box in the array's tile.
struct Laid {
    corner: Vec<Expr>,
    lens: Vec<i64>,
    start: i64,
}

impl Laid {
    /// Odd rows spread a column over the banks.
    fn room(&self) -> i64 {
        self.lens.iter().map(|len| len | 1).product()
    }

    fn offsets(&self, place: &[Expr]) -> impl Iterator<Item = (Expr, i64)> {
        place.iter().zip(&self.corner).map(|(at, corner)| at - corner).zip(self.lens.iter().copied())
    }

    fn position(&self, place: &[Expr]) -> Expr {
        self.offsets(place).fold(Expr::index(0), |flat, (at, len)| flat * (len | 1) + at) + self.start
    }

    fn has(&self, place: &[Expr]) -> Expr {
        self.offsets(place).fold(Expr::TRUE, |all, (at, len)| all & at.cast(Ty::U32).below(len))
    }
}

fn elements(uses: &[Use], wanted: &dyn Fn(&Use) -> bool) -> Set {
    uses.iter().filter(|it| wanted(it)).fold(Set::nothing(), |all, it| all.or(&it.elements))
}

struct Stager<'a> {
    tile: &'a Scheduled<'a>,
    points: Set,
    /// The instances of each leaf, by its iterators.
    domains: Vec<Domain>,
    has_checks: bool,
    room: i64,
    /// Numbers the elements of all boxes as they are copied in and out, with the most that any has.
    counter: Var,
    copies: [(Block, i64); 2],
    result: Staged,
}

impl Staged {
    /// `tile` has variables for the coordinates of the tile. An array stays where it is if anything is in doubt.
    pub fn of(model: &mut Model, tile: &Scheduled) -> Option<Staged> {
        let domain = |(at, leaf): (usize, &LeafStatement)| {
            let names = Vec::from_iter(leaf.iters().into_iter().map(|var| facts::name(&[var]))).join(", ");
            let own = Relation::new(&format!("[{names}] -> {{ S{at}[{names}] -> [] }}"));
            Domain { set: tile.order.reversed().then(&own).when().and(&tile.context), ..leaf.domain }
        };
        let all = Vec::from_iter(tile.leaves.iter().flat_map(|leaf| leaf.body.clone()));
        let (effects, hazards) = (Effects::of(&all), tile.hazards?.clone());
        let mut stager = Stager {
            tile,
            points: tile.points(),
            domains: tile.leaves.iter().enumerate().map(domain).collect(),
            has_checks: visit::any(&all, &Stmt::is_check),
            room: SHARED_BYTES - RESERVE,
            counter: model.region.counter(),
            copies: Default::default(),
            result: Staged { leaves: tile.leaves.to_vec(), hazards, before: Vec::new(), after: Vec::new() },
        };
        let read_only: BTreeSet<ArrayId> = &effects.loaded - &effects.stored;
        for &array in effects.stored.iter().chain(&read_only).filter(|it| !effects.allocated.contains(it)) {
            isl::budget(BUDGET);
            stager.stage(model, array);
        }
        let Stager { mut result, copies, counter, .. } = stager;
        for (code, (copy, len)) in
            [&mut result.before, &mut result.after].into_iter().zip(copies).filter(|it| it.1.1 > 0)
        {
            let all = For::new(counter, Expr::index(0), Expr::index(len), copy, Origin::default());
            code.push(For { independent: true, ..all }.into());
        }
        Some(result)
    }
}

impl Stager<'_> {
    fn uses(&self, model: &mut Model, array: ArrayId) -> Option<(GridLayout, Places, Vec<Use>)> {
        let references = Vec::from_iter(self.tile.leaves.iter().zip(&self.domains).map(|(leaf, domain)| {
            let mut references = References::default();
            let runs = !domain.set.is_surely_empty();
            references.collect(&model.facts, &leaf.body, domain, &|access| runs && access.array == array);
            references
        }));
        let accesses = Vec::from_iter(references.iter().flat_map(|it| &it.list).map(|it| it.access));
        let layout = GridLayout::of(&model.facts, accesses.get(..1).and(Some(&accesses))?)?;
        let (mut places, mut uses, mut guards) = (Places(Vec::new()), Vec::new(), model.guards.clone());
        for (leaf, references) in references.iter().enumerate() {
            let (iters, inner) = (self.tile.leaves[leaf].iters(), Effects::of(&self.tile.leaves[leaf].body).declared);
            let is_outer = |name: &str| {
                let varies = |var: &Var| iters.contains(var) || inner.contains(var);
                facts::monomial(name).is_some_and(|vars| !vars.iter().any(varies))
            };
            for it in &references.list {
                let domain = Some(&references.domains[it.domain]).filter(|it| it.precision != Precision::Tangled)?;
                let all = layout.coordinates(&model.facts, &mut guards, it.access, domain)?;
                let all = all.into_iter().collect::<Option<Vec<_>>>()?;
                places.0.resize_with(all.len(), || model.region.counter());
                let names = places.names();
                let set = all.iter().zip(&names).try_fold(domain.set.clone(), |set, (at, name)| {
                    Some(set.and(&model.facts.affine(at)?.equals(&PwAff::variable(name))))
                })?;
                let own = Vec::from_iter(iters.iter().map(|&var| facts::name(&[var])));
                let is_tile = |name: &str| is_outer(name) && !names.iter().any(|it| it == name);
                uses.push(Use {
                    leaf,
                    access: it.access.clone(),
                    writes: it.writes,
                    is_certain: domain.precision == Precision::Exact,
                    coordinates: all.iter().map(|at| at.expr(Ty::I64)).collect(),
                    touches: set.relate((&format!("S{leaf}"), &own), ("", &names), &is_tile),
                    elements: set.project(&is_outer),
                });
            }
        }
        // Only what is stored must have one name for each element.
        if uses.iter().any(|it| it.writes) {
            model.guards = guards;
        }
        Some((layout, places, uses))
    }

    /// The boxes, of which the first is the home if there is one, and where each use finds its element.
    fn frames(places: &Places, uses: &[Use]) -> Option<(Vec<Frame>, Vec<Whereabouts>)> {
        let (mut frames, mut found) = (Vec::new(), vec![Whereabouts::default(); uses.len()]);
        let (mut at_home, stored) = (Set::nothing(), elements(uses, &|it| it.writes));
        if uses.iter().any(|it| it.writes) {
            let mut home = places.frame(stored.clone())?;
            let first = home.sides.clone();
            for (it, found) in uses.iter().zip(&mut found) {
                found.at_home = it.writes || places.widen(&mut home, &it.elements, &first);
            }
            // What a use has next to the home may be all that keeps the rest of it from fitting a box.
            for (it, _) in uses.iter().zip(&found).filter(|it| !it.1.at_home) {
                if places.frame(it.elements.minus(&places.inside(&home))).is_none() {
                    let sides = home.sides.iter().map(|(at, len)| (at.plus(&PwAff::constant(-1)), len + 2)).collect();
                    let around = places.inside(&Frame { sides, ..home.clone() });
                    places.widen(&mut home, &it.elements.and(&around), &first);
                }
            }
            at_home = places.inside(&home);
            frames.push(home);
        }
        let homes = frames.len();
        for (it, found) in uses.iter().zip(&mut found).filter(|it| !it.1.at_home) {
            let [inside, outside] = [it.elements.and(&at_home), it.elements.minus(&at_home)];
            if !outside.is_surely_empty() {
                let Some(own) = places.frame(outside.clone()) else {
                    it.elements.and(&stored).is_surely_empty().then_some(())?;
                    continue;
                };
                let near = (homes..frames.len()).find(|&at| places.widen(&mut frames[at], &outside, &own.sides));
                found.elsewhere = near.or(Some(frames.len()));
                frames.extend(near.is_none().then_some(own));
            }
            found.at_home = !inside.is_surely_empty();
            if found.at_home {
                frames.first_mut()?.elements = frames.first()?.elements.or(&inside);
            }
        }
        Some((frames, found))
    }

    /// Whether the tile loads the elements of `store` only afterwards, so that they may have no value before.
    fn is_stored_first(&self, store: &Use, uses: &[Use]) -> bool {
        let meetings = |load: &Use| load.touches.then(&store.touches.reversed()).and(&self.result.hazards.dependences);
        uses.iter().all(|it| it.writes || meetings(it).is_empty() == Some(true))
    }

    fn stage(&mut self, model: &mut Model, array: ArrayId) -> Option<()> {
        let (region, ty) = (&model.region, model.region.array(array).ty);
        let is_partial = region.is_in(&region.ragged, array) || region.is_in(&region.windows, array);
        (!matches!(region.array(array).storage, Storage::Table(_))).then_some(())?;
        let (layout, places, uses) = self.uses(model, array)?;
        let is_certain = uses.iter().all(|it| it.is_certain) && !self.has_checks;
        (is_certain || !is_partial).then_some(())?;
        let mut alike: Vec<Use> = Vec::new();
        for it in &uses {
            match alike.iter_mut().find(|other| (other.leaf, &other.access) == (it.leaf, &it.access)) {
                Some(other) => {
                    (other.writes, other.elements) = (other.writes || it.writes, other.elements.or(&it.elements))
                }
                None => alike.push(it.clone()),
            }
        }
        let (frames, found) = Stager::frames(&places, &alike)?;
        let (stored, has_home) = (elements(&uses, &|it| it.writes), uses.iter().any(|it| it.writes));
        let is_updated =
            |store: &Use| uses.iter().any(|it| !it.writes && it.leaf == store.leaf && it.access == store.access);
        let is_new = |it: &Use| it.writes && it.is_certain && !is_updated(it);
        let mut unwanted = elements(&uses, &|it| is_new(it) && self.is_stored_first(it, &uses));
        if uses.iter().any(is_new) {
            unwanted = unwanted.or(&elements(&uses, &is_new).minus(&elements(&uses, &|it| !is_new(it))));
        }

        let (mut head, mut laid, mut len) = (Vec::new(), Vec::new(), 0);
        for frame in &frames {
            let corner =
                frame.sides.iter().map(|side| value(model, &side.0, &self.points)).collect::<Option<Vec<_>>>()?;
            let corner = corner.into_iter().map(|at| model.region.bind(&mut head, at)).collect();
            laid.push(Laid { corner, lens: frame.sides.iter().map(|side| side.1 as i64).collect(), start: len });
            len = len.saturating_add(laid[laid.len() - 1].room());
        }
        let bytes = Some(len.saturating_mul(ty.bytes() as i64)).filter(|bytes| (1..=self.room).contains(bytes))?;
        let tile = model.region.temporary(ty, Storage::Tile, [Expr::index(len)]);
        let mut copies = self.copies.clone();
        let ins = frames.iter().zip(&laid).map(|(frame, laid)| (0, frame, laid, frame.elements.minus(&unwanted)));
        for (way, frame, laid, elements) in ins.chain(has_home.then(|| (1, &frames[0], &laid[0], stored))) {
            isl::budget(BUDGET);
            let wanted = condition(model, &elements, &self.points.and(&places.inside(frame)))?;
            let (region, mut code) = (&mut model.region, Vec::new());
            let lens = Vec::from_iter(laid.lens.iter().map(|&len| Expr::index(len)));
            let offsets = unflatten(region, self.counter.into(), &lens, &mut code);
            let place = Vec::from_iter(laid.corner.iter().zip(offsets).map(|(corner, at)| corner + at));
            let wanted = wanted.substitute(&places.0.iter().copied().zip(place.clone()).collect());
            let (far, near) =
                (region.element(array, layout.subscripts(&place)), region.element(tile, [laid.position(&place)]));
            let wanted = wanted & if is_certain { Expr::TRUE } else { in_bounds(region, &far) };
            // After a failed check, what has been skipped is still read.
            let blank =
                Vec::from_iter((self.has_checks && way == 0).then(|| Stmt::Store(near.clone(), Expr::Const(ty, 0))));
            let (to, from) = if way == 0 { (near, far) } else { (far, near) };
            code.push(Stmt::If(wanted, vec![Stmt::Store(to, Expr::Load(from))], blank));
            let count = laid.lens.iter().product();
            copies[way].0.push(Stmt::when(self.counter.below(count), code));
            copies[way].1 = copies[way].1.max(count);
        }

        (self.copies, self.room) = (copies, self.room - bytes);
        self.result.before.extend(head.into_iter().chain([Stmt::Alloc(tile)]));
        let aliases = self.result.hazards.aliases.iter().find(|it| it.0 == array).map(|it| (tile, it.1.clone()));
        self.result.hazards.aliases.extend(aliases);
        for (it, found) in alike.iter().zip(found) {
            let home = found.at_home.then(|| laid[0].position(&it.coordinates));
            let position = match (home, found.elsewhere.map(|at| laid[at].position(&it.coordinates))) {
                (Some(home), Some(other)) => Expr::select(laid[0].has(&it.coordinates), home, other),
                (Some(only), None) | (None, Some(only)) => only,
                (None, None) => continue,
            };
            let near = Access { origin: it.access.origin, ..model.region.element(tile, [position]) };
            visit::map_accesses(&mut self.result.leaves[it.leaf].body, &mut |access| {
                if *access == it.access {
                    *access = near.clone();
                }
            });
        }
        Some(())
    }
}
