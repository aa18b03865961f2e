"""torch.distributed.checkpoint's async_save to local files, with cached plans and pinned staging
that it uses again."""

import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions

from bench.checkpoint.job import BaseContender, Job, Wait
from bench.checkpoint.states import Tensors


class KeptStager(DefaultStager):
    """PyTorch 2.11 closes a stager after each save, and then fails on the next."""

    def close(self) -> None:
        pass


class Contender(BaseContender):
    def __init__(self, job: Job):
        super().__init__(job)
        self.planner = dcp.DefaultSavePlanner(enable_plan_caching=True)
        self.stager = KeptStager(
            StagingOptions(
                use_pinned_memory=True,
                use_shared_memory=False,
                use_async_staging=False,
                use_non_blocking_copy=True,
            )
        )

    def save(self, step: int, tensors: Tensors) -> Wait:
        writer = dcp.FileSystemWriter(f"{self.job.url}/{step}", sync_files=False, thread_count=8)

        return dcp.async_save(
            {"model": tensors},
            storage_writer=writer,
            planner=self.planner,
            async_stager=self.stager,
        ).result

    def close(self) -> None:
        DefaultStager.close(self.stager)
