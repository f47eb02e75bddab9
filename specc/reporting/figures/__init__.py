"""The figures of a run, a family to a file. `every` orders them."""
