//! What objects hold before the region runs: the user's data, which the host reads, and constants.

use std::rc::Rc;

use super::leaves::{self, Leaf, LeafKind, Link, Owner, Variant};
use super::memory::{Pieces, integers};
use super::object::{Home, Object, ObjectId};
use super::term::{Term, TermNode, unsigned};
use super::{ObjectKey, Raiser, Result, heap};
use crate::bitcode::{Symbol, TypeId};
use crate::ir::Ty;

/// A number that the host finds out before the region runs. One of an object that is not there is 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Input {
    /// The bytes at that offset.
    Read(ObjectId, u64, Ty),
    /// The `usize` at that position of a sequence, if it is so long.
    Element(ObjectId, u64),
    /// The number of elements, or that of the longest row.
    Len(ObjectId),
    /// How many elements there is room for, twice: see `Allocation`.
    Room(ObjectId),
    Capacity(ObjectId),
    /// How many elements of a window come before the one that its pointer points at.
    Skip(ObjectId),
    /// Whether the processor has it.
    Feature(&'static str),
}

/// How often the way from a variable to an object may pass through one type.
const MAX_LINKS: usize = 2;

/// Scalars that share no byte, and hold all that these leaves have within a range.
pub fn cover(leaves: &[Leaf], from: u64, to: u64) -> Vec<(u64, Ty)> {
    let (mut all, mut at) = (Vec::new(), from);
    while let Some(start) = leaves
        .iter()
        .filter(|leaf| leaf.offset + leaf.size > at)
        .map(|leaf| leaf.offset.max(at))
        .min()
        .filter(|&it| it < to)
    {
        let whole = leaves
            .iter()
            .filter(|leaf| leaf.offset == start && start + leaf.size <= to && !matches!(leaf.kind, LeafKind::Replicas));
        let best = whole.max_by_key(|leaf| (matches!(leaf.kind, LeafKind::Pointer(_)), leaf.size));
        let scalar = match best.map(|leaf| (&leaf.kind, leaf.is_uncertain)) {
            Some((LeafKind::Scalar(Ty::Bool), true)) => Ty::U8,
            Some((LeafKind::Scalar(ty), _)) => *ty,
            Some(_) => Ty::U64,
            None => {
                let end = leaves
                    .iter()
                    .filter(|leaf| leaf.offset <= start)
                    .map(|leaf| leaf.offset + leaf.size)
                    .max()
                    .unwrap_or(to);
                integers(start, end.min(to)).next().map_or(Ty::U8, |it| it.1)
            }
        };
        all.push((start, scalar));
        at = start + scalar.bytes();
    }
    all
}

