"""What a run says about its evaluations: where and when they are, and how pressing one is."""

import dataclasses
import json
import numbers
from collections.abc import Iterable
from typing import Any

from forefeed import _native, arguments
from forefeed.errors import InvalidError

_PRIORITY_MAX = 10


@dataclasses.dataclass(frozen=True)
class Urgency:
    """Places one copy among the others that wait for a link; docs/sites.md has the formula.

    `priority` is the job's, from 0 to 10, and `severity` that of an anomaly, from 0 to 1, as
    `spike_severity` gives it. `model_size` is by default the size of the copy.
    """

    priority: int = 5
    severity: float = 0.0
    model_size: arguments.Size | None = None

    def __post_init__(self) -> None:
        pack_urgency(self)


def pack_urgency(urgency: Any) -> tuple[int, float, int] | None:
    """In the form that the library takes."""
    if urgency is None:
        return None
    if not isinstance(urgency, Urgency):
        raise InvalidError(f"urgency must be a forefeed.Urgency, not {urgency!r}")

    severity: Any = urgency.severity
    size = urgency.model_size

    if not isinstance(severity, numbers.Real) or not 0 <= float(severity) <= 1:
        raise InvalidError(f"severity must be a number from 0 to 1, not {severity!r}")

    return (
        arguments.whole_number("priority", urgency.priority, most=_PRIORITY_MAX),
        float(severity),
        0 if size is None else arguments.size_bytes("model_size", size),
    )


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """Says that some steps of a run are evaluated at `site`: a node's address, or a store's URL.

    Those are the multiples of `every`, and `steps`. `tensors` are names or patterns, by default the
    weights. The site keeps the newest `keep` copies, each for `ttl`. The run's retention waits for
    a copy for at most `hold`. A node can `merge` each copy into whole tensors. To a store the
    trainer copies by itself, within `bandwidth` and with the AWS `profile`.
    """

    site: arguments.Url
    every: int | None = None
    steps: Iterable[int] | None = None
    tensors: str | Iterable[str] | None = None
    keep: int = 3
    ttl: str | float = "7d"
    hold: str | float = "1h"
    priority: int = 5
    merge: bool = False
    bandwidth: str | float | None = None
    profile: str | None = None

    def __post_init__(self) -> None:
        address, is_node = _native.parse_site(arguments.location("site", self.site))

        # An iterator can be read only once, and the working directory may change.
        object.__setattr__(self, "site", address.decode(errors="surrogateescape"))
        object.__setattr__(self, "steps", _listed("steps", self.steps))
        object.__setattr__(self, "tensors", _listed("tensors", self.tensors))

        _native.check_schedule(write_schedule(self))
        rate_of(self)

        if self.profile is not None and not (
            type(self.profile) is str and self.profile.isprintable()
        ):
            raise InvalidError(f"profile must be the name of an AWS profile, not {self.profile!r}")

        if is_node and (self.bandwidth is not None or self.profile is not None):
            raise InvalidError(
                "bandwidth and profile are for a site that is a store; a node has its own config"
            )
        if self.merge and not is_node:
            raise InvalidError("merge is for a site that is a node, since a store cannot compute")


def _listed(option: str, value: Any) -> tuple[Any, ...] | None:
    if value is None:
        return None

    listed = (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)

    if not listed:
        raise InvalidError(f"{option} is empty; leave it out instead")
    return listed


def write_schedule(evaluation: Evaluation) -> str:
    """As the JSON that the library checks."""
    schedule: dict[str, Any] = {
        "keep": arguments.whole_number("keep", evaluation.keep),
        "ttl": arguments.duration_ns("ttl", evaluation.ttl) / 1e9,
        "hold": arguments.duration_ns("hold", evaluation.hold) / 1e9,
        "priority": arguments.whole_number("priority", evaluation.priority),
        "merge": arguments.flag("merge", evaluation.merge),
        "tensors": list(evaluation.tensors or ()),
    }

    if not all(type(name) is str and name.isprintable() for name in schedule["tensors"]):
        raise InvalidError(f"tensors must be names or patterns, not {evaluation.tensors!r}")

    if evaluation.every is not None:
        schedule["every"] = arguments.whole_number("every", evaluation.every, least=1)
    if evaluation.steps is not None:
        schedule["steps"] = [arguments.whole_number("steps", step) for step in evaluation.steps]
    return json.dumps(schedule)


def rate_of(evaluation: Evaluation) -> int:
    """In bytes a second, or 0 for no cap."""
    rate = evaluation.bandwidth

    if isinstance(rate, str):
        rate = _native.parse_rate("bandwidth", rate)
    return 0 if rate is None else arguments.size_bytes("bandwidth", rate)
