"""The front end, which waits for poses, filters and de-skews, and the output of frames."""
