from contextlib import closing

from robomdp.robots.hardware.link import Link


def test_a_trace_is_off_until_started_and_keeps_only_the_latest_transfers():
    with closing(Link("loop://", 115200, retry_s=1)) as link:
        link.ask(b"untraced", lambda data: data or None, patience_s=1)
        assert link.trace is None
        link.start_trace(max_transfers=3)
        for request in (b"one", b"two"):
            link.ask(request, lambda data: data or None, patience_s=1)
    times_s, directions, data = zip(*link.trace, strict=True)
    assert directions == ("received", "sent", "received")
    assert data == (b"one", b"two", b"two")
    assert list(times_s) == sorted(times_s)
