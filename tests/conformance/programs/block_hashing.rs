//! Add-rotate-xor block hashing with a local macro, byte conversions, get_unchecked and a first-match nonce search
//! tolerance: 0

use offload_rt::offload;

const SEED: [u32; 8] =
    [0x1357_9BDF, 0x2468_ACE0, 0x0F1E_2D3C, 0x4B5A_6978, 0x8796_A5B4, 0xC3D2_E1F0, 0xDEAD_0001, 0x0BAD_F00D];
const ROUNDS: usize = 6;

macro_rules! stir {
    ($s:ident, $a:expr, $b:expr, $r:expr) => {
        $s[$a] = $s[$a].wrapping_add($s[$b]);
        $s[$b] = ($s[$b] ^ $s[$a]).rotate_left($r);
    };
}

fn scramble(state: &mut [u32; 8]) {
    for round in 0..ROUNDS {
        for lane in 0..4 {
            stir!(state, lane, lane + 4, 7);
            stir!(state, lane + 4, (lane + 1) & 3, 13);
        }
        state.swap(0, 5);
        state[7] ^= round as u32 + 1;
    }
}

#[offload]
pub fn hash_pages(data: &[u8], page: usize, digests: &mut [[u8; 8]]) {
    for (bytes, digest) in data.chunks(page).zip(digests.iter_mut()) {
        let mut state = SEED;
        let words = bytes.chunks_exact(4);
        let tail = words.remainder();
        for (i, word) in words.enumerate() {
            state[i % 8] ^= u32::from_le_bytes(word.try_into().unwrap());
            if i % 8 == 7 {
                scramble(&mut state);
            }
        }
        for k in 0..tail.len() {
            state[k] = state[k].wrapping_add(unsafe { *tail.get_unchecked(k) } as u32);
        }
        scramble(&mut state);
        digest[..4].copy_from_slice(&state[0].to_be_bytes());
        digest[4..].copy_from_slice(&state[1].to_be_bytes());
    }
}

#[offload(best_effort)]
pub fn first_nonce(header: u32, zeros: u32, attempts: u32) -> Option<u32> {
    for nonce in 0..attempts {
        let mut state = SEED;
        state[0] ^= header;
        state[1] ^= nonce;
        scramble(&mut state);
        if state[2].leading_zeros() >= zeros {
            return Some(nonce);
        }
    }
    None
}

pub fn run() -> Vec<f64> {
    let mut r = Vec::new();
    for (len, page) in [(3usize, 64usize), (1000, 33), (200_003, 256)] {
        let data: Vec<u8> = (0..len).map(|i| (i * 131 + i / 251) as u8).collect();
        let mut digests = vec![[0u8; 8]; len.div_ceil(page)];
        hash_pages(&data, page, &mut digests);
        r.extend(digests.iter().flatten().map(|&b| b as f64));
    }
    for (header, zeros, attempts) in [(1, 0, 10), (77, 9, 20_001), (4242, 12, 50_000), (5, 32, 999)] {
        r.push(first_nonce(header, zeros, attempts).map_or(-1.0, f64::from));
    }
    r
}
