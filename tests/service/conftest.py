import pytest

from robomdp.service.client.control_calls import DirectCall


@pytest.fixture(params=["direct", "threaded"])
def each_kind_of_call(request, monkeypatch):
    """The client falls back to threads if gRPC's core rejects its arguments."""
    if request.param == "threaded":
        monkeypatch.setattr(DirectCall, "__init__", lambda self: None)
