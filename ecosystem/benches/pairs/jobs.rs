//! The same computations on flat slices and through another crate's types.

use glam::{Mat4, Quat, Vec3, Vec3A};
use image::{GrayImage, Luma, Rgb, RgbImage};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Zip};
use offload_rt::offload;

/// One call. Given `true`, it also returns its output.
pub type Job = Box<dyn FnMut(bool) -> Vec<f32>>;

pub struct Pair {
    pub name: &'static str,
    pub flat: Job,
    pub typed: Job,
}

fn job<T: 'static>(mut output: T, call: impl Fn(&mut T) + 'static, show: fn(&T) -> Vec<f32>) -> Job {
    Box::new(move |wanted| {
        call(&mut output);
        if wanted { show(&output) } else { Vec::new() }
    })
}

/// Their arrays have `n * n` elements.
pub fn pairs(n: usize) -> Vec<Pair> {
    [grids(n), pictures(n), points(n)].into_iter().flatten().collect()
}

#[offload]
fn stencil(n: usize, u: &[f32], out: &mut [f32]) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            out[i * n + j] = 0.25 * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1]);
        }
    }
}

#[offload]
fn stencil_on_views(u: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
    for i in 1..u.nrows() - 1 {
        for j in 1..u.ncols() - 1 {
            out[[i, j]] = 0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]);
        }
    }
}

