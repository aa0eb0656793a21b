"""The settings as ROS parameters. ROS has no empty value, so 0 stands for a number not set."""

from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from pcsimp_ros.errors import SettingError
from pcsimp_ros.ros.workarounds.overrides import undeclared_overrides
from pcsimp_ros.setting_rules import Rule
from pcsimp_ros.settings import DEFAULTS, RULES, Settings, unknown_setting


def _describe(rule: Rule) -> Any:
    text = f"The value is {rule.allowed}."
    if rule.optional:
        text += " A value of 0 means that it is not set."
    if not rule.live:
        text += " It can change only while the node is unconfigured."
    # Dynamic typing lets 1 stand for 1.0. Types are checked with the rest of the value.
    descriptor = ParameterDescriptor(
        description=rule.help, additional_constraints=text, dynamic_typing=True
    )
    low = 0 if rule.optional else rule.low
    if rule.kind is int:
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=rule.high, step=1)]
    elif rule.kind is float:
        span = FloatingPointRange(from_value=float(low), to_value=float(rule.high))
        descriptor.floating_point_range = [span]
    return descriptor


def _from_ros(name: str, value: Any) -> Any:
    if value is None:
        raise SettingError(f"{name} must be {RULES[name].allowed}")
    unset = RULES[name].optional and value == 0 and value is not False
    return None if unset else RULES[name].check(name, value)


class Parameters:
    """Keeps `settings` equal to the node's parameters. Readers take it once a frame."""

    def __init__(self, node: Node) -> None:
        self.settings = Settings()
        self.configured = False
        self.problems: dict[str, str] = {}
        """Bad values given at the start, by name. They stop the node from configuring."""
        given = {}
        for name, rule in RULES.items():
            default = rule.kind(0) if DEFAULTS[name] is None else DEFAULTS[name]
            default = "" if rule.kind is tuple else default  # An empty list has no type in ROS.
            # Declared without its range first, or a bad value would raise instead of be reported.
            loose = ParameterDescriptor(dynamic_typing=True)
            try:
                given[name] = _from_ros(name, node.declare_parameter(name, default, loose).value)
                self.settings = Settings(**given)
            except SettingError as error:
                self.problems[name] = str(error)
                given.pop(name, None)
                node.set_parameters([Parameter(name, value=default)])
            node.set_descriptor(name, _describe(rule))
        for name in undeclared_overrides(node):
            if not name.startswith("qos_overrides."):
                node.get_logger().warning(f"{name} is ignored: {unknown_setting(name)}")
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: Sequence[Any]) -> Any:
        try:
            changes = {p.name: _from_ros(p.name, p.value) for p in parameters if p.name in RULES}
            for name, value in changes.items():
                if (
                    self.configured
                    and not RULES[name].live
                    and value != getattr(self.settings, name)
                ):
                    raise SettingError(f"{name} can change only while the node is unconfigured")
            self.settings = self.settings.changed(**changes)
        except SettingError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.problems = {n: text for n, text in self.problems.items() if n not in changes}
        return SetParametersResult(successful=True)
