"""Frames on their way to being reduced: waiting for tf, merging, and the scan made of each."""
