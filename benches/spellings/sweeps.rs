//! The same heat equation, with its borders and its two grids written in the ways that people write them.

use offload_rt::offload;

use crate::harness::{Family, Job, Scale, data};

#[offload]
fn textbook(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                v[y * n + x] = 0.25 * (u[y * n + x - 1] + u[y * n + x + 1] + u[(y - 1) * n + x] + u[(y + 1) * n + x]);
            }
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn border_test(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for y in 0..n {
            for x in 0..n {
                let at = y * n + x;
                let inside = x > 0 && y > 0 && x < n - 1 && y < n - 1;
                v[at] = if inside { 0.25 * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n]) } else { u[at] };
            }
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn periodic(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for y in 0..n {
            for x in 0..n {
                let (left, right, up, down) = ((x + n - 1) % n, (x + 1) % n, (y + n - 1) % n, (y + 1) % n);
                v[y * n + x] = 0.25 * (u[y * n + left] + u[y * n + right] + u[up * n + x] + u[down * n + x]);
            }
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn swapped_slices<'a>(n: usize, steps: usize, mut u: &'a mut [f32], mut v: &'a mut [f32]) {
    for _ in 0..steps {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                v[y * n + x] = 0.25 * (u[y * n + x - 1] + u[y * n + x + 1] + u[(y - 1) * n + x] + u[(y + 1) * n + x]);
            }
        }
        std::mem::swap(&mut u, &mut v);
    }
}

#[offload]
fn copied_back(n: usize, steps: usize, u: &mut [f32], v: &mut [f32]) {
    for _ in 0..steps {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                v[y * n + x] = 0.25 * (u[y * n + x - 1] + u[y * n + x + 1] + u[(y - 1) * n + x] + u[(y + 1) * n + x]);
            }
        }
        u.copy_from_slice(v);
    }
}

#[offload]
fn clamped(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for y in 0..n {
            for x in 0..n {
                let (left, right) = (x.saturating_sub(1), (x + 1).min(n - 1));
                let (up, down) = (y.saturating_sub(1), (y + 1).min(n - 1));
                v[y * n + x] = 0.25 * (u[y * n + left] + u[y * n + right] + u[up * n + x] + u[down * n + x]);
            }
        }
        std::mem::swap(u, v);
    }
}

fn mirror(i: isize, n: usize) -> usize {
    let last = n as isize - 1;
    (if i < 0 {
        -i
    } else if i > last {
        2 * last - i
    } else {
        i
    }) as usize
}

#[offload]
fn mirrored(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for y in 0..n {
            for x in 0..n {
                let (left, right) = (mirror(x as isize - 1, n), mirror(x as isize + 1, n));
                let (up, down) = (mirror(y as isize - 1, n), mirror(y as isize + 1, n));
                v[y * n + x] = 0.25 * (u[y * n + left] + u[y * n + right] + u[up * n + x] + u[down * n + x]);
            }
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn wrapped_by_if(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for y in 0..n {
            for x in 0..n {
                let left = if x == 0 { n - 1 } else { x - 1 };
                let right = if x == n - 1 { 0 } else { x + 1 };
                let up = if y == 0 { n - 1 } else { y - 1 };
                let down = if y == n - 1 { 0 } else { y + 1 };
                v[y * n + x] = 0.25 * (u[y * n + left] + u[y * n + right] + u[up * n + x] + u[down * n + x]);
            }
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn ghost_cells(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for x in 1..n - 1 {
            u[x] = u[(n - 2) * n + x];
            u[(n - 1) * n + x] = u[n + x];
        }
        for y in 1..n - 1 {
            u[y * n] = u[y * n + n - 2];
            u[y * n + n - 1] = u[y * n + 1];
        }
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                v[y * n + x] = 0.25 * (u[y * n + x - 1] + u[y * n + x + 1] + u[(y - 1) * n + x] + u[(y + 1) * n + x]);
            }
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn interior_copied_back(n: usize, steps: usize, u: &mut [f32], v: &mut [f32]) {
    for _ in 0..steps {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                v[y * n + x] = 0.25 * (u[y * n + x - 1] + u[y * n + x + 1] + u[(y - 1) * n + x] + u[(y + 1) * n + x]);
            }
        }
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                u[y * n + x] = v[y * n + x];
            }
        }
    }
}

