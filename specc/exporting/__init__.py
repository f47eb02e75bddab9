"""A fitted model as plain data: a graph of operations on vectors, which a browser can evaluate."""
