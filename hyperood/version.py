"""The version of hyperood."""

__version__ = "0.2.0"
