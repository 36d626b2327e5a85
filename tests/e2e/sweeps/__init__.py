"""The crash sweep and the fault sweep. See docs/guarantees.md."""
