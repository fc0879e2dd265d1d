//! Runs a few lines of PTX as a kernel.

use offload_sim::{Config, Device, Driver, Error, Fault, FaultKind, Function, Shape, Stream};

pub const DEVICE: Device = Device(0);
pub const STREAM: Stream = Stream::Default(DEVICE);
pub const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// Wraps `body` as kernel `k`. It finds its buffer in `%buf`, its indices in `%t` and `%b`, its index in the grid in
/// `%i`, the address of word `%i` of the buffer in `%mine`, and that of word `%t` of the shared `tile` in `%slot`.
/// Whatever precedes `---` goes before the kernel.
pub fn module(body: &str) -> String {
    let (declarations, body) = body.split_once("---").unwrap_or(("", body));
    format!(
        "{HEADER}{declarations}
        .visible .entry k(.param .u64 buffer) {{
            .reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<9>, %t, %b, %i; .reg .b64 %d<9>, %buf, %mine, %slot;
            .shared .align 16 .b8 tile[4096];
            ld.param.u64 %buf, [buffer]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %i, %ntid.x;
            mad.lo.u32 %i, %i, %b, %t; mad.wide.u32 %mine, %i, 4, %buf;
            mov.u64 %slot, tile; mad.wide.u32 %slot, %t, 4, %slot;
            {body}
            ret;
        }}"
    )
}

pub fn bytes_of(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub struct Machine {
    pub driver: Driver,
}

impl Default for Machine {
    fn default() -> Self {
        Self::new(Config::default())
    }
}

impl Machine {
    pub fn new(config: Config) -> Self {
        let mut driver = Driver::new(config);
        driver.retain_context(DEVICE).unwrap();
        Self { driver }
    }

    pub fn load(&mut self, text: &str) -> Result<Function, Error> {
        let module = self.driver.load_module(DEVICE, text)?;
        self.driver.function(module, "k")
    }

    /// A buffer whose word `n` holds `n`.
    pub fn counting(&mut self, words: u32) -> u64 {
        let buffer = self.driver.allocate(DEVICE, 4 * words as usize).unwrap();
        self.driver.upload(STREAM, buffer, &bytes_of(0..words)).unwrap();
        self.driver.synchronize(DEVICE).unwrap();
        buffer
    }

    pub fn launch(&mut self, stream: Stream, body: &str, shape: Shape, buffer: u64) -> Result<(), Error> {
        let kernel = self.load(&module(body))?;
        self.driver.launch(stream, kernel, shape, buffer.to_le_bytes().into())
    }

    pub fn read(&mut self, stream: Stream, buffer: u64, words: u32) -> Result<Vec<u32>, Error> {
        let mut bytes = vec![0; 4 * words as usize];
        self.driver.download(stream, buffer, &mut bytes)?;
        Ok(bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect())
    }

    /// Runs `body` on a buffer and returns its first `words` words.
    pub fn run_on(&mut self, body: &str, shape: Shape, buffer: u64, words: u32) -> Result<Vec<u32>, Fault> {
        self.launch(STREAM, body, shape, buffer).unwrap_or_else(|error| panic!("{error:?} from {body}"));
        self.read(STREAM, buffer, words).map_err(|error| {
            let fault = self.driver.fault(DEVICE).unwrap().clone();
            assert_eq!(error, fault.kind.error());
            fault
        })
    }

    /// Runs `body` on a counting buffer with a word for each thread.
    pub fn run(&mut self, body: &str, blocks: u32, threads: u32) -> Result<Vec<u32>, Fault> {
        let buffer = self.counting(blocks * threads);
        self.run_on(body, Shape::linear(blocks, threads), buffer, blocks * threads)
    }
}

/// Checks that each thread leaves `expected` of its index in `%r0`.
#[track_caller]
pub fn check(body: &str, blocks: u32, threads: u32, expected: impl Fn(u32) -> u32) {
    let words = Machine::default().run(&format!("{body} st.global.u32 [%mine], %r0;"), blocks, threads);
    assert_eq!(words, Ok((0..blocks * threads).map(expected).collect()), "{body}");
}

/// Checks, under several seeds, that `body` faults when `[wrong]` stands for its `#`, and passes with `[right]`.
#[track_caller]
pub fn twins(kind: FaultKind, blocks: u32, threads: u32, body: &str, [wrong, right]: [&str; 2]) {
    for seed in 0..8 {
        let run = |part| {
            let config = Config { seed, watchdog: Some(100_000), ..Config::default() };
            Machine::new(config).run(&body.replace('#', part), blocks, threads).err()
        };
        assert_eq!(run(wrong).map(|fault| fault.kind), Some(kind), "with `{wrong}` and seed {seed}");
        assert_eq!(run(right), None, "with `{right}` and seed {seed}");
    }
}
