"""Tries drover, and the rules that it relies on, in an AWS account. See docs/conformance.md."""
