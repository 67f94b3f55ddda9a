import inspect
import subprocess
import sys
import typing

import numpy as np
import pytest
from typer.main import get_command

import robomdp
from robomdp.cli.app import app
from robomdp.errors import ConfigError
from robomdp.estimation.options import OPTIONS, EstimateOptions
from robomdp.estimation.signatures import EstimateKeywords

TABLE = {"state": [0, 1, 0], "reward": [1.0, 2.0, 3.0]}


def test_the_typed_keywords_are_exactly_the_options():
    options = typing.get_type_hints(EstimateOptions, localns={"Discretizer": robomdp.Discretizer})
    assert typing.get_type_hints(EstimateKeywords) == options


@pytest.mark.parametrize(
    "function", [robomdp.estimate, robomdp.check, robomdp.compare, robomdp.EstimatedModel.updated]
)
def test_a_signature_shows_every_option_with_its_type_and_default(function):
    parameters = inspect.signature(function).parameters
    assert parameters.keys() >= OPTIONS.keys()
    assert "keywords" not in parameters
    assert (parameters["history"].annotation, parameters["history"].default) == (int, 0)
    assert typing.Any not in [parameter.annotation for parameter in parameters.values()]


def test_the_docstring_of_estimate_explains_every_option():
    arguments = robomdp.estimate.__doc__.partition("Returns:")[0]
    assert [name for name in OPTIONS if f"\n    {name}: " not in arguments] == []


@pytest.mark.parametrize("command", ["estimate", "check", "compare"])
def test_every_option_but_known_rows_is_a_flag(command):
    flags = {parameter.name for parameter in get_command(app).commands[command].params}
    assert OPTIONS.keys() - flags == {"known"}


def test_giving_the_defaults_changes_nothing():
    defaults = {name: definition.default for name, definition in OPTIONS.items()}
    model = robomdp.estimate(TABLE, **defaults)
    np.testing.assert_equal(model.to_record(), robomdp.estimate(TABLE).to_record())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"history": 65}, "history: .*less than or equal to 64. Got 65"),
        ({"period": 0}, "period: .*greater than 0"),
        ({"prior": np.inf}, "prior: .*finite"),
        ({"done": "yes"}, "done: .*'terminated' or 'truncated'"),
        ({"state": ["x", 3]}, r"state\.1: .*string"),
        ({"reward": 3}, "reward: .*string"),
        ({"discretizer": "model.npz"}, "Give a model's `discretizer`"),
    ],
)
def test_a_bad_value_is_refused_under_its_options_name(keywords, message):
    with pytest.raises(ConfigError, match=message):
        robomdp.estimate(TABLE, **keywords)


def test_making_the_flags_loads_no_slow_library():
    code = "import sys, robomdp.cli.recipe; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "pyarrow", "scipy"} & set(loaded)
