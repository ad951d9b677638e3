"""Generators of labelled rows, with one interface: `prepare`, a `Trainer`'s `fit`, `sample`."""

import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional

from harlab.data.batches import Batches
from harlab.errors import HarlabError
from harlab.models import checkpoint
from harlab.progress import with_progress
from harlab.training.synthetic.networks import AttentionAutoencoder, Residual, leaky

_ROWS_AT_ONCE = 4096


class Generator(LightningModule):
    """Rows are standardised inside, and a sample stays within the range of its column."""

    NAME: ClassVar[str]
    EPOCHS: ClassVar[int]
    BATCH: ClassVar[int] = 500
    BY_CLASS: ClassVar[bool] = True
    """Each class has its own mean and deviation, so a rare one is not drawn towards the rest."""

    rows: Tensor
    labels: Tensor

    def __init__(self, columns: Sequence[str], classes: Sequence[str]) -> None:
        super().__init__()
        self.columns, self.classes = list(columns), list(classes)
        self.save_hyperparameters({"columns": self.columns, "classes": self.classes})
        self.automatic_optimization = False
        self.statistics = torch.zeros(4, len(classes), len(columns), dtype=torch.float64)
        """Mean, deviation, minimum and maximum, each `[class, column]`."""
        # In the state dict, but no buffer: it stays on the CPU, as Apple's MPS has no float64.
        self.register_state_dict_post_hook(_save_statistics)
        self.register_load_state_dict_pre_hook(_load_statistics)

    def prepare(self, rows: np.ndarray, labels: np.ndarray) -> None:
        """`labels` index `classes`."""
        x = torch.from_numpy(rows).double()
        for label in np.unique(labels):
            members = x[labels == label] if self.BY_CLASS else x
            mean, deviation = members.mean(0), members.std(0, correction=0).clamp(min=1e-9)
            self.statistics[:, label] = torch.stack([mean, deviation, x.amin(0), x.amax(0)])
        mean, deviation = self.statistics[:2, labels]
        self.register_buffer("rows", ((x - mean) / deviation).float(), persistent=False)
        self.register_buffer("labels", torch.from_numpy(labels).long(), persistent=False)

    def _sampling_weights(self) -> Tensor:
        return torch.ones(len(self.labels))

    def train_dataloader(self) -> Batches:
        """Batches of row indices; the rows themselves stay on the device."""
        steps = math.ceil(len(self.labels) / self.BATCH)
        cumulative = self._sampling_weights().cpu().double().cumsum(0)

        def epoch() -> Iterator[Any]:
            draws = torch.rand(steps, self.BATCH, dtype=torch.float64) * cumulative[-1]
            yield from torch.searchsorted(cumulative, draws).to(self.device)

        return Batches(steps, epoch)

    def _step(self, loss: Tensor, critic: bool = False) -> None:
        optimisers: Any = self.optimizers()
        optimiser = optimisers[int(critic)] if isinstance(optimisers, list) else optimisers
        optimiser.zero_grad()
        self.manual_backward(loss, inputs=optimiser.param_groups[0]["params"])
        optimiser.step()
        name = "train/critic" if critic else "train/loss"
        self.log(name, loss, prog_bar=True, on_step=False, on_epoch=True, batch_size=1)

    def on_train_epoch_end(self) -> None:
        if not all(map(math.isfinite, self.trainer.callback_metrics.values())):
            raise self._diverged()

    def _diverged(self) -> HarlabError:
        return HarlabError(
            f"The generator {self.NAME} diverged. Try another --seed, fewer --synthesis.epochs, or "
            "another generator."
        )

    def _draw(self, labels: Tensor) -> Tensor:
        """Standardised rows."""
        raise NotImplementedError

    @torch.no_grad()
    def sample(self, labels: np.ndarray) -> np.ndarray:
        """One row of each of `labels`."""
        self.eval()
        indices = torch.from_numpy(labels).long()
        blocks = indices.to(self.device).split(_ROWS_AT_ONCE)
        mean, deviation, low, high = self.statistics[:, indices]
        rows = torch.cat([self._draw(block) for block in blocks]).cpu() * deviation + mean
        if not rows.isfinite().all():
            raise self._diverged()
        return rows.clamp(low, high).float().numpy()

    def _one_hot(self, labels: Tensor) -> Tensor:
        return (labels[:, None] == torch.arange(len(self.classes), device=labels.device)).float()

    def _conditioned_noise(self, labels: Tensor, size: int) -> Tensor:
        return torch.cat(
            [torch.randn(len(labels), size, device=self.device), self._one_hot(labels)], 1
        )

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        checkpoint.stamp(contents, self.NAME)


