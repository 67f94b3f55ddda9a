"""The page that shows a robot: from a log, from a server, or from a running command."""
