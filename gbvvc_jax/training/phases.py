"""The protocol as data: which blocks learn what, in which order, and for how long."""

from typing import Literal, NamedTuple

from ml_collections import ConfigDict

Head = Literal["condition", "speaker", "probe"]


class Pass(NamedTuple):
    """One sweep over the training rows, in which `head` learns its targets."""

    head: Head
    batch: int
    encoder_learns: bool
    adversarial: bool = False  # the encoder also works against the frozen speaker head
    repeats: int = 1


class Phase(NamedTuple):
    """Epochs of passes. The last pass's head is the one that is scored."""

    passes: tuple[Pass, ...]
    epochs: int
    new_head: bool = False

    @property
    def head(self) -> Head:
        return self.passes[-1].head

    @property
    def epoch_cost(self) -> float:
        """Rough work of an epoch, for progress bars: a pass that leaves the encoder alone is far cheaper."""
        return sum(
            each.repeats * (1 + 8 / each.batch) * (1 if each.encoder_learns else 0.2) for each in self.passes
        )


def protocol(config: ConfigDict) -> dict[str, Phase]:
    """The paper's four phases, with a strong probe on each of the three encoders."""

    def epochs(name: str) -> int:
        return config[name].epochs or config.train.epochs

    batch, dam = config.train.batch, config.dam
    domain = Pass("speaker", dam.batch, encoder_learns=False, repeats=dam.domain_passes)
    main = Pass("condition", dam.batch, encoder_learns=True, adversarial=True, repeats=dam.main_passes)
    probe = Phase(
        (Pass("probe", config.probe.batch, encoder_learns=False),), config.probe.epochs, new_head=True
    )
    return {
        "icm": Phase((Pass("condition", batch, encoder_learns=True),), epochs("icm")),
        "icm_probe": probe,
        "ism": Phase((Pass("speaker", batch, config.ism.train_encoder),), epochs("ism")),
        "ism_probe": probe,
        "dam": Phase((domain, main), epochs("dam")),
        "usm": Phase((Pass("speaker", batch, encoder_learns=False),), epochs("usm"), new_head=True),
        "usm_probe": probe,
    }
