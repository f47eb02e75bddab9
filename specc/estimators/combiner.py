"""What all models made of named members have in common."""

from collections.abc import Mapping
from typing import Any

from specc.estimators.training import Composite, FitError, Trained, columns_read, train
from specc.fitting.rows import Rows


class Combiner(Composite):
    members: Mapping[str, Any]

    def train_members(self, rows: Rows) -> dict[str, Trained]:
        trained = {}
        for name, member in self.members.items():
            try:
                trained[name] = train(member, rows, self.validation)
            except FitError as error:
                raise FitError(f"in its member `{name}`, {error}") from error
            if not trained[name].held_out:
                raise FitError(f"its member `{name}` is not validated")
        self.members_ = {name: member.model for name, member in trained.items()}
        return trained

    def settle(self, trained: Mapping[str, Trained]) -> "Combiner":
        """An unfitted twin whose members have their winning settings."""
        params = self.get_params(deep=False) | {
            "members": {name: one.settled for name, one in trained.items()}
        }
        return type(self)(**params)

    def reads(self) -> list[str] | None:
        return columns_read(self.members.values())

    def details(self) -> dict[str, Any]:
        return {"members": list(self.members)}
