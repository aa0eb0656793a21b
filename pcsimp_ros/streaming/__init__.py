"""Frames and the map over a poor link. Time is passed in, and nothing here needs ROS."""
