"""rclpy has no public way to list the parameters that were given but never declared."""

from rclpy.node import Node


def undeclared_overrides(node: Node) -> list[str]:
    """Returns the names of those parameters."""
    return sorted(name for name in node._parameter_overrides if not node.has_parameter(name))
