"""Writes pretrained.json and tiny_models/: what `transformers` computes, for the tests of our JAX networks.

python tests/data/pretrained.py DATA   # the folder that holds speech78; needs torch and transformers
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile

CLIPS = ("0036/000360013.opus", "0036/000360034.opus")
DEPTHS, FRAMES, COLUMNS = (0, 2, 8, 12), slice(None, None, 23), slice(None, None, 191)
TINY = Path(__file__).with_name("tiny_models")


def chirp():
    """A synthetic signal whose length fills no whole chunk."""
    time = np.arange(37_000) / 16_000
    tones = sum(np.sin(2 * np.pi * n * (110 * time + 20 * time**2)) / n for n in range(1, 20))
    return (0.1 * tones * np.sin(5 * time) ** 2 + 0.01 * np.sin(time**2 * 9000)).astype(np.float32)


def whisper_states(torch, transformers, encoder, samples):
    """transformers insists on 30 s, unless the encoder is given as many positions as the clip has frames."""
    extractor = transformers.WhisperFeatureExtractor(encoder.config.num_mel_bins)
    bands = extractor(samples, sampling_rate=16_000, padding="longest", return_tensors="pt").input_features
    frames = encoder.config.max_source_positions = bands.shape[2] // 2
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:frames])
    return encoder(bands, output_hidden_states=True).hidden_states


def tiny_models(torch, transformers):
    """Save models with random weights, of kinds that are too large to download. Return their states."""
    small = {"hidden_size": 12, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 8}
    small |= {"conv_dim": [6] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    large = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
    whisper = {"d_model": 8, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 8}
    whisper |= {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 2, "num_mel_bins": 128}
    whisper |= {"vocab_size": 4, "max_source_positions": 512, "max_target_positions": 2}
    whisper |= dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
    models = {
        "wav2vec2_base": transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**small)),
        "wav2vec2_large": transformers.Wav2Vec2ForCTC(
            transformers.Wav2Vec2Config(**small, **large, adapter_attn_dim=3)
        ),
        "whisper": transformers.WhisperModel(transformers.WhisperConfig(**whisper)),
    }
    torch.manual_seed(0)
    states, level = {}, torch.tensor((chirp() - chirp().mean()) / chirp().std())[None]
    for name, model in models.items():
        for weight in model.parameters():
            weight.normal_(0, 0.4 / (weight[0].numel() / 4) ** 0.5 if weight.ndim > 1 else 0.7)
        # The large one comes in several files of bfloat16.
        kind, most = (torch.bfloat16, "4KB") if "large" in name else (torch.float16, "1GB")
        model.to(kind).save_pretrained(TINY / name, max_shard_size=most)
        model.float().eval()
        if name == "whisper":
            found = whisper_states(torch, transformers, model.encoder, chirp()[:36_800])
        else:
            output = model.base_model(level, output_hidden_states=True)
            found = *output.hidden_states[:-1], output.last_hidden_state
        states[name] = [each[0, FRAMES].double().numpy().round(5).tolist() for each in found]
    return states


def main(data):
    import torch
    import transformers

    torch.set_grad_enabled(False)
    name = "facebook/wav2vec2-base-960h"
    inputs = transformers.AutoFeatureExtractor.from_pretrained(name)(chirp(), sampling_rate=16_000)
    network = transformers.Wav2Vec2Model.from_pretrained(name).eval()
    states = network(torch.tensor(np.array(inputs.input_values)), output_hidden_states=True).hidden_states
    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny")
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").eval()
    clips = [soundfile.read(data / "speech78" / clip, dtype="float32")[0] for clip in CLIPS]
    heard = processor(clips, sampling_rate=16_000, return_tensors="pt").input_features
    texts = processor.batch_decode(whisper.generate(heard, language="en"), skip_special_tokens=True)
    reference = {
        "transformers": transformers.__version__,
        "frames": states[0].shape[1],
        "states": [states[depth][0, FRAMES, COLUMNS].double().numpy().round(5).tolist() for depth in DEPTHS],
        "transcripts": [text.strip() for text in texts],
        "whisper_states": [
            each[0, FRAMES, COLUMNS].double().numpy().round(5).tolist()
            for each in whisper_states(torch, transformers, whisper.model.encoder, chirp()[:36_800])
        ],
        "tiny": tiny_models(torch, transformers),
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
