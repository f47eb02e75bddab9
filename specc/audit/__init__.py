"""Proving, comparing and moving stored runs."""
