"""One bounded map from a stream of frames and poses. Time is always passed in."""
