"""Tells from the optimizers' steps where a training step ends."""


class StepFinder:
    """A step ends whenever the leader has stepped. That is the first optimizer, until another
    steps twice without it. Accumulating gradients steps none, and so stays within one step."""

    def __init__(self) -> None:
        self._leader: int | None = None
        self._others: set[int] = set()
        self._is_innermost = False

    def optimizer_begins(self) -> None:
        self._is_innermost = True

    def optimizer_ends(self, optimizer: int) -> bool:
        """Whether the step ends too. An optimizer that wraps another, or its own base class's
        `step`, ends after that one with no beginning between, and does not count again."""
        was_innermost, self._is_innermost = self._is_innermost, False

        if not was_innermost:
            return False

        if self._leader not in (None, optimizer) and optimizer not in self._others:
            self._others.add(optimizer)
            return False

        self._leader = optimizer
        self._others.clear()
        return True
