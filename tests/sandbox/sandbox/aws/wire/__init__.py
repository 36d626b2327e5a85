"""The protocols that AWS speaks, driven by botocore's models."""
