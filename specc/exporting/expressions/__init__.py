"""The SQL expressions of a spec, traced from DuckDB's own syntax tree."""
