"""The .pcsimp format, which docs/format.md specifies. `api.py` has the way in."""
