"""`python -m fastta`."""

import sys

from fastta.cli import main

if __name__ == "__main__":
    sys.exit(main())
