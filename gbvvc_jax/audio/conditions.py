"""Measuring a recording's conditions, such as its noise and its bandwidth. docs/confounds.md defines them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from gbvvc_jax.audio.header import LOSSLESS, read_header
from gbvvc_jax.audio.silence import FLAT
from gbvvc_jax.audio.waveform import RATE, Samples

FRAME = 512  # samples: 32 ms, which fits into the closure of a stop
BIN = RATE / FRAME  # Hz
FEWEST_FRAMES, MOST_QUIET, MOST_LOUD = 4, 32, 24  # that a block needs, and of which spectra are taken
REGIONS = np.array([0, 1000, 4000])  # Hz, where the parts of the spectrum start that fall quiet on their own
STEADY = 5  # dB above the quietest frames, up to which a frame is noise
BAND_EDGES = np.array([0, 63, 125, 250, 500, 1000, 2000, 3000, 4000, 5000, 6000, 7000, 7500, 8000])  # Hz
CLIFF, EMPTY = 25, 70  # dB: a fall within 750 Hz, and one from the spectrum's peak, that end the band
NARROWEST = 2750  # Hz. Below it, a vowel's own spectrum may fall as steeply
HOLE = 30  # dB
MAINS, HUM_SECONDS, HUM_STANDS_OUT = (50, 60), 2, 15  # Hz, seconds and dB
FEWEST_CLIPPED = 12  # samples at the peak
KEYS = (
    *("noise_floor", "noise_spectrum", "snr", "level", "silence", "digital_silence", "clipping", "bandwidth"),
    *("steady", "hum", "holes", "codec", "bit_rate"),
)
NOTHING = -120.0  # dB

_WINDOW = np.blackman(FRAME).astype(np.float32)


class Meter:
    """Takes one recording piece by piece, and keeps next to nothing of it."""

    def __init__(self) -> None:
        self._power: list[Samples] = []  # of every frame
        self._quiet: list[Samples] = []  # each block's spectrum where it is quiet
        self._loud: list[Samples] = []  # and where it is not
        self._is_steady = False  # the sound has rested at its lowest level, so that level is noise
        self._holes: list[float] = []
        self._mains: list[Samples] = []
        self._peaks: list[tuple[float, int, int]] = []  # each piece's peak, samples at it, and all samples

    def add_original(self, piece: Samples) -> None:
        """Take mono samples at the file's own rate, since resampling rounds clipped peaks off."""
        size = np.abs(piece)
        peak = min(float(size.max(initial=0)), 1.0)
        self._peaks.append((peak, int(np.count_nonzero(size >= 0.999 * peak)), len(piece)))

    def add(self, block: Samples) -> None:
        """Take the next `block` of samples at 16 kHz."""
        frames = block[: len(block) // FRAME * FRAME].reshape(-1, FRAME)
        frames = frames - frames.mean(1, keepdims=True)
        self._power.append(power := np.einsum("fs,fs->f", frames, frames) / FRAME)
        order = np.argsort(power)[np.count_nonzero(power < FLAT**2 / 4) :]
        if len(order) < FEWEST_FRAMES:
            return
        quiet, loud = (
            _spaced(order[: len(order) // 3], MOST_QUIET),
            _spaced(order[len(order) // 3 :], MOST_LOUD),
        )
        spectra = _power_spectrum(frames[np.concatenate([quiet, loud])], _WINDOW)
        self._quiet.append(_noise(spectra))
        self._loud.append(spectra[len(quiet) :].mean(0))
        self._is_steady |= _rests(frames, order)
        self._holes.append(_holes(spectra))
        if frames.size >= RATE // 2:
            self._mains.append(_around_the_mains(block[: min(frames.size, HUM_SECONDS * RATE)]))

    def conditions(self, path: Path) -> dict[str, Any]:
        """Return the measures by their `KEYS`, with the codec of the file `path`. Some may be absent."""
        header = read_header(path)
        found = {name: np.round(np.asarray(x, float), 2).tolist() for name, x in self._measures().items()}
        if header.codec != LOSSLESS and header.seconds:
            found["bit_rate"] = round(8 * path.stat().st_size / header.seconds / 1000, 2)
        return found | {"codec": header.codec}

    def _measures(self) -> dict[str, Any]:
        if not self._quiet:
            return {}
        power = np.concatenate(self._power)
        sound = np.sort(power[power >= FLAT**2 / 4])
        speaking = sound[int(0.98 * len(sound))] / 100  # 20 dB below the loudest frames
        level = _decibels(sound[sound >= speaking].mean())
        peak, at_peak, samples = np.array(self._peaks).T
        clipped = at_peak[peak >= 0.999 * peak.max()].sum()
        found = {
            "level": level,
            "steady": self._is_steady,
            "silence": 100 * (power < speaking / 10**0.5).mean(),
            "digital_silence": 100 * (1 - len(sound) / len(power)),
            "clipping": 100 * clipped * (clipped >= FEWEST_CLIPPED) / samples.sum(),
            "bandwidth": _bandwidth(np.mean(self._loud, 0)),
            "holes": 100 * np.mean(self._holes),
        }
        if self._mains:
            found["hum"] = _hum(np.mean(self._mains, 0))
        # A block may be speech throughout, so the quieter blocks speak for all.
        noise = np.sort(self._quiet, 0)[len(self._quiet) // 4]
        floor, bands = _decibels(noise.sum()), np.add.reduceat(noise, (BAND_EDGES / BIN).astype(int))[:-1]
        return found | {"noise_floor": floor, "snr": level - floor, "noise_spectrum": _decibels(bands)}


def _spaced(items: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return items[:: -(-len(items) // most)]


def _decibels(power: Any) -> Any:
    return 10 * np.log10(np.maximum(power, 10 ** (NOTHING / 10)))


def _power_spectrum(frames: NDArray[np.floating], window: Samples, size: int | None = None) -> Samples:
    """Return the power of each bin, [..., bins]. They sum to the frame's mean square."""
    spectrum = fft.rfft(frames * np.broadcast_to(window, frames.shape), size)
    return (spectrum.real**2 + spectrum.imag**2) * (2 / (size or len(window)) / (window @ window))


def _noise(spectra: Samples) -> Samples:
    """Average `spectra` [frames, bins] where there is no speech. An /s/ leaves the low bins free, say."""
    parts = []
    for region in np.split(spectra, (REGIONS[1:] / BIN).astype(int), axis=1):
        power = region.sum(1)
        least = np.partition(power, 1)[1]  # the very lowest may be a fade
        parts.append(region[power <= least * 10 ** (STEADY / 10)].mean(0))
    return np.concatenate(parts)


def _rests(frames: Samples, sounding: NDArray[np.intp]) -> bool:
    """Tell whether the high frequencies stay at their lowest for three frames on end, as only noise does."""
    changes = np.diff(frames)
    power = np.einsum("fs,fs->f", changes, changes)
    least = np.partition(power[sounding], 1)[1]
    is_low = (power <= least * 10 ** (STEADY / 10)) & (power >= least / 2)
    return bool((is_low[:-2] & is_low[1:-1] & is_low[2:]).any())


def _bandwidth(spectrum: Samples) -> float:
    """Return the frequency at which a filter ends the long-term `spectrum`. A voice falls off more gently."""
    bands = 10 * np.log10(spectrum[:-1].reshape(-1, 4).mean(1) + 1e-20)  # 125 Hz each
    above = np.maximum.accumulate(bands[::-1])[::-1]  # the loudest band from each one up
    hertz = 4 * BIN * np.arange(len(bands))
    has_ended = (np.roll(above, 6) - above >= CLIFF) | (above <= above[0] - EMPTY)
    return float(hertz[has_ended & (hertz >= NARROWEST)].min(initial=RATE / 2))


def _holes(spectra: Samples) -> float:
    """Return the share of narrow bands that lie far below both neighbours, as lossy codecs leave them."""
    bands = spectra[:, int(2000 / BIN) : int(7000 / BIN)].reshape(len(spectra), -1, 4).sum(2)
    return float((bands[:, 2:-2] * 10 ** (HOLE / 10) < np.minimum(bands[:, :-4], bands[:, 4:])).mean())


def _around_the_mains(part: Samples) -> Samples:
    """Return the power from 40 to 70 Hz, in steps of half a hertz. A voice has little there."""
    slower = (part[::4] + part[1::4] + part[2::4] + part[3::4]) / 4
    window = np.sin(np.linspace(0, np.pi, len(slower), dtype=np.float32)) ** 2
    return _power_spectrum(slower - slower.mean(), window, HUM_SECONDS * RATE // 4)[80:141]


def _hum(spectrum: Samples) -> float:
    """Return the level of a line at the frequency of the mains, if one stands out."""
    line = max((spectrum[2 * hertz - 82 : 2 * hertz - 77] for hertz in MAINS), key=np.max)
    stands_out = _decibels(line.max()) - _decibels(np.median(spectrum)) >= HUM_STANDS_OUT
    return _decibels(line.sum()) if stands_out else NOTHING
