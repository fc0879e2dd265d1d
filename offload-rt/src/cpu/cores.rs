//! Linux may wake a thread on its waker's core, most of all in a virtual machine, and take milliseconds to move it to an idle one.

#[cfg(target_os = "linux")]
pub(super) fn current() -> usize {
    // SAFETY: it has no conditions.
    unsafe { libc::sched_getcpu() as usize }
}

/// Moves this thread away from `core`, if it is there and may be elsewhere. It is not kept away.
#[cfg(target_os = "linux")]
pub(super) fn leave(core: usize) {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: no bits are an empty set, `core` is within one, and the calls are told the size of the sets.
    unsafe {
        let mut allowed = std::mem::zeroed();
        if current() == core && core < 8 * SIZE && libc::sched_getaffinity(0, SIZE, &mut allowed) == 0 {
            let mut others = allowed;
            libc::CPU_CLR(core, &mut others);
            libc::sched_setaffinity(0, SIZE, &others);
            libc::sched_setaffinity(0, SIZE, &allowed);
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn current() -> usize {
    0
}

#[cfg(not(target_os = "linux"))]
pub(super) fn leave(_: usize) {}
