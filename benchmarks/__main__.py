import argparse
import platform
import re
from importlib import import_module
from pathlib import Path

from pcsimp_ros.settings import cores

NAMES = (
    "accuracy speed grids scaling registration ablation node bags formats maps true_map map_load "
    "commands map_time map_cpu compression frame_coding map_sizes link chain odometry fleet "
    "sites localising hu zhang soak"
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="+", choices=NAMES.split())
    names = parser.parse_args().names
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else platform.machine()}, {cores()} cores")
    for name in names:
        print(f"\n## {name}", flush=True)
        import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    main()
