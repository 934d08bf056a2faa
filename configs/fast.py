"""A quick recipe on the paper's 38 features, which downloads nothing.

    gbvvc --config=fast manifest.csv

It is far cheaper than the paper's, and better both at detecting the condition and at hiding the speaker.
docs/method.md explains it, and docs/results.md has its figures and times.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults


def get_config() -> ConfigDict:
    """Return the quick recipe's settings."""
    config = defaults()
    # The adversary can switch off units of a narrow ReLU embedding. In a wide one it only shrinks them.
    config.model.encoder = "256,16"
    config.model.condition = "16"
    config.model.speaker = "64"
    config.model.probe = "128,128,N,64"  # as strong as final.py's
    # Every phase takes 900 to 3,000 steps, whether there are 200 rows or 400,000.
    config.train.epochs = 30
    config.train.batch = config.dam.batch = 128
    config.train.fewest_steps = 30
    config.train.most_steps = config.probe.most_steps = 100
    config.optimizer.name = "adam"
    config.optimizer.schedule = "cosine"
    config.optimizer.rate = 6e-3
    config.train.noise = 0.7
    # The adversarial detector (`dam`) differs from the plain detector (`icm`) only by its adversary:
    # both have the same first weights, batches and noise.
    config.train.restart = True
    config.dam.domain_passes = 0  # the speaker head learns within the main pass
    config.dam.main_passes = 1
    config.dam.adversary = "class_entropy"
    config.dam.weight = 0.9
    config.train.final_on_all = True
    config.features.drop_digital_silence = True
    return config
