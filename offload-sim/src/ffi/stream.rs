//! Streams and events.

use std::ffi::c_int;

use super::{Handle, Out, current, stream};
use crate::driver::{Driver, Event, Stream};
use crate::error::Result;

const NON_BLOCKING: u32 = 1;

fn create(driver: &mut Driver, out: Out<Handle>, flags: u32) -> Result<()> {
    let device = current(driver)?;
    out.set(match driver.create_stream(device, flags & NON_BLOCKING == 0)? {
        Stream::Created(id) => id as Handle,
        Stream::Default(_) => 0,
    })
}

fn event(handle: Handle) -> Event {
    Event(handle as u64)
}

export! { driver;
    fn cuStreamCreate(out: Out<Handle>, flags: u32) {
        create(driver, out, flags)
    }

    fn cuStreamCreateWithPriority(out: Out<Handle>, flags: u32, _priority: c_int) {
        create(driver, out, flags)
    }

    fn cuStreamDestroy_v2(handle: Handle) {
        driver.destroy_stream(Stream::Created(handle as u64))
    }

    fn cuStreamSynchronize(handle: Handle) {
        stream(driver, handle).and_then(|stream| driver.synchronize_stream(stream))
    }

    fn cuStreamQuery(handle: Handle) {
        stream(driver, handle).and_then(|stream| driver.query_stream(stream))
    }

    fn cuStreamWaitEvent(handle: Handle, awaited: Handle, _flags: u32) {
        stream(driver, handle).and_then(|stream| driver.wait_for_event(stream, event(awaited)))
    }

    fn cuEventCreate(out: Out<Handle>, _flags: u32) {
        current(driver)?;
        out.set(driver.create_event().0 as Handle)
    }

    fn cuEventDestroy_v2(handle: Handle) {
        driver.destroy_event(event(handle))
    }

    fn cuEventRecord(handle: Handle, on: Handle) {
        stream(driver, on).and_then(|stream| driver.record_event(event(handle), stream))
    }

    fn cuEventQuery(handle: Handle) {
        driver.query_event(event(handle))
    }

    fn cuEventSynchronize(handle: Handle) {
        driver.synchronize_event(event(handle))
    }

    fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) {
        milliseconds.set(driver.elapsed_milliseconds(event(start), event(end))?)
    }
}
