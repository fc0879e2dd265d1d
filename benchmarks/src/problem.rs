//! A kernel together with its inputs at one size.

use std::ops::Deref;
use std::str::FromStr;

use crate::arrays::{Arrays, Column};

#[derive(Clone, Debug)]
pub enum Size {
    Small,
    Large,
    /// No multiple of any tile or vector, and between the other two.
    Odd,
    /// The kernel's size parameters in order. The last is repeated if there are too few.
    Given(Vec<usize>),
}

impl Size {
    pub fn pick<const N: usize>(&self, small: [usize; N], large: [usize; N], odd: [usize; N]) -> [usize; N] {
        match self {
            Size::Small => small,
            Size::Large => large,
            Size::Odd => odd,
            Size::Given(sizes) => std::array::from_fn(|at| sizes[at.min(sizes.len() - 1)]),
        }
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Size, String> {
        match text {
            "small" => Ok(Size::Small),
            "large" => Ok(Size::Large),
            "odd" => Ok(Size::Odd),
            _ => {
                let sizes: Result<_, _> = text.split('x').map(str::parse).collect();
                sizes.map(Size::Given).map_err(|_| format!("{text:?} is not small, large, odd or like 100x200"))
            }
        }
    }
}

/// The Rust code that can run on a problem's arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Kernel,
    Rayon,
}

/// What is known of a problem besides its arrays.
pub struct Facts {
    /// The size parameters, which a peer takes before the arrays.
    pub sizes: Vec<usize>,
    /// The arithmetic operations of the definition.
    pub operations: usize,
    /// The least traffic: every array once, unless stated.
    pub bytes: usize,
    /// The difference allowed where sums are reordered, relative to an array's largest element.
    pub tolerance: f64,
    /// Whether the default mode promises the plain code's bits, which it does not for `exp` and its kind.
    pub is_exact: bool,
    pub has_rayon: bool,
}

impl Facts {
    /// The size parameters as `--size` takes them.
    pub fn size(&self) -> String {
        self.sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
    }
}

type Body<A> = Box<dyn Fn(&mut A)>;

pub struct Problem<A> {
    facts: Facts,
    arrays: A,
    kernel: Body<A>,
    rayon: Option<Body<A>>,
}

impl<A: Arrays> Problem<A> {
    pub fn new(sizes: &[usize], operations: usize, mut arrays: A, kernel: impl Fn(&mut A) + 'static) -> Box<Self> {
        let bytes = arrays.columns().iter().map(|column| column.bytes().len()).sum();
        let facts =
            Facts { sizes: sizes.to_vec(), operations, bytes, tolerance: 1e-9, is_exact: true, has_rayon: false };
        Box::new(Problem { facts, arrays, kernel: Box::new(kernel), rayon: None })
    }

    /// Adds what a careful programmer would write with rayon.
    pub fn rayon(mut self: Box<Self>, body: impl Fn(&mut A) + 'static) -> Box<Self> {
        self.rayon = Some(Box::new(body));
        self.facts.has_rayon = true;
        self
    }

    pub fn tolerance(mut self: Box<Self>, tolerance: f64) -> Box<Self> {
        self.facts.tolerance = tolerance;
        self
    }

    pub fn transcendental(mut self: Box<Self>) -> Box<Self> {
        self.facts.is_exact = false;
        self
    }

    pub fn bytes(mut self: Box<Self>, bytes: usize) -> Box<Self> {
        self.facts.bytes = bytes;
        self
    }
}

/// A [`Problem`] with the types of its arrays erased.
pub trait Case: Deref<Target = Facts> {
    fn columns(&mut self) -> Vec<&mut dyn Column>;

    fn run(&mut self, code: Code);
}

impl<A> Deref for Problem<A> {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}

impl<A: Arrays> Case for Problem<A> {
    fn columns(&mut self) -> Vec<&mut dyn Column> {
        self.arrays.columns()
    }

    fn run(&mut self, code: Code) {
        match code {
            Code::Kernel => (self.kernel)(&mut self.arrays),
            Code::Rayon => self.rayon.as_ref().expect("the problem has a rayon version")(&mut self.arrays),
        }
    }
}
