//! The places where an annotated function can stand.

use std::pin::pin;
use std::task::{Context, Waker};

use offload_rt::offload;

use crate::{N, check, ramp};

#[derive(Debug)]
struct Signal {
    samples: Vec<f32>,
    rounds: u32,
}

trait Amplify {
    fn amplify(&mut self, gain: f32);

    #[offload]
    fn silence(x: &mut [f32]) {
        for v in x {
            *v = 0.0;
        }
    }
}

impl Amplify for Signal {
    #[offload]
    fn amplify(&mut self, gain: f32) {
        for v in &mut self.samples {
            *v *= gain;
        }
        self.rounds += 1;
    }
}

impl Signal {
    /// Other attributes stay.
    #[offload]
    #[must_use]
    #[inline]
    fn negated(mut self) -> Signal {
        for v in &mut self.samples {
            *v = -*v;
        }
        self
    }
}

#[test]
fn methods() {
    check(|| {
        let mut signal = Signal { samples: ramp(N), rounds: 0 };
        signal.amplify(3.0);
        Signal::silence(&mut signal.samples[..100]);
        signal.negated()
    });
}

#[test]
fn an_async_function_stays_send() {
    #[offload]
    async fn twice(x: &mut [f32]) {
        for v in x.iter_mut() {
            *v += 1.0;
        }
        std::future::ready(()).await;
        for v in x.iter_mut() {
            *v *= 2.0;
        }
    }
    fn finish(future: impl Future<Output = ()> + Send) {
        assert!(pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
    check(|| {
        let mut x = ramp(N);
        finish(twice(&mut x));
        x
    });
}

#[test]
fn a_macro_makes_the_function() {
    macro_rules! scaler {
        ($module:ident, $ty:ty, $factor:expr) => {
            mod $module {
                #[offload_rt::offload]
                pub fn scale(x: &mut [$ty]) {
                    for v in x {
                        *v = (*v + 1) * $factor;
                    }
                }
            }
        };
    }
    scaler!(first, i32, 2 + 3);
    scaler!(twin, i32, 2 + 3);
    check(|| {
        let mut x = Vec::from_iter(0..100);
        first::scale(&mut x);
        twin::scale(&mut x);
        assert_eq!(x[0], 30);
        x
    });
}

#[test]
fn names_need_not_be_ascii() {
    #[offload]
    fn glätten(größe: f32, werte: &mut [f32]) {
        for wert in werte {
            *wert *= größe;
        }
    }
    check(|| {
        let mut x = ramp(N);
        glätten(0.5, &mut x);
        x
    });
}
