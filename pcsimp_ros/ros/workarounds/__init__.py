"""Code that exists only because of a fault upstream. Each module can go when its fault is mended.

- `sampled_clock`: rclpy wakes Python for every tick of /clock (ros2/rclpy issue 1378).
- `reader`: rclpy's executor spends about a millisecond on each message, and Cyclone DDS gives
  it half-read ones.
- `blocking_publish`: rclpy holds the interpreter lock while a full publisher blocks.
- `overrides`: rclpy keeps to itself which parameters were given but never declared.
- `transitions`: rclpy does not reply to a transition that it refuses.
"""
