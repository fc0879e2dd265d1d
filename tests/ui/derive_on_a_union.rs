#[derive(offload_rt::Offload)]
pub union Bits {
    pub float: f32,
    pub integer: u32,
}

fn main() {}
