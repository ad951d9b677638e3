"""Training speed on the CPU or, where there is one, on CUDA. Run it on an otherwise idle machine.

    python benchmarks/training.py PART... [--batch 256] [--compile]

The data is simulated: speed does not depend on what the signals mean.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import torch
from common import Options, in_scratch, main, named

import harlab
from harlab.data.batches import Batch
from harlab.data.spec import Spec
from harlab.models.cuda_graph import GraphedStep
from harlab.nn import hardware

CUDA = torch.cuda.is_available()
STEPS, EPOCHS = (150, 4) if CUDA else (40, 4)
CHANNELS = [f"{name}_{axis}" for name in ("acc", "gyro") for axis in "xyz"]


def write_hours(folder: Path, hours: int, minutes: int = 60) -> Path:
    """One recording of a 50 Hz IMU for each hour, shared among six people."""
    count, starts = minutes * 3000, np.arange(0, 60 * minutes, 20)
    labels = pd.DataFrame({"start": starts, "end": starts + 20, "label": starts // 20 % 12})
    for hour in range(hours):
        (recording := folder / f"p{hour % 6}" / f"r{hour}").mkdir(parents=True)
        table = pd.DataFrame(np.random.default_rng(hour).normal(size=(count, 6)), columns=CHANNELS)
        table["time"] = np.arange(count) / 50
        table.to_csv(recording / "imu.csv", index=False, float_format="%.3f")
        labels.to_csv(recording / "labels.csv", index=False)
    return folder


def now() -> float:
    if CUDA:
        torch.cuda.synchronize()
    return time.perf_counter()


def limit(data: harlab.WindowDataModule, compiled: bool) -> float:
    """The bare model, on one batch that is on the device already. On a card it is a graph."""
    (model := harlab.Classifier()).build_for(data)
    device = hardware.device_for()
    data.use(device)
    batch, losses = next(iter(data.train_dataloader())), model.to(device).losses
    losses = torch.compile(losses) if compiled else losses
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    graph = None
    if CUDA:
        with torch.autocast("cuda", torch.bfloat16), hardware.tf32_on(device):
            graph = GraphedStep(model, losses, batch)
        graph.set_gradients()
    rates = []
    for _ in range(EPOCHS):
        started = now()
        for _ in range(STEPS):
            if graph:
                graph(batch)
            else:
                optimiser.zero_grad()
                losses(batch).sum().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
        rates.append(STEPS * batch.target.numel() / (now() - started))
    return statistics.median(rates[1:])


class Items(torch.utils.data.Dataset):
    """The usual way: each item is cut, rotated, scaled and jittered on its own."""

    def __init__(self, signal: np.ndarray, run: int, rate: int, length: int) -> None:
        self.signal, self.run, self.rate, self.length = signal, run, rate, length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Batch:
        random, samples = np.random.default_rng(index), self.run * self.rate
        places = random.uniform(0, 9000) + np.arange(samples) * random.uniform(0.7, 1.4)
        x = np.column_stack(
            [np.interp(places, np.arange(len(column)), column) for column in self.signal.T]
        )
        x = (
            x.reshape(-1, 3)
            @ np.linalg.qr(random.normal(size=(3, 3)))[0]
            * random.lognormal(0, 0.2)
        )
        x = torch.from_numpy(x + random.normal(0, 0.03, x.shape)).float().view(self.run, -1, 6)
        target = torch.from_numpy(places[:: self.rate] // 1000 % 12).long()
        return Batch({"imu": x}, {"imu": torch.ones(self.run, dtype=torch.bool)}, target, target)


class Ordinary(lightning.LightningModule):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.model, self.times = harlab.Classifier(spec), []

    def training_step(self, batch: Batch) -> torch.Tensor:
        self.log("loss", loss := self.model.losses(batch).sum(), prog_bar=True)
        return loss

    def on_train_epoch_end(self) -> None:
        self.times.append(now())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


def ordinary(data: harlab.WindowDataModule, workers: int) -> float:
    runs, spec = data.runs_per_batch, data.spec
    items = Items(np.random.default_rng(0).normal(size=(12_000, 6)), spec.run, 48, STEPS * runs)
    options = {"logger": False, "enable_checkpointing": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        devices=1, max_epochs=EPOCHS, gradient_clip_val=1, enable_progress_bar=False, **options
    )
    background = {"num_workers": workers, "persistent_workers": True, "pin_memory": CUDA}
    loader = torch.utils.data.DataLoader(items, runs, **(background if workers else {}))
    trainer.fit(model := Ordinary(spec), loader)
    return STEPS * runs * spec.run / statistics.median(np.diff(model.times))


def speed(scratch: Path, options: Options) -> None:
    """The contenders take turns, so that a change in the machine's load hits them alike."""
    folder = write_hours(scratch / "data", 6, minutes=10)
    settings = {"data.batch_size": options.batch, "data.epoch": STEPS, "trainer.max_epochs": EPOCHS}
    settings |= {"trainer.compile": options.compile, "trainer.enable_progress_bar": False}

    def fit(graph: bool) -> float:
        overrides = settings | {"trainer.cuda_graph": graph}
        run = harlab.fit(folder, overrides=overrides, out=scratch / "run", overwrite=True)
        return pd.DataFrame(run.metrics["history"][1:])["speed/windows_per_second"].median()

    rounds = []
    for _ in range(options.rounds):
        data = harlab.WindowDataModule(folder, batch_size=options.batch)
        rates = {"harlab fit": fit(graph=False)}
        rates["the bare model on a resident batch"] = limit(data, options.compile)
        rates["ordinary Lightning"] = ordinary(data, workers=0)
        if CUDA:
            rates["ordinary Lightning with 4 workers"] = ordinary(data, workers=4)
            rates["harlab fit with a CUDA graph"] = fit(graph=True)
        rounds.append(rates)
    medians = pd.DataFrame(rounds).median()
    print(torch.cuda.get_device_name() if CUDA else f"CPU, {torch.get_num_threads()} threads")
    print(f"Windows a second at batch {options.batch}, and fit's speed against each:")
    for name, rate in medians.items():
        print(f"  {name}: {rate:,.0f} ({medians['harlab fit'] / rate:.2f} times)", flush=True)


