//! The arrays of a problem, whatever their number and their element types.

use offload_rt::Buffer;

/// What a kernel takes a reference to.
#[cfg(feature = "buffers")]
pub type Array<T> = Buffer<T>;
#[cfg(not(feature = "buffers"))]
pub type Array<T> = [T];

/// A primitive number.
pub trait Element: Copy + Into<f64> + 'static {
    const IS_FLOAT: bool;

    fn from_bytes(bytes: &[u8]) -> Self;
}

macro_rules! elements {
    ($($type:ty: $is_float:literal),*) => {$(
        impl Element for $type {
            const IS_FLOAT: bool = $is_float;

            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.try_into().expect("the bytes of one element"))
            }
        }
    )*};
}

elements!(f64: true, f32: true, u32: false, i32: false, u8: false);

/// One array, with its element type erased.
pub trait Column {
    fn bytes(&self) -> &[u8];

    fn overwrite(&mut self, bytes: &[u8]);

    /// The address for a peer on the host.
    fn host_address(&mut self) -> u64;

    /// The address for a peer on the GPU. The contents are there when this returns.
    fn device_address(&mut self) -> u64;

    /// The first element that differs from `expected` by more than `tolerance` times the largest of `expected`.
    /// Integers must be equal, and no float may be NaN.
    fn difference(&self, expected: &[u8], tolerance: f64) -> Option<String>;
}

impl<T: Element> Column for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        // SAFETY: an `Element` has no padding.
        unsafe { std::slice::from_raw_parts(self.as_ptr().cast(), size_of_val(self.as_slice())) }
    }

    fn overwrite(&mut self, bytes: &[u8]) {
        self.iter_mut().zip(bytes.chunks_exact(size_of::<T>())).for_each(|(to, from)| *to = T::from_bytes(from));
    }

    fn host_address(&mut self) -> u64 {
        self.as_mut_ptr() as u64
    }

    fn device_address(&mut self) -> u64 {
        self.device_ptr_mut().expect("the GPU works")
    }

    fn difference(&self, expected: &[u8], tolerance: f64) -> Option<String> {
        let expected = expected.chunks_exact(size_of::<T>()).map(|bytes| T::from_bytes(bytes).into());
        let largest = expected.clone().map(f64::abs).fold(0.0, f64::max);
        let slack = if T::IS_FLOAT { tolerance * largest } else { 0.0 };
        let agree = |got: f64, want: f64| got == want || (got - want).abs() <= slack;
        let mut pairs = self.iter().map(|&got| got.into()).zip(expected).enumerate();
        pairs
            .find(|&(_, (got, want))| !agree(got, want))
            .map(|(at, (got, want))| format!("[{at}] is {got}, not {want}"))
    }
}

/// A tuple of arrays. They are held as `Buffer`s, which coerce to slices where the kernels take those.
pub trait Arrays: 'static {
    fn columns(&mut self) -> Vec<&mut dyn Column>;
}

macro_rules! tuples {
    () => {};
    ($first:ident $First:ident $(, $rest:ident $Rest:ident)*) => {
        impl<$First: Element, $($Rest: Element),*> Arrays for (Buffer<$First>, $(Buffer<$Rest>),*) {
            fn columns(&mut self) -> Vec<&mut dyn Column> {
                let ($first, $($rest),*) = self;
                vec![$first, $($rest),*]
            }
        }
        tuples!($($rest $Rest),*);
    };
}

tuples!(a A, b B, c C, d D, e E, f F, g G, h H, i I);
