"""The report's section on the population and on differences between groups."""

from typing import Any

from jaxhormone.results.fit import Fit


def content(fit: Fit) -> dict[str, Any]:
    """What population.html.jinja sees as `population`."""
    return {"tables": {name: table.to_dict("records") for name, table in fit.tables.items()}}
