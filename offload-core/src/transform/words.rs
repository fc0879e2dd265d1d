//! Sums of products of narrow numbers take two or four iterations at a time, with the factors side by side in 32 bits.

use super::jam::written_out;
use crate::access::strides::bytes_into;
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, Array, BinOp, Block, Expr, For, Operators, Region, Stmt, Storage, Ty, UnOp, Var};
use crate::machine::{Device, Simd};
use std::collections::HashMap;

/// The most nodes of a factor, which is written out for each of its places in a word.
const MAX_NODES: usize = 80;
/// Turns four signed bytes into unsigned ones that are 128 greater, or the other way round.
const SIGNS: i128 = 0x8080_8080;

/// A loop that does nothing but add such products.
pub struct Dots {
    l: For,
    pub terms: Vec<Term>,
    /// The iterations in a word.
    pub count: i64,
    device: Device,
}

pub struct Term {
    sum: Var,
    /// In terms of the loop's variable and those from outside.
    pub factors: [Expr; 2],
}

/// The code for some words: what precedes them, one of them, and what follows.
pub struct InWords {
    pub before: Block,
    pub body: Block,
    pub after: Block,
}

/// The two `I16`s that a 32-bit term is the product of.
pub fn factors(term: &Expr) -> Option<[Expr; 2]> {
    (term.ty().is_int() && term.ty().bits() == 32).then_some(())?;
    match term {
        Expr::Binary(BinOp::Mul, sides) if sides.iter().all(|side| side.fits(Ty::I16)) => Some((**sides).clone()),
        // A product that was taken in 16 bits, which hold it.
        Expr::Cast(ty, product) if is_small_product(product) => {
            Some([0, 1].map(|side| product.children()[side].clone().cast(*ty)))
        }

        // A product that was taken with the other sign.
        Expr::Cast(_, product) if product.ty().bits() == 32 && product.ty().is_int() => factors(product),
        _ => term.fits(Ty::I16).then(|| [term.clone(), Expr::int(term.ty(), 1)]),
    }
}

/// The bits of the two `bf16`s that a term is the product of.
fn halves(term: &Expr) -> Option<[Expr; 2]> {
    let Expr::Binary(BinOp::Mul, sides) = term else { return None };
    let [a, b] = sides.each_ref().map(|side| {
        let Expr::Bitcast(Ty::F32, bits) = side else { return None };
        let Expr::Binary(BinOp::Shl, parts) = &**bits else { return None };
        (parts[1].as_int() == Some(16) && parts[0].fits(Ty::U16)).then(|| parts[0].clone())
    });
    Some([a?, b?])
}

/// What `value` adds to `sum`, and `sum` itself.
fn addends(value: &Expr, sum: Var) -> Vec<&Expr> {
    match value {
        Expr::Binary(BinOp::Add, sides) if value.mentions(sum) => {
            sides.iter().flat_map(|side| addends(side, sum)).collect()
        }
        _ => vec![value],
    }
}

fn is_small_product(expr: &Expr) -> bool {
    let Expr::Binary(BinOp::Mul, sides) = expr else { return false };
    let is_exact = || BinOp::Mul.range(sides[0].range(), sides[1].range()).is_some_and(|all| expr.ty().holds(all));
    expr.ty().bits() == 16 && sides.iter().all(|side| side.fits(Ty::I16)) && is_exact()
}

impl Dots {
    /// Words of bytes need operands that are packed, unless the device has no words of two integers.
    pub fn of(l: &For, device: Device, is_packed: bool) -> Option<Dots> {
        (l.is_regular() && !l.open && l.hints.unroll.is_none() && device != Device::Cpu(Simd::Baseline))
            .then_some(())?;
        let (mutable, mut values, mut terms) = (Effects::of(&l.body).assigned, HashMap::new(), Vec::<Term>::new());
        for stmt in &l.body {
            let (Stmt::Let(var, value) | Stmt::Assign(var, value, _)) = stmt else { return None };
            let value = Some(value.substitute(&values)).filter(|value| value.nodes() <= 2 * MAX_NODES)?;
            if matches!(stmt, Stmt::Let(..)) {
                (!mutable.contains(var) && terms.iter().all(|term| !value.mentions(term.sum))).then_some(())?;
                values.insert(*var, value);
                continue;
            }
            terms.iter().all(|term| term.sum != *var).then_some(())?;
            let mut all = addends(&value, *var);
            all.remove(all.iter().position(|addend| **addend == (*var).into())?);
            for term in all {
                (!term.uses(&|used| mutable.contains(&used))).then_some(())?;
                let halves = || halves(term).filter(|_| matches!(device, Device::Cpu(simd) if simd.has_bf16_dots()));
                terms.push(Term { sum: *var, factors: factors(term).or_else(halves)? });
            }
        }
        let are_bytes = terms.iter().flat_map(|term| &term.factors).all(|it| it.fits(Ty::I8) || it.fits(Ty::U8));
        let floats = terms.iter().filter(|term| term.sum.ty.is_float()).count();
        let are_bytes = are_bytes && floats == 0 && (device.has_byte_dots(true) || device.has_byte_dots(false));
        let count = match device {
            Device::Gpu => (is_packed && are_bytes).then_some(4)?,
            Device::Cpu(simd) if simd.is_arm() && floats < terms.len() => are_bytes.then_some(4)?,
            Device::Cpu(_) => 2 << u32::from(is_packed && are_bytes),
        };
        (!terms.is_empty()).then(|| Dots { l: l.clone(), terms, count, device })
    }

