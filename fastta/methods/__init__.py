"""The contract and the registry of methods, and a folder for each method."""
