//! A PTX interpreter behind the CUDA driver's C interface, for tests
