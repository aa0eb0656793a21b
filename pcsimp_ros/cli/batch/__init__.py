"""Runs a command on each recording of a folder, on this machine or on a Dask cluster."""
