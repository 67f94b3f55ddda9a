"""Opening whatever `estimate` is given, a log or a table, as a `Dataset`."""
