//! `cp.async`. The destination is uninitialised from the start of a copy until the wait that covers it.

use std::collections::VecDeque;

use super::access::Request;
use super::warp::{Path, Warp};
use super::{Machine, Outcome};
use crate::error::FaultKind;
use crate::memory::Intent;
use crate::program::address::{shared_base, shared_slot};
use crate::program::{Access, AsyncCopy, Lanes, WARP_SIZE};

struct PendingCopy {
    group: u64,
    to: Access,
    address: u64,
    value: u128,
}

/// One thread's unfinished copies, oldest first.
#[derive(Default)]
pub struct CopyQueue {
    pending: VecDeque<PendingCopy>,
    groups_committed: u64,
}

impl CopyQueue {
    pub fn commit(&mut self) {
        self.groups_committed += 1;
    }

    /// The next copy that a wait must finish, if it lets the newest `pending` groups go on.
    fn take_due(&mut self, pending: Option<u64>) -> Option<PendingCopy> {
        let group = self.pending.front()?.group;
        if pending.is_none_or(|pending| self.groups_committed - group > pending) {
            self.pending.pop_front()
        } else {
            None
        }
    }
}

impl Machine<'_> {
    pub(super) fn start_copy(&mut self, warp: &mut Warp, path: Path, copy: &AsyncCopy) -> Outcome {
        let values = self.read_sources(warp, path, copy)?;
        let addresses = &copy.to.address.in_lanes(&warp.registers);
        let request = Request { path, access: &copy.to, intent: Intent::Write, addresses };
        self.count(warp, request);
        self.visit(warp, request, |_, _, _, _| None)?;
        for lane in path.lanes.iter() {
            let (address, queue) = (addresses[lane], &mut warp.threads[lane].copies);
            let slot = shared_slot(address);
            let offset = (address - shared_base(slot)) as usize;
            self.shared[slot].forget(offset..offset + copy.to.size);
            queue.pending.push_back(PendingCopy {
                group: queue.groups_committed,
                to: copy.to,
                address,
                value: values[lane],
            });
        }
        warp.has_copied = true;
        Ok(())
    }

    fn read_sources(&mut self, warp: &mut Warp, path: Path, copy: &AsyncCopy) -> Outcome<[u128; WARP_SIZE]> {
        let addresses = copy.from.address.in_lanes(&warp.registers);
        let lengths = warp.registers[copy.source_bytes].map(|length| length as u32 as usize);
        let select = |keep: &dyn Fn(usize) -> bool| Path { lanes: path.lanes.filter(keep), ..path };
        let size = copy.from.size;
        for lane in path.lanes.iter() {
            if lengths[lane] > size {
                return Err(warp.trouble(FaultKind::OutOfBounds, path.pc, lane, "the source is longer than the copy"));
            } else if lengths[lane] > 0 && !addresses[lane].is_multiple_of(size as u64) {
                return Err(warp.trouble(
                    FaultKind::Misaligned,
                    path.pc,
                    lane,
                    "the source is not aligned to the copy's size",
                ));
            }
        }
        let request = Request { path, access: &copy.from, intent: Intent::Read, addresses: &addresses };
        self.count(warp, Request { path: select(&|lane| lengths[lane] > 0), ..request });

        let mut values = [0; WARP_SIZE];
        let mut read = |request: Request, place: usize| {
            self.visit(warp, request, |_, lane, _, value| {
                values[lane] |= value << (8 * place);
                None
            })
        };
        read(Request { path: select(&|lane| lengths[lane] == size), ..request }, 0)?;
        // A short source is read byte by byte, because what lies past its end need not exist.
        let (byte, short) = (Access { size: 1, ..copy.from }, select(&|lane| lengths[lane] < size).lanes);
        for place in 0..short.iter().map(|lane| lengths[lane]).max().unwrap_or(0) {
            let path = select(&|lane| short.contains(lane) && place < lengths[lane]);
            let addresses = &addresses.map(|address| address.wrapping_add(place as u64));
            read(Request { path, access: &byte, addresses, ..request }, place)?;
        }
        Ok(values)
    }

    pub(super) fn finish_copies(&mut self, warp: &mut Warp, path: Path, pending: Option<u64>) -> Outcome {
        let mut addresses = [0; WARP_SIZE];
        for lane in path.lanes.iter() {
            while let Some(copy) = warp.threads[lane].copies.take_due(pending) {
                addresses[lane] = copy.address;
                let path = Path { lanes: Lanes::only(lane), ..path };
                let request = Request { path, access: &copy.to, intent: Intent::Write, addresses: &addresses };
                self.visit(warp, request, |_, _, _, _| Some(copy.value))?;
            }
        }
        Ok(())
    }
}
