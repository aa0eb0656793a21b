"""The points that the map is chosen from."""
