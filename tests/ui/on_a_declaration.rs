use offload_rt::offload;

pub trait Step {
    #[offload]
    fn step(&mut self);
}

fn main() {}
