"""What trials would each take seconds to import."""

import forefeed.torch  # noqa: F401
import torch.distributed.checkpoint  # noqa: F401
import torchvision  # noqa: F401
