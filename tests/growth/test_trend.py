"""The judge of shapes, on simulated sites that are read as the collector reads real ones."""

import math
import random
from collections import Counter

import pytest

from forktail.model.growth import RISING
from forktail.recording.heap.trend import Clock

MB = 1 << 20
RUNS = 100
NO_LEAK = {"levelled", "step", "fluctuating", "fell", "flat"}


def moments(seconds, rng):
    times = [0.125]
    while times[-1] < seconds:
        times.append(times[-1] + min(max(times[-1] / 32, 0.125), 60) * rng.uniform(0.75, 1.25))
    return times


def arrivals(rng, count):
    """How many of some events at random moments have come by `x`."""
    times = [rng.random() for _ in range(count)]
    return lambda x: sum(time <= x for time in times)


def wander(rng, memory=None):
    """A random walk. With a `memory`, in runs, it is drawn back to 0, as a full cache's size is."""
    position, last = 0.0, 0.0

    def at(x):
        nonlocal position, last
        passed, last = x - last, x
        position *= math.exp(-passed / memory) if memory else 1
        position += rng.gauss(0, math.sqrt(passed))
        return position

    return at


def wandering_cache(rng, p):
    size = wander(rng, memory=0.2)
    return lambda x: MB * (min(x, 0.05 + 0.7 * p) + size(x) / 100)


def queue(rng, _):
    length = wander(rng)
    return lambda x: MB * abs(length(x))


# From a source of chance and a number `p` in 0..1 that is fixed for the run, to a site's bytes at
# a fraction `x` of the run. The leaks all gain 1 MB in a run's length.
LEAKS = {
    "steady": lambda rng, p: lambda x: MB * x,
    "on a large base": lambda rng, p: lambda x: 500 * MB + MB * x,
    "at random moments": lambda rng, p: (lambda f: lambda x: 4096 * f(x))(arrivals(rng, 256)),
    "under requests in flight": lambda rng, p: lambda x: MB * x + rng.random() * MB / 3,
    "under spikes": lambda rng, p: lambda x: MB * x + 50 * MB * (rng.random() < 0.1),
    "that starts late": lambda rng, p: lambda x: MB * max(x - 0.3 - 0.45 * p, 0),
    "after a warm-up": lambda rng, p: lambda x: MB * x + 50 * MB * min(x / (0.05 + 0.65 * p), 1),
    "after a large free": lambda rng, p: lambda x: MB * x + 50 * MB * (x < 0.45 * p),
}
OTHERS = {
    "a cache that is full": lambda rng, p: lambda x: MB * min(x, 0.05 + 0.8 * p),
    "a full cache that evicts": lambda rng, p: (
        lambda x: MB * min(x, 0.05 + 0.75 * p) * rng.uniform(0.97, 1)
    ),
    "a cache of random keys": lambda rng, p: lambda x: MB * (1 - math.exp(-x * (7 + 20 * p))),
    "a full cache whose size wanders": wandering_cache,
    "one step": lambda rng, p: lambda x: MB * (x > p),
    "a short ramp": lambda rng, p: lambda x: MB * min(max(x - 0.7 * p, 0), 0.1),
    "a sawtooth": lambda rng, p: lambda x: MB * (x * (3 + 40 * p) % 1),
    "noise": lambda rng, p: lambda x: MB * rng.random(),
    "rare spikes": lambda rng, p: lambda x: MB * rng.random() * (rng.random() < 0.1),
    "a daily wave": lambda rng, p: lambda x: MB * (1 + math.sin(x * (15 + 30 * p))),
}


def trends(site, seconds, runs=RUNS):
    rng = random.Random(seconds)
    for _ in range(runs):
        times, level = moments(seconds, rng), site(rng, rng.random())
        clock = Clock([int(time * 1e9) for time in times])
        assert clock.is_long_enough
        yield clock.trend([int(level(time / times[-1])) for time in times], 4096), times[-1]


@pytest.mark.parametrize("seconds", [5, 30])
@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_growing_at_its_own_rate(name, seconds):
    found = list(trends(LEAKS[name], seconds))
    right = [t for t, lasted in found if 0.7 < t.bytes_per_second * lasted / MB < 1.3]
    shapes = Counter(trend.shape for trend in right)
    assert shapes["growing"] >= 0.9 * RUNS, (shapes, Counter(t.shape for t, _ in found))


@pytest.mark.parametrize("seconds", [5, 30])
@pytest.mark.parametrize("name", OTHERS)
def test_what_does_not_leak_is_not_growing(name, seconds):
    shapes = Counter(trend.shape for trend, _ in trends(OTHERS[name], seconds))
    assert not shapes["growing"] and sum(shapes[each] for each in RISING) <= 2, shapes


def test_a_random_walk_is_seldom_taken_for_a_leak():
    shapes = Counter(trend.shape for trend, _ in trends(queue, 30, runs=1000))
    assert shapes["growing"] <= 50, shapes


def trend_of(level, work=None, seconds=30):
    times = moments(seconds, random.Random(1))
    parts = [time / times[-1] for time in times]
    clock = Clock(
        [int(t * 1e9) for t in times], [int(1e6 * work(x)) for x in parts] if work else ()
    )
    return clock.trend([int(level(x)) for x in parts])


def test_a_week():
    week = 7 * 86400
    leak = trend_of(lambda x: MB * (x + (x * 7 % 1) / 2), seconds=week)
    assert leak.shape == "growing" and 0.7 < leak.bytes_per_second * week / MB < 1.3
    assert trend_of(lambda x: MB * (x * 7 % 1), seconds=week).shape == "fluctuating"


def test_a_cache_that_is_still_filling_is_slowing():
    assert trend_of(lambda x: MB * (1 - math.exp(-2 * x))).shape == "slowing"


@pytest.mark.parametrize("scale", [1000, 1300, 1700])
def test_an_array_that_keeps_doubling_is_stepwise(scale):
    assert trend_of(lambda x: 1 << int(scale * x).bit_length()).shape == "stepwise"
    assert trend_of(lambda x: 1 << int(scale * min(x, 0.2)).bit_length()).shape in NO_LEAK


def test_a_leak_is_not_taken_for_a_cache_when_the_load_drops():
    def stopped(x):
        return min(x, 0.6)

    def easing(x):
        return 1 - math.exp(-2 * x)

    paused = trend_of(lambda x: MB * stopped(x), stopped)
    assert paused.shape == "paused" and 0.9 < paused.bytes_per_second * 30 / MB < 1.1
    assert trend_of(lambda x: MB * easing(x), easing).shape == "growing"
    assert trend_of(lambda x: MB * stopped(x), lambda x: x).shape == "levelled"


def test_too_few_readings_are_not_judged():
    assert not Clock([n * 10**8 for n in range(19)]).is_long_enough
    assert not Clock([n * 10**10 for n in range(5)]).is_long_enough
    assert not Clock([]).is_long_enough
