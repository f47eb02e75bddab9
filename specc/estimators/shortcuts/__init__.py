"""Faster ways to the very numbers that the libraries give."""
