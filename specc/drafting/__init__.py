"""From a table to the text of a first spec for it."""