def _save_statistics(generator: Generator, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state[f"{prefix}statistics"] = generator.statistics


def _load_statistics(generator: Generator, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    generator.statistics.copy_(state.pop(f"{prefix}statistics"))


class Ctgan(Generator):
    """Xu et al., 2019. A value is coded as a mode of its column's mixture and an offset from it."""

    NAME, EPOCHS, BY_CLASS = "ctgan", 3, False
    NOISE, MODES, PACK, PENALTY, TEMPERATURE = 128, 10, 10, 10.0, 0.2
    MIXTURE_ROWS = 2000

    modes: Tensor
    """Mean, deviation and weight, each `[column, mode]`."""
    usual: Tensor
    """`[class, column, mode]`: log counts in the real rows, added to the modes' logits."""
    coded: Tensor
    """`[row, column, 2]`: the offset and the mode of each training value."""

    def __init__(self, columns: Sequence[str], classes: Sequence[str]) -> None:
        super().__init__(columns, classes)
        width = len(columns) * (1 + self.MODES) + len(classes)
        self.generator = Residual(self.NOISE + len(classes), width)
        self.critic = leaky(self.PACK * (width + len(classes)), 256, 256, 1, slope=0.2, dropout=0.5)
        self.register_buffer("modes", torch.zeros(3, len(columns), self.MODES))
        self.register_buffer("usual", torch.zeros(len(classes), len(columns), self.MODES))

    def prepare(self, rows: np.ndarray, labels: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import BayesianGaussianMixture

        super().prepare(rows, labels)
        subset = self.rows[torch.randint(len(rows), (self.MIXTURE_ROWS,))].double().numpy()
        mixture = BayesianGaussianMixture(
            n_components=self.MODES,
            covariance_type="diag",
            weight_concentration_prior=1e-3,
            covariance_prior=[0.1],
            max_iter=30,
            random_state=0,
        )
        for column in with_progress(range(len(self.columns)), "Finding modes"):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                mixture.fit(subset[:, [column]])
            weights = np.where(mixture.weights_ > 0.005, mixture.weights_, 0)
            parameters = [mixture.means_[:, 0], np.sqrt(mixture.covariances_[:, 0]), weights]
            self.modes[:, column] = torch.from_numpy(np.stack(parameters))
        centres, widths, shares = self.modes
        coded = []
        for block in self.rows.split(_ROWS_AT_ONCE):
            distances = (block[..., None] - centres) / widths
            mode = (shares.log() - widths.log() - distances**2 / 2 + _gumbel(distances)).argmax(-1)
            offset = distances.take_along_dim(mode[..., None], -1)[..., 0] / 4
            coded.append(torch.stack([offset.clamp(-0.99, 0.99), mode], -1))
        self.register_buffer("coded", torch.cat(coded), persistent=False)
        # The generator starts from each class's own mix of modes; three epochs would not find it.
        for label in range(len(self.classes)):
            counts = functional.one_hot(
                self.coded[self.labels == label, :, 1].long(), self.MODES
            ).sum(0)
            self.usual[label] = (counts + 0.1).log().masked_fill(shares == 0, -1e4)

    def _sampling_weights(self) -> Tensor:
        """Training by sampling: a class is drawn by the logarithm of its frequency."""
        counts = self.labels.bincount()
        return (counts.log1p() / counts)[self.labels]

    def _generate(self, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Offsets within modes, logits of modes, and logits of the class."""
        sizes = [len(self.columns), len(self.columns) * self.MODES, len(self.classes)]
        noise = self._conditioned_noise(labels, self.NOISE)
        offsets, modes, classes = self.generator(noise).split(sizes, 1)
        return offsets.tanh(), modes.unflatten(1, (-1, self.MODES)) + self.usual[labels], classes

    def _fake(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        offsets, modes, classes = self._generate(labels)
        modes, soft_classes = (
            ((x + _gumbel(x)) / self.TEMPERATURE).softmax(-1) for x in (modes, classes)
        )
        return self._packed(offsets, modes, soft_classes, labels), classes

    def _packed(self, offsets: Tensor, modes: Tensor, classes: Tensor, labels: Tensor) -> Tensor:
        rows = torch.cat([offsets, modes.flatten(1), classes, self._one_hot(labels)], 1)
        return rows.view(-1, self.PACK * rows.shape[1])

    def training_step(self, indices: Tensor, index: int) -> None:
        labels, (offsets, modes) = self.labels[indices], self.coded[indices].unbind(-1)
        modes = modes[..., None] == torch.arange(self.MODES, device=self.device)
        real = self._packed(offsets, modes.float(), self._one_hot(labels), labels)
        fake, classes = self._fake(labels)
        blend = real.lerp(fake.detach(), torch.rand_like(real[:, :1])).requires_grad_()
        [gradient] = torch.autograd.grad(self.critic(blend).sum(), blend, create_graph=True)
        of_fake, of_real = self.critic(torch.cat([fake.detach(), real])).chunk(2)
        penalty = self.PENALTY * (gradient.norm(dim=1) - 1).square().mean()
        self._step(of_fake.mean() - of_real.mean() + penalty, critic=True)
        self._step(functional.cross_entropy(classes, labels) - self.critic(fake).mean())

    def _draw(self, labels: Tensor) -> Tensor:
        offsets, logits, _ = self._generate(labels)
        mode = (logits + _gumbel(logits)).argmax(-1)
        centres, widths, _ = self.modes[:, torch.arange(len(self.columns)), mode]
        return centres + 4 * widths * offsets

    def configure_optimizers(self) -> Any:
        options: Any = {"betas": (0.5, 0.9), "weight_decay": 1e-6, "fused": True}
        return [
            torch.optim.Adam(network.parameters(), 2e-4, **options)
            for network in (self.generator, self.critic)
        ]


def _gumbel(like: Tensor) -> Tensor:
    return -(-torch.rand_like(like).clamp(1e-9, 1 - 1e-6).log()).log()


class Aae(Generator):
    """SOS's attention autoencoder."""

    NAME, EPOCHS = "aae", 100

    def __init__(self, columns: Sequence[str], classes: Sequence[str]) -> None:
        super().__init__(columns, classes)
        self.network = AttentionAutoencoder(len(columns), len(classes))

    def training_step(self, indices: Tensor, index: int) -> None:
        rows, labels = self.rows[indices], self.labels[indices]
        centre, width = self.network.encode(rows, labels)
        mean, log_std = self.network.decode(centre + width.exp() * torch.randn_like(width), labels)
        reconstruction = ((rows - mean) / log_std.exp()).square() / 2 + log_std
        divergence = (centre.square() + (2 * width).exp() - 1) / 2 - width
        self._step((reconstruction.sum(1) + divergence.sum(1)).mean())

    def _draw(self, labels: Tensor) -> Tensor:
        latent = torch.randn(len(labels), self.network.latent, device=self.device)
        mean, log_std = self.network.decode(latent, labels)
        return mean + log_std.exp() * torch.randn_like(mean)

    def configure_optimizers(self) -> Any:
        return torch.optim.Adam(self.parameters(), 1e-3, fused=True)


class DenseGan(Generator):
    """DigitalUpSkilling's GAN (its section 4.3), conditioned on the class."""

    NAME, EPOCHS, BATCH = "gan", 70, 250
    NOISE, UNITS, SLOPE, PENALTY = 32, 128, 0.01, 0.3

    def __init__(self, columns: Sequence[str], classes: Sequence[str]) -> None:
        super().__init__(columns, classes)
        hidden = (self.UNITS, self.UNITS)
        self.generator: nn.Module = leaky(
            self.NOISE + len(classes), *hidden, len(columns), slope=self.SLOPE
        )
        self.critic = leaky(len(columns) + len(classes), *hidden, 1, slope=self.SLOPE)

    def training_step(self, indices: Tensor, index: int) -> None:
        labels = self.labels[indices]

        def critic_logits(rows: Tensor) -> Tensor:
            return self.critic(torch.cat([rows, self._one_hot(labels)], 1))

        fake = self._draw(labels)
        of_real = critic_logits(real := self.rows[indices].requires_grad_())
        # The R1 penalty (Mescheder et al., 2018) keeps it from hopping between modes.
        [gradient] = torch.autograd.grad(of_real.sum(), real, create_graph=True)
        losses = functional.softplus(-of_real) + functional.softplus(critic_logits(fake.detach()))
        self._step(losses.mean() + self.PENALTY * gradient.square().sum(1).mean(), critic=True)
        self._step(functional.softplus(-critic_logits(fake)).mean())

    def _draw(self, labels: Tensor) -> Tensor:
        return self.generator(self._conditioned_noise(labels, self.NOISE))

    def configure_optimizers(self) -> Any:
        options: Any = {"betas": (0.5, 0.9), "fused": True}
        return [
            torch.optim.Adam(network.parameters(), 5e-4, **options)
            for network in (self.generator, self.critic)
        ]


GENERATORS: dict[str, type[Generator]] = {kind.NAME: kind for kind in (Ctgan, Aae, DenseGan)}


def load_generator(path: str | Path) -> Generator:
    """Opens the `generator.ckpt` that `synthesize` wrote.

    Its `sample(labels)` gives one synthetic row for each class index in an array.
    """
    contents = checkpoint.read(path)
    if (name := str(contents["harlab"].get("task"))) not in GENERATORS:
        raise HarlabError(f"{path} holds a {name}, not a generator.")
    generator = GENERATORS[name](**contents["hyper_parameters"])
    generator.load_state_dict(contents["state_dict"])
    return generator
