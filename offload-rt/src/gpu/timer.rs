//! Times some of a GPU's work without waiting for it.

use super::driver::Handle;
use super::{Gpu, sys};

/// A failure of the driver only loses the figure. If it matters, the work itself meets it too.
pub(crate) struct Timer {
    gpu: &'static Gpu,
    /// Before the work, and after it.
    events: Vec<Handle<sys::Event>>,
}

impl Timer {
    pub fn start(gpu: &'static Gpu) -> Option<Timer> {
        Timer { gpu, events: Vec::new() }.stop()
    }

    pub fn stop(mut self) -> Option<Timer> {
        let gpu = self.gpu;
        // SAFETY: the context is current, and the pointer outlives the call.
        let marked = gpu.with_context(|| unsafe {
            let mut event = Handle::null();
            sys::cuEventCreate(&mut event.0, 0)?;
            let recorded = sys::cuEventRecord(event.0, gpu.stream.0);
            self.events.push(event);
            recorded
        });
        marked.ok().map(|()| self)
    }

    /// `None` until the work is done.
    pub fn seconds(&self) -> Option<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: the context is current, and both events live as long as the timer.
        let mut read = || unsafe { sys::cuEventElapsedTime(&mut milliseconds, self.events[0].0, self.events[1].0) };
        // The driver's answer that the work goes on is no fault.
        self.gpu.with_context(|| Ok(read().is_ok())).ok()?.then_some(f64::from(milliseconds) * 1e-3)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the context is current. The driver keeps an event until its work is done.
        _ = self
            .gpu
            .with_context(|| self.events.iter().try_for_each(|event| unsafe { sys::cuEventDestroy_v2(event.0) }));
    }
}
