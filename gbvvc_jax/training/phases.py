"""The protocol as data: which blocks learn what, in which order, and for how long."""

from typing import Literal, NamedTuple

from ml_collections import ConfigDict

Head = Literal["condition", "speaker", "probe"]


class Pass(NamedTuple):
    """One sweep over the training rows, in which `head` learns its targets."""

    head: Head
    batch: int
    steps: tuple[int, int]  # the fewest and the most, whatever the number of rows
    encoder_learns: bool = False
    adversarial: bool = False  # the encoder also works against the speaker head
    joint: bool = False  # and that head learns meanwhile
    repeats: int = 1

    @property
    def blocks(self) -> tuple[str, ...]:
        """Those that learn."""
        return ("encoder",) * self.encoder_learns + (self.head,) + ("speaker",) * self.joint

    def length(self, rows: int) -> int:
        return min(max(-(-rows // self.batch), self.steps[0]), self.steps[1])


class Phase(NamedTuple):
    """Epochs of passes. The last pass's head is the one that is scored."""

    passes: tuple[Pass, ...]
    epochs: int
    restarts: bool = False  # the blocks that learn begin again from their first weights
    chooses: bool = False  # each epoch is judged on set-aside subjects
    patience: int = 0

    @property
    def head(self) -> Head:
        return self.passes[-1].head

    @property
    def blocks(self) -> set[str]:
        return {block for kind in self.passes for block in kind.blocks}

    def epoch_cost(self, rows: int) -> float:
        """Rough work of an epoch, for progress bars: a pass that leaves the encoder alone is far cheaper."""
        return sum(
            kind.repeats * kind.length(rows) * (kind.batch + 8) * (1 if kind.encoder_learns else 0.2)
            for kind in self.passes
        )


def chooses(config: ConfigDict) -> bool:
    """Whether each fold sets subjects aside, to choose lambda or an epoch on."""
    return bool(config.dam.weights or config.dam.patience)


def protocol(config: ConfigDict) -> dict[str, Phase]:
    """The paper's four phases, with a strong probe on each of the three encoders."""

    def epochs(name: str) -> int:
        return config[name].epochs or config.train.epochs

    train, dam = config.train, config.dam
    steps, joint = (train.fewest_steps, train.most_steps), not dam.domain_passes
    speaker = Pass("speaker", train.batch, steps)
    domain = Pass("speaker", dam.batch, steps, repeats=dam.domain_passes)
    main = Pass("condition", dam.batch, steps, True, adversarial=True, joint=joint, repeats=dam.main_passes)
    attack = Pass("probe", config.probe.batch, (train.fewest_steps, config.probe.most_steps))
    probe = Phase((attack,), config.probe.epochs, restarts=True)
    return {
        "icm": Phase((Pass("condition", train.batch, steps, encoder_learns=True),), epochs("icm")),
        "icm_probe": probe,
        "ism": Phase(
            (speaker._replace(encoder_learns=config.ism.train_encoder),), epochs("ism"), train.restart
        ),
        "ism_probe": probe,
        "dam": Phase(
            (main,) if joint else (domain, main), epochs("dam"), train.restart, chooses(config), dam.patience
        ),
        "usm": Phase((speaker,), epochs("usm"), restarts=True),
        "usm_probe": probe,
    }


def detector_protocol(config: ConfigDict) -> dict[str, Phase]:
    """Only what DAM depends on."""
    phases = protocol(config)
    return {name: phases[name] for name in (["dam"] if config.train.restart else ["icm", "ism", "dam"])}
