"""Prints the tables of docs/settings.md."""

import itertools

from pcsimp_ros.settings import DEFAULTS, RULES

for group, names in itertools.groupby(RULES, lambda name: RULES[name].group):
    print(f"\n## {group.value}\n\n| Name | Default | Values | Meaning |\n|---|---|---|---|")
    for name in names:
        rule = RULES[name]
        default = str(DEFAULTS[name]).lower()
        shown = {"none": "not set", "": "empty", "()": "empty"}.get(default, default)
        print(f"| `{name}`{'' if rule.live else ' †'} | {shown} | {rule.allowed} | {rule.help} |")
