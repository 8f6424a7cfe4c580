"""TDA: a positive and a negative cache."""
