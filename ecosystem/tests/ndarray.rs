//! ndarray's arrays and views, in any order and with any strides.

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, ArrayViewMut2, Axis, Zip, s};
use offload_rt::offload;
use offload_suite::{everywhere, matches_plain, panic_message};

fn grid(rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, columns), |(i, j)| ((i * 31 + j * j) % 19) as f32 * 0.25 - 2.0)
}

/// What `work` makes of inputs and outputs that are dense, transposed, sparse, mirrored and empty.
fn in_every_layout(work: impl Fn(ArrayView2<f32>, ArrayViewMut2<f32>)) -> Vec<Vec<f32>> {
    let (input, mut outputs) = (grid(18, 18), [(); 7].map(|()| grid(18, 18) + 1.0));
    work(input.view(), outputs[0].view_mut());
    work(input.t(), outputs[1].view_mut());
    work(input.view(), outputs[2].view_mut().reversed_axes());
    work(input.slice(s![..;2, ..;-1]), outputs[3].slice_mut(s![3..12, ..]));
    work(input.slice(s![1..7, 2..11]), outputs[4].slice_mut(s![..;-3, ..;2]));
    work(input.slice(s![..7, ..5]).t(), outputs[5].slice_mut(s![2..9, 1..6]).reversed_axes());
    work(input.slice(s![..1, ..1]), outputs[6].slice_mut(s![4..5, 9..10]));
    outputs.iter().map(|it| it.iter().copied().collect()).collect()
}

/// As `matches_plain`, and every call but the last, which is tiny, must launch.
fn launches_in_every_layout(work: impl Fn(ArrayView2<f32>, ArrayViewMut2<f32>)) {
    matches_plain(|| in_every_layout(&work));
    offload_suite::on_cpu(|| {
        let (_, reports) = offload_rt::record(|| in_every_layout(&work));
        assert!(reports[..6].iter().all(|it| it.parallel_kernels > 0), "{reports:#?}");
    });
}

#[test]
fn indexing() {
    #[offload]
    fn laplace(u: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        let (rows, columns) = u.dim();
        #[parallel]
        for i in 1..rows - 1 {
            for j in 1..columns - 1 {
                out[[i, j]] = u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[(i, j + 1)] - 4.0 * u[[i, j]];
            }
        }
    }
    launches_in_every_layout(laplace);
}

#[test]
fn a_product_and_three_axes() {
    #[offload]
    fn product(a: &Array2<f32>, b: &Array2<f32>) -> Array2<f32> {
        let mut c = Array2::zeros((a.nrows(), b.ncols()));
        #[parallel]
        for i in 0..a.nrows() {
            for j in 0..b.ncols() {
                for k in 0..a.ncols() {
                    c[[i, j]] += a[[i, k]] * b[[k, j]];
                }
            }
        }
        c
    }
    #[offload]
    fn grey(picture: &Array3<u8>, out: &mut Array2<u16>) {
        #[parallel]
        for y in 0..picture.shape()[0] {
            for x in 0..picture.shape()[1] {
                out[[y, x]] = (0..3).map(|c| picture[[y, x, c]] as u16).sum();
            }
        }
    }
    matches_plain(|| {
        let mut out = Array2::zeros((9, 14));
        grey(&Array3::from_shape_fn((9, 14, 3), |(y, x, c)| (y * x + c * 40) as u8), &mut out);
        (product(&grid(13, 7), &grid(7, 21)), out)
    });
}

#[test]
fn elements_in_order() {
    #[offload]
    fn run(u: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        #[parallel]
        for (o, v) in out.iter_mut().zip(u.iter()) {
            *o = *o * 0.5 + v;
        }
    }
    launches_in_every_layout(run);
}

#[test]
fn elements_with_their_indices() {
    #[offload]
    fn run(u: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        #[parallel]
        for ((i, j), o) in out.indexed_iter_mut() {
            *o += u[[i, j]] * (i as f32 - j as f32);
        }
    }
    launches_in_every_layout(run);
}

#[test]
fn rows_and_axes() {
    #[offload]
    fn by_rows(u: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        #[parallel]
        for (mut to, from) in out.rows_mut().into_iter().zip(u.rows()) {
            let peak = from.iter().fold(1.0f32, |peak, v| peak.max(v.abs()));
            for (o, v) in to.iter_mut().zip(from) {
                *o = v / peak;
            }
        }
    }
    #[offload]
    fn by_columns(u: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        #[parallel]
        for (j, mut column) in out.axis_iter_mut(Axis(1)).enumerate() {
            let (from, mut total) = (u.column(j), 0.0);
            for i in 0..column.len() {
                total += from[i];
                column[i] = total;
            }
        }
    }
    launches_in_every_layout(by_rows);
    matches_plain(|| in_every_layout(by_columns));
}

#[test]
fn zip() {
    #[offload]
    fn run(u: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        Zip::from(&mut out).and(&u).for_each(|o, &v| *o += 0.25 * (v - *o));
    }
    launches_in_every_layout(run);
}

#[test]
fn methods_that_take_a_closure() {
    #[offload]
    fn in_place(_: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        out.mapv_inplace(|v| v * v + 1.0);
    }
    #[offload]
    fn indexed(u: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        Zip::indexed(&mut out).for_each(|(i, j), o| *o = u[[i, j]] + i as f32);
    }
    matches_plain(|| (in_every_layout(in_place), in_every_layout(indexed)));
}

#[test]
fn subscripts_from_data() {
    #[offload]
    fn count(picks: ArrayView1<usize>, weights: &Array2<f32>, bins: &mut Array1<u32>, out: &mut [f32]) {
        #[parallel]
        for i in 0..picks.len() {
            bins[picks[i]] += 1;
            out[i] = weights[[picks[i], 2]];
        }
    }
    let run = |most: usize| {
        let (picks, mut bins, mut out) =
            (Array1::from_iter((0..90).map(|i| i * 7 % most)), Array1::zeros(11), [0.0; 90]);
        count(picks.view(), &grid(11, 4), &mut bins, &mut out);
        (bins, out)
    };
    matches_plain(|| run(11));
    everywhere(|_| assert!(panic_message(|| run(12)).contains("out of bounds")));
}

#[test]
fn methods_of_rows() {
    #[offload]
    fn normalise(x: &mut Array2<f32>) {
        #[parallel]
        for mut row in x.axis_iter_mut(Axis(0)) {
            let peak = row.fold(f32::MIN, |peak, &v| peak.max(v));
            row.mapv_inplace(|v| v - peak - 1.0);
            let sum = row.sum();
            row /= sum;
        }
    }
    #[offload]
    fn embed(table: &Array2<f32>, ids: &[u32], out: &mut Array2<f32>) {
        #[parallel]
        for (i, &id) in ids.iter().enumerate() {
            out.row_mut(i).assign(&table.row(id as usize));
        }
    }
    matches_plain(|| {
        let mut out = grid(5, 21);
        embed(&grid(9, 21), &[8, 0, 3, 3, 7], &mut out);
        normalise(&mut out);
        out.into_raw_vec_and_offset()
    });
}
