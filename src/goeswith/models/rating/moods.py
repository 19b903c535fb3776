"""How a user's generosity wanders: from minute to minute, from sitting to sitting, and over months.

Each of these moods is an Ornstein-Uhlenbeck process: its values a time ``t`` apart correlate by ``exp(-t / span)``.
"""

from typing import NamedTuple

import numpy as np

from goeswith.core.jit import kernel
from goeswith.models.rating.pairs import NO_TIME, Pairs

_SPANS = np.array([30, 1_800, 30 * 86_400]) * 1e6  # microseconds
_FIRST_STRENGTH = 0.15
_STRENGTH_PRECISION = 10.0


class Moods(NamedTuple):
    """The mean of each mood at each training rating. User ``u`` has the places ``offsets[u]`` on, in order of time."""

    offsets: np.ndarray
    times: np.ndarray
    levels: np.ndarray
    """Moods by ratings."""
    variance: float
    """What the training ratings leave unknown of the moods' sum."""

    def usual(self) -> np.ndarray:
        """Each user's average mood."""
        return np.add.reduceat(self.levels.sum(axis=0), self.offsets[:-1]) / np.diff(self.offsets)

    def at(self, pairs: Pairs) -> np.ndarray:
        """Each user's mood at the given time."""
        moods = np.empty(len(pairs.users))
        _interpolate(self.offsets, self.times, self.levels, _SPANS, pairs.users, pairs.times, moods)
        return moods


class MoodSampler:
    """Draws the moods, one of them in each sweep. A mood is a path of variance 1 times a learned strength."""

    def __init__(self, offsets: np.ndarray, times: np.ndarray) -> None:
        self.offsets, self.times = offsets, times
        gaps = np.diff(times.astype(np.float64), prepend=0)
        gaps[offsets[:-1]] = gaps[times == NO_TIME] = np.inf  # nothing carries over to a new user or an undated rating
        self.decays = [np.exp(-gaps / span).astype(np.float32) for span in _SPANS]
        self.strengths = np.full(len(_SPANS), _FIRST_STRENGTH)
        self.levels, self.sums = np.zeros((2, len(_SPANS), len(times)), np.float32)
        self.turn = self.kept = 0

    def draw(self, residuals: np.ndarray, precisions: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Draw the next mood, given each rating's residual and noise precision. Returns the sum of all the moods."""
        mood = self.turn = (self.turn + 1) % len(_SPANS)
        seen = residuals + self.levels[mood]
        path = random.standard_normal(len(seen), np.float32)
        means, variances = np.empty((2, len(seen)))
        _draw_path(self.decays[mood], seen, precisions, self.strengths[mood], means, variances, path)
        weighted = precisions * path
        precision = float(weighted @ path) + _STRENGTH_PRECISION
        self.strengths[mood] = random.normal(float(weighted @ seen) / precision, precision**-0.5)
        self.levels[mood] = float(self.strengths[mood]) * path
        return self.levels.sum(axis=0)

    def keep(self) -> None:
        """Count the present draws towards the mean."""
        self.sums += self.levels
        self.kept += 1

    def mean(self) -> Moods:
        levels = self.sums / self.kept
        unknown = np.square(self.strengths).sum() - levels.var(axis=1).sum()
        return Moods(self.offsets, self.times, levels, max(float(unknown), 0.0))


@kernel
def _draw_path(
    decays: np.ndarray,
    seen: np.ndarray,
    precisions: np.ndarray,
    strength: float,
    means: np.ndarray,
    variances: np.ndarray,
    path: np.ndarray,
) -> None:
    """Turn the standard normals in ``path`` into a draw of the process, given that ``seen`` is it times ``strength``.

    A Kalman filter runs forwards and the draws run backwards (Carter and Kohn 1994). ``decays`` holds each place's
    correlation with the one before it.
    """
    mean, variance = 0.0, 1.0
    for place in range(len(path)):
        decay = float(decays[place])
        mean, variance = decay * mean, decay * decay * (variance - 1) + 1
        variance /= 1 + variance * (strength * strength * precisions[place])
        mean += variance * strength * precisions[place] * (seen[place] - strength * mean)
        means[place], variances[place] = mean, variance
    decay = later = 0.0
    for place in range(len(path) - 1, -1, -1):
        mean, variance = means[place], variances[place]
        gain = decay * variance / (decay * decay * (variance - 1) + 1)
        spread = np.sqrt(max(variance * (1 - gain * decay), 0.0))
        path[place] = later = mean + gain * (later - decay * mean) + spread * path[place]
        decay = float(decays[place])


@kernel
def _interpolate(
    offsets: np.ndarray,
    times: np.ndarray,
    levels: np.ndarray,
    spans: np.ndarray,
    users: np.ndarray,
    asked: np.ndarray,
    moods: np.ndarray,
) -> None:
    """Sum the moods' means at each asked time. Only the user's ratings just before and just after it bear on them."""
    for row in range(len(users)):
        first, stop = offsets[users[row]], offsets[users[row] + 1]
        after = first + np.searchsorted(times[first:stop], asked[row], side="right")
        since = float(asked[row]) - times[after - 1] if after > first else np.inf
        until = max(float(times[after]) - asked[row], 1.0) if after < stop else np.inf
        moods[row] = 0
        for mood in range(len(spans)):
            past, future = np.exp(-since / spans[mood]), np.exp(-until / spans[mood])
            from_past = past * (1 - future**2) * levels[mood, max(after - 1, first)]
            from_future = future * (1 - past**2) * levels[mood, min(after, stop - 1)]
            moods[row] += (from_past + from_future) / (1 - (past * future) ** 2)
