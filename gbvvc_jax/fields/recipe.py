"""Settings that decide what is trained. The defaults are the paper's model."""

from dataclasses import dataclass

from gbvvc_jax.fields.rules import (
    FOLD_COUNT,
    LAYERS,
    POSITIVE,
    SEED,
    SHARE,
    STEPS,
    WEIGHTS,
    Rule,
    a_file_in,
    at_least,
    between,
    numbers,
    one_of,
    optional,
    setting,
)

_BATCH = between(2, 65536)
_SPLITS = a_file_in("training.splits")


@dataclass(frozen=True)
class SplitSettings:
    """`split.*`: who is held out, and which of the others' recordings do not train."""

    kind: str = setting(
        "", f"who is held out: {_SPLITS.expected}; empty: as split.folds says", optional(_SPLITS)
    )
    folds: int = setting(
        0, "0 holds out one subject at a time; K makes K folds, with the classes spread evenly", FOLD_COUNT
    )
    limit: int = setting(0, "train the first N folds only, and no final model; 0 trains all", at_least(0))
    validation: float = setting(
        0.3, "share of each training subject's recordings on which speaker identification is tested", SHARE
    )
    set_aside: float = setting(0.2, "share of training subjects on whom lambda or an epoch is chosen", SHARE)


@dataclass(frozen=True)
class RetrainingSettings:
    """`stats.*`: further cross-validations. A finished run can take more of them."""

    seeds: int = setting(1, "train every fold with this many seeds, from `seed` on", between(1, 1000))
    permutations: int = setting(
        0, "permutation test: retrain this many times on shuffled labels", between(0, 10_000)
    )
    test: str = setting(
        "network",
        "what that test retrains: the whole detector, or its linear model, which is quick and stops early",
        one_of("network", "linear"),
    )


@dataclass(frozen=True)
class NetworkSettings:
    """`model.*`: the layers of each network."""

    encoder: str = setting("256,128,N,128,128,N,128,128,N,128", "encoder's layers; N normalizes", LAYERS)
    speaker: str = setting("128,128,N,64", "hidden layers of the head that names the speaker", LAYERS)
    condition: str = setting("128,128,N,64", "hidden layers of the head that detects the condition", LAYERS)
    probe: str = setting("", "hidden layers of the strong probe; empty: model.speaker", optional(LAYERS))


@dataclass(frozen=True)
class BottleneckSettings:
    """`bottleneck.*`: a narrow layer at the encoder's end, which limits what the embedding can reveal."""

    kind: str = setting("none", "what ends the encoder", one_of("none", "linear", "vq", "laplace"))
    width: int = setting(8, "dimensions of the linear layer that each kind begins with", between(1, 4096))
    codes: int = setting(48, "size of the codebook of vq, vector quantization", between(2, 4096))
    epsilon: float = setting(3.0, "privacy budget of the Laplace noise, for one row", POSITIVE)


@dataclass(frozen=True)
class TrainSettings:
    """`train.*`: what all phases of training share."""

    epochs: int = setting(100, "epochs of every phase that sets none of its own", at_least(1))
    batch: int = setting(32, "batch size of every phase that sets none of its own", _BATCH)
    fewest_steps: int = setting(1, "a pass over few rows goes on for this many batches", STEPS)
    most_steps: int = setting(10**6, "a pass over many rows ends after this many batches", STEPS)
    restart: bool = setting(False, "each model starts from the first weights, not from the model before it")
    final_on_all: bool = setting(False, "the final model also trains on the validation recordings")
    noise: float = setting(0.0, "deviation of the noise on the detectors' training inputs", at_least(0))
    components: int = setting(
        0,
        "project rows onto this many components, and fit the noise to each fold's size; 0 does neither",
        between(0, 4096),
    )
    balance: str = setting(
        "equal",
        "how a pass draws from the classes; subjects is equal, and a class's subjects weigh the same",
        one_of("equal", "subjects", "quarter", "none"),
    )
    unlearn: bool = setting(False, "the detectors unlearn the covariates that are adjusted for (data.adjust)")
    skip_unmeasured: bool = setting(
        False, "train no speaker model and no probe if nobody has a second recording to test them on"
    )
    standardize: bool = setting(True, "standardize features with each fold's training rows")
    precision: str = setting(
        "highest",
        "matrix products on a GPU or TPU; highest is float32",
        one_of("highest", "high", "default"),
    )


