import sys

import pyarrow as pa
import pytest

from robomdp.display import Displayable, Tabular, aligned
from robomdp.errors import ConfigError


class Result(Displayable, Tabular):
    def overview(self):
        return {"Name": "<script>", "Missing": None, "Speed, m/s": 0.5}

    def to_arrow(self):
        return pa.table({"state": ["a", "b"]})


def test_a_result_prints_as_aligned_rows_without_what_is_missing():
    assert repr(Result()) == "Result\nName        <script>\nSpeed, m/s  0.5"


def test_hidden_rows_do_not_widen_the_labels():
    assert aligned({"A long label": None, "Name": "a", "No": 1}) == "Name  a\nNo    1"
    assert aligned({"Missing": None}) == ""


def test_text_stays_text_in_a_notebook():
    page = Result()._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame_needs_its_library(library, monkeypatch):
    convert = getattr(Result(), f"to_{library}")
    assert list(convert()["state"]) == ["a", "b"]
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ConfigError, match=f"pip install {library}"):
        convert()
