"""The published sampler of the pulse generator in numba: the baseline for our speed.

Conditional SMC with exact ancestor sampling and 10 particles, sMMALA for k, d, f and the first
concentration, and adaptive Metropolis for the two mean times; the paper's priors and CV.
Samples must lie on whole minutes, from 0.
"""

import math

import numba
import numpy as np

Array = np.ndarray
PARTICLES, CV, WARMUP, ITERATIONS = 10, 0.041, 10_000, 50_000
compiled = numba.njit(cache=False, nogil=True, fastmath={"contract", "reassoc", "arcp"})


@compiled
def log_assay(value: float, level: float) -> float:
    return -math.log(level) - 0.5 * ((value / level - 1) / CV) ** 2


@compiled
def pick(log_weights: Array) -> int:
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.searchsorted(cumulative, np.random.random() * cumulative[-1])


@compiled
def natural(position: Array) -> tuple[float, ...]:
    """k, d, f and the first concentration."""
    k, d, odds, first = np.exp(position)
    return k, d, odds / (1 + odds), first


@compiled
def renew_path(
    times: Array, values: Array, position: Array, taus: Array, on: Array, noise: Array
) -> None:
    """Overwrites `on` and `noise`. Weights change only at samples, so it resamples only there."""
    k, d, f, first = natural(position)
    samples, last = len(times), PARTICLES - 1
    own, level = np.full(samples, first), first
    for j in range(1, samples):
        for t in range(times[j - 1], times[j]):
            level += k * (f * on[t] + (1 - f) / (1 + math.exp(-noise[t]))) - d * level
        own[j] = level
    decays = (1 - d) ** times
    ons, noises = np.empty((PARTICLES, len(on)), np.bool_), np.empty((PARTICLES, len(on)))
    parents = np.zeros((samples, PARTICLES), np.int64)
    levels, log_weights = np.full(PARTICLES, first), np.zeros(PARTICLES)
    for j in range(1, samples):
        start = times[j - 1]
        if j > 1:
            cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
            parents[j] = np.searchsorted(cumulative, np.random.random(PARTICLES) * cumulative[-1])
            for i in range(PARTICLES):
                leaves = 1 / taus[0 if ons[i, start - 1] else 1]
                total = math.log(leaves if ons[i, start - 1] != on[start] else 1 - leaves)
                total -= 0.5 * (noise[start] - 0.5 * noises[i, start - 1]) ** 2
                shift, product = (levels[i] - own[j - 1]) / decays[j - 1], 1.0
                for later in range(j, samples):
                    inverse = 1 / (own[later] + shift * decays[later])
                    total -= 0.5 * ((values[later] * inverse - 1) / CV) ** 2
                    product *= inverse * own[later]
                log_weights[i] += total + math.log(product)
            parents[j, last] = pick(log_weights)
        levels = levels[parents[j]]
        for i in range(PARTICLES):
            if j == 1:
                state, x = np.random.random() < taus[0] / taus.sum(), 0.0
            else:
                state, x = ons[parents[j, i], start - 1], noises[parents[j, i], start - 1]
            for t in range(start, times[j]):
                if i == last:
                    state, x = on[t], noise[t]
                else:
                    state ^= np.random.random() * taus[0 if state else 1] < 1
                    x = 0.5 * x + np.random.standard_normal()
                ons[i, t], noises[i, t] = state, x
                levels[i] += k * (f * state + (1 - f) / (1 + math.exp(-x))) - d * levels[i]
            log_weights[i] = log_assay(values[j], levels[i])
    chosen = pick(log_weights)
    for j in range(samples - 1, 0, -1):
        on[times[j - 1] : times[j]] = ons[chosen, times[j - 1] : times[j]]
        noise[times[j - 1] : times[j]] = noises[chosen, times[j - 1] : times[j]]
        chosen = parents[j, chosen]


