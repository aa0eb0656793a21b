"""The one point-cloud type, its attributes, and the filters that act on it."""
