"""Ranks the servers of a contest within their categories."""

from mcpcaliper.analysis.ranking import Variances
from mcpcaliper.index.journal import Kind

VARIANCES = Kind("variances", Variances)
"""Pooled over the contest, under the empty key."""
