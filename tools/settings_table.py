"""Prints the tables of docs/settings.md."""

import itertools

from pcsimp_ros.settings import DEFAULTS, RULES

TITLES = {
    "count": "How many points",
    "method": "Method",
    "hu": "Features and rings (Hu et al.)",
    "zhang": "Clustering (Zhang et al.)",
    "output": "Messages",
    "map": "Map",
    "file": "Files",
    "node": "Node",
}

for group, names in itertools.groupby(RULES, lambda name: RULES[name].group):
    print(f"\n## {TITLES[group]}\n\n| Name | Default | Values | Meaning |\n|---|---|---|---|")
    for name in names:
        rule, default = RULES[name], str(DEFAULTS[name]).lower()
        shown = {"none": "not set", "": "empty"}.get(default, default)
        print(f"| `{name}`{'' if rule.live else ' †'} | {shown} | {rule.allowed} | {rule.help} |")
