"""The one Arrow type that carries each feature type between the steps of a job."""

import pyarrow as pa

from tfreader.format.schema import Schema
from tfreader.typed.arrow import ARROW_SCALARS, arrow_type

__all__ = ["ARROW_SCALARS", "arrow_schema", "arrow_type"]


def arrow_schema(schema: Schema) -> pa.Schema:
    return pa.schema([(feature.name, arrow_type(feature.type)) for feature in schema])
