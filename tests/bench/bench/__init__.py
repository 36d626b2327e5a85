"""Measures what a fleet costs the operator. See docs/performance.md."""
