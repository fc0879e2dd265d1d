//! Loads, stores and copies. Bytes at a known place in a single value are followed as terms, in *cells*, so that
//! addresses and counters survive in memory. All others are elements of the IR's arrays.

use super::object::{Copy, Home, ObjectId};
use super::sum::{Pointee, Sum, gcd};
use super::term::{self, Sign, Term};
use super::tree::{Loop, Node, Nodes, Range};
use super::walk::{Edge, State};
use super::{Raiser, Result, heap, leaves};
use crate::ir::{Hints, Ty};

/// Values, each with the number of its first byte.
pub type Pieces = Vec<(u64, Term)>;

/// A copy of more bytes than this is a loop.
const MAX_STRAIGHT: u64 = 256;
/// The most places that a subscript chooses among, in an object that holds addresses.
const MAX_CHOICES: i128 = 64;
/// The bytes of three lengths, or of three strides.
const MAX_SHAPE: u64 = 24;

/// Aligned integers that cover a range of bytes.
pub fn integers(mut from: u64, to: u64) -> impl Iterator<Item = (u64, Ty)> {
    std::iter::from_fn(move || {
        let size = 1 << (from | 8).trailing_zeros().min((to.checked_sub(from)?).checked_ilog2()?);
        from += size;
        Some((from - size, Ty::int(size as u32 * 8, false)))
    })
}

type Work<'w, 'a> = &'w mut dyn FnMut(&mut Raiser<'a>, &Pointee, &mut State, &mut Nodes) -> Result<Option<Vec<Term>>>;

impl<'a> Raiser<'a> {
    /// What lies in a range of bytes of these pieces.
    pub(super) fn clip(&mut self, pieces: impl IntoIterator<Item = (u64, Term)>, from: u64, to: u64) -> Pieces {
        let mut clipped = Vec::new();
        for (at, value) in pieces {
            let end = at + self.terms[value].ty.bytes();
            if from <= at && end <= to {
                clipped.push((at, value));
            } else if at < to && from < end {
                let parts = integers(from.max(at) - at, to.min(end) - at);
                clipped.extend(parts.map(|(byte, ty)| (at + byte, self.terms.extract(value, byte as u32 * 8, ty))));
            }
        }
        clipped
    }

    /// The value of that type at an offset in these pieces, of which it takes `size` bytes.
    pub(super) fn assemble(&mut self, pieces: &[(u64, Term)], at: u64, size: u64, ty: Ty) -> Term {
        match &self.clip(pieces.iter().copied(), at, at + size)[..] {
            &[(start, whole)] if start == at && self.terms[whole].ty.bytes() == ty.bytes() => {
                self.terms.extract(whole, 0, ty)
            }
            parts => self.terms.pack(&Vec::from_iter(parts.iter().map(|(start, part)| (start - at, *part))), ty),
        }
    }

    fn cells_within(&self, state: &State, object: ObjectId, from: u64, to: u64) -> Pieces {
        let near = state.cells.range((object, from.saturating_sub(15))..(object, to));
        near.map(|(key, &value)| (key.1, value))
            .filter(|&(at, value)| at + self.terms[value].ty.bytes() > from)
            .collect()
    }

    fn read_cells(&mut self, state: &State, object: ObjectId, from: u64, to: u64) -> Result<Pieces> {
        let (mut all, mut next) = (Vec::new(), from);
        for (at, value) in self.clip(self.cells_within(state, object, from, to), from, to) {
            all.extend(self.initial(object, next, at)?);
            all.push((at, value));
            next = at + self.terms[value].ty.bytes();
        }
        all.extend(self.initial(object, next, to)?);
        Ok(all)
    }

    pub(super) fn read_cell(&mut self, state: &State, object: ObjectId, offset: u64, ty: Ty) -> Result<Term> {
        let pieces = self.read_cells(state, object, offset, offset + ty.bytes())?;
        Ok(self.assemble(&pieces, offset, ty.bytes(), ty))
    }

