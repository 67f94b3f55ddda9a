"""Parsing one text cell as a number or a time, in the spellings that people use."""

import re
from datetime import UTC, datetime

_DATE_OR_TIME = re.compile(r"\d[:/.-]\d|\d{4}")
_MINUTES_AND_SECONDS = re.compile(r"\d\d:\d\d[.,]\d+")  # as Excel saves a time with a fraction
_EPOCH = datetime(1970, 1, 1)


def parse_number(text: str) -> int | float | None:
    """None if it is not a number. True and false are 1 and 0."""
    word = text.lower()
    if word in ("true", "false"):
        return int(word == "true")
    text = text.replace("−", "-")
    if "_" in text:  # Python would read 1_000 as a number
        return None
    try:
        number = float(text)
    except ValueError:
        return None
    is_int64 = text.lstrip("+-").isdecimal() and abs(number) < 2.0**63
    return int(text) if is_int64 else number


def parse_seconds(text: str) -> float | None:
    """A number as it is, or a date or a time of day in seconds. None for anything else."""
    number = parse_number(text)
    if number is not None:
        return number
    text = f"00:{text}" if _MINUTES_AND_SECONDS.fullmatch(text) else text
    is_time_of_day = text[2:3] == ":"
    moment: datetime | None
    try:
        moment = datetime.fromisoformat(f"1970-01-01 {text}" if is_time_of_day else text)
    except ValueError:
        moment = _parse_date(text) if _DATE_OR_TIME.search(text) else None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


def _parse_date(text: str) -> datetime | None:
    """None where day and month could be swapped. With dots, the day always comes first."""
    from dateutil.parser import parse

    if text[:4].isdigit():  # the year comes first
        day_first_options = [False]
    elif "." in text[:3]:
        day_first_options = [True]
    else:
        day_first_options = [False, True]
    text = re.sub(r"(GMT|UTC)(?=[+-])", "", text)  # dateutil would read GMT+2 as two hours behind
    try:
        moments = {
            parse(text, default=_EPOCH, tzinfos=_zone, dayfirst=day_first)
            for day_first in day_first_options
        }
    except (ValueError, OverflowError):
        return None
    return moments.pop() if len(moments) == 1 else None


def _zone(name: str | None, offset_s: int | None) -> int | None:
    """Only an offset counts. A name such as CST stands for several zones."""
    return offset_s
