"""The paper's section 9.4: the speaker model (`ism`) trains the encoder, and every phase has 30 epochs."""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return section 9.3's settings with these changes."""
    config = load_config("ablations/9_3_balance")
    config.ism.train_encoder = True
    # With 0, the plain detector (`icm`), the speaker model, the adversarial detector (`dam`) and the speaker
    # probe (`usm`) all follow `train.epochs`.
    config.icm.epochs = config.ism.epochs = config.dam.epochs = config.usm.epochs = 0
    config.train.epochs = 30
    return config
