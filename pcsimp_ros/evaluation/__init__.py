"""Measuring and showing results: errors, peer methods, pictures and a simulated LiDAR."""
