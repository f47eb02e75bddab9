"""The methods as one text. Every test that reads them also checks that a paper could take their sentences."""

import re

from specc.reporting.methods import methods
from specc.reporting.tables import data_tables, tables
from specc.warehouse.formats import cell_text


def methods_text(*targets):
    text = " ".join(methods(*targets))
    assert [one for one in re.split(r"(?<=\.) (?=[A-Z])", text) if len(one.split()) > 45] == []
    return text


def rows_of(facts, name):
    """A table's rows as they are shown."""
    table = (data_tables(facts) | tables(facts))[name].shown
    return [dict(zip(table.columns, map(cell_text, row), strict=True)) for row in table.rows]


def fixed_settings(facts):
    return {row["model"]: row.get("fixed settings", "") for row in rows_of(facts, "models")}
