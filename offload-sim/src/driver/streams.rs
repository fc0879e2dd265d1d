//! Streams and events. Work runs as late as the rules allow, so that a missing synchronisation shows.

use crate::{Effort, LaunchCounts};
use std::collections::VecDeque;

use super::memory::Transfer;
use super::{Device, Driver};
use crate::error::{Error, Result};
use crate::exec::{self, Launch};

/// A full queue runs its oldest work, as a real one blocks its caller.
const QUEUE_DEPTH: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stream {
    /// The legacy default stream, which is ordered with all of the device's blocking streams.
    Default(Device),
    Created(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event(pub(crate) u64);

/// All that was submitted to a stream up to some time.
#[derive(Clone, Copy)]
pub struct Mark {
    stream: Stream,
    time: u64,
}

pub enum Work {
    Transfer(Transfer),
    Launch(Launch),
    /// An injected sticky error.
    Fail(Error),
    Wait(Mark),
    /// Holds an event's place.
    Record,
}

pub struct Queue {
    pub device: Device,
    is_blocking: bool,
    /// A destroyed stream stays until its work has run.
    is_destroyed: bool,
    /// Each with the time of its submission.
    pending: VecDeque<(u64, Work)>,
}

impl Queue {
    fn new(device: Device, is_blocking: bool) -> Self {
        Self { device, is_blocking, is_destroyed: false, pending: VecDeque::new() }
    }

    fn has_work_until(&self, time: u64) -> bool {
        self.pending.front().is_some_and(|&(submitted, _)| submitted <= time)
    }
}

impl Driver {
    pub fn create_stream(&mut self, device: Device, is_blocking: bool) -> Result<Stream> {
        self.usable(device)?;
        let stream = Stream::Created(self.next_id());
        self.queues.insert(stream, Queue::new(device, is_blocking));
        Ok(stream)
    }

    pub fn destroy_stream(&mut self, stream: Stream) -> Result<()> {
        let queue =
            self.queues.get_mut(&stream).filter(|queue| !queue.is_destroyed && matches!(stream, Stream::Created(_)));
        queue.ok_or(Error::InvalidHandle)?.is_destroyed = true;
        self.queues.retain(|_, queue| !(queue.is_destroyed && queue.pending.is_empty()));
        Ok(())
    }

    /// Fails unless the stream and its context are usable.
    pub fn device_of(&mut self, stream: Stream) -> Result<Device> {
        let device = match stream {
            Stream::Default(device) => device,
            _ => self.queues.get(&stream).filter(|queue| !queue.is_destroyed).ok_or(Error::InvalidHandle)?.device,
        };
        self.usable(device).map(|()| device)
    }

    pub(super) fn submit(&mut self, stream: Stream, work: Work) -> Result<()> {
        let (device, time) = (self.device_of(stream)?, self.next_id());
        let pending = &mut self.queues.entry(stream).or_insert_with(|| Queue::new(device, true)).pending;
        pending.push_back((time, work));
        if pending.len() > QUEUE_DEPTH {
            let oldest = pending[0].0;
            self.run_until(Mark { stream, time: oldest });
        }
        Ok(())
    }

    /// The streams of a device that have work from `time` or before and that `keep` accepts, in a seeded order.
    fn busy_streams(&mut self, device: Device, time: u64, keep: impl Fn(Stream, &Queue) -> bool) -> Vec<Stream> {
        let busy = self.queues.iter().filter(|(_, queue)| queue.device == device && queue.has_work_until(time));
        let mut streams: Vec<_> =
            busy.filter(|&(&stream, queue)| keep(stream, queue)).map(|(&stream, _)| stream).collect();
        streams.sort_unstable();
        self.rng.shuffle(&mut streams);
        streams
    }

    /// Runs the work up to a mark, and only what that work is ordered after.
    fn run_until(&mut self, mark: Mark) {
        while let Some(queue) = self.queues.get_mut(&mark.stream).filter(|queue| queue.has_work_until(mark.time)) {
            let (device, is_blocking) = (queue.device, queue.is_blocking);
            let Some((time, work)) = queue.pending.pop_front() else { return };
            if is_blocking {
                self.run_implied_by(Mark { time, ..mark }, device);
            }
            self.perform(device, work);
        }
    }

    /// Runs the earlier work of other streams that the default stream's rules put before a blocking stream's.
    fn run_implied_by(&mut self, Mark { stream, time }: Mark, device: Device) {
        let default = Stream::Default(device);
        for other in
            self.busy_streams(device, time, |other, queue| queue.is_blocking && (stream == default || other == default))
        {
            self.run_until(Mark { stream: other, time });
        }
    }

    fn perform(&mut self, device: Device, work: Work) {
        if self.contexts[device.0 as usize].lost.is_some() {
            return;
        }
        let outcome = match work {
            Work::Transfer(transfer) => self.run_transfer(transfer).map_err(|_| Error::IllegalAddress),
            Work::Launch(launch) => self.run_launch(&launch),
            Work::Fail(error) => Err(error),
            Work::Wait(mark) => return self.run_until(mark),
            Work::Record => return,
        };
        self.contexts[device.0 as usize].lost = outcome.err();
    }

    fn run_launch(&mut self, launch: &Launch) -> Result<()> {
        // A launch whose first block alone overran its sample stands for the kernel's next few.
        let skipped = self.config.sample.map(|_| self.unsampled.entry(launch.program.name.clone()).or_default());
        if let Some(left @ 1..) = skipped {
            *left -= 1;
            let counts = LaunchCounts { effort: Some(Effort::default()), ..LaunchCounts::default() };
            self.write_stats(|| counts.json(&launch.program.name, launch.device, launch.shape));
            return Ok(());
        }
        self.last_launch = exec::run(launch, &mut self.heap, &mut self.rng, &self.config).map_err(|fault| {
            let error = fault.kind.error().because(&fault);
            self.contexts[launch.device as usize].fault = Some(fault);
            error
        })?;
        if let Some(counts) = &self.last_launch {
            self.write_stats(|| counts.json(&launch.program.name, launch.device, launch.shape));
            if let Some((effort, sample)) = counts.effort.as_ref().zip(self.config.sample) {
                self.unsampled.insert(launch.program.name.clone(), (effort.issued / sample.max(1) / 2).min(15));
            }
        }
        Ok(())
    }

    pub(super) fn drain(&mut self, device: Device) {
        for stream in self.busy_streams(device, self.last_id, |_, _| true) {
            self.run_until(Mark { stream, time: self.last_id });
        }
    }

    pub fn synchronize(&mut self, device: Device) -> Result<()> {
        self.drain(device);
        self.usable(device)
    }

    pub fn synchronize_stream(&mut self, stream: Stream) -> Result<()> {
        let (device, now) = (self.device_of(stream)?, Mark { stream, time: self.last_id });
        self.run_until(now);
        if stream == Stream::Default(device) {
            self.run_implied_by(now, device);
        }
        self.usable(device)
    }

    fn is_pending(&self, mark: Mark) -> bool {
        self.queues.get(&mark.stream).is_some_and(|queue| queue.has_work_until(mark.time))
    }

    /// Reports pending work as not ready and then runs it, so that a loop of queries ends.
    fn poll(&mut self, mark: Mark) -> Result<()> {
        let was_pending = self.is_pending(mark);
        self.run_until(mark);
        if was_pending { Err(Error::NotReady) } else { self.health(mark) }
    }

    /// The sticky error, if any, of the context in which a mark was made.
    fn health(&mut self, mark: Mark) -> Result<()> {
        self.queues.get(&mark.stream).map(|queue| queue.device).map_or(Ok(()), |device| self.usable(device))
    }

    pub fn query_stream(&mut self, stream: Stream) -> Result<()> {
        self.device_of(stream)?;
        self.poll(Mark { stream, time: self.last_id })
    }

    pub fn create_event(&mut self) -> Event {
        let event = Event(self.next_id());
        self.events.insert(event, None);
        event
    }

    pub fn destroy_event(&mut self, event: Event) -> Result<()> {
        self.events.remove(&event).map(drop).ok_or(Error::InvalidHandle)
    }

    /// `None` for an event that was never recorded, which counts as complete.
    fn mark(&self, event: Event) -> Result<Option<Mark>> {
        self.events.get(&event).copied().ok_or(Error::InvalidHandle)
    }

    pub fn record_event(&mut self, event: Event, stream: Stream) -> Result<()> {
        self.mark(event)?;
        self.submit(stream, Work::Record)?;
        self.events.insert(event, Some(Mark { stream, time: self.last_id }));
        Ok(())
    }

    pub fn wait_for_event(&mut self, stream: Stream, event: Event) -> Result<()> {
        self.submit(stream, self.mark(event)?.map_or(Work::Record, Work::Wait))
    }

    pub fn query_event(&mut self, event: Event) -> Result<()> {
        self.mark(event)?.map_or(Ok(()), |mark| self.poll(mark))
    }

    pub fn synchronize_event(&mut self, event: Event) -> Result<()> {
        let Some(mark) = self.mark(event)? else { return Ok(()) };
        self.run_until(mark);
        self.health(mark)
    }

    /// Says nothing about speed: it is one microsecond for each submission between the two.
    pub fn elapsed_milliseconds(&self, start: Event, end: Event) -> Result<f32> {
        let (start, end) = self.mark(start)?.zip(self.mark(end)?).ok_or(Error::InvalidHandle)?;
        if self.is_pending(start) || self.is_pending(end) {
            return Err(Error::NotReady);
        }
        Ok(end.time.wrapping_sub(start.time) as i64 as f32 / 1000.0)
    }
}
