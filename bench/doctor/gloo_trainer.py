"""One rank of a real job: a small model, Gloo, Forefeed's loader, and a sleep for the accelerator.
The faults of computation and the hangs are injected here, where the recorder cannot see them."""

import itertools
import os
import random
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import forefeed as ff
import torch
import torch._dynamo  # Optimizers import it, which each forked rank would otherwise pay for.
import torch.distributed as dist
from forefeed.torch import Loader

from bench.doctor.gloo_cases import (
    BATCH,
    JITTER,
    METRICS_EVERY,
    MICRO_BATCHES,
    STEPS,
    WIDTH,
    Case,
)

FORWARD_SHARE = 1 / 3
COST_WARM_STEPS = 2
COST_CLOCKS = (time.perf_counter, time.process_time, time.thread_time)


@dataclass(frozen=True)
class Seat:
    """`announce` tells the benchmark that the hang begins, or what was measured."""

    case: Case
    rank: int
    folder: Path
    dataset_url: str
    announce: Callable[[object], None]


class Trainer:
    def __init__(self, seat: Seat):
        self.seat, self.case, self.rank = seat, seat.case, seat.rank
        self.stage = self.case.stage_of(self.rank)
        self.chance = random.Random(f"{self.case.seed} {self.rank}")
        self.step = 0

        self._join()
        self.model = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.Tanh())

        if self.case.stages == 1:
            self.model = torch.nn.parallel.DistributedDataParallel(self.model)

        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)
        self.batches = None

        if self.case.reads_data(self.rank):
            self.batches = itertools.chain.from_iterable(itertools.repeat(self._open_loader()))

    def train_step(self) -> None:
        if self._suffers("sleeps") or self._suffers("stopped"):
            self._hang()

        inputs, labels = self._next_batch()
        loss = (self._replicated if self.case.stages == 1 else self._pipelined)(inputs, labels)

        if self._suffers("skips"):
            self.seat.announce("hangs")
        elif self.step % METRICS_EVERY == 0:
            dist.all_reduce(loss, group=self.metrics_group)

        self.optimizer.step()
        self.optimizer.zero_grad()
        self.step += 1

    def _join(self) -> None:
        case, store = self.case, f"file://{self.seat.folder}/store"

        dist.init_process_group("gloo", store, rank=self.rank, world_size=case.world_size)
        torch.manual_seed(self.stage)
        self.metrics_group = dist.new_group(group_desc="metrics")

        if case.stages > 1:
            self.replica_group, _ = dist.new_subgroups(case.replicas, group_desc="data_parallel")

    def _open_loader(self) -> Loader:
        return Loader(
            ff.Dataset(self.seat.dataset_url),
            BATCH,
            {"npy": ff.npy(), "cls": ff.integer()},
            seed=self.case.seed,
            rank=self.rank % self.case.replicas,
            world_size=self.case.replicas,
            shuffle_window="1MB",
            lanes=8,
            threads=1,
            memory="16MB",
            cache_size=0,
        )

    def _next_batch(self) -> tuple[torch.Tensor, torch.Tensor]:
        """A stage in the middle gets its inputs from the one before."""
        if self.batches is None:
            return torch.empty(BATCH, WIDTH), torch.empty(BATCH)

        batch = next(self.batches)
        return batch["npy"].view(BATCH, -1, WIDTH).mean(dim=1), batch["cls"]

    def _replicated(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        loss = torch.nn.functional.cross_entropy(self.model(inputs), labels)

        self._accelerate(1)
        loss.backward()
        return loss.detach()

    def _pipelined(self, inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """All forward passes, then all backward ones, as in GPipe."""
        is_first, is_last = self.stage == 0, self.stage == self.case.stages - 1
        before, after = self.rank - self.case.replicas, self.rank + self.case.replicas
        share = 1 / (MICRO_BATCHES + self.case.stages - 1)
        passes = []

        for given, wanted in zip(*(t.chunk(MICRO_BATCHES) for t in (inputs, labels)), strict=True):
            given = given.clone()
            if not is_first:
                dist.recv(given, before)

            made = self.model(given.requires_grad_())
            self._accelerate(share * FORWARD_SHARE)

            if is_last:
                made = torch.nn.functional.cross_entropy(made, wanted)
            else:
                dist.send(made.detach(), after)
            passes.append((given, made))

        for given, made in passes:
            gradient = torch.ones_like(made)
            if not is_last:
                dist.recv(gradient, after)

            made.backward(gradient)
            self._accelerate(share * (1 - FORWARD_SHARE))

            if not is_first:
                dist.send(given.grad, before)

        self._average_gradients()
        return made.detach().mean()

    def _average_gradients(self) -> None:
        gradients = [parameter.grad for parameter in self.model.parameters()]
        flat = torch.cat([gradient.flatten() for gradient in gradients])

        dist.all_reduce(flat, group=self.replica_group)

        for gradient, total in zip(
            gradients, flat.split([g.numel() for g in gradients]), strict=True
        ):
            gradient.copy_(total.view_as(gradient) / self.case.replicas)

    def _accelerate(self, share_of_step: float) -> None:
        is_slow = self.case.kind == "compute" and self._suffers(self.case.fault)
        stretch = self.chance.gauss(1, JITTER) * (self.case.factor if is_slow else 1)

        time.sleep(self.case.sleep_seconds * share_of_step * stretch)

    def _suffers(self, fault: str) -> bool:
        case = self.case
        return (case.fault, case.rank) == (fault, self.rank) and self.step in case.faulty_steps

    def _hang(self) -> None:
        self.seat.announce("hangs")

        if self.case.fault == "stopped":
            os.kill(os.getpid(), signal.SIGSTOP)
        signal.pause()


def train(seat: Seat) -> None:
    with ff.record(seat.folder / "trace"):
        trainer = Trainer(seat)

        for _ in range(STEPS):
            trainer.train_step()

    dist.barrier()


def time_steps(trainer: Trainer, steps: int, seed: str) -> tuple[float, ...]:
    """A step's mean seconds by each of COST_CLOCKS. One seed gives the same sleeps and metrics."""
    trainer.chance.seed(seed)
    trainer.step = 0

    for _ in range(COST_WARM_STEPS):
        trainer.train_step()

    began = [clock() for clock in COST_CLOCKS]

    for _ in range(steps):
        trainer.train_step()

    return tuple((clock() - then) / steps for clock, then in zip(COST_CLOCKS, began, strict=True))


def time_recorder(seat: Seat, pairs: int, steps: int) -> None:
    """Stretches without and with the recorder take turns, and so does which of them is first."""
    trainer = Trainer(seat)
    times = {False: [], True: []}

    for pair in range(pairs):
        for is_recorded in (False, True) if pair % 2 else (True, False):
            recorder = ff.record(seat.folder / "trace") if is_recorded else None
            times[is_recorded].append(time_steps(trainer, steps, f"{pair} {seat.rank}"))

            if recorder is not None:
                recorder.close()

    seat.announce(times)
    dist.barrier()
