"""What the end-to-end tests stand on: real daemons, users and cgroups, and ways to wait."""

from .daemon import BUILD, ROOT, Daemon
from .waiting import Gate, alive, eventually

__all__ = ["BUILD", "ROOT", "Daemon", "Gate", "alive", "eventually"]
