"""What a study can predict."""

from typing import Literal

Task = Literal["regression", "classification", "curve"]
