"""Why a stdio server did not start: find the fatal lines of its output, then name their cause."""

from mcpcaliper.probe.startup.diagnosis import Diagnosis, diagnose, diagnose_message

__all__ = ["Diagnosis", "diagnose", "diagnose_message"]
