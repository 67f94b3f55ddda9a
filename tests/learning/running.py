"""Short ways to run `learn` in a test."""

import json

from typer.testing import CliRunner

import robomdp
from robomdp.cli.app import app
from robomdp.runtime.observers import Operator


def learn(out, steps, **keywords):
    return robomdp.learn(out, steps, **{"robot": "mujoco", "seed": 0, "trial_steps": 0} | keywords)


def invoke(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def as_json(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)


class ScriptedOperator(Operator):
    def __init__(self, discard_at=None, fail_at=None, failure=None):
        self.steps = 0
        self._discard_at = discard_at
        self._fail_at = fail_at
        self._failure = failure

    def on_progress(self, steps):
        self.steps += steps > 0
        if self.steps == self._fail_at:
            raise self._failure

    def wants_discard(self):
        return self.steps == self._discard_at

    def wait_until_carried_back(self, reason):
        return True
