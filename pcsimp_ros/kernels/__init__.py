"""The compiled loops over points, in the widest build that this CPU runs.

The builds are top-level modules because colcon tests from the source tree, which would shadow
one inside the package. `__init__.pyi` gives their types, and the headers say what each loop does.
"""

from typing import Any

import _pcsimp_kernels as build

if build.has_avx2():
    import _pcsimp_kernels_avx2 as build


def __getattr__(name: str) -> Any:
    # Once a name is among the globals, Python no longer calls this for it.
    globals()[name] = getattr(build, name)
    return globals()[name]
