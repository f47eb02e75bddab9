"""What `predict` does around a model, traced: derived columns, filters, intervals and the domain check."""
