"""Seconds per fold-epoch of a PyTorch ensemble (`torch.func`) of all folds; `--compile` compiles it."""

import math
import sys

import paper_size as size
import torch
from torch.nn import functional

STEPS = 20


def initial(inputs, layers):
    params = []
    for layer in layers:
        if layer == "N":
            params += [torch.ones(size.FOLDS, inputs), torch.zeros(size.FOLDS, inputs)]
        else:
            params += [torch.randn(size.FOLDS, inputs, layer) / inputs**0.5, torch.zeros(size.FOLDS, layer)]
            inputs = layer
    return params


def forward(params, x, learning=False, logits=True):
    """Running statistics are left out, which favours PyTorch."""
    for number, (weight, bias) in enumerate(zip(params[::2], params[1::2], strict=True), 1):
        if weight.ndim == 1:
            x = (x - x.mean(0)) * torch.rsqrt(x.var(0, correction=0) + 1e-3) if learning else x
            x = x * weight + bias
        else:
            x = x @ weight + bias
            x = x if logits and 2 * number == len(params) else x.relu()
    return x


def make_pass(name):
    head, encoder_learns, batch, _ = size.PASSES[name]
    blocks = {
        "encoder": initial(size.FEATURES, size.ENCODER),
        "speaker": initial(128, (*size.SPEAKER, size.SPEAKERS)),
        "condition": initial(128, (*size.CONDITION, 2)),
    }

    def loss(blocks, x, speakers):
        z = forward(blocks["encoder"], x, encoder_learns, logits=False)
        value = functional.cross_entropy(
            forward(blocks[head], z), speakers if head == "speaker" else speakers % 2
        )
        if name == "main":
            log_p = forward(blocks["speaker"], z).log_softmax(1)
            value = 0.2 * value + 0.8 * (log_p.exp() * log_p).sum(1).mean() / math.log(2)
        return value

    trained = [p.requires_grad_() for p in blocks[head] + blocks["encoder"] * encoder_learns]
    optimizer = torch.optim.SGD(trained, 1e-4, 0.9, fused=True)
    losses = torch.func.vmap(loss)
    if "--compile" in sys.argv:
        torch.compiler.reset()
        losses = torch.compile(losses)
    rows = torch.randn(STEPS, size.FOLDS, batch, size.FEATURES)
    speakers = torch.randint(size.SPEAKERS, rows.shape[:-1])

    def run():
        for batch in zip(rows, speakers, strict=True):
            optimizer.zero_grad()
            losses(blocks, *batch).sum().backward()
            optimizer.step()

    return run


if __name__ == "__main__":
    print(size.fold_epoch(make_pass, STEPS, size.FOLDS))
