"""What a round has asked of models, and the caps on that."""

from dataclasses import dataclass

from mcpcaliper.index.config import Caps, ModelSetting
from mcpcaliper.index.journal import Kind
from mcpcaliper.index.stage import Work
from mcpcaliper.model.errors import InputError, UnfinishedError


class CapReachedError(UnfinishedError):
    """The next request could take the round past one of its caps, and was not sent."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    calls: int = 0
    tokens: int = 0
    spend: float = 0.0

    def plus(self, other: "Usage", times: int = 1) -> "Usage":
        return Usage(
            calls=self.calls + times * other.calls,
            tokens=self.tokens + times * other.tokens,
            spend=round(self.spend + times * other.spend, 12),
        )


USAGE = Kind("usage", Usage)
"""One, under the empty key. A request is in it at its estimate from before it is sent until its reply is stored."""


def used(work: Work) -> Usage:
    return USAGE.get(work.store, work.round.id, "") or Usage()


def charge(work: Work, usage: Usage) -> None:
    USAGE.put(work.store, work.round.id, "", used(work).plus(usage))


def cost(setting: ModelSetting, read: int, written: int) -> Usage:
    spend = (read * (setting.input_price or 0) + written * (setting.output_price or 0)) / 1e6
    return Usage(calls=1, tokens=read + written, spend=spend)


def check_prices(caps: Caps, setting: ModelSetting) -> None:
    if caps.spend is not None and None in (setting.input_price, setting.output_price):
        raise InputError(f"caps.spend needs input_price and output_price for {setting.choice}. Give 0 if it is free.")


def objection(work: Work, request: Usage) -> CapReachedError | None:
    caps, so_far = work.config.caps, used(work)
    for name, cap, spent, more in (
        ("model_calls", caps.model_calls, so_far.calls, request.calls),
        ("tokens", caps.tokens, so_far.tokens, request.tokens),
        ("spend", caps.spend, so_far.spend, request.spend),
    ):
        if cap is not None and spent + more > cap:
            return CapReachedError(
                f"Stopped at caps.{name} = {amount(cap)}: this round has used {amount(spent)}, and the next request"
                f" may take {amount(more)}. Raise the cap and run again; no answered request is repeated."
            )
    return None


def amount(number: float) -> str:
    return f"{number:,.6f}".rstrip("0").rstrip(".")
