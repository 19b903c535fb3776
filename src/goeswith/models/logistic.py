"""The arithmetic of stochastic logistic units, written so that a loop over units vectorises."""

import numpy as np

from goeswith.core.jit import inline

_LOG2_E = np.float32(np.log2(np.e))
# The Taylor series of 2 ** x, which is right to float32 precision from -1/2 to 1/2.
_C1, _C2, _C3, _C4, _C5, _C6 = np.cumprod(np.log(2) / np.arange(1, 7)).astype(np.float32)


@inline
def exponential(power: np.float32) -> np.float32:
    """``e ** power`` in float32, with ``power`` held between -60 and 60. The library's does not vectorise."""
    twos = min(max(power, np.float32(-60)), np.float32(60)) * _LOG2_E
    whole = np.floor(twos + np.float32(0.5))
    rest = twos - whole
    series = np.float32(1) + rest * (_C1 + rest * (_C2 + rest * (_C3 + rest * (_C4 + rest * (_C5 + rest * _C6)))))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inline
def sigmoid(logit: np.float32) -> np.float32:
    """The probability with these log odds."""
    return np.float32(1) / (np.float32(1) + exponential(-logit))


@inline
def uniform(key: np.uint32, counter: int) -> np.float32:
    """Draw number ``counter`` of the stream ``key``, from 0 up to 1.

    A draw is a hash of the two, so it depends on no earlier draw and on no thread. Take keys from a seeded generator.
    """
    bits = np.uint32(np.uint32(counter) * np.uint32(0x9E3779B9) + key)
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.float32(np.int32(bits >> np.uint32(8))) * np.float32(2.0**-24)
