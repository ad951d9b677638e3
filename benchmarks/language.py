"""Captions, alignment, search, inversion and label translation.

HARLAB_DATA=DIR python benchmarks/language.py PART... [--seeds N...] [--scorer score.py]
"""

import json
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from accuracy import PROTOCOLS, score
from common import DATA, Options, harlab, main, named

from harlab import Index, open_dataset
from harlab.apps.labelling import translation
from harlab.apps.labelling.local import LocalModel
from harlab.apps.labelling.meteor import meteor
from harlab.apps.labelling.run import LANGUAGE_MODEL
from harlab.data import captions
from harlab.models.captioner import CaptionerSettings, language_model_spec, with_noise
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import CausalModel
from harlab.nn.caption_decoder import CaptionDecoder, tokenise
from harlab.nn.text_space import TextSpace

[TEST] = PROTOCOLS["utd-mhad"].folds
UNSEEN = ["swipe_right", "clap", "draw_triangle", "tennis_swing", "push", "pickup_throw"]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BRIEF_WRITING = "--model.sentences_per_step 1 --trainer.max_epochs 5"


def fitted(name: str, words: str, seed: int, options: Options) -> Path:
    if not ((run := options.out / f"utd-mhad-{name}-{seed}") / "metrics.json").exists():
        common = f"--streams imu skeleton --test {TEST} --seed {seed} --overwrite {words}"
        cost = harlab("fit", DATA / "utd-mhad", "--out", run, *common.split())
        print(f"{name}, seed {seed}: {cost['seconds']:.0f} s and {cost['gigabytes']:.2f} GB")
    return run


def show(name: str, runs: list[Path], keys: str) -> None:
    metrics = [json.loads((run / "metrics.json").read_text()) for run in runs]
    for key in keys.split():
        scores = [of_run[key] for of_run in metrics]
        each = " ".join(f"{one:.3f}" for one in scores)
        print(f"{name}, {key}: {statistics.mean(scores):.3f} ({each})", flush=True)


def caption(options: Options) -> None:
    runs = [fitted("caption", "--config caption", seed, options) for seed in options.seeds]
    show("caption", runs, "span_accuracy cosine cosine_of_mean cosine_of_caption")


def anymal(options: Options) -> None:
    runs = [fitted("anymal", f"--config anymal {BRIEF_WRITING}", s, options) for s in options.seeds]
    show("anymal", runs, "span_accuracy cosine cosine_of_mean")


def align(options: Options) -> None:
    runs = [fitted("align", "--config align", seed, options) for seed in options.seeds]
    for run in runs:
        score(run, "utd-mhad", TEST, options.scorer, DATA)
    show("align", runs, "span_accuracy top_1 recall_at_1 recall_at_5 gallery chance_at_1")
    print(pd.DataFrame(json.loads((runs[0] / "metrics.json").read_text())["retrieval"]).round(3))


def zero_shot(options: Options) -> None:
    recordings = open_dataset(DATA / "utd-mhad/s1").recordings
    spans = [recording.spans()[0].values for recording in recordings]
    described = {span["label"]: span["text"] for span in spans if span["label"] in UNSEEN}
    words, runs = f"--config align --exclude-labels {' '.join(UNSEEN)}", []
    for seed in options.seeds:
        run = fitted("zero-shot", words, seed, options)
        (run / "unseen.yaml").write_text(json.dumps(described))
        arguments = ["--sentences", run / "unseen.yaml", "--out", run / "unseen", "--overwrite"]
        harlab("evaluate", run, DATA / "utd-mhad", "--subjects", *TEST.split(), *arguments)
        runs.append(run / "unseen")
    show("zero-shot among six", runs, "span_accuracy")


def search(options: Options) -> None:
    """One person's real embeddings, repeated up to 100 hours."""
    index = Index(fitted("align", "--config align", 0, options), DATA / "utd-mhad/s2")
    for name in ("points", "steps", "owners"):
        array = getattr(index, name)
        setattr(index, name, np.resize(array, (360_000, *array.shape[1:])))
    index.search("loading the sentence encoder")
    started = time.perf_counter()
    moments = index.search(f"someone waves at {time.time():.0f}")  # not in the cache
    print(f"search, 100 hours: {time.perf_counter() - started:.3f} s for {len(moments)} moments")