    fn clear_cells(&mut self, state: &mut State, object: ObjectId, from: u64, to: u64) {
        for (at, value) in self.cells_within(state, object, from, to) {
            state.cells.remove(&(object, at));
            for (start, rest) in [self.clip([(at, value)], 0, from), self.clip([(at, value)], to, u64::MAX)].concat() {
                state.cells.insert((object, start), rest);
            }
        }
    }

    pub(super) fn write_cell(&mut self, state: &mut State, object: ObjectId, offset: u64, value: Term) {
        self.clear_cells(state, object, offset, offset + self.terms[value].ty.bytes());
        state.cells.insert((object, offset), value);
    }

    /// Does `work` for each place that the address may be, of which it accesses `size` bytes. `None` if that ends nowhere.
    pub(super) fn at_each(
        &mut self,
        address: Term,
        size: Option<u64>,
        state: &mut State,
        out: &mut Nodes,
        work: Work<'_, 'a>,
    ) -> Result<Option<Vec<Term>>> {
        let address = state.facts.refine(&mut self.terms, address);
        let mut targets = Vec::new();
        for target in self.terms.targets(address).ok_or_else(|| self.not_yet(super::ADDRESS))? {
            match size {
                Some(size) => targets.extend(self.spell_out(target, size, state)?),
                None => targets.push(target),
            }
        }
        if let [only] = &targets[..] {
            return work(self, only, state, out);
        } else if targets.is_empty() {
            self.bail_unless(Term::FALSE, None, out);
            return Ok(None);
        }
        let (label, start, mut edges) = (self.new_label(), out.len(), Vec::new());
        self.among(&targets, state.clone(), out, &mut |this, target, state, out| {
            let Some(values) = work(this, target, state, out)? else { return Ok(None) };
            let moves = this.run.moves.len();
            this.run.moves.push(Vec::new());
            out.push(Node::Jump { label, moves, origin: this.origin(false) });
            edges.push(Edge {
                from: 0,
                to: 0,
                is_back: false,
                label,
                moves,
                state: std::mem::take(state),
                values,
                is_early: false,
            });
            Ok(None)
        })?;
        let Some(names) = edges.first().map(|edge| vec![String::new(); edge.values.len()]) else { return Ok(None) };
        let values;
        (*state, values) = self.join(edges, &names, out, start)?;
        Ok(Some(values))
    }

    fn among(&mut self, targets: &[Pointee], mut state: State, out: &mut Nodes, work: Work<'_, 'a>) -> Result<()> {
        let cond = if targets.len() > 1 { state.facts.refine(&mut self.terms, targets[0].when) } else { Term::TRUE };
        match cond {
            Term::TRUE => return work(self, &targets[0], &mut state, out).map(drop),
            Term::FALSE => return self.among(&targets[1..], state, out, work),
            _ => {}
        }
        let (mark, mut blocks) = (self.mark(), [Vec::new(), Vec::new()]);
        for ((cond, targets), block) in
            [(cond, &targets[..1]), (self.terms.not(cond), &targets[1..])].into_iter().zip(&mut blocks)
        {
            let mut state = state.clone();
            state.path.push(cond);
            state.facts.assume(&mut self.terms, cond);
            self.among(targets, state, block, work)?;
        }
        let [yes, no] = blocks;
        out.push(Node::If(cond, yes, no, mark));
        Ok(())
    }

