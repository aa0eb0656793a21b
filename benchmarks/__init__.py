"""Benchmarks: `python -m benchmarks NAME...` prints the tables that docs/ quotes."""
