"""A compiler for machine-learning studies."""
