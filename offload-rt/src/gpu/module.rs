//! Loads a region's PTX onto each GPU that runs it.

use std::ffi::CString;
use std::sync::{Mutex, OnceLock};

use super::driver::Handle;
use super::{Cause, Gpu, GpuError, sys};
use crate::lock;

pub(crate) type Kernel = Handle<sys::Function>;

/// A region's GPU code. What has been loaded stays loaded until the process ends.
pub(crate) struct Modules {
    ptx: &'static [(u32, &'static str)],
    names: &'static [&'static str],
    by_gpu: OnceLock<Box<[OnGpu]>>,
}

#[derive(Default)]
struct OnGpu {
    kernels: OnceLock<Box<[Kernel]>>,
    loading: Mutex<()>,
    failure: OnceLock<GpuError>,
}

impl Modules {
    pub const fn new(ptx: &'static [(u32, &'static str)], names: &'static [&'static str]) -> Modules {
        Modules { ptx, names, by_gpu: OnceLock::new() }
    }

    fn on(&self, gpu: &Gpu) -> &OnGpu {
        &self.by_gpu.get_or_init(|| (0..Gpu::count()).map(|_| OnGpu::default()).collect())[gpu.ordinal() as usize]
    }

    pub fn is_loaded(&self, gpu: &Gpu) -> bool {
        self.on(gpu).kernels.get().is_some()
    }

    /// An earlier error of this region on this GPU that another try would only repeat.
    pub fn failure(&self, gpu: &Gpu) -> Option<GpuError> {
        self.on(gpu).failure.get().copied()
    }

    pub fn remember(&self, gpu: &Gpu, error: GpuError) {
        if !error.is_out_of_memory() {
            let _ = self.on(gpu).failure.set(error);
        }
    }

    pub fn kernels(&self, gpu: &Gpu) -> Result<&[Kernel], GpuError> {
        let on_gpu = self.on(gpu);
        if let Some(kernels) = on_gpu.kernels.get() {
            return Ok(kernels);
        }
        let _loading = lock(&on_gpu.loading);
        if let Some(kernels) = on_gpu.kernels.get() {
            return Ok(kernels);
        }
        let kernels = gpu.with_context(|| self.load(gpu.specs.sm))?;
        Ok(on_gpu.kernels.get_or_init(|| kernels))
    }

    fn load(&self, sm: u32) -> Result<Box<[Kernel]>, GpuError> {
        let Some((_, ptx)) = self.ptx.iter().rfind(|(oldest, _)| *oldest <= sm) else {
            let needed = self.ptx.first().map_or(u32::MAX, |(oldest, _)| *oldest);
            return Err(GpuError(Cause::TooOld { sm, needed }));
        };
        let c_string = |text: &str| CString::new(text.trim_end_matches('\0')).unwrap_or_default();
        let mut module = std::ptr::null_mut();
        // SAFETY: the text ends in a NUL, and the driver is done with it when the call returns.
        unsafe { sys::cuModuleLoadData(&mut module, c_string(ptx).as_ptr().cast::<std::ffi::c_void>()) }?;
        let find = |name: &&str| {
            let mut kernel = Handle::null();
            // SAFETY: the module is loaded, and the name ends in a NUL.
            unsafe { sys::cuModuleGetFunction(&mut kernel.0, module, c_string(name).as_ptr()) }.map(|()| kernel)
        };
        let kernels: Result<_, _> = self.names.iter().map(find).collect();
        // SAFETY: on failure none of the module's kernels is kept.
        kernels.inspect_err(|_| _ = unsafe { sys::cuModuleUnload(module) })
    }
}
