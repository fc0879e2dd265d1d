//! The model of the example `llm`, tiny and with random weights.

#![allow(dead_code)]

#[path = "../examples/llm/layers.rs"]
mod layers;
#[path = "../examples/llm/model.rs"]
mod model;
#[path = "../examples/llm/weights.rs"]
mod weights;

use offload_rt::{Device, with_device};
use offload_suite::{Process, Random, Totals, launches_everywhere};

use layers::Heads;
use model::{Model, Shape};
use weights::{Block, Weight};

fn tiny<W: Weight>() -> Model<W> {
    let heads = Heads { count: 4, shared: 2, size: 16 };
    let shape =
        Shape { layers: 2, width: 64, hidden: 96, heads, vocabulary: 50, is_tied: false, epsilon: 1e-5, theta: 1e4 };
    let tensor = |name: &str, sides: &[usize]| {
        let (mut random, middle) =
            (Random(name.bytes().map(u64::from).sum()), if sides.len() == 1 { 1.0 } else { 0.0 });
        Ok::<_, ()>(random.floats(sides.iter().product(), middle - 0.2, middle + 0.2))
    };
    Model::new(shape, 32, tensor).unwrap()
}

/// A token's logits are the same whether those before it came at once or one by one.
fn matches_plain_tokens<W: Weight>(tolerance: f32) {
    let tokens = Vec::from_iter((0..21).map(|at| at * 17 % 50));
    let expected = with_device(Device::Plain, || {
        let mut model = tiny::<W>();
        Vec::from_iter(tokens.iter().map(|&token| model.logits(&[token]).into_vec()))
    });
    launches_everywhere(|| {
        let mut model = tiny::<W>();
        for part in [0..18, 18..20, 20..21] {
            let (got, wanted) = (model.logits(&tokens[part.clone()]), &expected[part.end - 1]);
            assert!(got.iter().zip(wanted).all(|(a, b)| (a - b).abs() < tolerance), "{part:?}: {got:?} and {wanted:?}");
        }
    });
}

#[test]
fn floats() {
    matches_plain_tokens::<f32>(1e-4);
}

/// The last bit of an activation may decide how it is rounded to the weights' format.
#[test]
fn halves_and_blocks() {
    matches_plain_tokens::<half::bf16>(0.05);
    matches_plain_tokens::<Block>(0.05);
}

#[test]
fn on_a_gpu_only_the_token_comes_back() {
    Process::simulator().counted().run(|| {
        let mut model = tiny::<Block>();
        let first = model.next(&[3, 1, 4]);
        let token = Totals::during(|| _ = model.next(&[first]));
        assert!(token.bytes_to_host <= 8, "{token:?}");
        assert!(token.bytes_to_device < size_of::<[Block; 64]>() as u64, "weights go up again: {token:?}");
    });
}