def narrations() -> pd.DataFrame:
    return pd.read_csv(DATA / "formats/narrations/EPIC_100_validation.csv")


def inversion(options: Options, steps: int = 800, through_model: int = 60) -> None:
    """Every fourth participant is held out. Only the last steps pay for the language model."""
    torch.manual_seed(0)
    table, settings = narrations(), CaptionerSettings()
    held_out = table.participant_id.isin(sorted(set(table.participant_id))[3::4])
    known = sorted(set(table.narration[~held_out]))
    tested = table.narration[held_out].sample(300, random_state=0).tolist()
    encoder, writing = (
        captions.text_encoder(settings.text_encoder),
        language_model_spec(SMOL, known),
    )
    bank, wanted = (torch.from_numpy(captions.embed(encoder, texts)) for texts in (known, tested))
    space, language = TextSpace(encoder.width, encoder.width), frozen.load(CausalModel, SMOL)
    space.fit(bank, torch.ones(len(bank)), settings.whitening)
    writer = CaptionDecoder(encoder.width, writing.slots, writing.vocabulary, writing.width)
    writer.to(language.device)
    points = space(bank).to(language.device)
    tokens = tokenise(language, known, writing.slots).to(language.device)
    optimiser = torch.optim.AdamW(writer.parameters(), weight_decay=settings.weight_decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, settings.lr, total_steps=steps)
    for step in range(steps):
        chosen = torch.randint(len(known), (256,))
        prompts, targets = with_noise(points[chosen]), tokens[chosen]
        loss = writer.slot_losses(prompts, targets).mean()
        if step >= steps - 2 * through_model and step % 2:
            loss = loss + writer.text_losses(prompts[:4], targets[:4], language).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    prompts = space(wanted).to(language.device).split(32)
    answers = {
        "inverted": [text for batch in prompts for text in writer.eval().write(batch, language)],
        "nearest training sentence": [known[index] for index in (wanted @ bank.T).argmax(1)],
    }
    new = ~np.isin(tested, known)
    print(
        f"inversion: {len(known)} training sentences; {new.sum()} of {len(tested)} tested are new"
    )
    for name, texts in answers.items():
        scores = pd.DataFrame(
            {
                "exact": np.equal(texts, tested),
                "cosine": (captions.embed(encoder, texts) * wanted.numpy()).sum(1),
                "meteor": list(map(meteor, tested, texts)),
            }
        )
        print(
            name,
            "all",
            scores.mean().round(3).to_dict(),
            "new",
            scores[new].mean().round(3).to_dict(),
        )


def verbs(options: Options) -> None:
    """Narration to one of EPIC-KITCHENS' 97 verb classes, and the two round trips."""
    names = pd.read_csv(DATA / "formats/narrations/EPIC_100_verb_classes.csv").key
    sample, model = narrations().sample(150, random_state=0), LocalModel(LANGUAGE_MODEL)
    true = names[sample.verb_class].to_numpy()
    predicted = sample.narration.map(translation.classify(model, sample.narration, names.tolist()))
    majority = pd.Series(true).value_counts(normalize=True).iloc[0]
    print(f"verb accuracy {(predicted == true).mean():.3f}; always the commonest {majority:.3f}")
    rows = [{"verb": verb, "object": noun} for verb, noun in zip(true, sample.noun, strict=True)]
    print(f"round trip, macro F1 {translation.class_round_trip(model, rows):.3f}")
    round_trip = translation.sentence_round_trip(model, sample.narration.tolist(), names.tolist())
    print(f"round trip, METEOR {round_trip:.3f}")


if __name__ == "__main__":
    main(__doc__, named(caption, anymal, align, zero_shot, search, inversion, verbs))
