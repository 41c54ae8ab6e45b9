"""Fast models for data in which people judge people."""

import lazy_loader

# The names in __init__.pyi are imported on first use, because pandas and SciPy take a second.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
