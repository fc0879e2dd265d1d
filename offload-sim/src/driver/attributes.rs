//! The limits and rates of a device. They are an H100's, apart from the shared memory of other architectures.

use super::Driver;
use crate::error::{Error, Result};
use crate::program::WARP_SIZE;

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const MAX_PARAMETER_BYTES: usize = 4096;
pub const MAX_LOCAL_BYTES: usize = 512 << 10;
/// What a block may use without opting in to more.
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;

const THREADS_PER_MULTIPROCESSOR: u32 = 2048;
const BLOCKS_PER_MULTIPROCESSOR: u32 = 32;
/// One past the last `CUdevice_attribute` that the device knows.
const ATTRIBUTE_COUNT: u32 = 148;

impl Driver {
    pub fn device_name(&self) -> String {
        format!("offload-sim sm_{}", self.config.arch)
    }

    pub(super) fn opt_in_shared_bytes(&self) -> usize {
        let kibibytes = match self.config.arch {
            ..70 => 48,
            70..75 => 96,
            75..80 => 64,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        };
        kibibytes << 10
    }

    /// What the system keeps of a multiprocessor's shared memory for each block.
    fn reserved_shared_bytes(&self) -> usize {
        if self.config.arch >= 80 { 1024 } else { 0 }
    }

    fn shared_bytes_per_multiprocessor(&self) -> usize {
        self.opt_in_shared_bytes() + self.reserved_shared_bytes()
    }

    /// How many blocks fit on a multiprocessor, if registers are no limit.
    pub(super) fn resident_blocks(&self, threads: u32, shared_bytes: usize) -> u32 {
        let by_shared =
            self.shared_bytes_per_multiprocessor() / shared_bytes.saturating_add(self.reserved_shared_bytes()).max(1);
        let by_threads = THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(WARP_SIZE as u32);
        BLOCKS_PER_MULTIPROCESSOR.min(by_threads).min(by_shared as u32)
    }

    /// The value of a `CUdevice_attribute`. A feature that is not simulated reads as 0.
    pub fn device_attribute(&self, attribute: u32) -> Result<u32> {
        let config = &self.config;
        Ok(match attribute {
            1 => MAX_THREADS,
            2..=4 => MAX_BLOCK[attribute as usize - 2],
            5..=7 => MAX_GRID[attribute as usize - 5],
            8 => DEFAULT_SHARED_BYTES as u32,
            9 => 64 << 10, // constant memory
            10 => WARP_SIZE as u32,
            12 | 82 => 64 << 10, // registers per block and per multiprocessor
            13 => 1_980_000,     // clock, in kHz
            16 => 132,           // multiprocessors
            17 => config.watchdog.is_some().into(),
            15 | 19 | 31 | 41 => 1, // overlapping copies, mapped host memory, concurrent kernels, unified addressing
            36 => 2_619_000,        // memory clock, in kHz
            37 => 5120,             // memory bus, in bits
            38 => 50 << 20,         // L2 cache
            39 => THREADS_PER_MULTIPROCESSOR,
            40 => 3, // copy engines
            75 => config.arch / 10,
            76 => config.arch % 10,
            81 => self.shared_bytes_per_multiprocessor() as u32,
            87 => 2, // how many times slower f64 is
            97 => self.opt_in_shared_bytes() as u32,
            106 => BLOCKS_PER_MULTIPROCESSOR,
            111 => self.reserved_shared_bytes() as u32,
            115 => self.has_pools().is_ok().into(),
            0 | ATTRIBUTE_COUNT.. => return Err(Error::InvalidValue),
            _ => 0,
        })
    }

    /// Stream-ordered allocation came with CUDA 11.2.
    pub(crate) fn has_pools(&self) -> Result<()> {
        if self.config.memory_pools && self.config.driver_version >= 11020 { Ok(()) } else { Err(Error::NotSupported) }
    }
}
