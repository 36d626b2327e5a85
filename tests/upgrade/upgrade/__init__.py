"""What today's code owes to earlier releases. See ../README.md."""
