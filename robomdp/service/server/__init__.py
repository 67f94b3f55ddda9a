"""The server side: the calls, and the sharing of robots, memory and disk between clients."""
