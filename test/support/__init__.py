import importlib
import os

import pytest


def missing(why):
    """Skips, except in CI, where everything that can be installed must be there."""
    if os.environ.get("CI"):
        pytest.fail(why, pytrace=False)
    pytest.skip(why, allow_module_level=True)


def require(*modules):
    for module in modules:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError:
            missing(f"{module} is not installed")
