//! Small vectors, matrices, colours and complex numbers, of which some are SIMD registers inside.

use glam::{IVec4, Mat4, Quat, Vec3, Vec3A, Vec4};
use nalgebra::{DMatrix, DVector, Matrix3, Vector3};
use num_complex::Complex;
use offload_rt::offload;
use offload_suite::matches_plain;
use palette::{FromColor, Hsv, LinSrgb, Mix, Srgb};
use wide::{CmpLt, f32x4, f32x8, i16x8, i32x4, u8x16};

fn number(i: usize) -> f32 {
    (i * i * 7 + i * 31 + 3).rem_euclid(101) as f32 * 0.173 - 8.0
}

fn made<T>(each: impl Fn([f32; 4]) -> T) -> Vec<T> {
    (0..41).map(|i| each([0, 1, 2, 3].map(|k| number(4 * i + k)))).collect()
}

#[test]
fn glam() {
    #[offload]
    fn run(camera: &Mat4, turn: Quat, points: &[Vec3A]) -> Vec<(Vec4, Vec3A, Vec3, IVec4, u32)> {
        points
            .iter()
            .map(|&p| {
                let seen = *camera * p.normalize_or_zero().extend(1.0);
                let bounded =
                    (turn * p).cross(p).clamp(Vec3A::splat(-9.0), Vec3A::splat(9.0)).floor() + p.min_element();
                let chosen = Vec4::select(seen.cmplt(Vec4::ZERO), seen.abs().round(), seen.signum());
                (
                    chosen,
                    bounded,
                    camera.inverse().transform_point3(p.into()),
                    (seen * 9.0).as_ivec4(),
                    p.is_negative_bitmask(),
                )
            })
            .collect()
    }
    let (camera, points) = (Mat4::perspective_rh(1.0, 1.5, 0.1, 50.0), made(|it| Vec3A::from_slice(&it)));
    matches_plain(|| run(&camera, Quat::from_rotation_y(0.3), &points));
}

#[test]
fn nalgebra() {
    #[offload]
    fn spin(turn: &Matrix3<f32>, points: &mut [Vector3<f32>]) {
        #[parallel]
        for p in points.iter_mut() {
            *p = (turn * *p + Vector3::z().cross(p) * 0.1).normalize();
        }
    }
    #[offload]
    fn distances(points: &[Vector3<f32>], out: &mut DMatrix<f32>, sums: &mut DVector<f32>) {
        #[parallel]
        for j in 0..out.ncols() {
            for i in 0..out.nrows() {
                out[(i, j)] = (points[i] - points[j]).norm();
            }
        }
        #[parallel]
        for (j, column) in out.column_iter().enumerate() {
            sums[j] = column.iter().sum();
        }
        #[parallel]
        for x in out.iter_mut() {
            *x *= 0.5;
        }
    }
    matches_plain(|| {
        let (mut points, mut out, mut sums) =
            (made(|it| Vector3::new(it[0], it[1], it[2])), DMatrix::zeros(40, 33), DVector::zeros(33));
        spin(&Matrix3::new(0.8, -0.6, 0.0, 0.6, 0.8, 0.0, 0.0, 0.0, 1.0), &mut points);
        distances(&points, &mut out, &mut sums);
        (out, sums)
    });
}

#[test]
fn a_batch_of_transforms() {
    #[offload]
    fn run(n: usize, twiddles: &[Complex<f32>], rows: &mut [Complex<f32>]) {
        #[parallel]
        for row in rows.chunks_mut(n) {
            let mut span = row.len() / 2;
            while span > 0 {
                for start in (0..row.len()).step_by(2 * span) {
                    for k in start..start + span {
                        let (a, b) = (row[k], row[k + span]);
                        (row[k], row[k + span]) = (a + b, (a - b) * twiddles[(k - start) * (n / 2 / span)]);
                    }
                }
                span /= 2;
            }
        }
    }
    matches_plain(|| {
        let mut rows = made(|it| Complex::new(it[0], it[1]))[..36].to_vec();
        run(8, &made(|it| Complex::new(it[2], it[3]).unscale(9.0)), &mut rows);
        rows
    });
}

#[test]
fn colours() {
    #[offload]
    fn run(colours: &[Srgb<u8>], tint: LinSrgb, out: &mut [(Hsv, LinSrgb, Srgb<u8>)]) {
        #[parallel]
        for (o, colour) in out.iter_mut().zip(colours) {
            let (own, linear): (Srgb, LinSrgb) = (colour.into_format(), colour.into_linear());
            *o = (Hsv::from_color(own), linear.mix(tint, 0.3), Srgb::from_linear(linear * tint));
        }
    }
    matches_plain(|| {
        let mut out = vec![Default::default(); 41];
        run(&made(|it| Srgb::new(it[0], it[1], it[2]).into_format()), LinSrgb::new(0.9, 0.5, 0.1), &mut out);
        out
    });
}

#[test]
fn lanes_of_wide() {
    #[offload]
    fn run(xs: &[f32x4], out: &mut [(f32x8, i32x4, f32, i32, i16x8, u8x16)]) {
        #[parallel]
        for (o, &x) in out.iter_mut().zip(xs) {
            let (both, whole) =
                (f32x8::splat(x.reduce_add()).mul_add(f32x8::splat(0.5), f32x8::ONE), (x * 900.0).round_int());
            let [a, b, c, d] = whole.to_array().map(|it| it as i16);
            let shorts = i16x8::new([a, b, c, d, d, c, b, a]);
            *o = (
                both.abs().sqrt().max(f32x8::splat(1.5)),
                ((whole << 3i32) + (whole >> 2i32) * x.trunc_int()).abs() + shorts.dot(shorts),
                x.cmp_lt(f32x4::ZERO).blend(x.min(-x), x.round()).reduce_add(),
                x.move_mask(),
                shorts.saturating_add(shorts << 2i32).mul_scale_round(shorts),
                u8x16::narrow_i16x8(shorts, shorts >> 5i32),
            );
        }
    }
    matches_plain(|| {
        let mut out = vec![Default::default(); 41];
        run(&made(f32x4::new), &mut out);
        out
    });
}
