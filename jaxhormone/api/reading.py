"""The options of every function that fits series."""

from jaxhormone.api.running import Running


class SeriesOptions(Running, total=False):
    hormone: str | None
    column: str | None
    time_unit: str | None
    time_column: str | None
    subject_column: str | None
    decimal: str | None
    detection_limit: float | None
