"""Compares this crawler's performance with its peers'. Run it with `make bench`."""
