//! Loads, stores and atomics, each checked in every lane.

use super::warp::{Path, Warp};
use super::{Machine, Outcome, Trouble, coordinates};
use crate::error::FaultKind;
use crate::memory::{Allocation, Batch, Conflict, Intent, Region};
use crate::program::address::{shared_base, shared_slot};
use crate::program::{Access, Atomic, Lanes, Reg, Registers, WARP_SIZE, Window};

/// One instruction's use of memory.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub path: Path,
    pub access: &'a Access,
    pub intent: Intent,
    /// For each lane, in the access's window.
    pub addresses: &'a [u64; WARP_SIZE],
}

/// Why one lane's access fails.
enum Problem {
    Unmapped,
    ReadOnly,
    Misaligned,
    /// The offset, and the size of the region.
    Outside(i64, usize),
    Uninitialised,
    Race(Conflict),
}

impl Machine<'_> {
    pub(super) fn load(&mut self, warp: &mut Warp, path: Path, access: &Access, data: &[Reg]) -> Outcome {
        let addresses = &access.address.in_lanes(&warp.registers);
        let intent = match access {
            Access { non_coherent: true, .. } => Intent::NonCoherentRead,
            Access { strong: true, .. } => Intent::StrongRead,
            _ => Intent::Read,
        };
        let request = Request { path, access, intent, addresses };
        self.count(warp, request);
        let element = access.element;
        let &[result] = data else {
            return self.visit(warp, request, |registers, lane, _, value| {
                for (index, &reg) in (0..).zip(data) {
                    registers[reg][lane] = element.extend((value >> (index * element.bits)) as u64);
                }
                None
            });
        };
        // All lanes of a parameter load nearly always agree, and then one check does for them all.
        let leader = path.lanes.first();
        if access.window == Window::KernelParameters && addresses.iter().all(|&address| address == addresses[leader]) {
            let request = Request { path: Path { lanes: Lanes::only(leader), ..path }, ..request };
            return self.visit(warp, request, |registers, _, _, value| {
                registers.fill(result, path.lanes, element.extend(value as u64));
                None
            });
        }
        self.visit(warp, request, |registers, lane, _, value| {
            registers[result][lane] = element.extend(value as u64);
            None
        })
    }

    pub(super) fn store(&mut self, warp: &mut Warp, path: Path, access: &Access, data: &[Reg]) -> Outcome {
        let addresses = &access.address.in_lanes(&warp.registers);
        let request = Request {
            path,
            access,
            intent: if access.strong { Intent::StrongWrite } else { Intent::Write },
            addresses,
        };
        self.count(warp, request);
        let element = access.element;
        self.visit(warp, request, |registers, lane, _, _| {
            Some(
                data.iter()
                    .rfold(0, |high, &reg| high << element.bits | u128::from(element.truncate(registers[reg][lane]))),
            )
        })
    }

    pub(super) fn atomic(&mut self, warp: &mut Warp, path: Path, access: &Access, atomic: &Atomic) -> Outcome {
        let addresses = &access.address.in_lanes(&warp.registers);
        let request = Request { path, access, intent: Intent::Update, addresses };
        self.count(warp, request);
        self.visit(warp, request, |registers, lane, window, old| {
            let operands = atomic.operands.map(|reg| registers[reg][lane]);
            registers[atomic.old][lane] = old as u64;
            Some((atomic.update)(old as u64, operands, window == Window::Global).into())
        })
    }

    pub(super) fn count(&mut self, warp: &Warp, Request { path, access, intent, addresses }: Request) {
        let Some(counts) = &mut self.counts else { return };
        let lanes_in = |wanted: Window| {
            let resolved = path.lanes.iter().map(|lane| (lane, access.window.resolve(addresses[lane])));
            resolved.filter(move |(_, (window, _))| *window == wanted).map(|(lane, (_, address))| (lane, address))
        };
        let global = if intent.writes() { &mut counts.global_stores } else { &mut counts.global_loads };
        global.record(lanes_in(Window::Global).map(|(_, address)| address).collect(), access.size as u64);
        if let Some(effort) = &mut counts.effort {
            let addresses = lanes_in(Window::Global).map(|(_, address)| address);
            effort.touch(warp.index, &self.program.code[path.pc].expansion, addresses, intent.writes());
        }
        counts.shared.record(&lanes_in(Window::Shared).collect::<Vec<_>>(), access.size as u64);
    }

    /// Checks each lane's access and calls `act` with the lane, its space and the value in memory. `act` returns the
    /// value to store, if any.
    #[inline(always)]
    pub(super) fn visit(
        &mut self,
        warp: &mut Warp,
        request: Request,
        act: impl FnMut(&mut Registers, usize, Window, u128) -> Option<u128>,
    ) -> Outcome {
        let outcome = match request.access.size {
            1 => self.visit_sized::<1>(warp, request, act),
            2 => self.visit_sized::<2>(warp, request, act),
            4 => self.visit_sized::<4>(warp, request, act),
            8 => self.visit_sized::<8>(warp, request, act),
            _ => self.visit_sized::<16>(warp, request, act),
        };
        outcome.map_err(|(lane, problem)| self.explain(warp, request, lane, problem))
    }

    fn visit_sized<const SIZE: usize>(
        &mut self,
        warp: &mut Warp,
        Request { path, access, intent, addresses }: Request,
        mut act: impl FnMut(&mut Registers, usize, Window, u128) -> Option<u128>,
    ) -> Result<(), (usize, Problem)> {
        // The order of lanes shows only when strong writes meet at one address.
        let start = if access.strong { self.rng.below(WARP_SIZE as u64) as usize } else { 0 };
        let mut remaining = path.lanes;
        while !remaining.is_empty() {
            let leader = remaining.first();
            let (window, address) = access.window.resolve(addresses[leader]);
            let found: Option<(u64, &mut Region)> = match window {
                Window::KernelParameters if intent.writes() => return Err((leader, Problem::ReadOnly)),
                Window::KernelParameters => Some((0, &mut self.parameters)),
                Window::Local | Window::CallParameters => Some((0, &mut warp.threads[leader].stack)),
                Window::Shared => {
                    self.shared.get_mut(shared_slot(address)).map(|r| (shared_base(shared_slot(address)), r))
                }
                Window::Generic | Window::Global | Window::Const => {
                    let visible = |it: &&mut Allocation| it.origin.device().is_none_or(|on| on == self.launch.device);
                    self.heap.near(address).filter(visible).map(|it| (it.base, &mut it.region))
                }
            };
            let (base, region) = found.ok_or((leader, Problem::Unmapped))?;
            let is_private = matches!(window, Window::Local | Window::CallParameters);
            let lanes = if is_private { Lanes::only(leader) } else { remaining };
            let candidates = Batch { lanes, addresses, base: base + (addresses[leader] - address) };
            let batch = Batch { lanes: fitting::<SIZE>(candidates, region.len()), ..candidates };
            if !batch.lanes.contains(leader) {
                let offset = batch.offset(leader);
                let is_inside = offset.checked_add(SIZE).is_some_and(|end| end <= region.len());
                return Err((
                    leader,
                    if is_inside { Problem::Misaligned } else { Problem::Outside(offset as i64, region.len()) },
                ));
            }
            if self.check_races && matches!(window, Window::Global | Window::Shared) {
                let observer = self.clock.observer(warp.index, window == Window::Shared);
                region.record::<SIZE>(batch, intent, &observer).map_err(|race| (race.lane, Problem::Race(race)))?;
            }
            let needs_value = intent.reads() && window != Window::CallParameters && self.reserve.is_none();
            for lane in batch.lanes.iter_from(start) {
                let offset = batch.offset(lane);
                let value = match !needs_value || region.is_initialised::<SIZE>(offset) {
                    true => region.get::<SIZE>(offset),
                    // LLVM widens loads from the stack over elements that nothing uses, after it has dropped their stores.
                    false => region
                        .with_gaps(offset, SIZE)
                        .filter(|_| window == Window::Local)
                        .ok_or((lane, Problem::Uninitialised))?,
                };
                if let Some(value) = act(&mut warp.registers, lane, window, value) {
                    region.set::<SIZE>(offset, value);
                }
            }
            remaining = remaining - batch.lanes;
        }
        Ok(())
    }

    #[cold]
    fn explain(&mut self, warp: &Warp, request: Request, lane: usize, problem: Problem) -> Trouble {
        let (window, address) = request.access.window.resolve(request.addresses[lane]);
        let (kind, why) = match problem {
            Problem::Unmapped if self.heap.near(address).is_some() => {
                (FaultKind::OutOfBounds, "is on another device".into())
            }
            Problem::Unmapped if self.heap.was_freed(address) => (FaultKind::Freed, "is in a freed allocation".into()),
            Problem::Unmapped => (FaultKind::OutOfBounds, "is in no allocation".into()),
            Problem::ReadOnly => (FaultKind::OutOfBounds, "is in read-only memory".into()),
            Problem::Misaligned => (FaultKind::Misaligned, "is not aligned to its size".into()),
            Problem::Outside(offset, size) => {
                (FaultKind::OutOfBounds, format!("is at offset {offset} of {size} bytes"))
            }
            Problem::Uninitialised => (FaultKind::Uninitialised, "covers bytes never written".into()),
            Problem::Race(Conflict { earlier: (earlier, stamp), .. }) => {
                let thread = coordinates(stamp.thread() as u64, self.launch.shape.block);
                let block = if self.clock.is_in_this_block(stamp) { "this" } else { "another" };
                let other = format!("the {} by thread {thread:?} of {block} block", earlier.noun());
                if [earlier, request.intent].contains(&Intent::NonCoherentRead) {
                    (FaultKind::NonCoherent, format!("is in the same launch as {other}"))
                } else {
                    (FaultKind::Race, format!("is not ordered after {other}"))
                }
            }
        };
        let space = match window {
            Window::Generic | Window::Global => "global",
            Window::Const => "constant",
            Window::Shared => "shared",
            Window::Local => "local",
            Window::KernelParameters | Window::CallParameters => "parameter",
        };
        let detail =
            format!("the {}-byte {space} {} at {address:#x} {why}", request.access.size, request.intent.noun());
        warp.trouble(kind, request.path.pc, lane, detail)
    }
}

/// The lanes whose access is aligned and inside a region of `length` bytes.
#[inline(always)]
fn fitting<const SIZE: usize>(batch: Batch, length: usize) -> Lanes {
    let last = length.wrapping_sub(SIZE);
    // Nonzero for a misfit. Sign bits take the place of comparisons, so that the loop over a whole warp vectorises.
    let misfit = |lane| {
        let offset = batch.offset(lane);
        ((offset | last | last.wrapping_sub(offset)) >> (usize::BITS - 1)) | (offset % SIZE)
    };
    if batch.lanes == Lanes::ALL && (0..WARP_SIZE).fold(0, |any, lane| any | misfit(lane)) == 0 {
        return Lanes::ALL;
    }
    batch.lanes.filter(|lane| misfit(lane) == 0)
}
