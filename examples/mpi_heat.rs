//! Heat spreads over a plate whose rows are shared among MPI ranks. Each rank keeps its rows on a GPU of its own, and
//! only the rows at its edges leave that GPU. The result is that of one process, bit for bit.
//!
//! ```sh
//! cargo build --release --features mpi --example mpi_heat
//! mpirun -np 2 --bind-to none target/release/examples/mpi_heat [size [steps]]
//! ```

use std::ops::Range;

use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use offload_rt::{Buffer, Device, Gpu, Settings, Transferred, offload, record, with_device};
use offload_suite::device_of;

/// Updates all but the outermost rows and columns, which hold the plate's rim or a neighbour's rows.
#[offload]
fn diffuse(rows: usize, width: usize, old: &Buffer<f64>, new: &mut Buffer<f64>) {
    for y in 1..rows - 1 {
        for x in 1..width - 1 {
            let around =
                old[(y - 1) * width + x] + old[(y + 1) * width + x] + old[y * width + x - 1] + old[y * width + x + 1];
            new[y * width + x] = 0.2 * (old[y * width + x] + around);
        }
    }
}

/// Some rows of the plate, with one more row above and below.
struct Strip {
    rows: usize,
    width: usize,
    now: Buffer<f64>,
    next: Buffer<f64>,
}

impl Strip {
    fn new(own: Range<usize>, width: usize) -> Strip {
        let heat = |y: usize, x: usize| ((y * 31 + x * 17) % 101) as f64;
        let now: Vec<_> = (own.start - 1..own.end + 1).flat_map(|y| (0..width).map(move |x| heat(y, x))).collect();
        Strip { rows: own.len() + 2, width, next: now.clone().into(), now: now.into() }
    }

    fn step(&mut self) {
        diffuse(self.rows, self.width, &self.now, &mut self.next);
        std::mem::swap(&mut self.now, &mut self.next);
    }

    fn exchange_halos(&mut self, world: &SimpleCommunicator) {
        let (width, last) = (self.width, self.rows - 1);
        let mut received = vec![0.0; width];
        for (rank, edge, halo) in [(world.rank() - 1, 1, 0), (world.rank() + 1, last - 1, last)] {
            if (0..world.size()).contains(&rank) {
                let neighbour = world.process_at_rank(rank);
                let sent = self.now.slice(edge * width..(edge + 1) * width);
                send_receive_into(sent, &neighbour, &mut received[..], &neighbour);
                self.now.write(halo * width, &received);
            }
        }
    }

    fn own_rows(&self) -> &[f64] {
        self.now.slice(self.width..(self.rows - 1) * self.width)
    }
}

fn main() {
    let universe = mpi::initialize().expect("MPI starts");
    let world = universe.world();
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let argument = |at, default| std::env::args().nth(at).map_or(default, |text| text.parse().expect("a whole number"));
    let (size, steps) = (argument(1, 1024), argument(2, 200));
    assert!(size >= ranks + 2, "every rank needs a row");

    let gpu = world.split_shared(0).rank() as u32 % Gpu::count().max(1) as u32;
    Settings::current().gpu(gpu).set_for_thread();

    let first_row = |rank: usize| 1 + (size - 2) * rank / ranks;
    let mut strip = Strip::new(first_row(rank)..first_row(rank + 1), size);
    if Gpu::count() > 0 {
        strip.now.prefetch().and(strip.next.prefetch()).expect("the GPU has room");
    }
    let before = Transferred::by_this_thread();
    let ((), reports) = record(|| {
        for _ in 0..steps {
            strip.step();
            strip.exchange_halos(&world);
        }
    });
    let Transferred { to_device, to_host } = Transferred::since(before);
    let place = match device_of(&reports) {
        Device::Gpu => format!("gpu {gpu}"),
        other => other.to_string(),
    };
    println!("rank {rank}: {place}, {} rows, {to_device} bytes up, {to_host} down", strip.rows - 2);
    let halo_bytes = (steps * 2 * size * size_of::<f64>()) as u64;
    assert!(to_device.max(to_host) <= halo_bytes, "more than the halo rows crossed the bus");

    if rank > 0 {
        return world.process_at_rank(0).send(strip.own_rows());
    }
    let mut gathered = strip.own_rows().to_vec();
    for other in 1..world.size() {
        gathered.extend(world.process_at_rank(other).receive_vec::<f64>().0);
    }
    let mut whole = Strip::new(1..size - 1, size);
    with_device(Device::Plain, || (0..steps).for_each(|_| whole.step()));
    assert!(
        gathered.iter().map(|x| x.to_bits()).eq(whole.own_rows().iter().map(|x| x.to_bits())),
        "the results differ"
    );
    println!("{ranks} ranks match one process, bit for bit.");
}
