//! Other CUDA code works on a buffer in place.

use cudarc::driver::{CudaContext, result, sys};
use offload_rt::{Gpu, Transferred};
use offload_suite::Process;

use crate::buffers::pair;
use crate::by_hand::{Step, multiples};

#[test]
fn cudarc_works_on_a_buffer_between_calls() {
    Process::simulator().run(|| {
        let (gpu, context) = (Gpu::current().unwrap(), CudaContext::new(0).unwrap());
        assert_eq!(context.cu_ctx().cast(), gpu.context());

        for stream in [gpu.stream().cast(), context.default_stream().cu_stream()] {
            let ((x, mut y), (_, mut z)) = (pair(100), pair(100));
            let before = Transferred::by_this_thread();
            Step::assign(0..100).call(&x, &mut y);
            let (from, to) = (y.device_ptr().unwrap(), z.device_ptr_mut().unwrap());
            // SAFETY: both buffers have that many bytes, and the copy is queued before either is used again.
            unsafe { result::memcpy_dtod_async(to, from, 400, stream) }.unwrap();
            Step::update(0..100).call(&x, &mut z);
            assert_eq!(z, multiples(4, 100));
            assert_eq!(Transferred::since(before), Transferred { to_device: 800, to_host: 400 });
        }
    });
}

#[test]
fn a_call_leaves_the_threads_context_as_it_was() {
    Process::simulator().env("OFFLOAD_SIM_DEVICES", 2).run(|| {
        let current = || result::ctx::get_current().unwrap();
        let (x, mut y) = pair(100);
        Step::update(0..100).call(&x, &mut y);
        assert_eq!(current(), None::<sys::CUcontext>);

        let other = CudaContext::new(1).unwrap();
        Step::update(0..100).call(&x, &mut y);
        assert_eq!((y[1], current()), (4, Some(other.cu_ctx())));
    });
}

#[test]
fn buffers_outlive_another_user_of_the_context() {
    Process::simulator().run(|| {
        let context = CudaContext::new(0).unwrap();
        let (x, mut y) = pair(100);
        Step::update(0..100).call(&x, &mut y);
        drop(context);
        assert_eq!(y, multiples(2, 100));
    });
}