PREPARE = """
import sys, threading, time, harlab
from pathlib import Path
peak = 0
def watch():
    global peak
    while True:
        status = Path("/proc/self/status").read_text()
        peak = max(peak, int(status.split("RssAnon:")[1].split()[0]))
        time.sleep(0.02)
data = harlab.WindowDataModule(sys.argv[1], epoch=50)
threading.Thread(target=watch, daemon=True).start()
started = time.perf_counter()
data.setup()
seconds = time.perf_counter() - started
for batch in data.train_dataloader():
    pass
print(seconds, peak * 1024 / 1e6)
"""


def scale(scratch: Path, options: Options) -> None:
    """Preparation from an empty cache, and peak private memory through 50 batches (Linux)."""
    for hours in (6, 60):
        command = [sys.executable, "-c", PREPARE, write_hours(scratch / str(hours), hours)]
        seconds, megabytes = map(float, subprocess.check_output(command).split())
        print(f"{hours} hours: prepared in {seconds:.1f} s, with {megabytes:,.0f} MB private")


def live(scratch: Path, options: Options) -> None:
    """`harlab stream` on one thread, from the text of the rows to the decision."""
    from harlab.inference.stream import stream

    folder = write_hours(scratch / "data", 3, minutes=10)
    harlab.fit(folder, "live", {"data.epoch": 1, "trainer.max_epochs": 1}, out=scratch / "run")
    lines = (folder / "p0/r0/imu.csv").read_text().splitlines()
    steps = 1000 * np.diff([time.perf_counter() for _ in stream(scratch / "run", lines)])
    print(
        f"stream: {np.median(steps):.1f} ms a window; 99% within {np.quantile(steps, 0.99):.1f} ms"
    )


if __name__ == "__main__":
    main(__doc__, named(*map(in_scratch, (speed, scale, live))))
