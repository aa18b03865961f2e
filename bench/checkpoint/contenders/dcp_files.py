"""torch.distributed.checkpoint's async_save to local files, with cached plans and pinned staging
that it uses again."""

import torch.distributed.checkpoint as dcp

from bench.checkpoint.job import BaseContender, Job, Wait
from bench.checkpoint.states import Tensors


class Contender(BaseContender):
    """The writer does the staging, since PyTorch 2.11's DefaultStager fails on a second save."""

    def __init__(self, job: Job):
        super().__init__(job)
        self.planner = dcp.DefaultSavePlanner(enable_plan_caching=True)
        self.writer = dcp.FileSystemWriter(
            job.url, sync_files=False, thread_count=8, cache_staged_state_dict=True
        )

    def save(self, step: int, tensors: Tensors) -> Wait:
        return dcp.async_save(
            {"model": tensors},
            checkpoint_id=f"{self.job.url}/{step}",
            storage_writer=self.writer,
            planner=self.planner,
        ).result
