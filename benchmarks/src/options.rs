//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use offload_rt::Device;

use crate::peer::Peer;
use crate::problem::{Facts, Size};

pub const USAGE: &str = "\
usage: offload-bench [options] [KERNEL[@SIZE] ...]

Checks each contender against the plain code, times it, and prints a line with tabs between its fields.

  --size SIZE        small, large, odd (default), or the size parameters, as in 100x200x300
  --time CONTENDER   cpu (default), gpu, auto, plain, rayon, or a peer: NAME=LIBRARY, or NAME=gpu:LIBRARY
                     if it takes device memory. Repeat it for several.
  --seconds S        how long to repeat each measurement (default 0.5)
  --expected FOLDER  keep the plain results there, and use those that are there already
  --inputs           also keep the inputs there, for a peer in another process
  --once             only run each kernel once on the GPU, with no check, for a simulator that samples
  --list             print each kernel's sizes, operations, bytes and tolerance, and run nothing";

pub enum Contender {
    Offload(Device),
    Rayon,
    Peer { peer: Peer, on_gpu: bool },
}

impl Contender {
    pub fn has(&self, kernel: &str, facts: &Facts) -> bool {
        match self {
            Contender::Offload(_) => true,
            Contender::Rayon => facts.has_rayon,
            Contender::Peer { peer, .. } => peer.has(kernel),
        }
    }
}

pub struct Options {
    /// Each with its own size, if it has one.
    pub kernels: Vec<(String, Option<Size>)>,
    pub size: Size,
    pub contenders: Vec<(String, Contender)>,
    pub budget: Duration,
    pub expected: Option<PathBuf>,
    pub keep_inputs: bool,
    pub list: bool,
    pub once: bool,
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Options, String> {
        let mut options = Options {
            kernels: Vec::new(),
            size: Size::Odd,
            contenders: Vec::new(),
            budget: Duration::from_millis(500),
            expected: None,
            keep_inputs: false,
            list: false,
            once: false,
        };
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
            match argument.as_str() {
                "--size" => options.size = value()?.parse()?,
                "--time" => options.contenders.push(contender(&value()?)?),
                "--seconds" => {
                    let seconds = value()?.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                    options.budget = seconds.ok_or("--seconds needs a number that is not negative")?;
                }
                "--expected" => options.expected = Some(value()?.into()),
                "--inputs" => options.keep_inputs = true,
                "--list" => options.list = true,
                "--once" => options.once = true,
                _ if argument.starts_with('-') => return Err(format!("there is no option {argument}")),
                _ => options.kernels.push(match argument.split_once('@') {
                    Some((name, size)) => (name.to_owned(), Some(size.parse()?)),
                    None => (argument, None),
                }),
            }
        }
        if options.keep_inputs && options.expected.is_none() {
            return Err("--inputs needs --expected".to_owned());
        }
        if options.contenders.is_empty() {
            options.contenders.push(contender("cpu")?);
        }
        Ok(options)
    }
}

fn contender(text: &str) -> Result<(String, Contender), String> {
    if let Some((name, library)) = text.split_once('=') {
        let on_gpu = library.strip_prefix("gpu:");
        let peer = Peer::load(on_gpu.unwrap_or(library))?;
        return Ok((name.to_owned(), Contender::Peer { peer, on_gpu: on_gpu.is_some() }));
    }
    let devices = [Device::Cpu, Device::Gpu, Device::Auto, Device::Plain];
    match devices.into_iter().find(|device| device.to_string() == text) {
        Some(device) => Ok((text.to_owned(), Contender::Offload(device))),
        None if text == "rayon" => Ok((text.to_owned(), Contender::Rayon)),
        None => Err(format!("there is no contender {text:?}")),
    }
}
