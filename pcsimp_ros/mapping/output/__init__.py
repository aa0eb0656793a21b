"""The map as it is published and saved."""
