//! Another crate's types give the results of flat slices, and move hardly more bytes.

#[path = "../benches/pairs/jobs.rs"]
mod jobs;

use jobs::{Job, Pair};
use offload_rt::record;

#[test]
fn types_add_no_traffic() {
    offload_suite::everywhere(|_| {
        for Pair { name, flat, typed } in jobs::pairs(37) {
            let [flat, typed] = [flat, typed].map(|mut job: Job| {
                let (output, reports) = record(|| job(true));
                assert!(reports[0].parallel_kernels > 0, "{name}: {reports:?}");
                (output, reports[0].to_device + reports[0].to_host)
            });
            assert!(flat.0 == typed.0, "the results of {name} differ");
            assert!(typed.1 * 4 <= flat.1 * 5, "{name} moves {} bytes for {}", typed.1, flat.1);
        }
    });
}
