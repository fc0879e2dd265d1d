//! Decides when a cost that is paid once, such as a copy, has become worth paying.
//!
//! One call cannot know how many like it will follow. So calls stay where they are until the time that they have lost
//! by staying adds up to the fare, which never costs more than twice what foresight would. A move that did not pay for
//! itself, as when the host takes the data back after every call, doubles the wait for the next.

const MOST_PATIENCE: f64 = 64.0;

/// All figures are seconds.
#[derive(Debug)]
pub(crate) struct Ledger {
    /// Lost by staying since the last move.
    missed: f64,
    /// What the last move has yet to earn back.
    debt: f64,
    /// How many fares must be missed while there is a debt.
    patience: f64,
}

impl Ledger {
    pub const fn new() -> Ledger {
        Ledger { missed: 0.0, debt: 0.0, patience: 1.0 }
    }

    /// Enters a call that would gain `saving` after `fare`. If it should go, answers what it can be said to gain.
    pub(super) fn weigh(&mut self, saving: f64, fare: f64) -> Option<f64> {
        if saving >= fare {
            return Some(saving - fare.max(0.0));
        }
        self.missed += saving;
        (self.missed >= fare * if self.debt > 0.0 { self.patience } else { 1.0 }).then_some(saving)
    }

    /// Enters that the call did go.
    pub(super) fn went(&mut self, saving: f64, fare: f64) {
        if saving >= fare {
            self.debt -= saving - fare.max(0.0);
        } else {
            self.patience = if self.debt > 0.0 { (self.patience * 2.0).min(MOST_PATIENCE) } else { 2.0 };
            (self.missed, self.debt) = (0.0, fare - saving);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of calls, each saving one second, up to and including the one that goes.
    fn calls_until_move(ledger: &mut Ledger, fare: f64) -> usize {
        let calls = (1..).find(|_| ledger.weigh(1.0, fare).is_some()).unwrap();
        ledger.went(1.0, fare);
        calls
    }

    #[test]
    fn a_call_that_pays_for_itself_goes_at_once() {
        assert_eq!(Ledger::new().weigh(3.0, 1.0), Some(2.0));
    }

    #[test]
    fn moves_that_do_not_pay_become_rarer() {
        let mut ledger = Ledger::new();
        let waits: Vec<_> = (0..9).map(|_| calls_until_move(&mut ledger, 10.0)).collect();
        assert_eq!(waits, [10, 20, 40, 80, 160, 320, 640, 640, 640]);
    }

    #[test]
    fn a_move_that_paid_restores_trust() {
        let mut ledger = Ledger::new();
        (0..3).for_each(|_| _ = calls_until_move(&mut ledger, 10.0));
        (0..10).for_each(|_| ledger.went(1.0, 0.0));
        assert_eq!(calls_until_move(&mut ledger, 10.0), 10);
    }
}
