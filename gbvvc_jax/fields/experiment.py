"""Fields of reading data, training and execution."""

from gbvvc_jax.fields.rules import (
    ADDRESS,
    LAYERS,
    PATTERN,
    POSITIVE,
    SEED,
    SHARE,
    STEPS,
    WEIGHTS,
    Field,
    Rule,
    at_least,
    between,
    one_of,
    optional,
)

# The defaults are the paper's model.
FIELDS: dict[str, Field] = {
    "seed": Field(0, "seed of splits, weights and batches", SEED),
    # Reading data
    "data.path": Field("", "manifest, feature table, folder or feature store; empty: the synthetic cohort"),
    "data.root": Field("", "folder in which a manifest's relative paths start; empty: the manifest's own"),
    "data.skip_unreadable": Field(False, "list missing and damaged audio files, and go on without them"),
    "data.missing": Field(
        "", "comma-separated codes for not recorded, such as -99,group:9; none: they are real values"
    ),
    "data.one_recording_each": Field(False, "each utterance of a Kaldi directory is another person's"),
    "data.subject": Field("", "column of subject IDs, unless it has a usual name"),
    "data.subject_pattern": Field(
        "", "regular expression whose group takes the ID out of that column", PATTERN
    ),
    "data.label": Field("", "column of classes, unless it has a usual name"),
    "data.positive": Field("", "the positive class"),
    "data.ignore": Field("", "comma-separated columns that are not features"),
    "data.allow": Field("", "comma-separated columns that are features, though a check doubts it"),
    "data.recording": Field("", "a feature table's column of recordings, unless it has a usual name"),
    "data.subjects": Field("", "second table of labels and covariates, one line per subject"),
    "data.ids_per_class": Field(False, "one ID in two classes names two people"),
    "data.sheet": Field("", "the sheet to read, if a workbook has several tables"),
    "data.subjects_sheet": Field("", "the same for data.subjects"),
    "data.encoding": Field("utf-8", "encoding of text tables, such as cp1252 or utf-16"),
    "data.decimal": Field("auto", "decimal mark of text tables", one_of("auto", "point", "comma")),
    # Features
    "features.store": Field("", "folder of the feature store, to share it among runs; empty: in the workdir"),
    "features.set": Field(
        "paper", "the paper's 38 features, eGeMAPS or wav2vec2", one_of("paper", "egemaps", "wav2vec2")
    ),
    "features.drop_silence": Field(False, "drop silent seconds, by energy"),
    "features.drop_digital_silence": Field(False, "drop constant stretches of half a second or more"),
    # The synthetic cohort
    "cohort.subjects": Field(78, "synthetic voices, half with the condition", between(4, 2000)),
    "cohort.recordings": Field(12, "recordings of each voice", between(1, 1000)),
    "cohort.seconds": Field(39, "mean length of a recording", between(1, 3600)),
    "cohort.effect": Field(1.0, "size of the planted condition effect; 0 plants none", between(0, 10)),
    "cohort.seed": Field(0, "seed of the voices", SEED),
    # Splits
    "split.folds": Field(
        0,
        "0 leaves one subject out; K makes K subject-disjoint, class-stratified folds",
        Rule("0, or at least 2", lambda value: value == 0 or value >= 2),
    ),
    "split.limit": Field(0, "train the first N folds only, and no final model; 0 trains all", at_least(0)),
    "split.validation": Field(0.3, "share of each training subject's recordings kept for validation", SHARE),
    "split.set_aside": Field(0.2, "share of training subjects on whom lambda or an epoch is chosen", SHARE),
    # Further runs: a finished run takes more of them
    "stats.seeds": Field(1, "train every fold with this many seeds, from `seed` on", between(1, 1000)),
    "stats.permutations": Field(0, "label permutations to retrain on", between(0, 10_000)),
    # Networks
    "model.encoder": Field("256,128,N,128,128,N,128,128,N,128", "encoder's layers; N normalizes", LAYERS),
    "model.speaker": Field("128,128,N,64", "hidden layers of SPK", LAYERS),
    "model.condition": Field("128,128,N,64", "hidden layers of COND", LAYERS),
    "model.probe": Field("", "hidden layers of the strong probe; empty: those of SPK", optional(LAYERS)),
    "bottleneck.kind": Field("none", "what ends the encoder", one_of("none", "linear", "vq", "laplace")),
    "bottleneck.width": Field(
        8, "dimensions of the linear layer that each kind begins with", between(1, 4096)
    ),
    "bottleneck.codes": Field(48, "size of vq's codebook", between(2, 4096)),
    "bottleneck.epsilon": Field(3.0, "laplace's privacy budget for one row", POSITIVE),
    # Training
    "train.epochs": Field(100, "epochs of every phase that sets none of its own", at_least(1)),
    "train.batch": Field(32, "batch size of ICM, ISM and USM", between(2, 65536)),
    "train.fewest_steps": Field(1, "a pass over few rows goes on for this many batches", STEPS),
    "train.most_steps": Field(10**6, "a pass over many rows ends after this many batches", STEPS),
    "train.restart": Field(False, "ICM, ISM and DAM each start from the first weights"),
    "train.final_on_all": Field(False, "the final model also trains on the validation recordings"),
    "train.noise": Field(0.0, "deviation of the noise on ICM's and DAM's training inputs", at_least(0)),
    "train.balance": Field("equal", "how a pass draws from the classes", one_of("equal", "quarter", "none")),
    "train.standardize": Field(True, "standardize features with each fold's training rows"),
    "train.precision": Field(
        "highest",
        "matrix products on a GPU or TPU; highest is float32",
        one_of("highest", "high", "default"),
    ),
    "icm.epochs": Field(0, "epochs of ICM; 0 takes train.epochs", at_least(0)),
    "ism.epochs": Field(0, "epochs of ISM; 0 takes train.epochs", at_least(0)),
    "ism.train_encoder": Field(True, "ISM trains the encoder too"),
    "dam.epochs": Field(0, "epochs of DAM; 0 takes train.epochs", at_least(0)),
    "dam.batch": Field(16, "batch size of DAM", between(2, 65536)),
    "dam.weight": Field(0.2, "lambda: the condition's share of the main loss", between(0, 1)),
    "dam.weights": Field(
        "", "comma-separated lambdas; each fold chooses one in place of dam.weight", WEIGHTS
    ),
    "dam.patience": Field(
        0, "keep DAM's best epoch, and stop this many after it; 0 keeps the last", at_least(0)
    ),
    "dam.adversary": Field(
        "entropy",
        "speaker loss of a main pass; class_entropy is among the speakers of the row's class",
        one_of("entropy", "class_entropy", "cross_entropy"),
    ),
    "dam.domain_passes": Field(
        1, "domain passes per epoch; with 0, SPK learns in main passes", between(0, 100)
    ),
    "dam.main_passes": Field(2, "main passes per epoch", between(1, 100)),
    "usm.epochs": Field(0, "epochs of USM; 0 takes train.epochs", at_least(0)),
    "probe.epochs": Field(30, "epochs of the strong probe's network", at_least(1)),
    "probe.batch": Field(128, "its batch size", between(2, 65536)),
    "probe.most_steps": Field(10**6, "train.most_steps for its passes", STEPS),
    "probe.rate": Field(2e-3, "its Adam rate, which falls to 0 along a cosine", POSITIVE),
    "optimizer.name": Field("sgd", "momentum SGD or Adam", one_of("sgd", "adam")),
    "optimizer.rate": Field(1e-4, "learning rate after the warm-up", POSITIVE),
    "optimizer.schedule": Field(
        "exponential",
        "a warm-up and decay through all phases, or a cosine from optimizer.rate to 0 in each",
        one_of("exponential", "cosine"),
    ),
    "optimizer.momentum": Field(0.9, "SGD's momentum", Rule("at least 0 and below 1", lambda m: 0 <= m < 1)),
    "optimizer.start_rate": Field(1e-9, "learning rate of the first step", at_least(0)),
    "optimizer.warmup_steps": Field(10_000, "steps of linear warm-up", between(0, 10**9)),
    "optimizer.decay": Field(
        0.99,
        "factor on the rate per decay_steps",
        Rule("above 0 and at most 1", lambda value: 0 < value <= 1),
    ),
    "optimizer.decay_steps": Field(10_000, "steps over which that factor applies", between(1, 10**9)),
    # Execution: these never change a result beyond rounding
    "runtime.cpu_devices": Field(0, "CPU devices; 0 is one per core", between(0, 1024)),
    "runtime.width": Field(0, "folds vmapped on each device; 0 picks what suits the backend", at_least(0)),
    "runtime.coordinator": Field(
        "", "host:port of process 0, or auto on Slurm and Cloud TPU; empty: one process", ADDRESS
    ),
    "runtime.processes": Field(1, "processes that share the folds, with a host:port", at_least(1)),
    "runtime.process": Field(0, "this one's number among them", at_least(0)),
    "runtime.checkpoint_seconds": Field(45.0, "work between two checkpoints", at_least(0)),
}