@compiled
def geometry(times: Array, values: Array, position: Array, on: Array, basal: Array) -> tuple:
    """The log density, its gradient, and the Fisher information plus the priors' precision."""
    k, d, f, first = natural(position)
    half_life, centre = math.log(2) / d, math.log(values.mean())
    excess, spread = (half_life - 80) / 9.3, 5 * math.log(10)
    height = -0.5 * ((position[0] / spread) ** 2 + excess**2 + ((position[3] - centre) / 1.5) ** 2)
    height += math.log(half_life * f * (1 - f))
    precision = np.array([spread**-2, (80 / 9.3) ** 2, 2 * f * (1 - f), 1.5**-2])
    gradient = -precision * (position - np.array([0, 0, 0, centre]))
    gradient[1], gradient[2], metric = excess * half_life / 9.3 - 1, 1 - 2 * f, np.diag(precision)
    level, by_k, by_d, by_f, by_first = first, 0.0, 0.0, 0.0, first
    for j in range(len(times)):
        for t in range(times[max(j - 1, 0)], times[j]):
            secreted = k * (f * on[t] + (1 - f) * basal[t])
            by_k, by_d = (1 - d) * by_k + secreted, (1 - d) * by_d - d * level
            by_f = (1 - d) * by_f + k * f * (1 - f) * (on[t] - basal[t])
            by_first, level = (1 - d) * by_first, (1 - d) * level + secreted
        ratio, slopes = values[j] / level, (by_k, by_d, by_f, by_first)
        height += log_assay(values[j], level)
        for a in range(4):
            gradient[a] += (ratio * (ratio - 1) / CV**2 - 1) * slopes[a] / level
            for b in range(4):
                metric[a, b] += slopes[a] * slopes[b] / (CV * level) ** 2
    return height, gradient, metric


@compiled
def smmala(
    times: Array, values: Array, position: Array, on: Array, basal: Array, size: float
) -> tuple[Array, float]:
    height, gradient, metric = geometry(times, values, position, on, basal)
    root, shocks = np.linalg.cholesky(metric), np.random.standard_normal(4)
    moved = position + np.linalg.solve(metric, size**2 / 2 * gradient + size * root @ shocks)
    if np.abs(moved - position).max() > 10 or moved[1] > 0:
        return position, 0.0
    new_height, gradient, metric = geometry(times, values, moved, on, basal)
    back = position - moved - size**2 / 2 * np.linalg.solve(metric, gradient)
    log_ratio = new_height - height + (shocks @ shocks - back @ metric @ back / size**2) / 2
    log_ratio += np.log(np.diag(np.linalg.cholesky(metric)) / np.diag(root)).sum()
    rate = math.exp(min(log_ratio, 0))
    return (moved if np.random.random() < rate else position), rate


@compiled
def log_taus(taus: Array, counts: Array, starts_on: bool) -> float:
    """As a density of their logs."""
    if taus.min() < 5 or taus.max() > 480:
        return -np.inf
    height = np.log(taus).sum() + math.log(taus[0 if starts_on else 1] / taus.sum())
    return height + np.sum(counts[:, 0] * np.log1p(-1 / taus) - counts[:, 1] * np.log(taus))


@compiled
def chain(seed: int, times: Array, values: Array, warmup: int, iterations: int) -> Array:
    """Draws of k, d, f, and the mean times on and off."""
    np.random.seed(seed)
    rise = max(np.diff(values).max(), 0.1 * values.mean()) / 10
    basal_rate = 0.015 * values.min()
    position = np.log(np.array([rise + basal_rate, math.log(2) / 80, rise / basal_rate, values[0]]))
    taus, sizes = np.array([10.0, 100.0]), np.array([0.7, 0.5])
    on, noise = np.zeros(times[-1], np.bool_), np.zeros(times[-1])
    draws = np.empty((iterations, 5))
    for iteration in range(-warmup, iterations):
        renew_path(times, values, position, taus, on, noise)
        position, rate = smmala(times, values, position, on, 1 / (1 + np.exp(-noise)), sizes[0])
        counts = np.zeros((2, 2))
        for t in range(1, len(on)):
            counts[0 if on[t - 1] else 1, int(on[t] != on[t - 1])] += 1
        moved = taus * np.exp(sizes[1] * np.random.standard_normal(2))
        tau_rate = math.exp(min(log_taus(moved, counts, on[0]) - log_taus(taus, counts, on[0]), 0))
        taus = moved if np.random.random() < tau_rate else taus
        if iteration < 0:
            gain = (warmup + iteration + 2.0) ** -0.6
            sizes *= np.exp(gain * np.array([rate - 0.6, tau_rate - 0.35]))
        else:
            k, d, f, _ = natural(position)
            draws[iteration] = k, d, f, taus[0], taus[1]
    return draws
