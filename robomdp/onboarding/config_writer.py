"""Writing a short, commented config, with only what differs from the config that it extends."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from robomdp.config import Config
from robomdp.config.schema import VERSION

ConfigTables = dict[str, dict[str, Any]]  # by their TOML headings, such as "actions.groups"

# The tables that can be written, in order, with a comment for each.
_COMMENTS = {
    "body": "",
    "body.legs": "Each leg's last link, its foot in that link's frame, and its standing angles.",
    "hardware": "Check the cut-off against your battery or supply.",
    "sensing": "",
    "servo": "Apart from speed and torque, these are guesses for a typical servo.",
    "servo.joints": "The joints whose servos differ.",
    "timing": "",
    "simulation": "Rubber feet, scaled to the body's mass and size.",
    "steps": "The longest strides, found by a short search. `robomdp tune` searches for longer.",
    "actions.groups": "The legs of a group move together.",
    "actions.positions": "Offsets of a foot from where it stands.",
    "grid.edges": "The bins of the discrete state. Scale them with the positions.",
    "reward": "Penalties, in proportion to the speed that this body can reach.",
}
# These tables hold rough estimates, which are left out if they are near the base's value.
_ROUGH_ESTIMATES = {"simulation", "reward"}
_ROUGH_TOLERANCE = 0.2
# Significant digits.
_DIGITS = 3
_DIGITS_BY_TABLE = {"body.legs": 9, "hardware": 6, "servo": 9, "servo.joints": 9, "steps": 9}


def merge_tables(*layers: ConfigTables) -> ConfigTables:
    """Later layers override earlier ones, key by key."""
    merged: ConfigTables = {}
    for tables in layers:
        for heading, table in tables.items():
            merged[heading] = merged.get(heading, {}) | table
    return merged


def config_text(header: Sequence[str], base_name: str, base: Config, tables: ConfigTables) -> str:
    """The TOML of a config that extends `base`. Each item of `header` is a comment at its top."""
    import tomlkit

    document = tomlkit.document()
    for paragraph in header:
        for line in _comment_lines(paragraph):
            document.add(tomlkit.comment(line))
    document["version"] = VERSION
    document["extends"] = tomlkit.item(base_name).comment("which holds every key not given here")
    inherited = base.model_dump(mode="json")
    for heading, comment in _COMMENTS.items():
        values = _values_to_write(heading, tables.get(heading, {}), inherited)
        if not values:
            continue
        table = tomlkit.table()
        if comment:
            table.add(tomlkit.comment(comment))
        for key, value in values.items():
            if isinstance(value, dict):
                table[key] = tomlkit.inline_table()
                table[key].update(value)
            else:
                table[key] = value
        section, _, inner_name = heading.partition(".")
        if inner_name:
            document.setdefault(section, tomlkit.table())[inner_name] = table
        else:
            document[section] = table
    return tomlkit.dumps(document)


def _values_to_write(
    heading: str, table: dict[str, Any], inherited: dict[str, Any]
) -> dict[str, Any]:
    """The table's values, rounded, without those that need not be repeated."""
    short = rounded(table, _DIGITS_BY_TABLE.get(heading, _DIGITS))
    if heading == "grid.edges" and short == rounded(inherited["grid"]["edges"]):
        return {}
    # An inner table replaces the inherited one as a whole, and the user has to check [hardware].
    if "." in heading or heading in ("hardware", "steps"):
        return short
    return {
        key: short[key]
        for key, value in table.items()
        if _differs(heading, value, inherited[heading][key])
    }


def _differs(heading: str, value: Any, inherited: Any) -> bool:
    if isinstance(value, float) and heading in _ROUGH_ESTIMATES:
        return not math.isclose(value, inherited, rel_tol=_ROUGH_TOLERANCE)
    return value != inherited


def rounded(value: Any, digits: int = _DIGITS) -> Any:
    """Round every float inside the value. Whole numbers become integers, which read better."""
    if isinstance(value, dict):
        return {key: rounded(item, digits) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item, digits) for item in value]
    if isinstance(value, float):
        number = float(f"{value:.{digits}g}")
        return int(number) if number.is_integer() else number
    return value


def _comment_lines(paragraph: str) -> list[str]:
    """Names come from the user's file, and may hold characters that a TOML comment cannot."""
    printable = "".join(character if character.isprintable() else " " for character in paragraph)
    return textwrap.wrap(printable, 98, subsequent_indent="  ", break_long_words=False)
