//! Memory changes hands with `cust` without a copy.

use cust::memory::DeviceBuffer;
use offload_rt::{Buffer, Settings};
use offload_suite::{Process, Totals};

use crate::by_hand::{Step, multiples, ramp};

#[test]
fn a_device_buffer_becomes_a_buffer_and_back() {
    Process::simulator().counted().run(|| {
        let _context = cust::quick_init().unwrap();
        let [x, y] = [ramp(100), multiples(3, 100)].map(|values| DeviceBuffer::from_slice(&values).unwrap());
        let address = y.as_device_ptr();
        let mut result = None;
        let totals = Totals::during(|| {
            let [x, mut y] = [x, y].map(|memory| Buffer::from_cust(memory).unwrap());
            Step::update(0..100).call(&x, &mut y);
            result = Some(y.into_cust().unwrap());
        });
        assert_eq!(totals, Totals { module_loads: 1, launches: 1, ..Totals::default() });
        let y = result.unwrap();
        assert_eq!((y.as_device_ptr(), y.as_host_vec().unwrap()), (address, multiples(5, 100)));
        assert_eq!(Totals::during(|| drop(y)).frees, 1);
    });
}

#[test]
fn either_side_can_have_the_contents() {
    Process::simulator().run(|| {
        let _context = cust::quick_init().unwrap();
        for values in [vec![], ramp(10)] {
            let memory = Buffer::from(values.clone()).into_cust().unwrap();
            assert_eq!(Buffer::from_cust(memory).unwrap().into_vec(), values);
        }
    });
}

#[test]
fn memory_of_another_gpu_is_handed_back() {
    Process::simulator().env("OFFLOAD_SIM_DEVICES", 2).run(|| {
        let _context = cust::quick_init().unwrap();
        let memory = DeviceBuffer::from_slice(&ramp(10)).unwrap();
        let (memory, error) = Settings::current().gpu(1).scope(|| Buffer::from_cust(memory)).unwrap_err();
        assert_eq!(error.to_string(), "the memory is not in the primary context of GPU 1");
        assert_eq!(Buffer::from_cust(memory).unwrap(), ramp(10));
    });
}
