"""Turns a map into an occupancy grid for 2D navigation."""
