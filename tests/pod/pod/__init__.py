"""A cluster of one real node, in namespaces of its own, for the release image to run on. See ../README.md."""
