//! Shared by the examples, tests and benchmarks.
