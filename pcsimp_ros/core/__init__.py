"""Arrays in, indices and a cluster tree out. Nothing here knows of ROS or of files."""
