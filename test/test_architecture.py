import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import pcsimp_ros
from pcsimp_ros.settings import RULES

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"arrays", "errors", "process", "__version__"},
    {"extras", "setting_rules"},
    {"settings", "kernels"},
    {"core"},
    {"cloud"},
    {"codec"},
    {"io", "poses"},
    {"pipeline"},
    {"frames"},
    {"mapping"},
    {"grid"},
    {"replay", "evaluation", "streaming"},
    {"library"},
    {"ros", "__init__"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_go_one_way_and_only_ros_imports_rclpy():
    for path in (ROOT / "pcsimp_ros").rglob("*.py"):
        part = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for name in imports(path):
            top, second, *_ = f"{name}.".split(".")
            assert top != "rclpy" or part == "ros", path
            if top == "pcsimp_ros":
                assert second == part or LEVEL[second] < LEVEL[part], f"{path} imports {name}"


@pytest.mark.parametrize(
    "code", ["from pcsimp_ros import *", "import pcsimp_ros.mapping.output.saving"]
)
def test_the_library_loads_no_ros_or_extras_and_leaves_the_environment_alone(code):
    code = f"""
import os, sys
before = dict(os.environ)
{code}
assert dict(os.environ) == before
print(*sys.modules.keys() & {{"rclpy", "rosbags", "sklearn", "laspy", "matplotlib"}})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_documented_settings_are_the_real_ones():
    table = subprocess.check_output([sys.executable, ROOT / "tools/settings_table.py"], text=True)
    assert table in (ROOT / "docs/settings.md").read_text()


@pytest.mark.parametrize("preset", sorted((ROOT / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_presets_name_only_real_settings(preset):
    names = re.findall(r"^    (\w+):", preset.read_text(), re.MULTILINE)
    assert names
    assert set(names) <= RULES.keys()


def test_the_version_is_the_same_everywhere():
    assert f'version="{pcsimp_ros.__version__}"' in (ROOT / "setup.py").read_text()
    assert f"<version>{pcsimp_ros.__version__}</version>" in (ROOT / "package.xml").read_text()
    assert f"## {pcsimp_ros.__version__}" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.parametrize("command", ["check", "map"])
def test_commands_leave_the_slow_loading_of_scipy_to_the_work_that_needs_it(command):
    code = f"import sys, pcsimp_ros.cli.{command}; assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_two_headers_define_a_type_of_one_name():
    """C++ would link the two types' inline functions as one, without a word."""
    names = Counter(
        name
        for header in (ROOT / "pcsimp_ros/kernels").rglob("*.hpp")
        for name in set(re.findall(r"^(?:class|struct) (\w+) [{:]", header.read_text(), re.M))
    )
    assert "PointTree" in names
    assert [name for name, count in names.items() if count > 1] == []
