//! Prints the most bytes a second at which all cores read so many bytes of ordinary memory, in one stream each or in several.

use std::hint::black_box;
use std::time::Duration;

use offload_suite::Seconds;

fn read<const STREAMS: usize>(lines: &[[u64; 8]]) -> u64 {
    let len = lines.len() / STREAMS;
    let streams: [_; STREAMS] = std::array::from_fn(|stream| &lines[stream * len..][..len]);
    (0..len).fold(0, |bits, at| streams.iter().fold(bits, |bits, stream| bits ^ stream[at][0]))
}

fn main() {
    let bytes: usize = std::env::args().nth(1).and_then(|bytes| bytes.parse().ok()).expect("usage: bandwidth BYTES");
    let lines = Vec::from_iter((0..bytes as u64 / 64).map(|line| [line; 8]));
    let parts = Vec::from_iter(lines.chunks(lines.len().div_ceil(rayon::current_num_threads())));
    let rates = [read::<1>, read::<2>, read::<4>, read::<8>].map(|read| {
        let all = || rayon::broadcast(|thread| parts.get(thread.index()).map(|part| read(black_box(part))));
        bytes as f64 / Seconds::least(Duration::from_millis(500), || Seconds::of(all).0).0
    });
    println!("{:.0}", rates.into_iter().fold(0.0, f64::max));
}
