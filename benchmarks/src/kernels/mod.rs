//! The kernels: PolyBench's thirty, ten of other common kinds, three shaped like a matrix product, and ten with other
//! operators, layouts, strides and element types.
//!
//! They are `best_effort`, since a few have no parallel loop unless sums may be reordered. Every measurement says where
//! the code really ran.

// The loops and signatures are those of the textbooks.
#![allow(clippy::needless_range_loop, clippy::manual_memcpy, clippy::too_many_arguments)]

use crate::problem::{Case, Size};

#[cfg(kernel = "adi")]
mod adi;
#[cfg(kernel = "atax")]
mod atax;
#[cfg(kernel = "batched_product")]
mod batched_product;
#[cfg(kernel = "bicg")]
mod bicg;
#[cfg(kernel = "black_scholes")]
mod black_scholes;
#[cfg(kernel = "channels_last")]
mod channels_last;
#[cfg(kernel = "cholesky")]
mod cholesky;
#[cfg(kernel = "column_range")]
mod column_range;
#[cfg(kernel = "compact")]
mod compact;
#[cfg(kernel = "convolution")]
mod convolution;
#[cfg(kernel = "correlation")]
mod correlation;
#[cfg(kernel = "covariance")]
mod covariance;
#[cfg(kernel = "decimate")]
mod decimate;
#[cfg(kernel = "deriche")]
mod deriche;
#[cfg(kernel = "distances")]
mod distances;
#[cfg(kernel = "doitgen")]
mod doitgen;
#[cfg(kernel = "dot")]
mod dot;
#[cfg(kernel = "durbin")]
mod durbin;
#[cfg(kernel = "fdtd_2d")]
mod fdtd_2d;
#[cfg(kernel = "floyd_warshall")]
mod floyd_warshall;
#[cfg(kernel = "gemm")]
mod gemm;
#[cfg(kernel = "gemver")]
mod gemver;
#[cfg(kernel = "gesummv")]
mod gesummv;
#[cfg(kernel = "gramschmidt")]
mod gramschmidt;
#[cfg(kernel = "grey")]
mod grey;
#[cfg(kernel = "hamming")]
mod hamming;
#[cfg(kernel = "heat_3d")]
mod heat_3d;
#[cfg(kernel = "histogram")]
mod histogram;
#[cfg(kernel = "jacobi_1d")]
mod jacobi_1d;
#[cfg(kernel = "jacobi_2d")]
mod jacobi_2d;
#[cfg(kernel = "life")]
mod life;
#[cfg(kernel = "lu")]
mod lu;
#[cfg(kernel = "ludcmp")]
mod ludcmp;
#[cfg(kernel = "max_pool")]
mod max_pool;
#[cfg(kernel = "min_plus")]
mod min_plus;
#[cfg(kernel = "mvt")]
mod mvt;
#[cfg(kernel = "nbody")]
mod nbody;
#[cfg(kernel = "nearest_centre")]
mod nearest_centre;
#[cfg(kernel = "nussinov")]
mod nussinov;
#[cfg(kernel = "prefix_sum")]
mod prefix_sum;
#[cfg(kernel = "saxpy")]
mod saxpy;
#[cfg(kernel = "seidel_2d")]
mod seidel_2d;
#[cfg(kernel = "sgemm")]
mod sgemm;
#[cfg(kernel = "softmax")]
mod softmax;
#[cfg(kernel = "spmv")]
mod spmv;
#[cfg(kernel = "symm")]
mod symm;
#[cfg(kernel = "syr2k")]
mod syr2k;
#[cfg(kernel = "syrk")]
mod syrk;
#[cfg(kernel = "three_mm")]
mod three_mm;
#[cfg(kernel = "transpose")]
mod transpose;
#[cfg(kernel = "trisolv")]
mod trisolv;
#[cfg(kernel = "trmm")]
mod trmm;
#[cfg(kernel = "two_mm")]
mod two_mm;

type Maker = fn(&Size) -> Box<dyn Case>;

