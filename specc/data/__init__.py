"""Reading data files, and turning their rows into the rows of a study."""
