//! Why a plan does not apply.

use crate::ir::{Origin, Remark};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    /// The code is not of the kind that the plan is for, which is no news to the user.
    OtherKind,
    /// Follows "because", and ends with the edit that would help if there is one.
    Because(Origin, &'static str),
}

pub type Planned<T> = Result<T, Miss>;

/// Goes on only with code of the plan's kind.
pub fn only_if(is_of_kind: bool) -> Planned<()> {
    is_of_kind.then_some(()).ok_or(Miss::OtherKind)
}

pub fn require(holds: bool, at: Origin, otherwise: &'static str) -> Planned<()> {
    holds.then_some(()).ok_or(Miss::Because(at, otherwise))
}

/// The first that applies, or else the first reason.
pub fn first<T>(attempts: impl IntoIterator<Item = Planned<T>>) -> Planned<T> {
    let mut reason = Miss::OtherKind;
    for attempt in attempts {
        match attempt {
            Ok(found) => return Ok(found),
            Err(miss) if reason == Miss::OtherKind => reason = miss,
            Err(_) => {}
        }
    }
    Err(reason)
}

impl Miss {
    /// For the report, where `what` is as in "not tiled in time".
    pub fn remark(&self, what: &str) -> Option<Remark> {
        let Miss::Because(at, why) = self else { return None };
        Some(Remark { at: *at, message: format!("not {what}, because {why}"), notes: Vec::new() })
    }
}
