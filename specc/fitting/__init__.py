"""A fit as a value, the cache of fits and the pool that does them. Knows no estimator."""
