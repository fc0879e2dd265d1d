//! The formats that weights are kept in.

use half::bf16;
use offload_rt::Buffer;

use crate::layers::quantise;

/// `LEN` neighbouring numbers of a row. Activations are rounded to the weights' format before they are multiplied.
pub trait Weight: Copy + Default {
    const LEN: usize = 1;

    fn from_floats(values: &[f32]) -> Self;
    fn get(&self, at: usize) -> f32;
    fn times(&self, x: &Self) -> f32;

    /// `x` in this format, for which `room` may be used.
    fn input<'a>(x: &'a Buffer<f32>, room: &'a mut Buffer<Self>) -> &'a Buffer<Self> {
        quantise(x, room);
        room
    }
}

impl Weight for f32 {
    fn from_floats(values: &[f32]) -> f32 {
        values[0]
    }

    fn get(&self, _: usize) -> f32 {
        *self
    }

    fn times(&self, x: &f32) -> f32 {
        self * x
    }

    fn input<'a>(x: &'a Buffer<f32>, _: &mut Buffer<f32>) -> &'a Buffer<f32> {
        x
    }
}

impl Weight for bf16 {
    fn from_floats(values: &[f32]) -> bf16 {
        bf16::from_f32(values[0])
    }

    fn get(&self, _: usize) -> f32 {
        self.to_f32()
    }

    fn times(&self, x: &bf16) -> f32 {
        self.to_f32() * x.to_f32()
    }
}

/// Multiples of one scale.
#[derive(Clone, Copy, Default)]
pub struct Block {
    scale: f32,
    values: [i8; 32],
}

impl Weight for Block {
    const LEN: usize = 32;

    fn from_floats(values: &[f32]) -> Block {
        let scale = values.iter().fold(0.0f32, |largest, value| largest.max(value.abs())) / 127.0;
        let inverse = if scale > 0.0 { 1.0 / scale } else { 0.0 };
        Block { scale, values: std::array::from_fn(|i| (values[i] * inverse).round() as i8) }
    }

    fn get(&self, at: usize) -> f32 {
        self.scale * f32::from(self.values[at])
    }

    fn times(&self, x: &Block) -> f32 {
        let whole: i32 = self.values.iter().zip(&x.values).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
        whole as f32 * (self.scale * x.scale)
    }
}
