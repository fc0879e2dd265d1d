//! Other CUDA code works on a buffer in place.

use cudarc::driver::{CudaContext, result, sys};
use offload_rt::{Gpu, Transferred};
use offload_suite::{Process, Project};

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

const LINKS_CUDARC: &str = r#"
#[offload_rt::offload]
fn bump(x: &mut offload_rt::Buffer<u32>) {
    for i in 0..x.len() {
        x[i] += 1;
    }
}

fn main() {
    use cudarc::driver::{result, sys};

    let (gpu, mut x) = (offload_rt::Gpu::current().unwrap(), offload_rt::Buffer::from(vec![0; 100]));
    let address = x.device_ptr_mut().unwrap();
    unsafe {
        let context = result::primary_ctx::retain(result::device::get(0).unwrap()).unwrap();
        assert_eq!(context.cast(), gpu.context());
        result::ctx::set_current(context).unwrap();
        sys::cuMemsetD8Async(address, 1, 400, gpu.stream().cast()).result().unwrap();
    }
    bump(&mut x);
    println!("{:x}", x[99]);
}
"#;

/// Cargo unifies features, and cudarc refuses to build if one crate has it link the driver and another load it.
#[test]
fn a_crate_may_link_cudarc_for_any_version_of_cuda() {
    Process::simulator().run(|| {
        let features = r#"["std", "driver", "dynamic-linking", "cuda-12080"]"#;
        let cudarc = format!("cudarc = {{ version = \"0.19\", default-features = false, features = {features} }}");
        let project = Project::new(env!("CARGO_TARGET_TMPDIR"), "linked", 2024, &cudarc);
        project.write("src/main.rs", LINKS_CUDARC);
        let with_simulator = std::env::var("LD_LIBRARY_PATH").unwrap();
        let printed = project.cargo(&["run"], &[("LIBRARY_PATH", &with_simulator), ("OFFLOAD_DEVICE", "gpu")]);
        assert_eq!(printed.stdout, "1010102\n");
        assert!(printed.stderr.contains("fn=bump device=gpu kernels=1 "), "{}", printed.stderr);
    });
}
