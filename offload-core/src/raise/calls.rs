//! The calls that LLVM has not inlined: intrinsics, float functions, the allocator, and functions that call themselves.

use super::loops::Marker;
use super::object::Home;
use super::term::{Sign::*, Term, TermNode, Terms};
use super::tree::Nodes;
use super::walk::{Activation, State, scalars};
use super::{ObjectKey, Raiser, Result, Spot};
use crate::bitcode::{self, Instruction, Symbol};
use crate::ir::{BinOp, Hints, Order, Ty, UnOp, Unroll};

/// Recursion is written out if it ends within so many levels and calls. Otherwise it gets a stack.
const MAX_DEPTH: usize = 12;
const MAX_CALLS: usize = 100;

const MAX_SORTED: u128 = 128;

/// The float functions whose results are exactly those of plain Rust.
const EXACT: [&str; 4] = ["round_", "rem_", "powi_", "compare_"];

const ROUGH: [(&str, BinOp); 5] = [
    ("exp_f32", BinOp::RoughExp),
    ("ln_f32", BinOp::RoughLn),
    ("sin_f32", BinOp::RoughSin),
    ("cos_f32", BinOp::RoughCos),
    ("tanh_f32", BinOp::RoughTanh),
];

/// Our name for a function of the C library or an intrinsic, without its type.
fn math_name(name: &str) -> &str {
    let names = [("log", "ln"), ("log1p", "ln_1p"), ("expm1", "exp_m1"), ("pow", "powf"), ("fmod", "rem")];
    names.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1)
}

