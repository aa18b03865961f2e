"""Forefeed keeps GPUs from waiting on storage. Start with `pack`, `Dataset` and `Loader`."""

from forefeed import _native
from forefeed.array import Array, get_include
from forefeed.dataset import Dataset, pack
from forefeed.errors import (
    ArchivedError,
    BadSampleError,
    ChangedError,
    CorruptError,
    DeniedError,
    Error,
    ExistsError,
    ForefeedWarning,
    InvalidError,
    NotFoundError,
    UnavailableError,
    UnsupportedError,
)
from forefeed.evaluation import Evaluation, Urgency
from forefeed.fields import Field, audio, image, integer, json, npy, raw, text, video
from forefeed.hints import Hint, hint
from forefeed.loader import Loader, fit_costs
from forefeed.mix import Mix
from forefeed.recording.recorder import Recorder, record
from forefeed.sequences import Bytes, Jsons, Texts
from forefeed.severity import spike_severity
from forefeed.tokens import Tokens
from forefeed.watching import NewCheckpoint, watch_checkpoints

__version__: str = _native.version

__all__ = [
    "ArchivedError",
    "Array",
    "BadSampleError",
    "Bytes",
    "ChangedError",
    "CorruptError",
    "Dataset",
    "DeniedError",
    "Error",
    "Evaluation",
    "ExistsError",
    "Field",
    "ForefeedWarning",
    "Hint",
    "InvalidError",
    "Jsons",
    "Loader",
    "Mix",
    "NewCheckpoint",
    "NotFoundError",
    "Recorder",
    "Texts",
    "Tokens",
    "UnavailableError",
    "UnsupportedError",
    "Urgency",
    "audio",
    "fit_costs",
    "get_include",
    "hint",
    "image",
    "integer",
    "json",
    "npy",
    "pack",
    "raw",
    "record",
    "spike_severity",
    "text",
    "video",
    "watch_checkpoints",
]
