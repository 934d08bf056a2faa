"""The method once more, in NumPy and float64, with gradients worked out by hand."""

import numpy as np
from scipy.special import log_softmax


class Network:
    def __init__(self, layers, variables, has_logits):
        self.values = {
            (layer, name): np.array(array, float)
            for collection in variables.values()
            for layer, arrays in collection.items()
            for name, array in arrays.items()
        }
        self.layers, counts = [], {"Dense": 0, "BatchNorm": 0}
        for layer in layers.split(",") + ["logits"] * has_logits:
            kind = "BatchNorm" if layer == "N" else "Dense"
            self.layers.append((f"{kind}_{counts[kind]}", layer))
            counts[kind] += 1
        self.first, self.second, self.updates = {}, {}, 0

    def forward(self, x, learning):
        values, self.tape, self.learning = self.values, [], learning
        for name, layer in self.layers:
            if layer == "N":
                mean, variance = values[name, "mean"], values[name, "var"]
                if learning:
                    values[name, "mean"] = 0.99 * mean + 0.01 * x.mean(0)
                    values[name, "var"] = 0.99 * variance + 0.01 * x.var(0)
                    mean, variance = x.mean(0), x.var(0)
                deviation = np.sqrt(variance + 1e-3)
                normal = (x - mean) / deviation
                self.tape.append((normal, deviation))
                x = normal * values[name, "scale"] + values[name, "bias"]
            else:
                output = x @ values[name, "kernel"] + values[name, "bias"]
                passes = (output > 0) | (layer == "logits")
                self.tape.append((x, passes))
                x = output * passes
        return x

    def backward(self, d):
        self.gradients = {}
        for (name, layer), saved in reversed(list(zip(self.layers, self.tape, strict=True))):
            if layer == "N":
                normal, deviation = saved
                self.gradients |= {(name, "scale"): (d * normal).sum(0), (name, "bias"): d.sum(0)}
                d = d * self.values[name, "scale"]
                d = (d - self.learning * (d.mean(0) + normal * (d * normal).mean(0))) / deviation
            else:
                x, passes = saved
                d = d * passes
                self.gradients |= {(name, "kernel"): x.T @ d, (name, "bias"): d.sum(0)}
                d = d @ self.values[name, "kernel"].T
        return d

    def update(self, rate, adam):
        self.updates += 1
        for key, gradient in self.gradients.items():
            change = self.first[key] = 0.9 * self.first.get(key, 0) + gradient
            if adam:
                self.second[key] = 0.999 * self.second.get(key, 0) + 0.001 * gradient**2
                size = np.sqrt(self.second[key] / (1 - 0.999**self.updates))
                change = 0.1 * change / (1 - 0.9**self.updates) / (size + 1e-8)
            self.values[key] -= rate * change


def rate_at(step, given):
    if step < given.warmup_steps:
        return given.start_rate + (given.rate - given.start_rate) * step / given.warmup_steps
    return given.rate * given.decay ** ((step - given.warmup_steps) / given.decay_steps)


def loss_gradient(logits, present, targets=None):
    """Of the mean cross-entropy or, without targets, the mean entropy in bits."""
    log_p = log_softmax(logits[:, present], axis=1)
    p, gradient = np.exp(log_p), np.zeros_like(logits)
    if targets is None:
        gradient[:, present] = -p * (log_p - (p * log_p).sum(1, keepdims=True)) / np.log(2)
    else:
        gradient[:, present] = p
        gradient[np.arange(len(p)), targets] -= 1
    return gradient / len(p)
