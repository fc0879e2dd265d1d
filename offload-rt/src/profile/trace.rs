//! Writes events as they come, in the JSON format of Chrome's tracer. Perfetto opens it even without its last bracket.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::Sample;
use crate::report::{Report, print_line};

pub(super) struct Trace {
    path: PathBuf,
    /// Or its first error.
    file: io::Result<BufWriter<File>>,
    start: Instant,
    tracks: u32,
    /// The track of each GPU, and when its last kernels ended.
    gpus: BTreeMap<u32, (u32, Instant)>,
}

fn quoted(text: &str) -> String {
    let spell = |c: char| if c < ' ' || "\"\\".contains(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() };
    format!("\"{}\"", String::from_iter(text.chars().map(spell)))
}

impl Trace {
    /// `%p` in the name stands for the number of the process.
    pub fn create(name: &OsStr, start: Instant) -> Option<Trace> {
        let path = name
            .to_str()
            .map_or(name.into(), |name| PathBuf::from(name.replace("%p", &std::process::id().to_string())));
        let mut trace =
            Trace { file: File::create(&path).map(BufWriter::new), path, start, tracks: 0, gpus: BTreeMap::new() };
        trace.write(r#"[{"ph":"M","pid":1,"name":"process_name","args":{"name":"offload"}}"#);
        if trace.file.is_err() {
            trace.finish();
            return None;
        }
        Some(trace)
    }

    fn write(&mut self, text: &str) {
        if let Ok(Err(error)) = self.file.as_mut().map(|file| file.write_all(text.as_bytes())) {
            self.file = Err(error);
        }
    }

    fn new_track(&mut self, name: &str) -> u32 {
        self.tracks += 1;
        let (track, name) = (self.tracks, quoted(name));
        self.write(&format!(
            ",\n{{\"ph\":\"M\",\"pid\":1,\"tid\":{track},\"name\":\"thread_name\",\"args\":{{\"name\":{name}}}}}"
        ));
        track
    }

    fn own_track(&mut self) -> u32 {
        thread_local!(static TRACK: Cell<u32> = const { Cell::new(0) });
        if TRACK.get() == 0 {
            let name = std::thread::current().name().map_or(format!("thread {}", self.tracks + 1), String::from);
            TRACK.set(self.new_track(&name));
        }
        TRACK.get()
    }

    fn event(&mut self, track: u32, name: &str, start: Instant, time: Duration, fields: &str) {
        let [start, time] = [start.saturating_duration_since(self.start), time].map(|it| it.as_secs_f64() * 1e6);
        let when = format!(r#""pid":1,"tid":{track},"ts":{start:.3},"dur":{time:.3}"#);
        self.write(&format!(",\n{{\"ph\":\"X\",{when},\"name\":{},\"args\":{{{fields}}}}}", quoted(name)));
    }

    pub fn call(&mut self, report: &Report, sample: &Sample) {
        let (Report { device, kernels, to_device, to_host, .. }, reason) = (report, quoted(&report.reason));
        let fields = format!(
            r#""device":"{device}","kernels":{kernels},"to_device":{to_device},"to_host":{to_host},"reason":{reason}"#
        );
        let track = self.own_track();
        self.event(track, sample.function, sample.start, report.time, &fields);
    }

    pub fn copy(&mut self, name: &str, start: Instant, time: Duration) {
        let track = self.own_track();
        self.event(track, name, start, time, "");
    }

    /// Only their length is measured. They are drawn from when they were `queued`, or from when the GPU was free.
    pub fn kernels(&mut self, function: &str, gpu: u32, queued: Instant, time: Duration) {
        let known = self.gpus.get(&gpu).copied();
        let (track, free) = known.unwrap_or_else(|| (self.new_track(&format!("GPU {gpu}")), queued));
        self.gpus.insert(gpu, (track, free.max(queued) + time));
        self.event(track, function, free.max(queued), time, "");
    }

    pub fn finish(mut self) {
        self.write("]\n");
        if let Err(error) = self.file.and_then(|mut file| file.flush()) {
            let path = self.path.display();
            print_line(&format_args!("offload: warning: cannot write `{path}`, which OFFLOAD_PROFILE names: {error}"));
        }
    }
}
