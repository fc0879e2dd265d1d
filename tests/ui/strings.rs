use offload_rt::offload;

#[offload]
pub fn shout(words: &mut [String]) {
    for word in words.iter_mut() {
        word.push('!');
    }
}

fn main() {}
