//! In-place Gauss-Seidel diffusion and bilinear advection through a grid type with overloaded Index and IndexMut
//! tolerance: 0

use offload_rt::offload;
use std::ops::{Index, IndexMut};

#[derive(Clone)]
pub struct Field {
    cols: usize,
    rows: usize,
    cells: Vec<f32>,
}

impl Index<(usize, usize)> for Field {
    type Output = f32;
    fn index(&self, (x, y): (usize, usize)) -> &f32 {
        debug_assert!(x < self.cols && y < self.rows);
        &self.cells[x + self.cols * y]
    }
}

impl IndexMut<(usize, usize)> for Field {
    fn index_mut(&mut self, (x, y): (usize, usize)) -> &mut f32 {
        &mut self.cells[x + self.cols * y]
    }
}

fn mirror_edges(f: &mut Field) {
    let (right, bottom) = (f.cols - 1, f.rows - 1);
    for x in 1..right {
        f[(x, 0)] = f[(x, 1)];
        f[(x, bottom)] = f[(x, bottom - 1)];
    }
    for y in 0..=bottom {
        f[(0, y)] = f[(1, y)];
        f[(right, y)] = f[(right - 1, y)];
    }
}

fn lerp(a: f32, b: f32, t: f32) -> f32 {
    a + (b - a) * t
}

#[offload]
pub fn diffuse(dye: &mut Field, rate: f32, sweeps: usize) {
    let before = dye.clone();
    for _ in 0..sweeps {
        for y in 1..dye.rows - 1 {
            for x in 1..dye.cols - 1 {
                let around = dye[(x - 1, y)] + dye[(x + 1, y)] + dye[(x, y - 1)] + dye[(x, y + 1)];
                dye[(x, y)] = (before[(x, y)] + rate * around) / (1.0 + 4.0 * rate);
            }
        }
        mirror_edges(dye);
    }
}

#[offload]
pub fn advect(dye: &Field, u: &Field, v: &Field, dt: f32) -> Field {
    let mut next = Field { cells: vec![0.0; dye.cells.len()], ..*dye };
    for y in 1..dye.rows - 1 {
        for x in 1..dye.cols - 1 {
            let sx = (x as f32 - dt * u[(x, y)]).clamp(0.5, dye.cols as f32 - 1.5);
            let sy = (y as f32 - dt * v[(x, y)]).clamp(0.5, dye.rows as f32 - 1.5);
            let (x0, y0) = (sx.floor() as usize, sy.floor() as usize);
            let upper = lerp(dye[(x0, y0)], dye[(x0 + 1, y0)], sx.fract());
            let lower = lerp(dye[(x0, y0 + 1)], dye[(x0 + 1, y0 + 1)], sx.fract());
            next[(x, y)] = lerp(upper, lower, sy.fract());
        }
    }
    mirror_edges(&mut next);
    next
}

pub fn run() -> Vec<f64> {
    let mut r = Vec::new();
    for (cols, rows) in [(3usize, 3usize), (18, 34), (97, 61)] {
        let make = |g: &dyn Fn(f32, f32) -> f32| Field {
            cols,
            rows,
            cells: (0..cols * rows).map(|i| g((i % cols) as f32, (i / cols) as f32)).collect(),
        };
        let mut dye = make(&|x, y| (x * 7.0 + y * y) % 11.0);
        let (u, v) = (make(&|_, y| y - rows as f32 / 2.0), make(&|x, _| cols as f32 / 2.0 - x));
        for _ in 0..3 {
            diffuse(&mut dye, 0.3, 5);
            dye = advect(&dye, &u, &v, 0.13);
        }
        r.extend(dye.cells.iter().map(|&c| c as f64));
    }
    r
}
