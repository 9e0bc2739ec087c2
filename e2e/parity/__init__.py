"""Plays the same steps against real Consul and a candidate, and compares the replies."""
