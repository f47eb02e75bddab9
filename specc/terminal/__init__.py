"""What a person sees in a terminal: results on standard output, all else on standard error."""
