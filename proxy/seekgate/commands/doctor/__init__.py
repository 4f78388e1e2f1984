"""`seekgate doctor`: checks a live engine against what the proxy needs from it."""

from seekgate.commands.doctor.report import doctor

__all__ = ["doctor"]
