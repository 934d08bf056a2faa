"""The protocol as data: which models are trained, in which order, and which of them are evaluated.

This is the one place that knows the paper's four models. All later steps loop over what it gives.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from gbvvc_jax.fields.recipe import Recipe

Head = Literal["condition", "speaker", "probe"]
DETECTOR_BLOCKS = ("encoder", "condition")


class Pass(NamedTuple):
    """One sweep over the training rows, in which `head` learns its task."""

    head: Head
    batch: int
    steps: tuple[int, int]  # the fewest and the most, whatever the number of rows
    encoder_learns: bool = False
    adversarial: bool = False  # the encoder also works against the speaker head
    joint: bool = False  # and that head learns meanwhile
    repeats: int = 1

    @property
    def blocks(self) -> tuple[str, ...]:
        """The networks that learn in this pass."""
        return ("encoder",) * self.encoder_learns + (self.head,) + ("speaker",) * self.joint

    def length(self, rows: int) -> int:
        """Return the number of steps that the pass takes over `rows` training rows."""
        return min(max(-(-rows // self.batch), self.steps[0]), self.steps[1])


class Phase(NamedTuple):
    """Epochs of passes. The last pass's head is the one that is scored."""

    passes: tuple[Pass, ...]
    epochs: int
    restarts: bool = False  # the networks that learn begin again from their first weights
    chooses: bool = False  # each epoch is judged on set-aside subjects
    patience: int = 0
    keeps: tuple[str, ...] = ()  # networks that are copied at its end, since later phases overwrite them

    @property
    def head(self) -> Head:
        """The head that is scored at the end."""
        return self.passes[-1].head

    @property
    def blocks(self) -> set[str]:
        """The networks that learn in this phase."""
        return {block for kind in self.passes for block in kind.blocks}

    def epoch_cost(self, rows: int) -> float:
        """Estimate an epoch's work, for progress bars. A pass that leaves the encoder alone is cheap."""
        return sum(
            kind.repeats * kind.length(rows) * (kind.batch + 8) * (1 if kind.encoder_learns else 0.2)
            for kind in self.passes
        )


class Role(NamedTuple):
    """One of a protocol's models, as files and readers know it."""

    key: str  # of its phase, and of its columns and figures
    title: str
    meaning: str  # completes a sentence that begins with the title

    @property
    def abbreviation(self) -> str:
        """Its short name, as the paper has it."""
        return self.key.upper()


class Encoder(NamedTuple):
    """An encoder, and the phases that measure how well it tells who is speaking."""

    owner: Role  # the model that trained it
    speaker_head: Role | None  # the model whose own speaker head is scored on it
    probe: str  # the phase of its strong probe

    @property
    def speaker_key(self) -> str:
        """The key of its speaker figures."""
        return (self.speaker_head or self.owner).key


@dataclass(frozen=True)
class Protocol:
    """What one run trains and measures.

    Attributes:
        phases: By name, in the order in which they are trained.
        detectors: The models that predict the condition. The last is the headline, and the first is what
            it is compared with.
        encoders: Those whose embeddings are attacked. The last is the headline detector's.
        headline_needs: The phases without which the headline detector would come out differently.
    """

    phases: Mapping[str, Phase]
    detectors: tuple[Role, ...]
    encoders: tuple[Encoder, ...]
    headline_needs: tuple[str, ...]

    @property
    def headline(self) -> Role:
        """The detector that a study reports and saves."""
        return self.detectors[-1]

    @property
    def reference(self) -> Role:
        """The detector that the headline is compared with."""
        return self.detectors[0]

    @property
    def roles(self) -> list[Role]:
        """Every model, in the order of training."""
        heads = (role for each in self.encoders for role in (each.owner, each.speaker_head) if role)
        by_key = {role.key: role for role in (*self.detectors, *heads)}
        return [by_key[name] for name in self.phases if name in by_key]

    def detectors_only(self) -> "Protocol":
        """Return this protocol less the phases that only measure the speaker. Their figures are missing."""
        needed = {*self.headline_needs, *(role.key for role in self.detectors)}
        return replace(self, phases={name: own for name, own in self.phases.items() if name in needed})

    def headline_only(self) -> "Protocol":
        """Return the cheapest protocol that gives the same headline detector."""
        phases = {name: self.phases[name] for name in self.headline_needs}
        return replace(self, phases=phases, detectors=(self.headline,), encoders=())


_PLAIN = Role("icm", "plain detector", "learns the condition, and nothing is done about the speaker")
_SPEAKER = Role("ism", "speaker model", "learns to name the speakers")
_ADVERSARIAL = Role(
    "dam", "adversarial detector", "learns the condition while an adversary makes it forget the speakers"
)
_PROBE = Role("usm", "speaker probe", "tries to name them again from the adversarial detector's embedding")


def protocol_of(recipe: Recipe) -> Protocol:
    """Return the paper's four models as `recipe` sets them, with a strong probe on each encoder."""
    train, dam = recipe.train, recipe.dam
    steps, joint = (train.fewest_steps, train.most_steps), not dam.domain_passes
    plain = Pass("condition", train.batch, steps, encoder_learns=True)
    speaker = Pass("speaker", train.batch, steps)
    domain = Pass("speaker", dam.batch, steps, repeats=dam.domain_passes)
    main = Pass("condition", dam.batch, steps, True, adversarial=True, joint=joint, repeats=dam.main_passes)
    attack = Pass("probe", recipe.probe.batch, (train.fewest_steps, recipe.probe.most_steps))
    probe = Phase((attack,), recipe.probe.epochs, restarts=True)
    phases = {
        "icm": Phase((plain,), recipe.icm.epochs or train.epochs, keeps=DETECTOR_BLOCKS),
        "icm_probe": probe,
        "ism": Phase(
            (speaker._replace(encoder_learns=recipe.ism.train_encoder),),
            recipe.ism.epochs or train.epochs,
            restarts=train.restart,
            keeps=("encoder",),
        ),
        "ism_probe": probe,
        "dam": Phase(
            (main,) if joint else (domain, main),
            dam.epochs or train.epochs,
            restarts=train.restart,
            chooses=dam.chooses,
            patience=dam.patience,
        ),
        "usm": Phase((speaker,), recipe.usm.epochs or train.epochs, restarts=True),
        "usm_probe": probe,
    }
    return Protocol(
        phases,
        detectors=(_PLAIN, _ADVERSARIAL),
        encoders=(
            Encoder(_PLAIN, None, "icm_probe"),
            Encoder(_SPEAKER, _SPEAKER, "ism_probe"),
            Encoder(_ADVERSARIAL, _PROBE, "usm_probe"),
        ),
        headline_needs=("dam",) if train.restart else ("icm", "ism", "dam"),
    )
