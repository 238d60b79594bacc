"""The `tocsin` command: the only place that wires the parts together.

So that `--help` is instant, a command imports what it needs when it runs.
"""