@dataclass(frozen=True)
class PlainDetectorSettings:
    """`icm.*`: the detector that learns the condition without an adversary."""

    epochs: int = setting(0, "epochs of the plain detector (ICM); 0 takes train.epochs", at_least(0))


@dataclass(frozen=True)
class SpeakerModelSettings:
    """`ism.*`: the model that learns to name the training speakers."""

    epochs: int = setting(0, "epochs of the speaker model (ISM); 0 takes train.epochs", at_least(0))
    train_encoder: bool = setting(True, "the speaker model trains the encoder too")


@dataclass(frozen=True)
class AdversarialSettings:
    """`dam.*`: the detector that learns the condition while an adversary makes it forget the speaker."""

    epochs: int = setting(0, "epochs of the adversarial detector (DAM); 0 takes train.epochs", at_least(0))
    batch: int = setting(16, "its batch size", _BATCH)
    weight: float = setting(
        0.2, "lambda: the condition's share of its loss; 1 is no adversary", between(0, 1)
    )
    weights: str = setting(
        "", "comma-separated lambdas; each fold chooses one in place of dam.weight", WEIGHTS
    )
    patience: int = setting(
        0, "keep its best epoch, and stop this many after it; 0 keeps the last", at_least(0)
    )
    adversary: str = setting(
        "entropy",
        "the speaker loss that the encoder raises; class_entropy is among the speakers of the row's class",
        one_of("entropy", "class_entropy", "cross_entropy"),
    )
    domain_passes: int = setting(
        1, "passes per epoch that train the speaker head; with 0, it learns in main passes", between(0, 100)
    )
    main_passes: int = setting(2, "passes per epoch that train the encoder and detector", between(1, 100))

    @property
    def lambdas(self) -> list[float]:
        """The values of lambda that every fold tries."""
        return numbers(self.weights) or [self.weight]

    @property
    def chooses(self) -> bool:
        """Whether each fold sets training subjects aside, to choose lambda or an epoch on."""
        return bool(self.weights or self.patience)


@dataclass(frozen=True)
class SpeakerProbeSettings:
    """`usm.*`: a new speaker head on the adversarial detector's frozen encoder."""

    epochs: int = setting(0, "epochs of the speaker probe (USM); 0 takes train.epochs", at_least(0))


@dataclass(frozen=True)
class StrongProbeSettings:
    """`probe.*`: the network that tries hardest to name the speaker from a frozen encoder's embedding."""

    epochs: int = setting(30, "epochs of the strong probe, which names speakers from embeddings", at_least(1))
    batch: int = setting(128, "its batch size", _BATCH)
    most_steps: int = setting(10**6, "train.most_steps for its passes", STEPS)
    rate: float = setting(2e-3, "its Adam rate, which falls to 0 along a cosine", POSITIVE)


@dataclass(frozen=True)
class OptimizerSettings:
    """`optimizer.*`: the optimizer and its learning rate."""

    name: str = setting("sgd", "momentum SGD or Adam", one_of("sgd", "adam"))
    rate: float = setting(1e-4, "learning rate after the warm-up", POSITIVE)
    schedule: str = setting(
        "exponential",
        "a warm-up and decay through all phases, or a cosine from optimizer.rate to 0 in each",
        one_of("exponential", "cosine"),
    )
    momentum: float = setting(0.9, "SGD's momentum", Rule("at least 0 and below 1", lambda m: 0 <= m < 1))
    start_rate: float = setting(1e-9, "learning rate of the first step", at_least(0))
    warmup_steps: int = setting(10_000, "steps of linear warm-up", between(0, 10**9))
    decay: float = setting(
        0.99, "factor on the rate per decay_steps", Rule("above 0 and at most 1", lambda x: 0 < x <= 1)
    )
    decay_steps: int = setting(10_000, "steps over which that factor applies", between(1, 10**9))


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that training needs to know, besides the corpus."""

    seed: int = setting(0, "seed of splits, weights and batches", SEED)
    split: SplitSettings
    stats: RetrainingSettings
    model: NetworkSettings
    bottleneck: BottleneckSettings
    train: TrainSettings
    icm: PlainDetectorSettings
    ism: SpeakerModelSettings
    dam: AdversarialSettings
    usm: SpeakerProbeSettings
    probe: StrongProbeSettings
    optimizer: OptimizerSettings
