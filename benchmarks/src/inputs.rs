//! The kernels' inputs.

use offload_rt::Buffer;
use offload_suite::Random;

/// The scalars of the BLAS-like kernels. `peers/constants.h` has the same.
pub const ALPHA: f64 = 1.5;
pub const BETA: f64 = 1.2;

/// Makes arrays that differ from one another, and are the same on every run.
pub struct Inputs(Random);

impl Inputs {
    pub fn new() -> Inputs {
        Inputs(Random(1))
    }

    /// Between 0 and 1.
    pub fn f64s(&mut self, len: usize) -> Buffer<f64> {
        (0..len).map(|_| self.0.unit()).collect()
    }

    /// Between 0 and 1.
    pub fn f32s(&mut self, len: usize) -> Buffer<f32> {
        self.between(len, 0.0, 1.0)
    }

    pub fn between(&mut self, len: usize, low: f32, high: f32) -> Buffer<f32> {
        self.0.floats(len, low, high).into()
    }

    /// In `0..end`.
    pub fn integers<T: Copy + TryFrom<usize, Error: std::fmt::Debug>>(&mut self, len: usize, end: usize) -> Buffer<T> {
        (0..len).map(|_| T::try_from(self.0.below(end)).expect("the type holds the range")).collect()
    }

    /// A matrix of `columns` columns with a dominant diagonal. Its square part is symmetric, so positive definite.
    pub fn well_conditioned(&mut self, rows: usize, columns: usize) -> Buffer<f64> {
        let mut matrix = self.f64s(rows * columns).into_vec();
        for i in 0..rows.min(columns) {
            for j in 0..i {
                matrix[j * columns + i] = matrix[i * columns + j];
            }
            matrix[i * columns + i] += columns as f64;
        }
        matrix.into()
    }
}

pub fn zeros<T: Copy + Default>(len: usize) -> Buffer<T> {
    vec![T::default(); len].into()
}
