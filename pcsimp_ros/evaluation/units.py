"""What pictures and pages call the unit of length."""

METRES, FILE_UNIT = "m", "file's unit"
