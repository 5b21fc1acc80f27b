"""The first stage of a survey: every server that a source gives, or that was listed before."""

from mcpcaliper.index.collect.gathering import plan, run
from mcpcaliper.index.stage import Stage

STAGE = Stage(plan, run)