    /// A subscript into something that holds addresses, as a choice among places.
    fn spell_out(&mut self, mut target: Pointee, size: u64, state: &State) -> Result<Vec<Pointee>> {
        if let Copy::Of(constant) = self.objects[target.object].copy_of {
            target.object = constant;
        }
        let target = self.within_window(target, size);
        let object = &self.objects[target.object];
        match &object.home {
            Home::Wild if self.frames().iter().any(|it| it.is_std() && it.path.contains("iter")) => {
                return Err(self.not_yet(
                    "a kernel cannot go on with an iterator that plain code has made; make it where it is used",
                ));
            }
            Home::Wild => return Err(self.unsupported(super::WILD)),
            Home::Symbol(symbol) => {
                let reason = format!(
                    "kernels cannot use the static `{}`, which may change or is std's; copy it, or take a reference, before the loop",
                    symbol.name()
                );
                return Err(self.lacking(*symbol, self.unsupported(&reason)));
            }
            Home::Behind(_, link) if object.rows.is_some() && matches!(link.owner, leaves::Owner::Buffer(_)) => {
                return Err(self.not_yet("this uses `Buffer`s that are elements of a sequence"));
            }
            _ if object.is_volatile => {
                return Err(self.unsupported(&format!(
                    "`{}` may change through another reference to the same `Cell`",
                    object.name
                )));
            }
            // The shape of an array, which a library looks through in an order that the strides decide.
            Home::Stack
                if size == 8
                    && object.size <= MAX_SHAPE
                    && !target.offset.addends.is_empty()
                    && self.is_in_library() => {}
            _ if !object.has_addresses || object.len.is_some() || target.offset.addends.is_empty() => {
                return Ok(vec![target]);
            }
            _ => {}
        }
        let (step, last) = (target.offset.variable().divisor(), i128::from(object.size) - i128::from(size));
        let (first, steps) = (target.offset.constant.rem_euclid(step), target.offset.variable().divided(step));
        if last / step >= MAX_CHOICES {
            return Err(self.not_yet(&format!("`{}` holds too many references to choose among", object.name)));
        }
        let (steps, mut all) = (self.terms.total(&steps, Ty::U64), Vec::new());
        // An array of narrower things lies beside the addresses, and the subscript stays in it.
        let is_address = |&offset: &i128| {
            let cells = self.cells_within(state, target.object, offset as u64, offset as u64 + size);
            size < 8 && cells.iter().any(|cell| self.terms[cell.1].has_base)
        };
        let (low, high) = state.facts.reach(&self.terms, &target.offset).unwrap_or((first, last));
        let offsets = Vec::from_iter(
            (first..=last).step_by(step as usize).filter(|it| (low..=high).contains(it) && !is_address(it)),
        );
        let last = offsets.last().copied().unwrap_or_default();
        for offset in offsets {
            let is_this = self.terms.is(steps, (offset - target.offset.constant) / step);
            let when = if offset + step > last { target.when } else { self.terms.and(target.when, is_this) };
            all.push(Pointee { when, offset: Sum::default().plus_constant(offset), ..target.clone() });
        }
        Ok(all)
    }

    /// Whether the code at hand, apart from std's, is another crate's than the candidate.
    pub(super) fn is_in_library(&self) -> bool {
        let frames = self.frames();
        let mut own = frames.iter().filter(|it| !it.is_std() && !it.path.starts_with("offload_"));
        let (first, last) = (own.next(), own.next_back());
        first.zip(last).is_some_and(|(first, last)| {
            first.crate_name() != last.crate_name() || last.is_from_registry() && !first.is_from_registry()
        })
    }

    /// The range of a single value that an access at a constant offset takes, unless arrays hold all of it.
    fn fixed_range(&self, target: &Pointee, size: u64) -> Option<(u64, u64)> {
        let start = u64::try_from(target.offset.constant).ok().filter(|_| target.offset.addends.is_empty())?;
        self.objects[target.object].len.is_none().then_some((start, start + size))
    }

    /// Divides a range into stretches of cells and of arrays, which have the flag.
    fn stretches(&self, object: ObjectId, (mut from, to): (u64, u64)) -> Vec<(u64, u64, bool)> {
        let (mut all, object) = (Vec::new(), &self.objects[object]);
        while let Some((start, end)) =
            object.layout.next_part(from).filter(|part| part.0 < to && !matches!(object.home, Home::Constant(_)))
        {
            all.extend([(from, start, false), (start, end.min(to), true)]);
            from = end.min(to);
        }
        all.into_iter().chain([(from, to, false)]).filter(|it| it.0 < it.1).collect()
    }

