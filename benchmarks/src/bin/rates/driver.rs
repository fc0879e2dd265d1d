//! The bare CUDA driver: what it says of the GPU, and its own launches and copies to compare ours with.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::{CudaContext, result};
use offload_rt::Buffer;
use offload_suite::Seconds;

use crate::Bench;
use crate::kernels::LAUNCHES;

/// Doubles 32 floats.
const PTX: &CStr = c".version 6.3
.target sm_75
.address_size 64
.visible .entry double(.param .u64 start) {
    .reg .b32 %r<2>;
    .reg .b64 %d;
    ld.param.u64 %d, [start];
    mov.u32 %r0, %tid.x;
    mad.wide.u32 %d, %r0, 4, %d;
    ld.global.f32 %r1, [%d];
    add.rn.f32 %r1, %r1, %r1;
    st.global.f32 [%d], %r1;
    ret;
}";

/// Makes the GPU's context the thread's current one.
fn context(bench: &Bench) -> Arc<CudaContext> {
    CudaContext::new(bench.gpu.ordinal() as usize).expect("the GPU works")
}

fn attribute(bench: &Bench, name: CUdevice_attribute) -> f64 {
    context(bench).attribute(name).expect("the driver knows the attribute").into()
}

/// Of all multiprocessors together. Clocks are given in kilohertz.
pub fn cycles(bench: &Bench) -> f64 {
    attribute(bench, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * attribute(bench, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * 1e3
}

/// The memory moves data on both edges of its clock.
pub fn peak_memory(bench: &Bench) -> f64 {
    let bytes = attribute(bench, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8.0;
    bytes * attribute(bench, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * 2e3
}

pub fn launch(bench: &Bench) -> f64 {
    let (_context, stream, launches) = (context(bench), bench.gpu.stream().cast(), bench.size(LAUNCHES));
    let mut floats = Buffer::from(vec![0.0f32; 32]);
    let mut address = floats.device_ptr_mut().expect("the GPU has room");
    let mut arguments = [(&raw mut address).cast::<c_void>()];
    // SAFETY: the text is a module, and the kernel takes the address of 32 floats.
    unsafe {
        let module = result::module::load_data(PTX.as_ptr().cast()).expect("the module loads");
        let kernel = result::module::get_function(module, c"double".into()).expect("the module has the kernel");
        let mut launch = |_| {
            result::launch_kernel(kernel, (1, 1, 1), (32, 1, 1), 0, stream, &mut arguments).expect("it is accepted");
        };
        bench.least(|| bench.once(|| (0..launches).for_each(&mut launch))).0 / launches as f64
    }
}

/// From pageable memory and back.
pub fn round_trip(bench: &Bench, len: usize) -> Seconds {
    let (_context, mut floats) = (context(bench), vec![1.0f32; len]);
    // SAFETY: the allocation is as large as the array.
    unsafe {
        let memory = result::malloc_sync(size_of_val(&*floats)).expect("the GPU has room");
        let mut copy =
            || result::memcpy_htod_sync(memory, &floats).and_then(|()| result::memcpy_dtoh_sync(&mut floats, memory));
        let time = bench.least(|| bench.once(|| copy().expect("the copies work")));
        result::free_sync(memory).expect("the GPU works");
        time
    }
}
