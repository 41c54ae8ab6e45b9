"""The public base classes `Model` and `Fit`, and `compare`."""
