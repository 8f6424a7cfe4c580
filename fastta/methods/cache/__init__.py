"""What ROSE, RTA, TDA and the Gaussian method share: a table of slots, and its life cycle."""
