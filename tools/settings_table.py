"""Prints the tables of docs/settings.md."""

import itertools

from pcsimp_ros.settings import DEFAULTS, RULES

for group, names in itertools.groupby(RULES, lambda name: RULES[name].group):
    print(f"\n## {group.value}\n\n| Name and default | Meaning |\n|---|---|")
    for name in names:
        rule = RULES[name]
        default = str(DEFAULTS[name]).lower()
        shown = name if default in ("none", "", "()") else f"{name}={default}"
        choices = f" ({', '.join(rule.choices)})" if rule.choices else ""
        print(f"| `{shown}`{'' if rule.live else '†'}{choices} | {rule.help} |")
