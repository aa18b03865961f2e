"""The LSTM-VAE that takes the noise out of a window. src/model/vae.c evaluates the same network."""

import math

import torch
from torch import Tensor, nn

HIDDEN = 4
LATENT = 8

# The network sees windows divided by this. They come in units of their noise, within twice this.
SCALE = 8.0

STEPS = 300
BATCH = 128
LEARNING_RATE = 0.05
GRADIENT_MAX = 10.0
MEAN_DECAY = 0.9
SQUARE_DECAY = 0.999
DIGITS = 6


class Vae(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        self.encoder = nn.LSTM(1, HIDDEN, batch_first=True)
        self.latent = nn.Linear(HIDDEN, LATENT)
        self.log_variance = nn.Linear(HIDDEN, LATENT)
        self.decoder = nn.LSTM(LATENT, HIDDEN, batch_first=True)
        self.output = nn.Linear(HIDDEN, 1)

    def encode(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log variance of each window's latent distribution."""
        hidden = self.encoder(windows[..., None] / SCALE)[0][:, -1]

        return self.latent(hidden), self.log_variance(hidden)

    def decode(self, latents: Tensor, length: int) -> Tensor:
        hidden = self.decoder(latents[:, None].expand(-1, length, -1))[0]
        decoded: Tensor = self.output(hidden)[..., 0] * SCALE

        return decoded

    def denoise(self, windows: Tensor) -> Tensor:
        return self.decode(self.encode(windows)[0], windows.shape[1])

    def loss(self, windows: Tensor) -> Tensor:
        """The error is Huber's, since real noise has spikes that are not worth reproducing."""
        means, log_variances = self.encode(windows)
        latents = means + torch.randn_like(means) * (log_variances / 2).exp()
        decoded = self.decode(latents, windows.shape[1])

        error = nn.functional.huber_loss(decoded, windows, reduction="sum")
        divergence = (means**2 + log_variances.exp() - 1 - log_variances).sum() / 2

        return (error + divergence) / len(windows)

    def weights(self) -> dict[str, list[float]]:
        """As the model file has them."""
        state = self.state_dict()
        tensors = {}

        for name in ("encoder", "decoder"):
            tensors[f"{name}_input"] = state[f"{name}.weight_ih_l0"]
            tensors[f"{name}_hidden"] = state[f"{name}.weight_hh_l0"]
            tensors[f"{name}_bias"] = state[f"{name}.bias_ih_l0"] + state[f"{name}.bias_hh_l0"]

        for name in ("latent", "output"):
            tensors[f"{name}_weight"] = state[f"{name}.weight"]
            tensors[f"{name}_bias"] = state[f"{name}.bias"]

        return {
            name: [round(value, DIGITS) for value in tensor.flatten().tolist()]
            for name, tensor in tensors.items()
        }


class Adam:
    """With a rate that falls along a cosine. torch.optim takes longer to start than a fit."""

    def __init__(self, size: int):
        self.means = torch.zeros(size)
        self.squares = torch.zeros(size)

    def move(self, gradient: Tensor, step: int) -> Tensor:
        """What to add to the weights. Steps count from 1."""
        gradient = gradient * (GRADIENT_MAX / gradient.square().sum().sqrt()).clamp(max=1)
        self.means.lerp_(gradient, 1 - MEAN_DECAY)
        self.squares.lerp_(gradient.square(), 1 - SQUARE_DECAY)

        means = self.means / (1 - math.pow(MEAN_DECAY, step))
        squares = self.squares / (1 - math.pow(SQUARE_DECAY, step))
        rate = LEARNING_RATE * (1 + math.cos(math.pi * step / STEPS)) / 2

        return -rate * means / (squares.sqrt() + 1e-8)


def fit(examples: list[list[float]], seed: int) -> Vae:
    """Half of each batch is moved up or down as a whole. A VAE that had seen only healthy windows
    would take a fault for noise too, and remove it."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)

    windows = torch.tensor(examples)
    vae = Vae()
    parameters = list(vae.parameters())
    weights = nn.utils.parameters_to_vector(parameters).detach()
    adam = Adam(len(weights))

    for step in range(1, STEPS + 1):
        batch = windows[torch.randint(len(windows), (BATCH,))]
        batch[::2] += SCALE * torch.randn(BATCH // 2, 1)

        gradients = torch.autograd.grad(vae.loss(batch.clamp(-2 * SCALE, 2 * SCALE)), parameters)
        weights += adam.move(torch.cat([gradient.flatten() for gradient in gradients]), step)
        nn.utils.vector_to_parameters(weights, parameters)

    return vae
