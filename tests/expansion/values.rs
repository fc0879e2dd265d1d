//! Each kind of value gets into a region and out of it.

use offload_rt::{Buffer, Device, offload, record, with_device};

use crate::{N, check, ramp};

#[test]
fn scalars_of_every_width() {
    #[offload]
    fn fill(out: &mut [i128], small: i8, wide: i128, on: bool, letter: char, scale: f64) {
        for x in out {
            *x = if on && letter == 'é' && scale < 0.0 { wide + i128::from(small) } else { 0 };
        }
    }
    check(|| {
        let mut out = vec![1; N];
        fill(&mut out, -7, -1 << 100, true, 'é', -0.5);
        out
    });
}

#[test]
fn variables_declared_before_and_used_after() {
    #[offload]
    fn stats(x: &[i32]) -> String {
        let mut low = i32::MAX;
        _ = std::hint::black_box(&low);
        let mut total = 0;
        for &v in x {
            low = low.min(v);
            total += v;
        }
        let text = format!("{low} {total}");
        total += 1;
        format!("{text} {total}")
    }
    check(|| stats(&Vec::from_iter(-40..200)));
}

#[derive(Clone, Copy, Debug)]
struct Body {
    alive: bool,
    position: [f32; 3],
    mass: f64,
    id: (u8, u32),
}

fn bodies() -> Vec<Body> {
    let body = |(i, x): (usize, f32)| Body { alive: i % 3 > 0, position: [x, 1.0, -x], mass: 2.0, id: (7, i as u32) };
    ramp(N).into_iter().enumerate().map(body).collect()
}

#[test]
fn structs_keep_the_layout_that_rustc_gave_them() {
    #[offload]
    fn age(bodies: &mut [Body]) {
        for body in bodies {
            if body.alive {
                body.position[1] += body.position[2];
                body.mass *= 0.5;
                body.id.1 += u32::from(body.id.0);
            }
        }
    }
    check(|| {
        let mut all = bodies();
        age(&mut []);
        age(&mut all);
        all
    });
}

#[test]
fn new_vectors_are_returned() {
    #[offload]
    fn split(bodies: &[Body]) -> (Vec<f64>, Vec<(u32, [f32; 2])>) {
        let masses = bodies.iter().map(|body| body.mass * 3.0).collect();
        let places = bodies.iter().map(|body| (body.id.1, [body.position[0], body.position[2]])).collect();
        (masses, places)
    }
    check(|| (split(&bodies()), split(&[])));
}

#[test]
fn a_vec_of_the_callers_is_pushed_to() {
    #[offload]
    fn append(x: &[f32], out: &mut Vec<(f32, u8)>) {
        for &v in x {
            out.push((v * 2.0, 3));
        }
    }
    check(|| {
        let mut out = Vec::new();
        append(&ramp(N), &mut out);
        append(&ramp(50), &mut out);
        out
    });
}

#[derive(Clone, Copy, Debug)]
enum Cell {
    Empty,
    Fluid(f32),
    Wall { heat: f32, age: u8 },
}

#[test]
fn enums_in_slices() {
    #[offload]
    fn step(cells: &mut [Cell]) {
        for cell in cells {
            *cell = match *cell {
                Cell::Empty => Cell::Wall { heat: 1.0, age: 0 },
                Cell::Fluid(level) if level < 0.0 => Cell::Empty,
                Cell::Fluid(level) => Cell::Fluid(level - 2.0),
                Cell::Wall { heat, age } => Cell::Wall { heat: heat * 0.5, age: age + 1 },
            };
        }
    }
    check(|| {
        let mut cells = Vec::from_iter(ramp(N).into_iter().map(Cell::Fluid));
        (0..3).for_each(|_| step(&mut cells));
        cells
    });
}

#[test]
fn a_slice_in_an_option() {
    #[offload]
    fn shift(x: &mut [f32], bias: Option<&[f32]>) {
        for i in 0..x.len() {
            x[i] += if let Some(bias) = bias { bias[i] } else { 1.0 };
        }
    }
    check(|| {
        let mut x = ramp(N);
        shift(&mut x, None);
        shift(&mut x, Some(&ramp(N)));
        x
    });
}

#[offload]
fn double_rows(rows: &mut [Vec<f32>]) {
    for row in rows.iter_mut() {
        for x in row.iter_mut() {
            *x *= 2.0;
        }
    }
}

#[test]
fn nested_vectors() {
    #[offload]
    fn transpose(m: &[Vec<f32>]) -> Vec<Vec<f32>> {
        let mut out = vec![vec![0.0; m.len()]; m[0].len()];
        for i in 0..m.len() {
            for j in 0..m[0].len() {
                out[j][i] = m[i][j];
            }
        }
        out
    }
    check(|| {
        let mut rows = Vec::from_iter(ramp(40 * 9).chunks(9).map(<[f32]>::to_vec));
        double_rows(&mut rows);
        transpose(&rows)
    });
}

#[test]
fn rows_of_different_lengths_are_right() {
    let doubled = |device| {
        let mut rows = Vec::from_iter((0..20).map(ramp));
        with_device(device, || double_rows(&mut rows));
        rows
    };
    assert_eq!(doubled(Device::Cpu), doubled(Device::Plain));
}

#[test]
fn auto_does_not_gather_rows_for_a_single_pass() {
    let mut rows = vec![vec![1.0; 500]; 500];
    let ((), reports) = record(|| with_device(Device::Auto, || double_rows(&mut rows)));
    assert_eq!(reports[0].device, Device::Cpu, "{}", reports[0]);
    assert!(reports[0].reason.contains("no GPU would repay copying the rows"), "{}", reports[0]);
}

#[test]
fn buffers_of_structs() {
    #[offload]
    fn weigh(bodies: &Buffer<Body>, out: &mut Buffer<f64>) {
        for i in 0..out.len() {
            out[i] += bodies[i].mass;
        }
    }
    check(|| {
        let (all, mut out) = (Buffer::from(bodies()), Buffer::from(vec![0.5; N]));
        weigh(&all, &mut out);
        weigh(&all, &mut out);
        out
    });
}

mod private {
    #[derive(Debug)]
    pub struct Grid {
        gain: f32,
        old: Vec<f32>,
        new: Vec<f32>,
    }

    impl Grid {
        pub fn new(old: Vec<f32>) -> Grid {
            Grid { gain: 1.5, new: vec![0.0; old.len()], old }
        }

        pub fn update(&mut self, i: usize) {
            self.new[i] = self.old[i] * self.gain;
        }
    }
}

#[test]
fn private_fields_are_reached_through_the_derive() {
    #[offload]
    fn update(grid: &mut private::Grid, n: usize) {
        for i in 0..n {
            grid.update(i);
        }
    }
    check(|| {
        let mut grid = private::Grid::new(ramp(N));
        update(&mut grid, N);
        grid
    });
}

#[test]
fn room_for_all_pairs_is_not_set_aside_beyond_a_limit() {
    #[offload]
    fn close_pairs(x: &[u32], n: usize) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        for i in 0..n {
            for j in 0..n.min(x[i % 3] as usize - 1) {
                if x[i % x.len()] == x[j] {
                    pairs.push((i, j));
                }
            }
        }
        pairs
    }
    check(|| close_pairs(&[1, 2, 3, 4], 70));
    let on = |device| record(|| with_device(device, || close_pairs(&[1, 2, 3, 4], 100_000)));
    let ((pairs, reports), (expected, _)) = (on(Device::Cpu), on(Device::Plain));
    assert_eq!((pairs, reports[0].kernels), (expected, 0));
}
