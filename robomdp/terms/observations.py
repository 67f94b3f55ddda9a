"""What the state holds."""

from dataclasses import dataclass

from robomdp.channels import Channel


@dataclass(frozen=True)
class Entry:
    """One number of the state."""

    name: str
    unit: str
    low: float
    high: float
    source: str  # measured, commanded or estimated


@dataclass(frozen=True)
class ObservationTerm:
    """The value of a channel at the step's end. Without the channel it is left out."""

    channel: str

    def entries(self, channel: Channel) -> list[Entry]:
        return [
            Entry(name, channel.unit, low, high, channel.source)
            for name, (low, high) in zip(channel.components, channel.bounds, strict=True)
        ]


OBSERVATION_TERMS = [
    ObservationTerm("angles"),
    ObservationTerm("velocities"),
    ObservationTerm("contacts"),
    ObservationTerm("tilt"),
    ObservationTerm("contact_share"),
    ObservationTerm("travel_ratio"),
    ObservationTerm("sag"),
    ObservationTerm("error_report"),
]
