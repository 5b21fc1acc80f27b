"""Starting a confined command before the rest of the program has loaded, as `wire.launch` does for a plain one."""

from mcpcaliper.sandbox import layout
from mcpcaliper.sandbox.availability import find_bwrap, restriction
from mcpcaliper.sandbox.lending import Loan
from mcpcaliper.wire.launch import give_head_start

DEFAULT_LIMITS = (2048 << 20, 256, 2048 << 20)
"""Those of `Limits`, which is slow to load."""


def give_confined_head_start(command: tuple[str, ...], env: dict[str, str]) -> None:
    """With nothing granted. `Bubblewrap.confine` picks it up when it comes to the same plan."""
    if not (bwrap := find_bwrap()) or restriction():
        return
    try:
        loan = Loan(command, env, None)
        if not loan.found:
            return
        mounts = [(path, False) for path in loan.paths]
        plan = layout.plan(
            bwrap, DEFAULT_LIMITS, loan.command, loan.env, cwd=loan.cwd, mounts=mounts, hidden=loan.hidden
        )
        handover = layout.Handover(plan)
    except OSError:
        return  # it will be met again where it can be reported
    layout.started_early.append(handover)

    def be_the_warden() -> None:
        from mcpcaliper.sandbox import warden

        warden.main(*handover.files)

    give_head_start(handover.command, handover.env, instead=be_the_warden)
