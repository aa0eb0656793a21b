"""Messages, bags and files, to and from arrays."""