impl Raiser<'_> {
    pub(super) fn input(&mut self, input: Input, ty: Ty, most: u128) -> Term {
        if let Some(known) = self.inputs.iter().find(|it| it.0 == input) {
            return known.1;
        }
        let atom = self.terms.input(unsigned(ty), most);
        self.inputs.push((input, atom));
        atom
    }

    /// The object that the key stands for, which `make` describes the first time.
    pub(super) fn object(&mut self, key: ObjectKey, make: impl FnOnce(&mut Self, ObjectId) -> Object) -> ObjectId {
        if let Some(&known) = self.keys.get(&key) {
            return known;
        }
        let id = self.objects.push(Object::new(Home::Wild, String::new(), None, 0, 1));
        self.keys.insert(key, id);
        self.objects[id] = make(self, id);
        id
    }

    pub(super) fn typed_object(&self, home: Home, name: String, id: TypeId) -> Object {
        let ty = self.program.ty(id);
        let has_addresses = leaves::has_addresses(self.program, id);
        Object {
            has_addresses: has_addresses && !matches!(home, Home::Heap),
            ..Object::new(home, name, Some(id), ty.size, ty.align)
        }
    }

    pub(super) fn base(&mut self, object: ObjectId) -> Term {
        self.terms.intern(TermNode::Base(object, self.run.rows.get(&object).copied().unwrap_or(Term::ZERO)), Ty::U64)
    }

    pub(super) fn address_of(&mut self, symbol: Symbol, offset: i64) -> Term {
        let object = self.object(ObjectKey::Symbol(symbol), |this, _| match this.program.contents(symbol) {
            Some(contents) => {
                let name = Some(symbol.name())
                    .filter(|name| name.contains("::"))
                    .and_then(|name| Some(name.rsplit("::").next()?.to_owned()));
                let (size, align, has_addresses) =
                    (contents.bytes.len() as u64, contents.align, !contents.addresses.is_empty());
                Object {
                    has_addresses,
                    ..Object::new(Home::Constant(contents), name.unwrap_or("a constant".to_owned()), None, size, align)
                }
            }
            None => Object::new(Home::Symbol(symbol), symbol.name(), None, 0, 1),
        });
        let base = self.base(object);
        self.terms.plus(base, offset.into())
    }

    /// The bytes of a single value that no cell has.
    pub(super) fn initial(&mut self, id: ObjectId, from: u64, to: u64) -> Result<Pieces> {
        if from >= to {
            return Ok(Vec::new());
        } else if from == heap::ALLOCATED {
            return Ok(vec![(from, self.terms.size(if self.objects[id].is_outside() { heap::UNTOUCHED } else { 0 }))]);
        }
        self.run.has_cells.insert(id);
        let object = &self.objects[id];
        if let Home::Constant(contents) = object.home.clone() {
            self.run.reads_location |= contents.bytes.len() == 24 && contents.addresses.keys().eq([&0]);
            let mut pieces = Vec::new();
            for (at, ty) in integers(from, to.min(contents.bytes.len() as u64)) {
                let bits = contents.bytes[at as usize..][..ty.bytes() as usize]
                    .iter()
                    .rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
                pieces.push(match contents.addresses.range(at.saturating_sub(7)..at + ty.bytes()).next() {
                    Some((&start, &(symbol, offset))) if start == at && ty == Ty::U64 => {
                        (at, self.address_of(symbol, offset))
                    }
                    Some(_) => return Err(self.not_yet(super::ADDRESS)),
                    None => (at, self.terms.bits(ty, bits)),
                });
            }
            return Ok(pieces);
        }
        let Some(ty) = object.ty.filter(|_| object.is_outside()) else { return Ok(Vec::new()) };
        self.typed_pieces((id, None), ty, (from, to), &mut |this, at, ty| {
            let atom = this.input(Input::Read(id, at, ty), ty, u128::MAX);
            let atom = this.as_hoped(Input::Read(id, at, ty), atom);
            if ty == Ty::Bool { this.terms.cast(super::term::Sign::Unsigned, atom, Ty::U8) } else { atom }
        })
    }

    /// A range of a value of the user's, with its pointers as addresses of objects. `raw` reads a scalar. If the value
    /// is an element of a sequence, it comes with its number.
    pub(super) fn typed_pieces(
        &mut self,
        (id, number): (ObjectId, Option<Term>),
        ty: TypeId,
        (from, to): (u64, u64),
        raw: &mut dyn FnMut(&mut Self, u64, Ty) -> Term,
    ) -> Result<Pieces> {
        let (leaves, mut pieces) = (leaves::within(self.program, ty, from..to), Vec::new());
        let is_users = self.objects[id].is_outside();
        if leaves.iter().any(|leaf| matches!(leaf.kind, LeafKind::Ambiguous)) {
            return Err(super::Unsupported {
                is_in_loop: true,
                ..self.not_yet("this uses two variables of the same name; rename one")
            });
        }
        for (at, scalar) in cover(&leaves, from, to) {
            let here = Vec::from_iter(
                leaves.iter().filter(|leaf| is_users && leaf.offset <= at && at < leaf.offset + leaf.size),
            );
            let is_whole = |leaf: &Leaf| leaf.offset == at && scalar.bytes() == 8;
            let mut value = match &here[..] {
                [Leaf { kind: LeafKind::Replicas, .. }] => self.terms.int(scalar, 0),
                [leaf @ Leaf { kind: LeafKind::Pointer(_), variants, .. }] if variants.is_empty() && is_whole(leaf) => {
                    self.terms.undefined(Ty::U64)
                }
                [leaf @ Leaf { kind: LeafKind::Length(link), variants, .. }]
                    if variants.is_empty() && is_whole(leaf) && (number.is_none() || self.is_hopeful) =>
                {
                    let behind = self.behind(id, link, number.is_some())?;
                    self.run.equal_rows.extend(number.map(|_| behind));
                    self.objects[behind].len.expect("what has a length is a sequence")
                }
                _ if here.iter().any(|leaf| matches!(leaf.kind, LeafKind::Replicas)) && number.is_some() => {
                    return Err(self.not_yet("this uses a `Buffer` in an enum in a sequence"));
                }
                _ => raw(self, at, scalar),
            };
            for leaf in here.into_iter().filter(|leaf| is_whole(leaf) || matches!(leaf.kind, LeafKind::Replicas)) {
                let own = match &leaf.kind {
                    LeafKind::Pointer(link) => {
                        let behind = self.behind(id, link, number.is_some())?;
                        let base = self.terms.intern(TermNode::Base(behind, number.unwrap_or(Term::ZERO)), Ty::U64);
                        self.terms.plus(base, -i128::from(link.skip))
                    }
                    LeafKind::Raw(Some(link)) if number.is_none() && self.terms[value].ty == Ty::U64 => {
                        self.window(id, link)?
                    }
                    LeafKind::Raw(_) if self.terms[value].ty == Ty::U64 => self.terms.wild(value),
                    LeafKind::Replicas => self.terms.int(self.terms[value].ty, 0),
                    _ => continue,
                };
                let tests = Vec::from_iter(leaf.variants.iter().map(|variant| self.is_variant(variant, raw)));
                let is_active = self.terms.all(tests);
                value = self.terms.select(is_active, own, value);
            }
            pieces.push((at, value));
        }
        Ok(pieces)
    }

    fn is_variant(&mut self, variant: &Variant, raw: &mut dyn FnMut(&mut Self, u64, Ty) -> Term) -> Term {
        let (tag, mut is_among) = (raw(self, variant.offset, variant.ty), Term::FALSE);
        for &value in &variant.values {
            let is_this = self.terms.is(tag, value as i128);
            is_among = self.terms.or(is_among, is_this);
        }
        if variant.is_among { is_among } else { self.terms.not(is_among) }
    }

    /// The object that a pointer of the user's leads to.
    pub(super) fn behind(&mut self, parent: ObjectId, link: &Rc<Link>, is_in_sequence: bool) -> Result<ObjectId> {
        let holders = std::iter::successors(Some(parent), |&id| {
            if let Home::Behind(outer, _) = self.objects[id].home { Some(outer) } else { None }
        });
        if holders.filter(|&id| self.objects[id].ty == Some(link.target)).count() > MAX_LINKS {
            return Err(self.unsupported("a kernel cannot follow the links of a list or a tree; keep its nodes in a `Vec`, and link them by index"));
        }
        Ok(self.object(ObjectKey::Link(parent, link.offset, link.target, link.variants.clone()), |this, id| {
            let outer = &this.objects[parent];
            let name = format!("{}{}{}", outer.name, if is_in_sequence { "[..]" } else { "" }, link.name)
                .trim_start_matches('.')
                .to_owned();
            let (is_unique, around) = (outer.is_unique && link.owner != Owner::Shared, (outer.rows, outer.len));
            let is_shared_mutable = outer.is_shared_mutable || leaves::has_cell(this.program, link.target);
            let object = this.typed_object(Home::Behind(parent, link.clone()), name, link.target);
            let most = (i64::MAX as u64).checked_div(object.size).unwrap_or(u64::MAX);
            let len = link.len.map(|_| this.input(Input::Len(id), Ty::U64, most.into()));
            let len = len.or(link.count.map(|count| this.terms.size(count)));
            let rows = match around {
                (Some(rows), Some(len)) => Some(this.terms.mul(rows, len)),
                (_, len) => len,
            };
            // Rows are copied, so a change through another way to one would be missed.
            let shares_rows = rows.is_some() && (link.owner == Owner::Shared || this.objects[parent].shares_rows);
            let is_volatile =
                rows.is_some() && (leaves::has_cell(this.program, link.target) || shares_rows && is_shared_mutable);
            Object {
                len: len.or(rows.map(|_| this.terms.size(1))),
                rows,
                is_unique,
                is_shared_mutable,
                shares_rows,
                is_volatile,
                ..object
            }
        }))
    }

    /// Refuses to change what the host would not put back rightly.
    pub(super) fn permit_write(&mut self, id: ObjectId, (from, to): (u64, u64)) -> Result<()> {
        self.run.has_cells.insert(id);
        let object = &self.objects[id];
        let Some(ty) = object.ty.filter(|_| object.is_outside() && object.has_addresses) else { return Ok(()) };
        for leaf in leaves::within(self.program, ty, from..to) {
            match leaf.kind {
                LeafKind::Replicas => return Err(self.not_yet("this moves or resizes a `Buffer`")),
                LeafKind::Scalar(_) => {}
                _ if object.len.is_some() => {
                    return Err(self.not_yet(&format!("this resizes or replaces `{}[..]{}`", object.name, leaf.name)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// As the user would write the scalar at that offset.
    pub(super) fn cell_name(&self, id: ObjectId, offset: u64) -> String {
        let object = &self.objects[id];
        let leaves = object
            .ty
            .filter(|_| offset < object.size)
            .map_or(Vec::new(), |ty| leaves::within(self.program, ty, offset..offset + 1));
        format!("{}{}", object.name, leaves.first().map_or("", |leaf| &leaf.name)).trim_start_matches('.').to_owned()
    }
}
