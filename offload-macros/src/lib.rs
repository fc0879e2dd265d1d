//! The #[offload] attribute; depend on offload-rt instead
