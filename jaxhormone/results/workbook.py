"""A result's tables as one workbook."""

import io
import itertools
import json
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from jaxhormone.errors import InputError
from jaxhormone.results.fit import Fit
from jaxhormone.results.learned import GrowthModel

MOST_ROWS = 2**20 - 1


def _cell(sheet: Any, value: Any) -> Any:
    """Text is marked as text, so that =1+1 is no formula and 007 no number."""
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    if pd.isna(value):
        return None
    if not isinstance(value, str) and np.isfinite(value):
        return value
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
    cell.data_type, cell.quotePrefix = "s", True
    return cell


def content(fit: Fit | GrowthModel) -> bytes:
    tables = fit.tables
    if isinstance(fit, Fit):
        tables = {"means": fit.means.reset_index(), "summary": fit.summary, "pulses": fit.pulses}
        tables |= fit.tables | {"subjects": fit.subjects.reset_index()}
    versions = {f"{name} version": x for name, x in fit.run["versions"].items()}
    record = fit.run["settings"] | versions | {x: fit.run.get(x) for x in ("inputs", "notes")}
    settings = pd.DataFrame(record.items(), columns=["setting", "value"], dtype=object)
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, table in (tables | {"settings": settings}).items():
        if len(table) > MOST_ROWS:
            raise InputError(f"{name} has more rows than a sheet holds. Use {name}.csv.")
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        for row in itertools.chain([tuple(table.columns)], table.itertuples(False, None)):
            sheet.append([_cell(sheet, value) for value in row])
    book.save(file)
    return file.getvalue()
