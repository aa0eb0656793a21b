"""Maps of any size: the part far from the robot is paged out, and is saved as tiles."""