#[offload]
fn even_and_odd_steps(n: usize, steps: usize, u: &mut [f32], v: &mut [f32]) {
    for step in 0..steps {
        if step % 2 == 0 {
            for y in 1..n - 1 {
                for x in 1..n - 1 {
                    v[y * n + x] =
                        0.25 * (u[y * n + x - 1] + u[y * n + x + 1] + u[(y - 1) * n + x] + u[(y + 1) * n + x]);
                }
            }
        } else {
            for y in 1..n - 1 {
                for x in 1..n - 1 {
                    u[y * n + x] =
                        0.25 * (v[y * n + x - 1] + v[y * n + x + 1] + v[(y - 1) * n + x] + v[(y + 1) * n + x]);
                }
            }
        }
    }
}

#[offload]
fn iterators(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for (y, out) in v.chunks_exact_mut(n).enumerate().skip(1).take(n - 2) {
            let (above, row, below) = (&u[(y - 1) * n..y * n], &u[y * n..(y + 1) * n], &u[(y + 1) * n..(y + 2) * n]);
            for (((o, w), up), down) in out[1..].iter_mut().zip(row.windows(3)).zip(&above[1..]).zip(&below[1..]) {
                *o = 0.25 * (w[0] + w[2] + up + down);
            }
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn flat(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for at in 0..n * n {
            let (y, x) = (at / n, at % n);
            if x == 0 || y == 0 || x == n - 1 || y == n - 1 {
                continue;
            }
            v[at] = 0.25 * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n]);
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn while_loop(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    let mut step = 0;
    while step < steps {
        for y in 1..n - 1 {
            for x in 1..n - 1 {
                v[y * n + x] = 0.25 * (u[y * n + x - 1] + u[y * n + x + 1] + u[(y - 1) * n + x] + u[(y + 1) * n + x]);
            }
        }
        std::mem::swap(u, v);
        step += 1;
    }
}

#[offload]
fn rod(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            v[i] = 0.25 * (u[i - 1] + u[i + 1]) + 0.5 * u[i];
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn rod_windows(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for (o, w) in v[1..n - 1].iter_mut().zip(u.windows(3)) {
            *o = 0.25 * (w[0] + w[2]) + 0.5 * w[1];
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn rod_periodic(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for i in 0..n {
            v[i] = 0.25 * (u[(i + n - 1) % n] + u[(i + 1) % n]) + 0.5 * u[i];
        }
        std::mem::swap(u, v);
    }
}

#[offload]
fn rod_insulated(n: usize, steps: usize, u: &mut Vec<f32>, v: &mut Vec<f32>) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            v[i] = 0.25 * (u[i - 1] + u[i + 1]) + 0.5 * u[i];
        }
        v[0] = v[1];
        v[n - 1] = v[n - 2];
        std::mem::swap(u, v);
    }
}

type Solver = fn(usize, usize, &mut Vec<f32>, &mut Vec<f32>);

fn job(scale: Scale, solve: Solver) -> Job {
    let (n, steps) = scale.pick((2500, 20), (200, 8));
    Job::new([data(n * n, 1), data(n * n, 1)], move |[u, v]| solve(n, steps, u, v))
}

fn rod_job(scale: Scale, solve: Solver) -> Job {
    let (n, steps) = scale.pick((6_000_000, 20), (40_000, 8));
    Job::new([data(n, 1), data(n, 1)], move |[u, v]| solve(n, steps, u, v))
}

pub fn families() -> Vec<Family> {
    vec![
        Family {
            name: "heat",
            tolerance: 0.0,
            spellings: vec![
                ("textbook", |s| job(s, textbook)),
                ("border_test", |s| job(s, border_test)),
                ("periodic", |s| job(s, periodic)),
                ("wrapped_by_if", |s| job(s, wrapped_by_if)),
                ("clamped", |s| job(s, clamped)),
                ("mirrored", |s| job(s, mirrored)),
                ("ghost_cells", |s| job(s, ghost_cells)),
                ("swapped_slices", |s| job(s, |n, steps, u, v| swapped_slices(n, steps, u, v))),
                ("copied_back", |s| job(s, |n, steps, u, v| copied_back(n, steps, u, v))),
                ("interior_copied_back", |s| job(s, |n, steps, u, v| interior_copied_back(n, steps, u, v))),
                ("even_and_odd_steps", |s| job(s, |n, steps, u, v| even_and_odd_steps(n, steps, u, v))),
                ("iterators", |s| job(s, iterators)),
                ("flat", |s| job(s, flat)),
                ("while_loop", |s| job(s, while_loop)),
            ],
        },
        Family {
            name: "rod",
            tolerance: 0.0,
            spellings: vec![
                ("textbook", |s| rod_job(s, rod)),
                ("windows", |s| rod_job(s, rod_windows)),
                ("periodic", |s| rod_job(s, rod_periodic)),
                ("insulated", |s| rod_job(s, rod_insulated)),
            ],
        },
    ]
}
