"""The first import of the process that workers are forked from. Nothing else may import this."""

import gc

# Collecting garbage takes a fifth of the time that the libraries need to load. Workers turn it on again.
gc.disable()
