"""The Gaussian method, the default for streams: a linear head that is refitted as images come."""
