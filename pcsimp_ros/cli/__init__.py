"""The `pcsimp` command. Each module is one subcommand, with `configure` and `run`."""
