//! The accesses that become loads and stores of the IR.

use super::layout::{Change, Layout, Use};
use super::memory::Pieces;
use super::object::{Home, ObjectId};
use super::outside::Input;
use super::sum::{Pointee, Sum, gcd};
use super::term::{self, Sign, Term, unsigned};
use super::tree::{Element, Node, Nodes};
use super::walk::State;
use super::{Raiser, Result, leaves};
use crate::bitcode::Location;
use crate::ir::Ty;

/// Where an access is, in the terms of its object's layout.
#[derive(Clone)]
struct Whereabouts {
    object: ObjectId,
    /// The subscripts of the row and of the element, as far as the object has them.
    outer: Vec<Term>,
    /// The bytes into the element, and the least and the greatest that they can be.
    inner: Sum,
    reach: (u64, u64),
    size: u64,
}

/// An object, and the calls that lead to a store in it.
pub type StoreSite = (ObjectId, Vec<Option<Location>>);

impl Raiser<'_> {
    /// One spot for each element that the bytes are in, with the number of its first byte.
    fn spots(
        &mut self,
        target: &Pointee,
        size: u64,
        state: &State,
        out: &mut Nodes,
    ) -> Result<Vec<(u64, Whereabouts)>> {
        let (object, offset) = (&self.objects[target.object], &target.offset);
        let (element, is_sequence) = (i128::from(object.layout.element.max(1)), object.len.is_some());
        let across = offset.only(|_, factor| is_sequence && factor % element == 0);
        let (inner, row) = (offset.minus(&across), object.rows.map(|_| target.row));
        let (step, reach) = (inner.variable().divisor(), state.facts.reach(&self.terms, &inner));
        let last = element - i128::from(size);
        if !is_sequence {
            let (low, high) = reach.filter(|_| step > 0).unwrap_or((
                if step > 0 { i128::MIN } else { inner.constant },
                if step > 0 { last } else { inner.constant },
            ));
            let low = if low < 0 { inner.constant.rem_euclid(step.max(1)) } else { low };
            let high = low + (high.min(last) - low).max(0) / step.max(1) * step;
            return Ok(vec![(
                0,
                Whereabouts { object: target.object, outer: Vec::new(), inner, reach: (low as u64, high as u64), size },
            )]);
        }
        let skipped = reach.map_or(0, |reach| reach.0.div_euclid(element));
        let (low, high) =
            reach.map_or((0, i128::MAX), |(low, high)| (low - skipped * element, high - skipped * element));
        if step > 0 && high > last && self.run.is_trying {
            // Only the real run knows the ranges of the counters.
        } else if step > 0
            && high > last
            && !across.addends.is_empty()
            && (reach.is_none()
                || high - low > 4 * element
                || self.program.frames(self.run.at).last().is_some_and(|it| it.is_std()))
            && (-element..=element).contains(&inner.constant)
        {
            // A pointer that walks within one element, as a sort's does, leaves it only if the slice has been flattened.
            let (bytes, end) = (self.terms.total(&inner, Ty::U64), self.terms.size(last as u64));
            let is_within = self.terms.le(Sign::Unsigned, bytes, end);
            self.bail_unless(is_within, None, out);
            let low = inner.constant.rem_euclid(step);
            let outer = row.into_iter().chain([self.terms.total(&across.divided(element), Ty::U64)]).collect();
            return Ok(vec![(
                0,
                Whereabouts {
                    object: target.object,
                    outer,
                    inner,
                    reach: (low as u64, (low + (last - low) / step * step) as u64),
                    size,
                },
            )]);
        } else if step > 0 && high > last {
            let object = &mut self.objects[target.object];
            (object.layout, self.run.is_outdated) = (Layout::new(gcd(element, step) as u64), true);
            if object.has_addresses {
                return Err(self.not_yet(&format!(
                    "this indexes an array of references within `{}`",
                    self.objects[target.object].name
                )));
            }
            return self.spots(target, size, state, out);
        }
        let own = if step > 0 { size } else { size.min((element - low) as u64) };
        let outer = row
            .into_iter()
            .chain([self.terms.total(&across.divided(element).plus_constant(skipped), Ty::U64)])
            .collect();
        let reach = (low as u64, high.min(last.max(low)) as u64);
        let mut all = vec![(
            0,
            Whereabouts {
                object: target.object,
                outer,
                inner: inner.plus_constant(-skipped * element),
                reach,
                size: own,
            },
        )];
        if own < size {
            let rest = Pointee { offset: offset.plus_constant(own.into()), ..target.clone() };
            all.extend(self.spots(&rest, size - own, state, out)?.into_iter().map(|(at, spot)| (at + own, spot)));
        }
        Ok(all)
    }

    /// Whether the type says what is at the spot.
    fn typed(&self, spot: &Whereabouts) -> Option<crate::bitcode::TypeId> {
        let object = &self.objects[spot.object];
        object.ty.filter(|_| object.layout.element == object.size && spot.inner.addends.is_empty())
    }

    /// The elements that hold a scalar `at` bytes into the spot, each with its offset from the spot.
    fn elements(&mut self, spot: &Whereabouts, at: u64, scalar: Ty) -> Vec<(u64, Element)> {
        let (id, step) = (spot.object, spot.inner.variable().divisor() as u64);
        let (start, size) = (spot.reach.0 + at, scalar.bytes());
        let object = &mut self.objects[id];
        let (align, is_sequence) =
            (object.align | if object.len.is_some() { object.layout.element } else { 0 }, object.len.is_some());
        let uniform = object.ty.and_then(|ty| leaves::uniform(self.program, ty));
        let access = match uniform.filter(|ty| {
            size % ty.bytes() == 0
                && (start | step) % ty.bytes() == 0
                && object.layout.element.is_multiple_of(ty.bytes())
        }) {
            Some(ty) => Use { start: 0, end: object.layout.element, period: ty.bytes(), scalars: &[(0, ty)] },
            None => Use { start, end: spot.reach.1 + at + size, period: step, scalars: &[(0, scalar)] },
        };
        let change = object.layout.add(&access);
        self.run.is_outdated |=
            change == Change::Altered || change == Change::Added && !is_sequence && self.run.has_cells.contains(&id);
        let fields = self.objects[id].layout.fields(start, size, align);
        let element = |(field, offset, subscript): (super::layout::Field, u64, u64)| {
            let steps = spot
                .inner
                .plus_constant(-i128::from(spot.reach.0))
                .divided(field.period.into())
                .plus_constant(subscript.into());
            let inner = (field.count > 1 || spot.outer.is_empty()).then(|| self.terms.total(&steps, Ty::U64));
            (
                offset.wrapping_sub(spot.reach.0),
                Element { object: id, field, index: spot.outer.iter().copied().chain(inner).collect() },
            )
        };
        fields.into_iter().map(element).collect()
    }

    fn load_scalar(&mut self, spot: &Whereabouts, at: u64, ty: Ty, state: &mut State, out: &mut Nodes) -> Term {
        if let Some(known) = self.read_by_host(spot, at, ty) {
            return known;
        } else if self.run.is_trying {
            return self.terms.atom(unsigned(if ty == Ty::Bool { Ty::U8 } else { ty }), ty.mask());
        }
        let mut pieces = Vec::new();
        for (offset, element) in self.elements(spot, at, ty) {
            let atom = state.loads.iter().find(|load| load.0 == element).map(|load| load.1).unwrap_or_else(|| {
                let atom = self.terms.atom(unsigned(element.field.ty), u128::MAX);
                out.push(Node::Load(atom, element.clone(), self.origin(false)));
                state.loads.push((element.clone(), atom));
                atom
            });
            pieces.push((
                offset,
                if element.field.ty == Ty::Bool { self.terms.cast(Sign::Unsigned, atom, Ty::U8) } else { atom },
            ));
        }
        self.assemble(&pieces, at, ty.bytes(), unsigned(if ty == Ty::Bool { Ty::U8 } else { ty }))
    }

    /// A `usize` at a constant place in a sequence that is only read is likely a size, which the analysis must know.
    fn read_by_host(&mut self, spot: &Whereabouts, at: u64, ty: Ty) -> Option<Term> {
        let object = &self.objects[spot.object];
        let is_size =
            self.typed(spot).is_some_and(|it| self.program.ty(it).name == "usize") && ty == Ty::U64 && at == 0;
        let is_at_hand =
            object.link().is_some_and(|link| !matches!(link.owner, leaves::Owner::Buffer(_))) && object.rows.is_none();
        let position =
            self.terms.constant(*spot.outer.first()?).filter(|_| is_size && is_at_hand && !object.is_written)?;
        self.run.read_by_host.insert(spot.object);
        Some(self.input(Input::Element(spot.object, position as u64), Ty::U64, u128::MAX))
    }

    pub(super) fn load_elements(
        &mut self,
        target: &Pointee,
        size: u64,
        ty: Option<Ty>,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Pieces> {
        let object = &mut self.objects[target.object];
        let has_gaps = |ty| leaves::within(self.program, ty, 0..object.size).iter().any(|leaf| leaf.is_uncertain);
        self.run.is_outdated |= !object.is_loaded && object.heap.is_some() && object.ty.is_some_and(has_gaps);
        object.is_loaded = true;
        let mut all = Vec::new();
        for (first, spot) in self.spots(target, size, state, out)? {
            let start = spot.reach.0;
            let pieces = match self.typed(&spot) {
                Some(element) => {
                    let row = self.row_number(&spot);
                    let whole = Whereabouts { inner: Sum::default(), reach: (0, 0), ..spot.clone() };
                    let raw = &mut |this: &mut Self, at, ty| this.load_scalar(&whole, at, ty, state, out);
                    let pieces = self.typed_pieces((spot.object, row), element, (start, start + spot.size), raw)?;
                    pieces.into_iter().map(|(at, value)| (at - start, value)).collect()
                }
                None => {
                    let scalars = self.scalars_of(&spot, ty.filter(|_| spot.size == size));
                    Vec::from_iter(
                        scalars.into_iter().map(|(at, ty)| (at, self.load_scalar(&spot, at, ty, state, out))),
                    )
                }
            };
            all.extend(pieces.into_iter().map(|(at, value)| (first + at, value)));
        }
        all.into_iter().map(|(at, value)| Ok((at, self.decoded(target, at, value)?))).collect()
    }

    /// How to take bytes of which the type says nothing.
    fn scalars_of(&self, spot: &Whereabouts, ty: Option<Ty>) -> Vec<(u64, Ty)> {
        let object = &self.objects[spot.object];
        let uniform = object
            .ty
            .and_then(|ty| leaves::uniform(self.program, ty))
            .filter(|ty| spot.size.is_multiple_of(ty.bytes()));
        let unit = uniform
            .or(ty)
            .unwrap_or(Ty::int(8 << (object.align | spot.size | spot.reach.0 | 8).trailing_zeros(), false));
        (0..spot.size).step_by(unit.bytes() as usize).map(|at| (at, unit)).collect()
    }

    /// The number of the element among those of all rows.
    fn row_number(&mut self, spot: &Whereabouts) -> Option<Term> {
        match (&spot.outer[..], self.objects[spot.object].len) {
            (&[row, element], Some(len)) => {
                let before = self.terms.mul(row, len);
                Some(self.terms.add(before, element))
            }
            (outer, _) => outer.first().copied(),
        }
    }

    fn store_site(&self, object: ObjectId) -> StoreSite {
        (object, self.run.callers.iter().copied().chain([self.run.at]).collect())
    }

    /// A trial takes a store through a subscript to change no cell. If the subscript then proves constant, it does, and
    /// what the trial has concluded is void.
    pub(super) fn before_storing_cell(&mut self, object: ObjectId) {
        if !self.run.is_trying
            && !self.run.overlooked.is_empty()
            && self.run.overlooked.contains(&self.store_site(object))
        {
            self.run.is_outdated |= self.learnt.heeded.insert(self.store_site(object));
        }
    }

    pub(super) fn store_elements(
        &mut self,
        target: &Pointee,
        size: u64,
        pieces: &[(u64, Term)],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<()> {
        state.effects += 1;
        let pieces =
            pieces.iter().map(|&(at, value)| Ok((at, self.encoded(target, at, value)?))).collect::<Result<Pieces>>()?;
        for (first, spot) in self.spots(target, size, state, out)? {
            let own = Vec::from_iter(
                self.clip(pieces.iter().copied(), first, first + spot.size)
                    .into_iter()
                    .map(|(at, value)| (at - first, value)),
            );
            if self.objects[spot.object].has_addresses && self.objects[spot.object].is_outside() {
                self.permit_write(spot.object, (spot.reach.0, spot.reach.1 + spot.size))?;
            }
            if self.objects[spot.object].shares_rows {
                return Err(self.unsupported("this writes through shared references that may lead to the same place"));
            } else if self.run.is_trying && !self.learnt.heeded.contains(&self.store_site(spot.object)) {
                let site = self.store_site(spot.object);
                self.run.overlooked.extend((!spot.inner.addends.is_empty()).then_some(site));
                continue;
            }
            let scalars = match self.typed(&spot) {
                Some(element) => super::outside::cover(
                    &leaves::within(self.program, element, spot.reach.0..spot.reach.0 + spot.size),
                    spot.reach.0,
                    spot.reach.0 + spot.size,
                )
                .into_iter()
                .map(|(at, ty)| (at - spot.reach.0, ty))
                .collect(),
                None => match own[..] {
                    [(0, only)] if self.terms[only].ty.bytes() == spot.size && self.terms.constant(only).is_none() => {
                        self.scalars_of(&spot, Some(self.terms[only].ty))
                    }
                    _ => self.scalars_of(&spot, None),
                },
            };
            let elements = Vec::from_iter(scalars.into_iter().flat_map(|(at, ty)| self.elements(&spot, at, ty)));
            for (offset, element) in elements {
                let value = self.assemble(&own, offset, element.field.ty.bytes(), unsigned(element.field.ty));
                state.loads.retain(|load| (load.0.object, load.0.field) != (element.object, element.field));
                // No kernel reads a byte that nothing has written, although Rust may copy one.
                let is_scratch = matches!(self.objects[element.object].home, Home::Stack | Home::Heap);
                if is_scratch || !self.terms.is_undefined(value) {
                    out.push(Node::Store(element, value, self.origin(true)));
                }
            }
        }
        Ok(())
    }
}

impl term::Terms {
    /// A pointer whose target is not known is only a number.
    pub fn tamed(&mut self, term: Term) -> Term {
        match self[term].node {
            _ if !self[term].has_base => term,
            term::TermNode::Base(object, _) => {
                if object.is_wild() {
                    Term::ZERO
                } else {
                    term
                }
            }
            node => {
                let operands = Vec::from_iter(node.operands().map(|it| self.tamed(it)));
                self.rebuilt(term, &operands)
            }
        }
    }

    /// A number that is used as a pointer.
    pub fn wild(&mut self, term: Term) -> Term {
        match self[term].node {
            term::TermNode::Const(_) | term::TermNode::Undefined => term,
            _ if self[term].has_base => term,
            term::TermNode::Select(cond, a, b) => {
                let [a, b] = [a, b].map(|arm| self.wild(arm));
                self.select(cond, a, b)
            }
            _ => {
                let base = self.intern(term::TermNode::Base(ObjectId::WILD, Term::ZERO), Ty::U64);
                self.add(base, term)
            }
        }
    }
}