#[offload]
fn product(n: usize, a: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * a[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload]
fn product_of_arrays(a: &Array2<f32>, c: &mut Array2<f32>) {
    for i in 0..a.nrows() {
        for j in 0..a.ncols() {
            let mut sum = 0.0;
            for k in 0..a.ncols() {
                sum += a[[i, k]] * a[[k, j]];
            }
            c[[i, j]] = sum;
        }
    }
}

#[offload]
fn relax(u: &[f32], out: &mut [f32]) {
    out.iter_mut().zip(u).for_each(|(o, &v)| *o += 0.25 * (v - *o));
}

#[offload]
fn relax_with_zip(u: &Array2<f32>, out: &mut Array2<f32>) {
    Zip::from(out).and(u).for_each(|o, &v| *o += 0.25 * (v - *o));
}

#[offload]
fn scale_rows(n: usize, u: &[f32], out: &mut [f32]) {
    for (to, from) in out.chunks_exact_mut(n).zip(u.chunks_exact(n)) {
        let peak = from.iter().fold(1.0f32, |peak, v| peak.max(v.abs()));
        to.iter_mut().zip(from).for_each(|(o, v)| *o = v / peak);
    }
}

#[offload]
fn scale_rows_of_arrays(u: &Array2<f32>, out: &mut Array2<f32>) {
    for (mut to, from) in out.rows_mut().into_iter().zip(u.rows()) {
        let peak = from.iter().fold(1.0f32, |peak, v| peak.max(v.abs()));
        to.iter_mut().zip(from).for_each(|(o, v)| *o = v / peak);
    }
}

fn grids(n: usize) -> Vec<Pair> {
    let grid = Array2::from_shape_fn((n, n), |(i, j)| ((i * 31 + j * j) % 19) as f32 * 0.25 - 2.0);
    let pair = |name, flat: fn(usize, &[f32], &mut [f32]), typed: fn(&Array2<f32>, &mut Array2<f32>)| {
        let (slice, array) = (Vec::from_iter(grid.iter().copied()), grid.clone());
        Pair {
            name,
            flat: job(vec![0.0; n * n], move |out| flat(n, &slice, out), Vec::clone),
            typed: job(Array2::zeros((n, n)), move |out| typed(&array, out), |it| it.iter().copied().collect()),
        }
    };
    vec![
        pair("ndarray: stencil on views", stencil, |u, out| stencil_on_views(u.view(), out.view_mut())),
        pair("ndarray: product", product, product_of_arrays),
        pair("ndarray: `Zip`", |_, u, out| relax(u, out), relax_with_zip),
        pair("ndarray: rows", scale_rows, scale_rows_of_arrays),
    ]
}

fn luma([r, g, b]: [u8; 3]) -> u8 {
    ((u32::from(r) * 54 + u32::from(g) * 183 + u32::from(b) * 19) >> 8) as u8
}

#[offload]
fn grey(_: usize, from: &[u8], to: &mut [u8]) {
    for (o, pixel) in to.iter_mut().zip(from.chunks_exact(3)) {
        *o = luma([pixel[0], pixel[1], pixel[2]]);
    }
}

#[offload]
fn grey_by_pixels(from: &RgbImage, to: &mut GrayImage) {
    for (o, pixel) in to.pixels_mut().zip(from.pixels()) {
        *o = Luma([luma(pixel.0)]);
    }
}

#[offload]
fn blur(n: usize, from: &[u8], to: &mut [u8]) {
    for y in 1..n - 1 {
        for x in 1..n - 1 {
            let mut sum = 0;
            for dy in 0..3 {
                for dx in 0..3 {
                    sum += u32::from(from[((y + dy - 1) * n + x + dx - 1) * 3 + 1]);
                }
            }
            to[y * n + x] = (sum / 9) as u8;
        }
    }
}

#[offload]
fn blur_by_position(from: &RgbImage, to: &mut GrayImage) {
    for y in 1..from.height() - 1 {
        for x in 1..from.width() - 1 {
            let mut sum = 0;
            for dy in 0..3 {
                for dx in 0..3 {
                    sum += u32::from(from.get_pixel(x + dx - 1, y + dy - 1)[1]);
                }
            }
            to.put_pixel(x, y, Luma([(sum / 9) as u8]));
        }
    }
}

#[offload]
fn fade(n: usize, from: &[u8], to: &mut [u8]) {
    for y in 0..n {
        for x in 0..n {
            to[y * n + x] = (f32::from(from[(y * n + x) * 3]) / (1.0 + (x + y) as f32 * 0.001)) as u8;
        }
    }
}

#[offload]
fn fade_with_positions(from: &RgbImage, to: &mut GrayImage) {
    for (x, y, o) in to.enumerate_pixels_mut() {
        *o = Luma([(f32::from(from[(x, y)][0]) / (1.0 + (x + y) as f32 * 0.001)) as u8]);
    }
}

fn pictures(n: usize) -> Vec<Pair> {
    let side = n as u32;
    let picture = RgbImage::from_fn(side, side, |x, y| Rgb([(x * y) as u8, (x * 7 + y) as u8, (x ^ y) as u8]));
    fn numbers(bytes: &[u8]) -> Vec<f32> {
        bytes.iter().map(|&it| it.into()).collect()
    }
    let pair = |name, flat: fn(usize, &[u8], &mut [u8]), typed: fn(&RgbImage, &mut GrayImage)| {
        let (slice, image) = (picture.to_vec(), picture.clone());
        Pair {
            name,
            flat: job(vec![0; n * n], move |out| flat(n, &slice, out), |it| numbers(it)),
            typed: job(GrayImage::new(side, side), move |out| typed(&image, out), |it| numbers(it)),
        }
    };
    vec![
        pair("image: `pixels`", grey, grey_by_pixels),
        pair("image: `get_pixel`", blur, blur_by_position),
        pair("image: `enumerate_pixels_mut`", fade, fade_with_positions),
    ]
}

#[offload]
fn transform(m: &[f32; 16], from: &[f32], to: &mut [f32]) {
    for (o, p) in to.chunks_exact_mut(3).zip(from.chunks_exact(3)) {
        for c in 0..3 {
            o[c] = m[c] * p[0] + m[4 + c] * p[1] + m[8 + c] * p[2] + m[12 + c];
        }
    }
}

#[offload]
fn transform_points(m: &Mat4, from: &[Vec3], to: &mut [Vec3]) {
    for (o, &p) in to.iter_mut().zip(from) {
        *o = m.transform_point3(p);
    }
}

#[offload]
fn normalise(from: &[f32], to: &mut [f32]) {
    for (o, p) in to.chunks_exact_mut(4).zip(from.chunks_exact(4)) {
        let length = (p[0] * p[0] + p[1] * p[1] + p[2] * p[2]).sqrt();
        for c in 0..4 {
            o[c] = p[c] / length;
        }
    }
}

#[offload]
fn normalise_vectors(from: &[Vec3A], to: &mut [Vec3A]) {
    for (o, &p) in to.iter_mut().zip(from) {
        *o = p / p.length();
    }
}

fn points(n: usize) -> Vec<Pair> {
    let points = Vec::from_iter((0..n * n).map(|i| Vec3::new(i as f32, (i % 17) as f32 + 1.0, (i % 5) as f32)));
    let wide = Vec::from_iter(points.iter().map(|&it| Vec3A::from(it)));
    let threes = Vec::from_iter(points.iter().flat_map(Vec3::to_array));
    let fours = Vec::from_iter(points.iter().flat_map(|it| it.extend(0.0).to_array()));
    let m = Mat4::from_rotation_translation(Quat::from_rotation_y(0.3), Vec3::ONE);
    vec![
        Pair {
            name: "glam: `Mat4` and `Vec3`",
            flat: job(vec![0.0; 3 * n * n], move |out| transform(&m.to_cols_array(), &threes, out), Vec::clone),
            typed: job(
                vec![Vec3::ZERO; n * n],
                move |out| transform_points(&m, &points, out),
                |it| it.iter().flat_map(Vec3::to_array).collect(),
            ),
        },
        Pair {
            name: "glam: `Vec3A`",
            flat: job(vec![0.0; 4 * n * n], move |out| normalise(&fours, out), Vec::clone),
            typed: job(
                vec![Vec3A::ZERO; n * n],
                move |out| normalise_vectors(&wide, out),
                |it| it.iter().flat_map(|it| it.extend(0.0).to_array()).collect(),
            ),
        },
    ]
}
