"""Training speed on the CPU or, where there is one, on CUDA. Run it on an otherwise idle machine.

    python benchmarks/training.py PART... [--batch 128] [--compile]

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
from harlab.models.catalogue import TASKS
from harlab.models.recipes import shipped
from harlab.nn import hardware
from harlab.training.recipe import resolve

CUDA = torch.cuda.is_available()
STEPS, EPOCHS = (300, 4) if CUDA else (40, 4)
CHANNELS = [f"{name}_{axis}" for name in ("acc", "gyro") for axis in "xyz"]


def write_hours(folder: Path, hours: int, minutes: int = 60) -> Path:
    """One recording of a 50 Hz IMU for each hour, shared among six people."""
    count, starts = minutes * 3000, np.arange(0, 60 * minutes, 20)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(count, 6)), columns=CHANNELS)
    text = table.assign(time=np.arange(count) / 50).to_csv(index=False, float_format="%.3f")
    labels = pd.DataFrame({"start": starts, "end": starts + 20, "label": starts // 20 % 12})
    for hour in range(hours):
        (own := folder / f"p{hour % 6}" / f"r{hour}").mkdir(parents=True)
        (own / "imu.csv").write_text(text)
        labels.to_csv(own / "labels.csv", index=False)
    return folder


def now() -> float:
    if CUDA:
        torch.cuda.synchronize()
    return time.perf_counter()


def limit(data: harlab.WindowDataModule, compiled: bool) -> float:
    """The bare model, stepping on one batch that is on the device already."""
    (model := harlab.Classifier()).build_for(data)
    device = torch.device("cuda" if CUDA else "cpu")
    data.use(device)
    batch, step = next(iter(data.train_dataloader())), model.to(device).losses
    step = torch.compile(step, mode="reduce-overhead" if CUDA else None) if compiled else step
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    half = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}.get(
        hardware.precision_for("auto", CUDA)
    )
    rates = []
    for _ in range(EPOCHS):
        started = now()
        for _ in range(STEPS):
            with torch.autocast(device.type, half, half is not None):
                loss = step(batch).sum()
            optimiser.zero_grad()
            loss.backward()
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
        x = np.column_stack([np.interp(places, np.arange(len(own)), own) for own in self.signal.T])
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


def ordinary(data: harlab.WindowDataModule) -> float:
    torch.set_float32_matmul_precision("highest")
    runs, spec = data.runs_per_batch, data.spec
    items = Items(np.random.default_rng(0).normal(size=(12_000, 6)), spec.run, 48, STEPS * runs)
    options = {"logger": False, "enable_checkpointing": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        devices=1, max_epochs=EPOCHS, gradient_clip_val=1, enable_progress_bar=False, **options
    )
    trainer.fit(model := Ordinary(spec), torch.utils.data.DataLoader(items, runs))
    return STEPS * runs * spec.run / statistics.median(np.diff(model.times))


def speed(scratch: Path, options: Options) -> None:
    """The three take turns, so that a change in the machine's mood hits them alike."""
    folder = write_hours(scratch / "data", 6, minutes=10)
    settings = {"data.batch_size": options.batch, "data.epoch": STEPS, "trainer.max_epochs": EPOCHS}
    settings |= {"trainer.compile": options.compile, "trainer.enable_progress_bar": False}
    rounds = []
    for _ in range(3):
        run = harlab.fit(folder, overrides=settings, out=scratch / "run", overwrite=True)
        own = pd.DataFrame(run.metrics["history"][1:]).median()
        data = harlab.WindowDataModule(folder, batch_size=options.batch)
        bare = limit(data, options.compile)
        rounds.append(
            (own["speed/windows_per_second"], bare, ordinary(data), own["speed/data_wait"])
        )
    fit, bare, usual, wait = np.median(rounds, 0)
    print(torch.cuda.get_device_name() if CUDA else f"CPU, {torch.get_num_threads()} threads")
    print(f"windows a second at batch {options.batch}: harlab fit {fit:,.0f} (waiting {wait:.0%}),")
    print(f"  the limit {bare:,.0f}, ordinary Lightning {usual:,.0f}")
    print(f"  {fit / bare:.0%} of the limit, {fit / usual:.2f} times ordinary Lightning")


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


def memory(scratch: Path, options: Options) -> None:
    """What a step holds in float32, counted without a card, on two IMUs, video and sound.

    A frozen language model is left out.
    """
    for name in shipped():
        if (recipe := resolve(name)).task == "forest":
            continue
        widths = {"left": 6, "right": 6, "video": 768, "audio": 128}
        rates = {"video": recipe.data.video.frames / recipe.data.window, "audio": 25}
        inputs = [
            {
                "name": own,
                "kind": own if own in rates else "sensor",
                "medium": own if own in rates else "table",
                "rate": rates.get(own, recipe.data.rate),
                "channels": CHANNELS if width == 6 else [str(n) for n in range(width)],
                "units": [None] * width,
            }
            for own, width in widths.items()
        ]
        text = {"name": "any", "sha256": "", "width": 768} if recipe.task != "classifier" else None
        classes, window = [str(n) for n in range(1000 if text else 30)], recipe.data.window
        spec = Spec(
            inputs=inputs,
            window=window,
            hop=window,
            run=recipe.data.run,
            classes=classes,
            text_encoder=text,
        )
        model, held = TASKS[recipe.task](spec, **recipe.model.plain()).to("meta"), {}
        shape = (recipe.data.batch_size // spec.run, spec.run)
        with torch.device("meta"):
            batch = Batch(
                {
                    s.name: torch.zeros(*shape, s.samples(window), len(s.channels))
                    for s in spec.inputs
                },
                {own: torch.ones(shape, dtype=torch.bool) for own in widths},
                torch.zeros(shape, dtype=torch.long),
                torch.zeros(*shape, 2, dtype=torch.long),
            )
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x, held=held: held.setdefault(x.untyped_storage()._cdata, x), lambda x: x
        ):
            model.losses(batch)
        total = sum(x.untyped_storage().nbytes() for x in held.values())
        print(f"{name}: {(total + 4 * sum(p.nbytes for p in model.parameters())) / 1e9:.2f} GB")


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
    main(__doc__, named(*map(in_scratch, (speed, scale, memory, live))))
