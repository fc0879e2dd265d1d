//! What kernels call, written in the Rust that the front end accepts.

pub mod math;

macro_rules! library {
    ($($file:ident)*) => {
        /// The text of one module that stands in for std, with the math functions in its module `math`.
        ///
        /// rustc never compiles it. The front end checks each instance of a function on its own and has no borrow
        /// checker, so this code has no lifetimes, and states a bound only where inference or the choice of an impl
        /// needs it. `std/intrinsics.rs` has its other liberties.
        pub fn text() -> String {
            [$(include_str!(concat!("std/", stringify!($file), ".rs")),)* "mod math {\n", math::SOURCE, "}\n"].concat()
        }
    };
}

library! {
    intrinsics ops pointers cmp convert option integer float slice sort text vec iterator sources adapters rayon num_traits
}
