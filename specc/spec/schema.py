"""The JSON Schema of a spec as it is written, short forms included."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from specc.spec.section import Section
from specc.spec.study import Spec

_FROM_NAMES = ("study", "kind")
"""Keys that a spec may leave out, since loading takes them from the name of the file or of the entry."""


class _AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, dft: Any) -> Any:
        # A section's default is that of its keys. Spelt out, it would set some that may only be left out.
        return {} if isinstance(dft, Section) else super().encode_default(dft)


def schema() -> dict[str, Any]:
    schema = Spec.model_json_schema(schema_generator=_AsWritten)
    for section in (schema, *schema["$defs"].values()):
        if required := [key for key in section.pop("required", ()) if key not in _FROM_NAMES]:
            section["required"] = required
    schema |= {"if": {"required": ["extends"]}, "else": {"required": schema.pop("required")}}
    return {"$schema": _AsWritten.schema_dialect, **schema}
