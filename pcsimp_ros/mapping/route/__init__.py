"""Where the robot was, and how registration and SLAM correct that."""
