"""Writing CSV files whose text a spreadsheet shows as text, and never runs as a formula."""

import codecs
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_FORMULA_START = r"^([ \t\r\n]*[=+\-@])"
# A no-break space keeps a cell from being a formula. Unlike an apostrophe, it does not show, and
# robomdp's readers trim it, so labels come back as they were.
_ESCAPED_START = "\N{NO-BREAK SPACE}\\1"


def write_csv(path: Path, batches: Iterable[pa.RecordBatch]) -> None:
    with pa.OSFile(str(path), "wb") as file:
        for number, batch in enumerate(batches):
            is_first = number == 0
            names = _as_cells(pa.array(batch.schema.names))
            table = pa.table([_as_cells(column) for column in batch.columns], names.to_pylist())
            # Excel garbles "≤" without a byte order mark. ASCII files need none, so they get none.
            if is_first and not all(map(_is_ascii, [names, *table.columns])):
                file.write(codecs.BOM_UTF8)
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=is_first))


def _is_ascii(column: pa.Array) -> bool:
    return not pa.types.is_string(column.type) or pc.all(pc.string_is_ascii(column)).as_py()


def _as_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return pc.replace_substring_regex(column, _FORMULA_START, _ESCAPED_START)
    # With few digits, a float32 just below a bin's edge would be read back as the edge itself.
    return column.cast(pa.float64()) if pa.types.is_floating(column.type) else column
