"""The client side: `Client`, and the world whose robots are behind a server."""