    /// The bytes at a target, numbered from 0. `ty` is that of a load.
    fn fetch(
        &mut self,
        target: &Pointee,
        size: u64,
        ty: Option<Ty>,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Pieces> {
        let Some(range) = self.fixed_range(target, size) else {
            return self.load_elements(target, size, ty, state, out);
        };
        let mut all = Vec::new();
        for (from, to, is_array) in self.stretches(target.object, range) {
            if is_array {
                let part = Pointee { offset: Sum::default().plus_constant(from.into()), ..target.clone() };
                let pieces = self.load_elements(&part, to - from, ty.filter(|_| to - from == size), state, out)?;
                all.extend(pieces.into_iter().map(|(at, value)| (at + from - range.0, value)));
            } else {
                all.extend(
                    self.read_cells(state, target.object, from, to)?
                        .into_iter()
                        .map(|(at, value)| (at - range.0, value)),
                );
            }
        }
        Ok(all)
    }

    /// Bytes that no piece has become undefined.
    fn put(
        &mut self,
        target: &Pointee,
        size: u64,
        pieces: &[(u64, Term)],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<()> {
        let object = &mut self.objects[target.object];
        if let Home::Constant(_) = object.home {
            // It stands for a copy, which must be a real one after all.
            self.objects
                .iter_mut()
                .filter(|it| it.copy_of == Copy::Of(target.object))
                .for_each(|it| it.copy_of = Copy::Nothing);
            self.run.is_outdated = true;
            return Err(self.unsupported("a constant is written to"));
        }
        self.run.is_outdated |=
            !std::mem::replace(&mut object.is_written, true) && self.run.read_by_host.contains(&target.object);
        object.copy_of = Copy::Nothing;
        let Some(range) = self.fixed_range(target, size) else {
            return self.store_elements(target, size, pieces, state, out);
        };
        self.permit_write(target.object, range)?;
        for (from, to, is_array) in self.stretches(target.object, range) {
            let own = self.clip(pieces.iter().copied(), from - range.0, to - range.0);
            if is_array {
                let part = Pointee { offset: Sum::default().plus_constant(from.into()), ..target.clone() };
                let own = Vec::from_iter(own.into_iter().map(|(at, value)| (at + range.0 - from, value)));
                self.store_elements(&part, to - from, &own, state, out)?;
            } else {
                self.before_storing_cell(target.object);
                self.clear_cells(state, target.object, from, to);
                state.cells.extend(own.into_iter().map(|(at, value)| ((target.object, at + range.0), value)));
            }
        }
        Ok(())
    }

    /// `None` if the address leads nowhere.
    pub(super) fn load(
        &mut self,
        address: Term,
        size: u64,
        ty: Ty,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Option<Term>> {
        let values = self.at_each(address, Some(size), state, out, &mut |this, target, state, out| {
            let pieces = this.fetch(target, size, Some(ty).filter(|ty| ty.bytes() == size), state, out)?;
            Ok(Some(vec![this.assemble(&pieces, 0, size, ty)]))
        })?;
        Ok(values.map(|values| values[0]))
    }

    pub(super) fn store(
        &mut self,
        address: Term,
        size: u64,
        value: Term,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<()> {
        let value =
            if self.terms[value].ty == Ty::Bool { self.terms.cast(Sign::Unsigned, value, Ty::U8) } else { value };
        let pieces = self.clip([(0, value)], 0, size);
        self.at_each(address, Some(size), state, out, &mut |this, target, state, out| {
            this.put(target, size, &pieces, state, out).map(|()| Some(Vec::new()))
        })
        .map(drop)
    }

    /// `memcpy`, or `memmove` if they may overlap.
    pub(super) fn copy(
        &mut self,
        [to, from, size]: [Term; 3],
        may_overlap: bool,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<()> {
        let known = self.terms.constant(size).map(|size| size as u64);
        if known == Some(0) || self.terms.is_undefined(from) || self.stands_for_constant(to, from, known) {
            return Ok(());
        }
        if let Some(size) = known.filter(|&size| size <= MAX_STRAIGHT) {
            let work: Work = &mut |this, source, state, out| {
                let pieces = this.fetch(source, size, None, state, out)?;
                this.at_each(to, Some(size), state, out, &mut |this, target, state, out| {
                    this.put(target, size, &pieces, state, out).map(|()| Some(Vec::new()))
                })?;
                Ok(Some(Vec::new()))
            };
            return self.at_each(from, Some(size), state, out, work).map(drop);
        }
        // Where one is dangling, the size is 0.
        let Some(unit) = self.unit(&[to, from], size)? else { return Ok(()) };
        let is_backward = if may_overlap && self.share_an_object(to, from) {
            self.terms.lt(Sign::Unsigned, from, to)
        } else {
            Term::FALSE
        };
        let step = self.terms.size(unit);
        self.in_units(size, unit, is_backward, state, out, &mut |this, offset, state, out| {
            let [to, from] = [to, from].map(|start| this.terms.add(start, offset));
            this.copy([to, from, step], false, state, out)
        })
    }

    /// Exchanges two stretches that share no byte.
    pub(super) fn swap(&mut self, [a, b, size]: [Term; 3], state: &mut State, out: &mut Nodes) -> Result<()> {
        let Some(bytes) = self.terms.constant(size).map(|size| size as u64).filter(|&size| size <= MAX_STRAIGHT) else {
            let Some(unit) = self.unit(&[a, b], size)? else { return Ok(()) };
            let step = self.terms.size(unit);
            return self.in_units(size, unit, Term::FALSE, state, out, &mut |this, offset, state, out| {
                let [a, b] = [a, b].map(|start| this.terms.add(start, offset));
                this.swap([a, b, step], state, out)
            });
        };
        let work: Work = &mut |this, first, state, out| {
            let old = this.fetch(first, bytes, None, state, out)?;
            this.at_each(b, Some(bytes), state, out, &mut |this, second, state, out| {
                let new = this.fetch(second, bytes, None, state, out)?;
                this.put(first, bytes, &new, state, out)?;
                this.put(second, bytes, &old, state, out).map(|()| Some(Vec::new()))
            })
        };
        self.at_each(a, Some(bytes), state, out, work).map(drop)
    }

    /// `memset`
    pub(super) fn fill(&mut self, [to, byte, size]: [Term; 3], state: &mut State, out: &mut Nodes) -> Result<()> {
        let Some(size) = self.terms.constant(size).map(|size| size as u64).filter(|&size| size <= MAX_STRAIGHT) else {
            let Some(unit) = self.unit(&[to], size)? else { return Ok(()) };
            let step = self.terms.size(unit);
            return self.in_units(size, unit, Term::FALSE, state, out, &mut |this, offset, state, out| {
                let to = this.terms.add(to, offset);
                this.fill([to, byte, step], state, out)
            });
        };
        let repeated = |(at, ty): (u64, Ty)| {
            let wide = self.terms.cast(Sign::Unsigned, byte, ty);
            (at, self.terms.times(wide, (ty.mask() / 255) as i128))
        };
        let pieces = Vec::from_iter(integers(0, size).map(repeated));
        self.at_each(to, Some(size), state, out, &mut |this, target, state, out| {
            this.put(target, size, &pieces, state, out).map(|()| Some(Vec::new()))
        })
        .map(drop)
    }

    pub(super) fn objects_of(&mut self, address: Term) -> Vec<ObjectId> {
        self.terms.targets(address).into_iter().flatten().map(|target| target.object).collect()
    }

    fn share_an_object(&mut self, a: Term, b: Term) -> bool {
        let others = self.objects_of(b);
        self.objects_of(a).iter().any(|object| others.contains(object))
    }

    /// Whether a copy fills a variable with a constant, which nothing else writes to.
    fn stands_for_constant(&mut self, to: Term, from: Term, size: Option<u64>) -> bool {
        let (term::TermNode::Base(copy, _), term::TermNode::Base(constant, _)) =
            (self.terms[to].node, self.terms[from].node)
        else {
            return false;
        };
        let is_whole =
            matches!((&self.objects[copy].home, &self.objects[constant].home), (Home::Stack, Home::Constant(_)))
                && size == Some(self.objects[copy].size);
        let suits = is_whole && [Copy::Unwritten, Copy::Of(constant)].contains(&self.objects[copy].copy_of);
        if suits {
            self.objects[copy].copy_of = Copy::Of(constant);
        }
        suits
    }

    /// How many bytes a loop moves at a time: an element if that is small. `None` if an address leads nowhere.
    pub(super) fn unit(&mut self, addresses: &[Term], size: Term) -> Result<Option<u64>> {
        let (whole, mut elements, mut scalars) = (self.terms.expanded(size).divisor(), Vec::new(), 8);
        for &address in addresses {
            let targets = self.terms.targets(address).ok_or_else(|| self.not_yet(super::ADDRESS))?;
            if targets.is_empty() {
                return Ok(None);
            }
            for object in targets.iter().map(|target| &self.objects[target.object]) {
                elements.extend(object.len.filter(|_| object.ty.is_some()).map(|_| object.size));
                scalars = scalars
                    .min(object.ty.and_then(|ty| leaves::uniform(self.program, ty)).map_or(object.align, Ty::bytes));
            }
        }
        let suits = |&element: &u64| (1..=MAX_STRAIGHT).contains(&element) && whole % i128::from(element) == 0;
        Ok(Some(elements.into_iter().filter(suits).min().unwrap_or(gcd(whole, scalars.into()) as u64)))
    }

    /// A loop over the offsets of the units in so many bytes.
    fn in_units(
        &mut self,
        size: Term,
        unit: u64,
        is_backward: Term,
        state: &mut State,
        out: &mut Nodes,
        work: &mut dyn FnMut(&mut Self, Term, &mut State, &mut Nodes) -> Result<()>,
    ) -> Result<()> {
        let (mark, end) = (self.mark(), self.terms.exact_quotient(size, unit.into(), Sign::Unsigned));
        let counter = self.terms.atom(Ty::U64, self.terms[end].most.saturating_sub(1));
        let (mut inside, mut body) = (State { loads: Vec::new(), ..state.clone() }, Vec::new());
        let runs = self.terms.lt(Sign::Unsigned, counter, end);
        inside.facts.assume(&mut self.terms, runs);
        let last = self.terms.plus(end, -1);
        let mirrored = self.terms.sub(last, counter);
        let position = self.terms.select(is_backward, mirrored, counter);
        let offset = self.terms.times(position, unit.into());
        work(self, offset, &mut inside, &mut body)?;
        if inside.cells != state.cells {
            return Err(self.not_yet("this copies a long array of references"));
        }
        (state.loads, state.effects) = (Vec::new(), state.effects + 1);
        let range = Some(Range {
            counter,
            sign: Sign::Unsigned,
            start: Term::ZERO,
            end,
            inclusive: false,
            name: String::new(),
        });
        let origin = self.origin(false);
        out.push(Node::Loop(Box::new(Loop {
            range,
            body,
            hints: Hints::default(),
            origin,
            mark,
            is_incidental: true,
        })));
        Ok(())
    }

    /// `llvm.lifetime.start` or `llvm.lifetime.end`
    pub(super) fn set_alive(&mut self, address: Term, is_alive: bool, state: &mut State, out: &mut Nodes) {
        let term::TermNode::Base(object, _) = self.terms[address].node else { return };
        state.cells.retain(|key, _| key.0 != object);
        if is_alive {
            state.cells.insert((object, heap::ALLOCATED), self.terms.size(1));
            self.give_birth(object, out);
        }
    }
}
