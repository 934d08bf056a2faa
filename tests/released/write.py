"""Write tiny synthetic examples of every stored format, with whichever release Python imports.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python write.py EMPTY_FOLDER

A key holds absolute paths, so choose a folder whose name may be published.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import gbvvc_jax
from gbvvc_jax.corpus.synthetic import synthesize

TINY = {
    "model.encoder": "6,N,4",
    "model.speaker": "4",
    "model.condition": "4",
    "model.probe": "4",
    "train.epochs": 3,
    "train.batch": 8,
    "dam.batch": 8,
    "probe.epochs": 2,
    "optimizer.rate": 0.01,
    "optimizer.warmup_steps": 5,
    "split.folds": 2,
}
FINISHED = {"stats.seeds": 2, "stats.permutations": 2, "data.severity": "score"}
MODELS = {
    "wav2vec2": ("audio/manifest.csv", {"features.set": "wav2vec2"}),
    "drop_silence": ("audio/manifest.csv", {"features.drop_silence": True}),
    "table": ("table.csv", {}),
    "vq": ("table.csv", {"bottleneck.kind": "vq", "bottleneck.codes": 6, "bottleneck.width": 2}),
    "laplace": ("table.csv", {"bottleneck.kind": "laplace", "bottleneck.epsilon": 1e9}),  # next to no noise
}
STOPPED = {"final": "audio/manifest.csv", "fast": "table.csv"}
ANONYMIZE = {"anonymize.method": "mcadams", "anonymize.seed": "released"}
ASSESS = {"assess.whisper": "openai/whisper-tiny", "assess.transcribed": 2, "audit.within": "none"}


def write_inputs():
    sizes = {"cohort.subjects": 12, "cohort.recordings": 2, "cohort.seconds": 1}
    synthesize(gbvvc_jax.load_config("final", sizes).cohort, Path("cohort"))
    lines = pd.read_csv("cohort/manifest.csv")
    Path("audio").mkdir()
    for number, name in enumerate(lines.path):
        sound = soundfile.read(f"cohort/{name}", dtype="int16")[0][:17_600] // 32 * 32  # packs smaller
        # One recording ends in digital silence, which these models take for rows.
        padded = np.pad(sound, (0, 32_000 * (number == 0)))
        soundfile.write(f"audio/{Path(name).stem}.flac", padded, 16_000)
    lines = lines.assign(path=lines.path.str.replace(".wav", ".flac"), score=lines.age % 7, text="a e i")
    lines.to_csv("audio/manifest.csv", index=False)
    shutil.rmtree("cohort")

    random, person = np.random.default_rng(0), np.arange(48) // 6
    values = random.normal(size=(8, 3))[person] + random.normal(size=(48, 3)) + person[:, None] % 2
    table = pd.DataFrame(values.round(3), columns=["jitter", "shimmer", "hnr"])
    table.assign(
        subject=[f"P{n}" for n in person],
        condition=np.where(person % 2, "case", "control"),
        recording=np.arange(48) % 3,
    ).to_csv("table.csv", index=False)


def write_stopped_run(config, data, workdir):
    """Stop it inside DAM's phase of the second wave, so that it has finished folds and a checkpoint."""
    from gbvvc_jax.training import checkpoints  # where 55936fb has it

    save = checkpoints.save

    def save_and_stop(folder, wave):
        path = save(folder, wave)
        if min(wave) > 0 and next(iter(wave.values())).position == (4, 1):
            raise KeyboardInterrupt
        return path

    checkpoints.save = save_and_stop
    sys.modules["gbvvc_jax.training.trainer"].CALL_SECONDS = 1e-9
    changes = TINY | {"runtime.checkpoint_seconds": 0, "runtime.cpu_devices": 1}
    try:
        gbvvc_jax.run_experiment(data, config, changes, workdir)
    except KeyboardInterrupt:
        checkpoints.save = save


def main(folder):
    os.chdir(folder)
    write_inputs()
    one_device = {"runtime.cpu_devices": 1}
    corpus = gbvvc_jax.load_corpus("audio/manifest.csv", "final", one_device | {"features.store": "store"})
    expected = {"features": corpus.features.tolist(), "scores": {}, "resumed": {}}

    gbvvc_jax.run_experiment("audio/manifest.csv", "final", TINY | FINISHED, "finished")
    from gbvvc_jax.main import main as gbvvc

    gbvvc(["audit", "finished", "--config.audit.within=none"])
    expected["scores"]["finished/model"] = scores("finished/model", "audio/manifest.csv")
    for name, (data, changes) in MODELS.items():
        gbvvc_jax.run_experiment(data, "fast", TINY | changes, "scratch")
        shutil.copytree("scratch/model", f"models/{name}")
        shutil.rmtree("scratch")
        expected["scores"][f"models/{name}"] = scores(f"models/{name}", data)
    for config, data in STOPPED.items():
        write_stopped_run(config, data, f"stopped_{config}")
        whole = gbvvc_jax.run_experiment(data, config, TINY)
        expected["resumed"][config] = {
            "subjects": whole.subjects.dam_score.tolist(),
            "model": scores(whole.model, data),
        }

    gbvvc_jax.anonymize_corpus("audio/manifest.csv", "shared", changes=ANONYMIZE)
    gbvvc_jax.assess("audio/manifest.csv", "shared", "assessment", changes=TINY | ASSESS)
    Path("expected.json").write_text(json.dumps(expected) + "\n")

    # What can be made again from the rest, and is large.
    spare = ("shared", "assessment/clear-*", "assessment/anonymized-*", "assessment/*.assessment")
    for pattern in (*spare, "finished/report", "finished/audit", "finished/audit-*-folds"):
        for path in Path().glob(pattern):
            shutil.rmtree(path)
    for lock in [*Path().rglob(".*lock")]:
        lock.unlink()


def scores(model, data):
    return gbvvc_jax.predict(model, data)[0].score.tolist()


if __name__ == "__main__":
    main(sys.argv[1])
