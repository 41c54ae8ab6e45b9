"""The five model families, and the registry that finds them by name."""
