"""Turns a spike in the loss into the severity of an urgent evaluation."""

import collections
import math
import statistics
from collections.abc import Iterable
from typing import Any

from forefeed import arguments
from forefeed.errors import InvalidError

_HISTORY_MIN = 8

# Makes the median absolute deviation of normal noise its standard deviation.
_MAD_TO_DEVIATION = 1.4826

# Of the median. Without it, any rise after a flat history would be the worst spike.
_SPREAD_SHARE_MIN = 0.01

# In spreads above the median.
_HARMLESS = 4
_WORST = 20


def spike_severity(losses: Iterable[Any], window: int = 100) -> float:
    """How far the last loss stands out above the `window` before it, from 0 to 1.

    With the median and the median absolute deviation (MAD) of those that are finite:

        z = (last - median) / max(1.4826 * MAD, 0.01 * |median|)
        severity = (z - 4) / 16, kept within 0 and 1

    A last loss that is NaN or infinite gives 1, and a history of fewer than 8 gives 0.
    """
    window = arguments.whole_number("window", window, least=_HISTORY_MIN, most=2**31)

    try:
        values = [_number(loss) for loss in _newest(losses, window + 1)]
    except (TypeError, ValueError, IndexError, RuntimeError) as error:
        raise InvalidError(f"losses must be numbers, or tensors of one each: {error}") from None

    if values and not math.isfinite(values[-1]):
        return 1.0

    history = list(filter(math.isfinite, values[:-1]))

    if len(history) < _HISTORY_MIN:
        return 0.0

    median = statistics.median(history)
    deviation = statistics.median(abs(value - median) for value in history)
    spread = max(_MAD_TO_DEVIATION * deviation, _SPREAD_SHARE_MIN * abs(median))

    if spread == 0:
        return float(values[-1] > median)

    height = (values[-1] - median) / spread
    return min(max((height - _HARMLESS) / (_WORST - _HARMLESS), 0.0), 1.0)


def _newest(losses: Any, count: int) -> Iterable[Any]:
    if hasattr(losses, "tolist"):
        return list(losses[-count:].tolist())
    return losses[-count:] if isinstance(losses, list | tuple) else collections.deque(losses, count)


def _number(loss: Any) -> float:
    """PyTorch warns of `float` on a tensor that has a gradient."""
    return float(loss.item() if hasattr(loss, "item") else loss)
