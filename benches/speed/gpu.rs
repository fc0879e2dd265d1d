//! The runtime's launches and transfers beside the bare CUDA driver's.

use std::ffi::{CStr, c_void};

use cudarc::driver::{CudaContext, DriverError, result};
use offload_rt::{Buffer, Device, Gpu, offload};

use crate::{gain, header, row, time, time_on};

const LAUNCHES: usize = 1000;
const COPIED: usize = 1 << 26;

/// Like `double_buffer` for 32 elements.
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

#[offload]
fn double_buffer(x: &mut Buffer<f32>) {
    for i in 0..x.len() {
        x[i] += x[i];
    }
}

#[offload]
fn double_slice(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] += x[i];
    }
}

pub fn run() {
    match Gpu::current() {
        Ok(gpu) => compare(gpu).expect("the GPU works"),
        Err(cause) => println!("Not measured: {cause}."),
    }
}

fn compare(gpu: &Gpu) -> Result<(), DriverError> {
    let _context = CudaContext::new(gpu.ordinal() as usize)?;
    header(gpu.name(), &["driver", "offload", "gain"]);
    let launches = |launch: &mut dyn FnMut()| {
        (0..LAUNCHES).for_each(|_| launch());
        gpu.synchronize().expect("the GPU works");
    };

    let mut small = Buffer::from(vec![0.0; 32]);
    let mut address = small.device_ptr_mut().expect("the GPU has room");
    // SAFETY: the text is a module, and the kernel takes the address of 32 floats.
    let raw = unsafe {
        let kernel = result::module::get_function(result::module::load_data(PTX.as_ptr().cast())?, c"double".into())?;
        let mut arguments = [(&raw mut address).cast::<c_void>()];
        let mut launch =
            || result::launch_kernel(kernel, (1, 1, 1), (32, 1, 1), 0, gpu.stream().cast(), &mut arguments);
        time(|| launches(&mut || launch().expect("the launch is accepted")))
    };
    let ours = time_on(Device::Gpu, || launches(&mut || double_buffer(&mut small)));
    row(&format!("{LAUNCHES} launches on a buffer"), &[&raw, &ours, &gain(raw, ours)]);

    let mut large = vec![0.0f32; COPIED];
    // SAFETY: the allocation is as large as the array.
    let raw = unsafe {
        let memory = result::malloc_sync(size_of_val(&*large))?;
        let mut copy =
            || result::memcpy_htod_sync(memory, &large).and_then(|()| result::memcpy_dtoh_sync(&mut large, memory));
        let raw = time(|| copy().expect("the copies work"));
        result::free_sync(memory)?;
        raw
    };
    let ours = time_on(Device::Gpu, || double_slice(&mut large));
    row(&format!("{} MiB up and down", size_of_val(&*large) >> 20), &[&raw, &ours, &gain(raw, ours)]);
    Ok(())
}
