"""Files, bags and maps for a Python program. The package exports these names."""
