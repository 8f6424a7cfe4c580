"""The file format and its migrations, and what every stateful thing shares."""
