"""Excel workbooks. A sheet is read as the CSV file that it would be saved as, at full precision."""

import csv
import io
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from robomdp.errors import DataError, FileError
from robomdp.logs.importers.delimited import CsvTable
from robomdp.logs.importers.table import Table


def open_workbook(path: Path, expected: Collection[str] = ()) -> Table:
    """The one sheet that holds a table or, among several, the one with the `expected` columns."""
    tables = {}
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False)
                content = io.StringIO()
                csv.writer(content).writerows(map(_text, row) for row in rows)
                with suppress(DataError):  # it is empty, or has no header
                    tables[name] = CsvTable(path, expected, content.getvalue().encode())
    except CalamineError as error:
        raise FileError(f"{path} cannot be read as xlsx ({error}). Check the file.") from error
    if not tables:
        raise DataError(f"{path} has no sheet with a header. Put the columns' names in a row.")
    fitting = [name for name, table in tables.items() if table.n_expected] or list(tables)
    if len(fitting) > 1:
        raise DataError(
            f"{path} has tables on the sheets '{fitting[0]}' and '{fitting[1]}'. Name the state's "
            "columns (--state) or, if both have them, save each sheet as a file of its own."
        )
    return tables[fitting[0]]


def _text(cell: object) -> str:
    """Without line breaks, so that the line numbers in errors are the sheet's row numbers."""
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return (
        str(cell).removesuffix(".0")
        if isinstance(cell, float)
        else " ".join(str(cell).splitlines())
    )
