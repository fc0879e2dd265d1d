//! Loads a region's PTX onto each GPU that runs it.

use std::ffi::{CStr, CString, c_void};
use std::sync::{Mutex, OnceLock};

use super::driver::Handle;
use super::{Cause, Gpu, GpuError, recorder, sys};
use crate::lock;

const LOG_BYTES: usize = 64 << 10;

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
        let kernels = gpu.with_context(|| self.load(gpu))?;
        Ok(on_gpu.kernels.get_or_init(|| kernels))
    }

    /// Puts it on record that the region's kernels gave a wrong result on `gpu`.
    pub fn blame(&self, gpu: &Gpu, what: &str) {
        if let Some(recorder) = &gpu.recorder {
            recorder.fault(gpu, what, self.ptx_for(gpu).ok());
        }
    }

    fn ptx_for(&self, gpu: &Gpu) -> Result<&'static str, GpuError> {
        let (sm, needed) = (gpu.specs.sm, self.ptx.first().map_or(u32::MAX, |(oldest, _)| *oldest));
        let newest = self.ptx.iter().rfind(|(oldest, _)| *oldest <= sm);
        newest.map(|(_, ptx)| *ptx).ok_or(GpuError(Cause::TooOld { sm, needed }))
    }

    fn load(&self, gpu: &Gpu) -> Result<Box<[Kernel]>, GpuError> {
        let ptx = self.ptx_for(gpu)?;
        let Some(recorder) = &gpu.recorder else { return self.compile(ptx, None) };
        let mut logs = [(); 2].map(|()| vec![0; LOG_BYTES]);
        let loaded = self.compile(ptx, Some(&mut logs));
        let kernels = loaded.iter().flatten().map(|kernel| kernel.0 as u64).collect();
        let texts = logs.iter().map(|log| CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy());
        let log = texts.filter(|text| !text.is_empty()).map(|text| format!("{text}\n")).collect();
        recorder.load(recorder::Module { ptx, names: self.names, kernels, log });
        loaded
    }

    /// Runs the driver's JIT, which writes its errors and its remarks to `logs`. Their last bytes stay as they are.
    fn compile(&self, ptx: &str, logs: Option<&mut [Vec<u8>; 2]>) -> Result<Box<[Kernel]>, GpuError> {
        let (mut options, mut values) = (Vec::new(), Vec::<*mut c_void>::new());
        if let Some([errors, remarks]) = logs {
            use sys::JitOption::*;
            // A value that is a number stands in the place of the pointer.
            let number = std::ptr::without_provenance_mut;
            (options, values) = [
                (ErrorLogBytes, number(errors.len() - 1)),
                (ErrorLog, errors.as_mut_ptr().cast()),
                (InfoLogBytes, number(remarks.len() - 1)),
                (InfoLog, remarks.as_mut_ptr().cast()),
                (Verbose, number(1)),
            ]
            .into_iter()
            .unzip();
        }
        if ptx.contains("\t.loc ") {
            options.push(sys::JitOption::LineInfo);
            values.push(std::ptr::without_provenance_mut(1));
        }
        let c_string = |text: &str| CString::new(text.trim_end_matches('\0')).unwrap_or_default();
        let (mut module, text, count) = (std::ptr::null_mut(), c_string(ptx), options.len() as u32);
        // SAFETY: the text ends in a NUL, each option has its value, and the driver is done with all when it returns.
        unsafe {
            sys::cuModuleLoadDataEx(&mut module, text.as_ptr().cast(), count, options.as_mut_ptr(), values.as_mut_ptr())
        }?;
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
