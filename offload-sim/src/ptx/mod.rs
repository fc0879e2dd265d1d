//! The syntax of PTX. Names borrow from the text, and nothing here knows what an instruction means.

mod lexer;
mod parser;

use std::fmt;

pub use parser::parse;

/// Why a module is refused.
#[derive(Debug)]
pub struct Invalid {
    pub line: u32,
    pub message: String,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PTX line {}: {}", self.line, self.message)
    }
}

#[derive(Default)]
pub struct Module<'a> {
    pub version: (u32, u32),
    /// The number in `.target sm_90`.
    pub target: u32,
    pub variables: Vec<Variable<'a>>,
    /// The functions that have a body.
    pub functions: Vec<Function<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    /// `.maxntid`
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_block: Option<[u32; 3]>,
    pub body: Vec<Statement<'a>>,
    pub last_line: u32,
}

pub enum Statement<'a> {
    /// `.reg .b32 %r<5>` has a count, and `.reg .b32 tmp` has none.
    Registers {
        name: &'a str,
        count: Option<u32>,
        ty: Type,
    },
    Variable(Variable<'a>),
    Label(&'a str),
    BranchTargets(&'a str, Vec<&'a str>),
    Scope(Vec<Statement<'a>>),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub line: u32,
    pub guard: Option<Operand<'a>>,
    /// With its modifiers, as in `ld.global.b32`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

pub struct Variable<'a> {
    pub line: u32,
    pub name: &'a str,
    pub space: Space,
    pub element: Type,
    pub align: usize,
    /// In bytes. `None` for `name[]` with no initialiser, which is dynamic shared memory.
    pub size: Option<usize>,
    pub initialiser: Vec<Operand<'a>>,
}

#[derive(Debug)]
pub enum Operand<'a> {
    /// A register, variable, label or function, and an offset in bytes.
    Name(&'a str, i64),
    /// An integer, or the bits of a `0f` literal.
    Bits(u64),
    Double(f64),
    /// `[a]`
    Address(Box<Operand<'a>>),
    /// `{a, b}` or `(a, b)`
    List(Vec<Operand<'a>>),
    /// `!p`
    Not(Box<Operand<'a>>),
    /// `a|p`
    Pair(Box<[Operand<'a>; 2]>),
    /// `0xFF00(a)`, one byte of an address in an initialiser.
    Masked(u64, Box<Operand<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Const,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const F32: Self = Self { class: Class::Float, bits: 32 };
    pub const U32: Self = Self { class: Class::Unsigned, bits: 32 };

    pub fn parse(name: &str) -> Option<Self> {
        let (class, bits) = match name.split_at_checked(1)? {
            ("p", "red") => (Class::Predicate, "1"),
            ("b", bits @ ("8" | "16" | "32" | "64")) => (Class::Bits, bits),
            ("u", bits @ ("8" | "16" | "32" | "64")) => (Class::Unsigned, bits),
            ("s", bits @ ("8" | "16" | "32" | "64")) => (Class::Signed, bits),
            ("f", bits @ ("32" | "64")) => (Class::Float, bits),
            _ => return None,
        };
        Some(Self { class, bits: bits.parse().ok()? })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// The low bits of `raw` that the type covers.
    #[inline]
    pub fn truncate(self, raw: u64) -> u64 {
        raw & (u64::MAX >> (64 - self.bits))
    }

    /// The type's bits of `raw`, sign- or zero-extended.
    #[inline]
    pub fn extend(self, raw: u64) -> u64 {
        let sign = u64::from(self.is_signed()) << (self.bits - 1);
        (self.truncate(raw) ^ sign).wrapping_sub(sign)
    }

    /// The integer that `raw` holds.
    #[inline]
    pub fn value(self, raw: u64) -> i128 {
        if self.is_signed() { i128::from(self.extend(raw) as i64) } else { i128::from(self.truncate(raw)) }
    }

    /// A number that sorts as the integer in `raw` does.
    #[inline]
    pub fn sort_key(self, raw: u64) -> u64 {
        (raw << (64 - self.bits)) ^ (u64::from(self.is_signed()) << 63)
    }

    /// The integer of this type that is nearest to `value`.
    pub fn saturate(self, value: i128) -> u64 {
        let min = if self.is_signed() { -(1 << (self.bits - 1)) } else { 0 };
        value.clamp(min, min + (1 << self.bits) - 1) as u64
    }

    /// The bits of a double literal used at this type.
    pub fn literal(self, value: f64) -> u64 {
        if self == Self::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }
}