    pub fn has_floats(&self) -> bool {
        self.terms.iter().any(|term| term.sum.ty.is_float())
    }

    /// Whether a signed byte is multiplied by an unsigned one.
    pub fn mixes_signs(&self) -> bool {
        let is_alike = |term: &Term| [Ty::I8, Ty::U8].into_iter().any(|ty| term.factors.iter().all(|it| it.fits(ty)));
        self.count == 4 && !self.terms.iter().all(is_alike)
    }

    /// The products of two words of bytes of those types, if the device has an instruction for them.
    fn of_bytes(&self, [a, b]: [Expr; 2], types: [Ty; 2]) -> Option<Expr> {
        self.device.has_byte_dots(types[0] == types[1]).then(|| match types {
            [Ty::I8, Ty::I8] => a.op(BinOp::DotSigned, b),
            [Ty::U8, Ty::U8] => a.op(BinOp::DotUnsigned, b),
            [Ty::U8, _] => a.op(BinOp::DotMixed, b),
            _ => b.op(BinOp::DotMixed, a),
        })
    }

    /// The elements that `factor` loads as whole words, and how.
    fn loaded<'a>(&self, region: &Region, mut factor: &'a Expr) -> Option<(&'a Access, UnOp)> {
        // The value must be the element's bits, read with or without a sign.
        let whole = factor.range();
        while let Expr::Cast(_, from) = factor {
            factor = from;
        }
        let Expr::Load(access) = factor else { return None };
        let is_signed = [false, true]
            .into_iter()
            .find(|&it| access.ty.is_int() && whole == Ty::int(access.ty.bits(), it).range())?;
        let is_next = bytes_into(region, access)?.slope(self.l.var)?.as_constant()? == access.ty.bytes().into();
        (is_next
            && !region.is_in(&region.rows, access.array)
            && (self.device != Device::Gpu || self.is_aligned(region, access)))
        .then_some(())?;
        Some((
            access,
            match (self.count * access.ty.bytes() as i64, is_signed) {
                (4, _) => UnOp::Word,
                (_, true) => UnOp::SignedPair,
                (_, false) => UnOp::UnsignedPair,
            },
        ))
    }

    /// Whether each word of the loop's elements is, since they lie in whole words of records that have a 32-bit field.
    fn is_aligned(&self, region: &Region, access: &Access) -> bool {
        let array = region.array(access.array);
        let first = Expr::Load(access.clone()).substitute(&[(self.l.var, self.l.start.clone())].into());
        let Expr::Load(first) = first else { return false };
        let bytes = bytes_into(region, &first).zip(Poly::of(&array.offset)).map(|(into, offset)| into.plus(&offset));
        let has_words = |other: &Array| {
            other.storage == array.storage
                && other.ty.bytes() >= 4
                && other.offset.as_int().is_some_and(|at| at % 4 == 0)
        };
        matches!(array.storage, Storage::Buffer(_))
            && region.arrays.iter().any(has_words)
            && bytes.is_some_and(|bytes| bytes.terms().all(|term| term.1 % 4 == 0))
    }

    /// The elements of all factors that move, if those are loaded as whole words.
    pub fn elements(&self, region: &Region) -> Option<Vec<&Access>> {
        let moving = self.terms.iter().flat_map(|term| &term.factors).filter(|it| it.mentions(self.l.var));
        moving.map(|factor| Some(self.loaded(region, factor)?.0)).collect()
    }

    /// Declares the word of `factor` that starts at an iteration. If it `may_end` within the word, the rest is zeros.
    fn word(&self, region: &mut Region, factor: &Expr, first: &Expr, may_end: bool, out: &mut Block) -> Expr {
        let (at, end) = (|e: &Expr, place: Expr| e.substitute(&[(self.l.var, place)].into()), &self.l.end);
        let joined = |is_cut: bool| {
            let parts = (0..self.count).map(|place| {
                let (own, bits) = (first + place, 32 / self.count);
                let value = match is_cut && place > 0 {
                    true => Expr::select((&own).below(end), at(factor, own.min(end - 1)), Expr::int(factor.ty(), 0)),
                    false => at(factor, own),
                };
                (value.cast(Ty::I32) & ((1 << bits) - 1)) << (place * bits)
            });
            parts.fold(Expr::int(Ty::I32, 0), |word, part| word | part)
        };
        let whole = match self.loaded(region, factor) {
            Some((access, op)) => Expr::unary(op, at(&Expr::Load(access.clone()), first.clone())),
            None => joined(false),
        };
        if !may_end {
            return region.bind(out, whole);
        }
        let word = region.declare(out, Expr::int(Ty::I32, 0));
        let [whole, cut] = [whole, joined(true)].map(|value| vec![Stmt::set(word, value)]);
        out.push(Stmt::If((first + self.count).at_most(end), whole, cut));
        word.into()
    }

    /// The code for the word that starts at the iteration `first`. Where a factor has the wrong sign for the device, the sum
    /// is corrected by one of the other factor alone, which is the one that `is_shared` if possible.
    pub fn at(&self, region: &mut Region, first: &Expr, may_end: bool, is_shared: &dyn Fn(&Expr) -> bool) -> InWords {
        let (mut before, mut body, mut after) = (Vec::new(), Vec::new(), Vec::new());
        for Term { sum, factors } in &self.terms {
            let mut factors = factors.each_ref();
            factors.sort_by_key(|factor| is_shared(factor));
            let [a, b] = factors.map(|factor| self.word(region, factor, first, may_end, &mut body));
            let readings = [[Ty::U8, Ty::I8], [Ty::I8, Ty::U8], [Ty::I8; 2], [Ty::U8; 2]].into_iter();
            let mut readings = readings.filter(|types| factors[0].fits(types[0]) && factors[1].fits(types[1]));
            let total = match readings.clone().find_map(|types| self.of_bytes([a.clone(), b.clone()], types)) {
                _ if sum.ty == Ty::F32 => a.op(BinOp::DotHalves, b),
                _ if self.count == 2 => a.op(BinOp::DotWords, b),
                Some(total) => total,
                None => {
                    let [own, other] = readings.next().expect("the factors are bytes");
                    let types = [Ty::int(8, !own.is_signed()), other];
                    let dot = |a| self.of_bytes([a, b.clone()], types).expect("the device has one kind or the other");
                    let (signs, excess) =
                        (Expr::int(Ty::I32, SIGNS), region.declare(&mut before, Expr::int(Ty::I32, 0)));
                    let flipped = region.bind(&mut body, a ^ &signs);
                    body.push(Stmt::set(excess, excess + dot(signs)));
                    after.push(Stmt::set(*sum, *sum - Expr::from(excess).cast(sum.ty)));
                    dot(flipped)
                }
            };
            body.push(Stmt::set(*sum, *sum + total.cast(sum.ty)));
        }
        InWords { before, body, after }
    }

    /// The code for a short loop, which is written out unless it `stays` one.
    pub fn code(&self, region: &mut Region, is_shared: &dyn Fn(&Expr) -> bool, stays: bool) -> Block {
        let (before, l, after) = self.whole(region, is_shared);
        [
            before,
            if stays || l.trips().is_none_or(|trips| trips > 8) { vec![l.into()] } else { written_out(region, &l) },
            after,
        ]
        .concat()
    }

    /// The whole loop, which then counts words.
    pub fn whole(&self, region: &mut Region, is_shared: &dyn Fn(&Expr) -> bool) -> (Block, For, Block) {
        let (word, is_whole) =
            (region.counter(), self.l.trips().is_some_and(|trips| trips % i128::from(self.count) == 0));
        let InWords { before, body, after } =
            self.at(region, &(&self.l.start + word * self.count), !is_whole, is_shared);
        let words = For::new(word, Expr::index(0), self.l.count().div_ceil(self.count), body, self.l.origin);
        (before, For { independent: true, ..words }, after)
    }
}
