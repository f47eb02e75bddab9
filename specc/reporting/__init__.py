"""Figures, tables and the report page. They read only the warehouse."""
