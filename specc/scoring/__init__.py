"""Metrics, folds and test splits, as functions on arrays."""
