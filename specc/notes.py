"""Something the user should know that does not stop the study."""

from typing import NamedTuple


class Note(NamedTuple):
    """Printed by the run, and stored as one row of the table `notes`."""

    kind: str
    subject: str
    message: str
