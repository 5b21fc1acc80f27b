"""Writing a user's file whole or not at all. The code is in `model`, where the checks' cache can reach it too."""

from mcpcaliper.model.atomic import replacing, write_atomically

__all__ = ["replacing", "write_atomically"]
