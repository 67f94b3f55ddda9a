"""The results of `check` and `compare` are public types that print well."""

import html
from dataclasses import fields, is_dataclass

import numpy as np
import pytest

import robomdp
from tests.analysis.check.walks import coin, lever, walk


def parts_of(result):
    """A result and all the results within it."""
    yield result
    for field in fields(result):
        value = getattr(result, field.name)
        for item in value if isinstance(value, tuple) else [value]:
            if field.compare and is_dataclass(item):
                yield from parts_of(item)


@pytest.fixture(scope="module")
def checked():
    return robomdp.check(walk(lever), discount=0.9)


@pytest.fixture(scope="module")
def compared():
    log = walk(coin, seed=1)
    return robomdp.compare(walk(coin), log | {"reward": 2 * log["reward"]}, discount=0.9)


def test_every_part_of_a_result_is_exported_and_shows_its_overview(checked, compared):
    parts = {type(part): part for result in (checked, compared) for part in parts_of(result)}
    assert len(parts) == 15
    for kind, part in parts.items():
        assert getattr(robomdp, kind.__name__) is kind
        for label, text in part.overview().items():
            if text is not None:
                assert label in repr(part)
                assert html.escape(str(text)) in part._repr_html_()


def test_a_check_shows_its_verdict_and_value_and_prints_as_its_summary(checked):
    assert repr(checked).splitlines()[1].split() == ["Verdict", "fail"]
    assert checked.value.format(checked.value.predicted, digits=4) in repr(checked)
    assert str(checked) == checked.summary


def test_a_comparison_shows_what_differs_and_prints_as_its_summary(compared):
    assert compared.overview()["What differs"] == "reward"
    assert f"{compared.value.b:.5g} in B's" in repr(compared)
    assert str(compared) == compared.summary


def test_a_notebook_shows_markup_in_a_label_as_text():
    result = robomdp.check({"state": np.array(["<b>", "<b>", "<i>", "<i>"] * 50)})
    assert "<b>" not in "".join(worst._repr_html_() for worst in result.markov.worst_states)
    assert "<b>" in "".join(map(repr, result.markov.worst_states))
