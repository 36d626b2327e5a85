"""The rules that AWS has not confirmed, and a trial of each. No trial launches an instance."""
