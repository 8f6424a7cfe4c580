"""The parts of `fastta.Collection`. Its mathematics is in `fastta.reference.joint`."""
