"""The page that `learn` leaves leads with one verdict."""

import re
from dataclasses import replace

import pytest

import robomdp
from robomdp.report import learning_page

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def found(walked):
    return robomdp.check(walked[0])


def page_of(walked, monkeypatch, found, **changes):
    folder, learned = walked
    monkeypatch.setattr(learning_page, "check", lambda _: found)
    return learning_page.write_learning_page(folder, replace(learned, **changes)).read_text("utf-8")


def lead_of(page):
    return re.search('<header class="(.*?)"><h2>(.*?)</h2><p>(.*?)</p>', page).groups()


def test_a_trial_that_agrees_is_not_followed_by_a_call_for_more_data(walked, found, monkeypatch):
    doubtful = replace(found, verdict="inconclusive", summary="Collect more data.")
    page = page_of(walked, monkeypatch, doubtful)
    assert lead_of(page)[:2] == ("qualified", "The policy walks about as predicted")
    shown, _, folded = page.partition("<details>")
    assert re.findall("<section><h2>(.*?)<", shown) == [
        "The gait",
        "The trial, compared with gaits that need no learning",
        "Learning curve",
        "The states that the policy uses",
    ]
    assert "Collect more data" not in shown
    assert "Collect more data" in folded
    assert "<section>" not in folded


def test_a_forecast_that_is_far_off_leads_the_page(walked, found, monkeypatch):
    trial = replace(walked[1].trial, predicted_return=9.0)
    verdict, title, text = lead_of(page_of(walked, monkeypatch, found, trial=trial))
    assert (verdict, title) == ("qualified", "The policy walks, but not as predicted")
    assert "forecast of 9.00" in text
