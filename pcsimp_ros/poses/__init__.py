"""Where the sensor was: the tf tree, its history, and the choice of a fixed frame."""
