"""The interfaces and value types that all model families share."""
