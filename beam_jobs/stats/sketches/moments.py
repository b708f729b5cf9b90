"""Sums and sums of squares as exact fractions, so that merging them loses nothing."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)

    def merge(self, other: Moments) -> Moments:
        return Moments(self.total + other.total, self.squares + other.squares)

    def mean(self, count: int) -> float:
        return float(self.total / count)

    def std(self, count: int) -> float:
        variance = max(self.squares / count - (self.total / count) ** 2, Fraction(0))
        # The variance of float64 values may itself be beyond float64.
        half = (variance.numerator.bit_length() - variance.denominator.bit_length()) // 2
        return math.ldexp(math.sqrt(variance / Fraction(4) ** half), half)


def moments_of(values: np.ndarray, counts: np.ndarray, count: int, median: int | float) -> Moments:
    """Of ascending, finite int64 or float64 values that occur `counts` times.

    Only distances from the median are rounded, so a large offset costs no digits.
    """
    low, high = values[0].item(), values[-1].item()
    exponent = math.frexp(max(-low, high))[1]
    scale = Fraction(1)
    if abs(exponent) > 400:  # the squares would leave float64
        scale = Fraction(2) ** exponent
        distances = np.ldexp(values, -exponent) - math.ldexp(median, -exponent)
    elif high - low < 2**63:
        distances = (values - median).astype(np.float64, copy=False)
    else:
        median = float(median)
        distances = values.astype(np.float64) - median
    weighted = distances * counts
    first = Fraction(float(weighted.sum())) * scale
    second = Fraction(float(np.multiply(weighted, distances, out=weighted).sum())) * scale * scale
    pivot = Fraction(median)
    total = first + count * pivot
    return Moments(total, second + pivot * (first + total))
