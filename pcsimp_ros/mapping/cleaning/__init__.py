"""Finds the points that are no longer there."""
