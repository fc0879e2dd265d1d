//! A warp's registers, and arithmetic on all of its lanes at once.

use std::array;
use std::ops::{BitAnd, BitOr, Index, IndexMut, Sub};

use super::Predicate;

pub const WARP_SIZE: usize = 32;

/// What a register holds before its first write. Zero would hide a missing initialisation.
const UNDEFINED: u64 = 0xdead_beef_dead_beef;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reg(pub u32);

/// A set of the lanes of a warp.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Lanes(pub u32);

impl Lanes {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn contains(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    /// The lowest lane of a set that is not empty.
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize % WARP_SIZE
    }

    pub fn without_first(self) -> Self {
        Self(self.0 & self.0.wrapping_sub(1))
    }

    #[inline]
    pub fn filter(self, keep: impl Fn(usize) -> bool) -> Self {
        Self(self.iter().map(|lane| u32::from(keep(lane)) << lane).sum())
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        self.iter_from(0)
    }

    /// The lanes from `start` upwards, and then those below it.
    #[inline]
    pub fn iter_from(self, start: usize) -> impl Iterator<Item = usize> {
        let mut rest = Self(self.0.rotate_right(start as u32));
        std::iter::from_fn(move || {
            let lane = (!rest.is_empty()).then(|| (rest.first() + start) % WARP_SIZE);
            rest = rest.without_first();
            lane
        })
    }
}

impl BitAnd for Lanes {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Lanes {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

type Row = [u64; WARP_SIZE];

pub struct Registers(Vec<Row>);

impl Registers {
    pub fn new(count: usize) -> Self {
        Self(vec![[UNDEFINED; WARP_SIZE]; count])
    }

    /// Those of `lanes` in which the predicate holds.
    #[inline]
    pub fn test(&self, predicate: Predicate, lanes: Lanes) -> Lanes {
        let row = &self[predicate.reg];
        let set = match lanes {
            Lanes::ALL => Lanes(row.iter().enumerate().map(|(lane, &value)| (value as u32 & 1) << lane).sum()),
            _ => lanes.filter(|lane| row[lane] & 1 == 1),
        };
        if predicate.negated { lanes - set } else { set }
    }

    pub fn fill(&mut self, reg: Reg, lanes: Lanes, value: u64) {
        match lanes {
            Lanes::ALL => self[reg] = [value; WARP_SIZE],
            _ => lanes.iter().for_each(|lane| self[reg][lane] = value),
        }
    }
}

impl Index<Reg> for Registers {
    type Output = Row;
    #[inline]
    fn index(&self, reg: Reg) -> &Row {
        &self.0[reg.0 as usize]
    }
}

impl IndexMut<Reg> for Registers {
    #[inline]
    fn index_mut(&mut self, reg: Reg) -> &mut Row {
        &mut self.0[reg.0 as usize]
    }
}

/// An instruction that only reads and writes registers.
pub type Compute = Box<dyn Fn(&mut Registers, Lanes) + Send + Sync>;

/// Lifts a function of one lane's values to a warp. One dynamic call then pays for 32 inlined evaluations.
pub fn lanewise<const N: usize, const M: usize>(
    outputs: [Reg; M],
    inputs: [Reg; N],
    f: impl Fn([u64; N]) -> [u64; M] + Send + Sync + 'static,
) -> Compute {
    Box::new(move |registers, lanes| {
        if lanes == Lanes::ALL {
            let rows: [&Row; N] = array::from_fn(|i| &registers[inputs[i]]);
            let mut results = [[0; WARP_SIZE]; M];
            for lane in 0..WARP_SIZE {
                let values = f(array::from_fn(|i| rows[i][lane]));
                results.iter_mut().zip(values).for_each(|(row, value)| row[lane] = value);
            }
            outputs.iter().zip(&results).for_each(|(&reg, row)| registers[reg] = *row);
        } else {
            for lane in lanes.iter() {
                let values = f(array::from_fn(|i| registers[inputs[i]][lane]));
                outputs.iter().zip(values).for_each(|(&reg, value)| registers[reg][lane] = value);
            }
        }
    })
}
