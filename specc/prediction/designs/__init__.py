"""From models to designs: the best ones, the trade-off between goals, and those to test next."""
