"""The config reference is generated from these descriptions."""

import re
from typing import get_args

from robomdp import Config, load_config
from robomdp.config.section import ConfigSection
from robomdp.terms.rewards import REWARD_TERMS

UNITS = {
    "_kg_m2": "kg·m²",
    "_rad_s2": "rad/s²",
    "_rad_s": "rad/s",
    "_n_s_m": "N·s/m",
    "_n_m": "N/m",
    "_m_s": "m/s",
    "_nm": "N·m",
    "_rad": "rad",
    "_m": "m",
    "_s": "s",
    "_n": "N",
    "_v": "V",
    "_a": "A",
}


def sections_in(annotation):
    """Every section class that is reachable from a type."""
    inner = get_args(annotation)
    if isinstance(annotation, type) and issubclass(annotation, ConfigSection):
        yield annotation
        inner = [field.annotation for field in annotation.model_fields.values()]
    for argument in inner:
        yield from sections_in(argument)


def test_every_section_and_key_has_a_description():
    reward_terms = {term.name: term.description for term in REWARD_TERMS}
    sections = list(sections_in(Config))
    assert {"HardwareConfig", "LegConfig"} <= {section.__name__ for section in sections}
    for section in sections:
        assert section.__doc__, section
        fields = {key: field.description for key, field in section.model_fields.items()}
        for key in section.known_keys():
            assert (reward_terms | fields).get(key), key


def test_a_description_gives_the_unit_that_its_key_ends_in():
    for section in sections_in(Config):
        for key, field in section.model_fields.items():
            units = [unit for suffix, unit in UNITS.items() if key.endswith(suffix)]
            if units:
                assert re.search(f"(in|per) {units[0]}[.,:]", field.description), key


def test_a_config_prints_its_main_settings():
    config = load_config({"extends": "feetech", "timing": {"ticks_per_step": 5}})
    assert str(config) == repr(config)
    for text in (str(config), config._repr_html_()):
        assert "hexapod.urdf: 6 legs, 18 joints" in text
        assert "0.1 s: 5 ticks of 0.02 s" in text
        assert "feetech" in text
