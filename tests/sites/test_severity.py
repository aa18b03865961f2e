"""From recent losses to a severity."""

import collections
import math
import random

import forefeed as ff
import numpy as np
import pytest
import torch

# The median is 2 and the MAD 0.1.
NOISY = [1.9, 2.0, 2.1] * 10
SPREAD = 0.14826


@pytest.mark.parametrize(
    ("height", "severity"), [(-30, 0), (0, 0), (4, 0), (8, 0.25), (12, 0.5), (20, 1), (1e9, 1)]
)
def test_it_follows_the_formula(height, severity):
    assert ff.spike_severity([*NOISY, 2 + height * SPREAD]) == pytest.approx(severity, abs=1e-9)


def test_a_healthy_run_has_none():
    generator = random.Random(0)
    losses = [10 / math.sqrt(step) + generator.uniform(0, 0.1) for step in range(1, 1000)]

    assert {ff.spike_severity(losses[:end]) for end in range(len(losses))} == {0}


def test_earlier_spikes_do_not_hide_the_next():
    assert ff.spike_severity([*NOISY, 50, math.nan, 80, math.inf, *NOISY, 9]) == 1


@pytest.mark.parametrize("last", [math.nan, math.inf, -math.inf])
def test_a_loss_that_is_no_number_is_the_worst(last):
    assert ff.spike_severity([last]) == ff.spike_severity([*NOISY, last]) == 1


def test_a_short_or_flat_history():
    assert ff.spike_severity([1] * 7 + [100]) == 0
    assert ff.spike_severity([1] * 8 + [100]) == 1
    assert ff.spike_severity([1] * 8 + [1.001]) == 0
    assert ff.spike_severity([0] * 9) == 0


def test_only_the_window_counts():
    losses = [9] * 100 + NOISY + [9]

    assert (ff.spike_severity(losses), ff.spike_severity(losses, window=30)) == (0, 1)


def test_it_takes_tensors_arrays_and_any_sequence():
    losses = [*NOISY, 2 + 12 * SPREAD]
    live = [torch.tensor(loss, requires_grad=True) for loss in losses]

    for form in (
        torch.stack(live),
        live,
        np.array(losses),
        collections.deque(losses),
        iter(losses),
    ):
        assert ff.spike_severity(form) == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize("losses", [2.0, ["high"], [None], torch.ones(9, 2), torch.tensor(2.0)])
def test_anything_else_is_refused(losses):
    with pytest.raises(ff.InvalidError, match="losses must be"):
        ff.spike_severity(losses)
