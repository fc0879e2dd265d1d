//! The float functions as rustc compiles it, against std and a reference of higher precision.

mod accuracy;
mod exact;
mod inputs;
mod reference;
