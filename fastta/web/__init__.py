"""What fastta serves over HTTP, and the guard and the server that it all shares."""
