"""Runs at the start of each Python that a test starts. Importing PyTorch makes a million objects,
and a third of its time would go to collections that free none of them."""

import gc
import sys


class TorchWatcher:
    @staticmethod
    def find_spec(name, *_):
        if name == "torch":
            gc.set_threshold(200_000)


sys.meta_path.insert(0, TorchWatcher)