pub const ALL: &[(&str, Maker)] = &[
    #[cfg(kernel = "correlation")]
    ("correlation", correlation::problem),
    #[cfg(kernel = "covariance")]
    ("covariance", covariance::problem),
    #[cfg(kernel = "gemm")]
    ("gemm", gemm::problem),
    #[cfg(kernel = "gemver")]
    ("gemver", gemver::problem),
    #[cfg(kernel = "gesummv")]
    ("gesummv", gesummv::problem),
    #[cfg(kernel = "symm")]
    ("symm", symm::problem),
    #[cfg(kernel = "syr2k")]
    ("syr2k", syr2k::problem),
    #[cfg(kernel = "syrk")]
    ("syrk", syrk::problem),
    #[cfg(kernel = "trmm")]
    ("trmm", trmm::problem),
    #[cfg(kernel = "two_mm")]
    ("two_mm", two_mm::problem),
    #[cfg(kernel = "three_mm")]
    ("three_mm", three_mm::problem),
    #[cfg(kernel = "atax")]
    ("atax", atax::problem),
    #[cfg(kernel = "bicg")]
    ("bicg", bicg::problem),
    #[cfg(kernel = "doitgen")]
    ("doitgen", doitgen::problem),
    #[cfg(kernel = "mvt")]
    ("mvt", mvt::problem),
    #[cfg(kernel = "cholesky")]
    ("cholesky", cholesky::problem),
    #[cfg(kernel = "durbin")]
    ("durbin", durbin::problem),
    #[cfg(kernel = "gramschmidt")]
    ("gramschmidt", gramschmidt::problem),
    #[cfg(kernel = "lu")]
    ("lu", lu::problem),
    #[cfg(kernel = "ludcmp")]
    ("ludcmp", ludcmp::problem),
    #[cfg(kernel = "trisolv")]
    ("trisolv", trisolv::problem),
    #[cfg(kernel = "deriche")]
    ("deriche", deriche::problem),
    #[cfg(kernel = "floyd_warshall")]
    ("floyd_warshall", floyd_warshall::problem),
    #[cfg(kernel = "nussinov")]
    ("nussinov", nussinov::problem),
    #[cfg(kernel = "adi")]
    ("adi", adi::problem),
    #[cfg(kernel = "fdtd_2d")]
    ("fdtd_2d", fdtd_2d::problem),
    #[cfg(kernel = "heat_3d")]
    ("heat_3d", heat_3d::problem),
    #[cfg(kernel = "jacobi_1d")]
    ("jacobi_1d", jacobi_1d::problem),
    #[cfg(kernel = "jacobi_2d")]
    ("jacobi_2d", jacobi_2d::problem),
    #[cfg(kernel = "seidel_2d")]
    ("seidel_2d", seidel_2d::problem),
    #[cfg(kernel = "saxpy")]
    ("saxpy", saxpy::problem),
    #[cfg(kernel = "dot")]
    ("dot", dot::problem),
    #[cfg(kernel = "transpose")]
    ("transpose", transpose::problem),
    #[cfg(kernel = "histogram")]
    ("histogram", histogram::problem),
    #[cfg(kernel = "prefix_sum")]
    ("prefix_sum", prefix_sum::problem),
    #[cfg(kernel = "softmax")]
    ("softmax", softmax::problem),
    #[cfg(kernel = "convolution")]
    ("convolution", convolution::problem),
    #[cfg(kernel = "nbody")]
    ("nbody", nbody::problem),
    #[cfg(kernel = "black_scholes")]
    ("black_scholes", black_scholes::problem),
    #[cfg(kernel = "spmv")]
    ("spmv", spmv::problem),
    #[cfg(kernel = "sgemm")]
    ("sgemm", sgemm::problem),
    #[cfg(kernel = "min_plus")]
    ("min_plus", min_plus::problem),
    #[cfg(kernel = "distances")]
    ("distances", distances::problem),
    #[cfg(kernel = "batched_product")]
    ("batched_product", batched_product::problem),
    #[cfg(kernel = "hamming")]
    ("hamming", hamming::problem),
    #[cfg(kernel = "max_pool")]
    ("max_pool", max_pool::problem),
    #[cfg(kernel = "grey")]
    ("grey", grey::problem),
    #[cfg(kernel = "column_range")]
    ("column_range", column_range::problem),
    #[cfg(kernel = "decimate")]
    ("decimate", decimate::problem),
    #[cfg(kernel = "life")]
    ("life", life::problem),
    #[cfg(kernel = "nearest_centre")]
    ("nearest_centre", nearest_centre::problem),
    #[cfg(kernel = "channels_last")]
    ("channels_last", channels_last::problem),
    #[cfg(kernel = "compact")]
    ("compact", compact::problem),
];
