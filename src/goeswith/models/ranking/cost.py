"""What a fit will take, known before it starts."""

from typing import NamedTuple


class Cost(NamedTuple):
    """The bytes that a fit allocates at its peak, and its floating-point operations.

    Scattered additions are counted as the operations of a matrix product that take as long, so that one rate turns
    any model's ``work`` into a time.
    """

    memory: float
    work: float
