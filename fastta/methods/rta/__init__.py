"""RTA: evidence and its loss, and a cache ranked by uncertainty."""
