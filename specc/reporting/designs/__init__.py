"""The part of a report that shows the designs: what was asked, tables, figures and methods."""
