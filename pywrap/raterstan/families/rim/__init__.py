"""The Rasch ipsative model (Wang, Qiu, Chen, Ro and Jin, 2017)."""

from raterstan.families.rim.model import RIM

__all__ = ["RIM"]
