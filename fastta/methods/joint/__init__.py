"""The joint method, behind `fastta label` and `fastta.Collection`: a whole set at once."""