impl Raiser<'_> {
    /// `None` if the call does not return.
    pub(super) fn call_any(
        &mut self,
        call: &mut Activation,
        it: &Instruction,
        mut arguments: Vec<Vec<Term>>,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Option<Vec<Term>>> {
        let callee = arguments.pop().unwrap_or_default()[0];
        self.at_each(callee, None, state, out, &mut |this, target, state, out| {
            let Home::Symbol(symbol) = this.objects[target.object].home else {
                return Err(this.unsupported("a kernel cannot tell which function this calls; use a generic parameter or an enum in place of a `dyn` or a function pointer"));
            };
            this.call_symbol(call, it, symbol, &arguments, state, out)
        })
    }

    fn call_symbol(
        &mut self,
        call: &Activation,
        it: &Instruction,
        symbol: Symbol,
        arguments: &[Vec<Term>],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Option<Vec<Term>>> {
        let name = self.names.entry(symbol).or_insert_with(|| symbol.name().into()).clone();
        let flat = arguments.concat();
        let key = ObjectKey::Instruction(call.context, it.id);
        let value = match (name.strip_prefix("__rustc::").unwrap_or(&name), &flat[..]) {
            _ if name.starts_with("llvm.") => return self.intrinsic(call, it, &name, arguments, state, out).map(Some),
            ("__rust_alloc", &[bytes, align]) => Some(self.allocate(key, [bytes, align], state, out)?),
            ("__rust_alloc_zeroed", &[bytes, align]) => {
                let (address, zero) = (self.allocate(key, [bytes, align], state, out)?, self.terms.int(Ty::U8, 0));
                self.fill([address, zero, bytes], state, out).map(|()| Some(address))?
            }
            ("__rust_realloc", &[address, old, _, new]) => {
                self.reallocate(address, [old, new], state, out).map(|()| Some(address))?
            }
            ("__rust_dealloc", &[address, ..]) => self.free(address, state).map(|()| None)?,
            ("__rust_no_alloc_shim_is_unstable_v2", _) => None,
            ("memcmp" | "bcmp", &[a, b, bytes]) => {
                let unit = self.unit(&[a, b], bytes)?.map_or(1, |unit| 1 << (unit | 8).trailing_zeros());
                let len = self.terms.exact_quotient(bytes, unit, Unsigned);
                Some(self.call_math(call, it, &format!("compare_u{}", unit * 8), &[a, b, len], state, out)?)
            }
            ("core::slice::memchr::memchr_aligned", &[byte, start, len]) => {
                let position = self.call_math(call, it, "position_u8", &[byte, start, len], state, out)?;
                let is_found = self.terms.lt(Unsigned, position, len);
                return Ok(Some(vec![self.terms.cast(Unsigned, is_found, Ty::U64), position]));
            }
            (_, &[vector, ..]) if bitcode::grows_a_vector(&name) => {
                let more =
                    flat.get(2).copied().filter(|_| !name.ends_with("grow_one")).unwrap_or_else(|| self.terms.size(1));
                self.grow(vector, more, state, out).map(|()| None)?
            }
            (bitcode::SWAP, &[a, b, bytes]) => self.swap([a, b, bytes], state, out).map(|()| None)?,
            (name, []) if bitcode::feature_of(name).is_some() => {
                bitcode::feature_of(name).map(|it| self.has_feature(it))
            }
            (bitcode::CAPACITY, _) => {
                self.run.reads_capacity = true;
                None
            }
            (bitcode::OWN_FOLD, _) => {
                return Err(self.not_yet("this chains or flattens an iterator that has a `fold` of its own"));
            }
            (bitcode::LONG_SORT, &[start, len, _]) => self.permit_sort(start, len, state).map(|()| None)?,
            (_, &[_, _])
                if name.starts_with("<rayon::range::IterProducer<")
                    && name.ends_with("::into_iter")
                    && scalars(&it.shape).len() == 2 =>
            {
                return Ok(Some(flat));
            }
            _ if !symbol.has_body() && name.contains("rayon::range::") => {
                return self.range_length(&name, &flat, state, out);
            }
            _ if bitcode::is_loop_marker(&name) => self.mark_loop(&flat).map(|()| None)?,
            _ if symbol.diverges() && (bitcode::is_std(&name) || !symbol.has_body()) => {
                return self.panic(&name, &flat, state, out).map(|()| None);
            }
            _ if symbol.has_body() => {
                return self.enter_function(call, it, symbol, arguments.to_vec(), false, state, out);
            }
            (name, &[a, ..]) if self.terms[a].ty.is_float() => {
                let ty = self.terms[a].ty;
                let own = math_name(name.strip_suffix(if ty == Ty::F32 { "f" } else { "" }).unwrap_or_default());
                let own = Some(format!("{own}_{}", ty.name())).filter(|own| self.program.math(own).is_some());
                Some(self.call_math(
                    call,
                    it,
                    &own.ok_or_else(|| self.lacking(symbol, self.opaque(name)))?,
                    &flat,
                    state,
                    out,
                )?)
            }
            _ => return Err(self.lacking(symbol, self.opaque(&name))),
        };
        Ok(Some(value.into_iter().collect()))
    }

    /// Sorting by insertion is no slower than std only for what is short, as what one iteration makes is likely to be.
    fn permit_sort(&mut self, start: Term, len: Term, state: &State) -> Result<()> {
        let is_own = |id: &super::ObjectId| self.run.open.iter().any(|open| open.born.contains(id));
        let objects = Vec::from_iter(self.terms.targets(start).into_iter().flatten().map(|target| target.object));
        let is_short =
            self.run.is_trying || objects.iter().all(is_own) || state.facts.range(&self.terms, len).1 <= MAX_SORTED;
        is_short.then_some(()).ok_or_else(|| {
            self.not_yet(&format!("kernels sort only up to {MAX_SORTED} elements, or a `Vec` that one iteration makes"))
        })
    }

    /// The one function of rayon's iterators that is neither generic nor inline: the length of a range, as `len` or
    /// as `opt_len`.
    fn range_length(
        &mut self,
        name: &str,
        arguments: &[Term],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Option<Vec<Term>>> {
        // `<i32 as ..>::len` or `..<impl .. for i32>::len`, as rayon's symbols are mangled.
        let integer = name.strip_prefix('<').or(name.split(" for ").nth(1)).and_then(|it| it.split([' ', '>']).next());
        let integer = integer.unwrap_or_default().replace("size", "64");
        let ty = Ty::ALL.into_iter().find(|ty| ty.name() == integer && ty.bits() <= 64);
        let (Some(ty), &[range], true) = (ty, arguments, name.ends_with("len")) else { return Err(self.opaque(name)) };
        let [start, end] =
            [0, ty.bytes()].map(|offset| self.peek(range, offset, super::term::unsigned(ty), state, out));
        let (start, end) = start.zip(end).ok_or_else(|| self.opaque(name))?;
        let end = self.terms.binary(BinOp::Max, if ty.is_signed() { Signed } else { Unsigned }, end, start);
        let len = self.terms.sub(end, start);
        let is_some = name.ends_with("opt_len").then(|| self.terms.size(1));
        Ok(Some(is_some.into_iter().chain([self.terms.cast(Unsigned, len, Ty::U64)]).collect()))
    }

    /// Reads `offload_iteration(function, number, unroll, order, name, name's length)`.
    fn mark_loop(&mut self, arguments: &[Term]) -> Result<()> {
        if self.run.is_trying || self.run.open.last().is_none_or(|open| open.marker.is_some()) {
            return Ok(());
        }
        let number = |at: usize| self.terms.constant(arguments[at]).unwrap_or_default();
        let unroll = [None, Some(Unroll::Full)]
            .get(number(2) as usize)
            .copied()
            .unwrap_or(Some(Unroll::By((number(2) as u32).saturating_sub(1))));
        let hints =
            Hints { unroll, order: [None, Some(Order::Parallel), Some(Order::Sequential)][number(3) as usize % 3] };
        let marked = Some((number(0) as u64, number(1) as u32));
        let name = self.text(arguments[4], arguments[5]).unwrap_or_default();
        self.run.spots.push(Spot { frames: self.frames(), writes: false, marked });
        let marker = Marker { hints, origin: crate::ir::Origin(self.run.spots.len() as u32 - 1), name };
        self.run.open.last_mut().into_iter().for_each(|open| open.marker = Some(marker.clone()));
        Ok(())
    }

    #[allow(clippy::too_many_arguments)]
    fn enter_function(
        &mut self,
        call: &Activation,
        it: &Instruction,
        symbol: Symbol,
        arguments: Vec<Vec<Term>>,
        is_math: bool,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Option<Vec<Term>>> {
        let (count, has_stack) = (self.contexts.len() as u32, self.learnt.stacked.contains_key(&symbol));
        let context = *self.contexts.entry((call.context, it.id, symbol, has_stack)).or_insert(count + 1);
        let is_recursive = self.run.callees.contains(&symbol);
        if is_recursive {
            self.learnt.recursions.entry(symbol).or_default().insert(context);
        }
        if is_recursive
            && (has_stack || self.run.callers.len() >= MAX_DEPTH || self.learnt.recursions[&symbol].len() > MAX_CALLS)
        {
            let looped = self
                .program
                .function(symbol)
                .ok()
                .filter(|_| !has_stack)
                .and_then(|it| super::stack::as_loop(&it, symbol));
            if let Some(looped) = looped {
                self.learnt.stacked.insert(symbol, looped.into());
                self.flows.remove(&symbol);
                self.run.is_outdated = true;
            }
            let name = super::reason::short_name(&symbol.name());
            return Err(
                self.not_yet(&format!("`{name}` calls itself through a pointer or through another recursive function"))
            );
        }

        // rustc does not always say where the variable that takes a result starts to live. If nothing has been
        // written to it before, it holds nothing from an earlier iteration either.
        if symbol.returns_in_memory()
            && let TermNode::Base(object, _) = self.terms[arguments[0][0]].node
            && matches!(self.objects[object].home, Home::Stack)
            && state.cells.range((object, 0)..(object, super::heap::ALLOCATED)).next().is_none()
        {
            out.push(super::tree::Node::Renewal(object));
        }
        self.run.callees.push(symbol);
        self.run.callers.push(it.at);
        let end = self.call(symbol, context, arguments, is_math, state.clone(), out)?;
        self.run.callers.pop();
        self.run.callees.pop();
        self.run.at = it.at;
        Ok(end.map(|(after, values)| {
            *state = after;
            let is_own = |key: &ObjectKey| matches!(key, ObjectKey::Instruction(it, _) if *it == context);
            let own = self
                .keys
                .iter()
                .filter(|it| !is_math && is_own(it.0) && matches!(self.objects[*it.1].home, Home::Stack));
            own.for_each(|(_, id)| state.cells.retain(|key, _| key.0 != *id));
            values
        }))
    }

    pub(super) fn call_math(
        &mut self,
        call: &Activation,
        it: &Instruction,
        name: &str,
        arguments: &[Term],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Term> {
        let symbol = self.program.math(name).ok_or_else(|| self.opaque(name))?;
        let result = self.type_of(scalars(&it.shape)[0].1)?;
        self.run.is_approximate |= !EXACT.iter().any(|exact| name.starts_with(exact)) && !name.contains("_to_");
        if self.run.is_trying {
            return Ok(self.terms.atom(result, u128::MAX));
        }
        // Nothing that is known of the user's numbers is of use in there.
        let facts = std::mem::take(&mut state.facts);
        let values =
            self.enter_function(call, it, symbol, arguments.iter().map(|&it| vec![it]).collect(), true, state, out)?;
        state.facts = facts;
        let value = values.map_or_else(|| self.terms.undefined(result), |values| values[0]);
        let rough = ROUGH.iter().find(|it| self.settings.fast_math && it.0 == name);
        Ok(rough.map_or(value, |it| self.terms.binary(it.1, Unsigned, arguments[0], value)))
    }

    fn intrinsic(
        &mut self,
        call: &Activation,
        it: &Instruction,
        name: &str,
        arguments: &[Vec<Term>],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Vec<Term>> {
        if let Some(own) = name.strip_prefix("llvm.x86.").or(name.strip_prefix("llvm.aarch64.neon.")) {
            let lanes = scalars(&it.shape);
            let result = lanes.first().and_then(|lane| self.type_of(lane.1).ok()).map(|ty| (lanes.len(), ty));
            let read = if name.starts_with("llvm.x86.") { Terms::x86 } else { Terms::neon };
            return result
                .and_then(|result| read(&mut self.terms, own, arguments, result))
                .ok_or_else(|| self.opaque(name));
        }
        let is_type =
            |part: &str| part.starts_with(['i', 'f', 'p', 'v']) && part[1..].starts_with(|c: char| c.is_ascii_digit());
        let name = Vec::from_iter(name.split('.').skip(1).take_while(|part| !is_type(part))).join(".");
        match (&*name, &arguments.concat()[..]) {
            ("lifetime.start" | "lifetime.end", &[.., address]) => {
                self.set_alive(address, name == "lifetime.start", state, out)
            }
            ("assume", &[cond]) if !self.terms[cond].has_base => self.assume(state, cond),
            ("assume" | "donothing" | "sideeffect", _) => {}
            ("memcpy" | "memmove", &[to, from, size, Term::FALSE]) => {
                self.copy([to, from, size], name == "memmove", state, out)?
            }
            ("memset", &[to, byte, size, Term::FALSE]) => self.fill([to, byte, size], state, out)?,
            (_, &[first, ref rest @ ..]) if name.starts_with("vector.reduce.") => {
                let (op, ty) = (name.trim_start_matches("vector.reduce."), self.terms[first].ty);
                let plain = [
                    ("add", BinOp::Add),
                    ("fadd", BinOp::Add),
                    ("mul", BinOp::Mul),
                    ("fmul", BinOp::Mul),
                    ("fmin", BinOp::Min),
                    ("fmax", BinOp::Max),
                    ("and", BinOp::And),
                    ("or", BinOp::Or),
                    ("xor", BinOp::Xor),
                ];
                let step = |total, &lane: &Term| match plain.iter().find(|it| it.0 == op) {
                    Some(&(_, op)) => Ok(self.terms.binary(op, Unsigned, total, lane)),
                    None => self.operation(call, it, (op, ty), &[total, lane], state, out),
                };
                return rest.iter().try_fold(first, step).map(|total| vec![total]);
            }
            (_, &[a, b]) if name.ends_with(".with.overflow") => {
                let sign = if name.starts_with('s') { Signed } else { Unsigned };
                let tests = [("add", BinOp::AddOverflows), ("sub", BinOp::SubOverflows), ("mul", BinOp::MulOverflows)];
                let test =
                    tests.into_iter().find(|it| name[1..].starts_with(it.0)).ok_or_else(|| self.opaque(&name))?.1;
                let value = self.terms.binary(test.overflow_of().unwrap_or(test), Unsigned, a, b);
                return Ok(vec![value, self.terms.binary(test, sign, a, b)]);
            }
            _ => {
                let lane = |this: &mut Self, (lane, (_, shape)): (usize, (u64, &bitcode::ValueType))| {
                    let own = Vec::from_iter(arguments.iter().map(|parts| parts[lane.min(parts.len() - 1)]));
                    let ty = this
                        .type_of(shape)
                        .ok()
                        .filter(|ty| !matches!(shape, bitcode::ValueType::Int(bits) if *bits != ty.bits()));
                    (ty.ok_or_else(|| this.opaque(&name)), own)
                };
                let mut values = Vec::new();
                for part in scalars(&it.shape).into_iter().enumerate() {
                    let (ty, own) = lane(self, part);
                    values.push(self.operation(call, it, (&name, ty?), &own, state, out)?);
                }
                return if values.is_empty() { Err(self.opaque(&name)) } else { Ok(values) };
            }
        }
        Ok(Vec::new())
    }

    /// An intrinsic that computes one scalar.
    fn operation(
        &mut self,
        call: &Activation,
        it: &Instruction,
        (name, ty): (&str, Ty),
        operands: &[Term],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Term> {
        use {BinOp::*, UnOp::*};
        let unary = [
            ("abs", Abs),
            ("fabs", Abs),
            ("sqrt", Sqrt),
            ("floor", Floor),
            ("ceil", Ceil),
            ("trunc", Trunc),
            ("rint", RoundTiesEven),
            ("roundeven", RoundTiesEven),
            ("ctpop", CountOnes),
            ("ctlz", LeadingZeros),
            ("cttz", TrailingZeros),
            ("bswap", SwapBytes),
            ("bitreverse", ReverseBits),
        ];
        let binary = [
            ("umin", Min),
            ("umax", Max),
            ("smin", Min),
            ("smax", Max),
            ("minnum", Min),
            ("maxnum", Max),
            ("minimumnum", Min),
            ("maximumnum", Max),
            ("copysign", CopySign),
            ("uadd.sat", SaturatingAdd),
            ("usub.sat", SaturatingSub),
            ("sadd.sat", SaturatingAdd),
            ("ssub.sat", SaturatingSub),
        ];
        let (terms, sign) =
            (&mut self.terms, if name.starts_with('s') || name == "fptosi.sat" { Signed } else { Unsigned });
        let Some(&a) = operands.first() else { return Err(self.opaque(name)) };
        if let Some((_, op)) = unary.into_iter().find(|it| it.0 == name) {
            return Ok(terms.unary(op, a));
        } else if let Some((_, op)) = binary.into_iter().find(|it| it.0 == name) {
            return Ok(terms.binary(op, sign, a, operands[1]));
        }
        Ok(match (name, operands) {
            ("fma" | "fmuladd", &[_, b, c]) => terms.intern(TermNode::Fma(a, b, c), ty),
            ("fptosi.sat" | "fptoui.sat", _) => self.convert(call, it, (sign, a, ty), state, out)?,
            ("is.constant", _) => terms.int(ty, terms.constant(a).is_some().into()),
            ("scmp" | "ucmp", &[_, b]) => {
                let ([less, greater], minus_one) = ([terms.lt(sign, a, b), terms.lt(sign, b, a)], terms.int(ty, -1));
                let otherwise = terms.cast(Unsigned, greater, ty);
                terms.select(less, minus_one, otherwise)
            }
            ("fshl" | "fshr", &[_, b, amount]) => {
                let (mask, width) = (terms.int(ty, i128::from(ty.bits()) - 1), terms.int(ty, ty.bits().into()));
                let own = terms.and(amount, mask);
                let other = terms.sub(width, own);
                let [left, right] = if name == "fshl" { [own, other] } else { [other, own] };
                let [high, low] = [terms.binary(Shl, Unsigned, a, left), terms.binary(Shr, Unsigned, b, right)];
                let (both, is_zero) = (terms.or(high, low), terms.is(own, 0));
                // A shift is modulo the width, so a rotation by nothing comes out right.
                if a == b { both } else { terms.select(is_zero, if name == "fshl" { a } else { b }, both) }
            }
            ("powi", &[_, exponent]) if terms.signed(exponent).is_some() => {
                self.power(a, self.terms.signed(exponent).unwrap_or(0))
            }
            _ if ty.is_float() => {
                self.call_math(call, it, &format!("{}_{}", math_name(name), ty.name()), operands, state, out)?
            }
            _ => return Err(self.opaque(name)),
        })
    }

    /// The products of `math::powi_f32`, written out.
    fn power(&mut self, mut base: Term, exponent: i128) -> Term {
        let ty = self.terms[base].ty;
        let one = self.terms.folded(crate::ir::Expr::float(ty, 1.0)).unwrap_or(base);
        let (mut rest, mut product) = (exponent.unsigned_abs(), None);
        while rest > 0 {
            if rest & 1 == 1 {
                product = Some(product.map_or(base, |product| self.terms.mul(product, base)));
            }
            (rest, base) = (rest / 2, self.terms.mul(base, base));
        }
        let product = product.unwrap_or(one);
        if exponent < 0 { self.terms.binary(BinOp::Div, Unsigned, one, product) } else { product }
    }
}
