use offload_rt::offload;

pub struct Body {
    pub speed: f32,
}

#[offload]
pub fn brake(bodies: &mut [Body]) {
    for body in bodies {
        body.sped *= 0.5;
    }
}

fn main() {}
