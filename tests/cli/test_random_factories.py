"""For any two factories: a release gives the second, a further plan is empty, and a rollback gives the first."""

import random

import pytest

from tests.support import resources as r

TEXTS = ["", "plain", "[[dbo].[t]", "it's", 'a "b"', "line\nbreak", "ü名", "Password=typed;", "@pipeline().x"]
ANY_GUARD = ("--allow", "lost-schedule", "--allow", "mass-delete", "--allow", "delete-infrastructure")


def random_factory(rng):
    def some(prefix, most):
        return [rng.choice([str.lower, str.upper])(f"{prefix} {n}") for n in range(most) if rng.random() < 0.7]

    def few(names):
        return rng.sample(names, min(len(names), rng.randrange(3)))

    def text():
        return rng.choice(TEXTS) if rng.random() < 0.5 else "usual"

    services = ["base", *some("s", 3)]
    datasets, pipelines = some("d", rng.choice([4, 30])), ["base", *some("p", rng.choice([5, 30]))]
    rng.shuffle(pipelines)
    resources = [r.linked_service(name, url=f"https://h{rng.randrange(2)}") for name in services]
    resources += [r.runtime(f"runtime{n}") for n in range(rng.randrange(2))]
    resources += [r.dataset(name, rng.choice(services), description=text()) for name in datasets]
    for position, name in enumerate(pipelines):
        resources.append(
            r.pipeline(name, *map(r.lookup, few(datasets)), *map(r.call, few(pipelines[:position])), description=text())
        )
    for make, prefix in ((r.trigger, "clock"), (r.event_trigger, "blob")):
        resources += [make(name, rng.choice(pipelines), description=text()) for name in some(prefix, 3)]
    windows = some("window", 4)
    for position, name in enumerate(windows):
        resources.append(
            r.window(
                name,
                rng.choice(pipelines),
                after=next(iter(few(windows[:position])), None),
                maxConcurrency=rng.randint(1, 2),
            )
        )
    resources.append(r.global_parameters(base="x", **{f"g{n}": text() for n in range(3) if rng.random() < 0.6}))
    rng.shuffle(resources)
    return resources


def as_stored(resources):
    def unescaped(value):
        if isinstance(value, dict):
            return {key: unescaped(child) for key, child in value.items() if key != "runtimeState"}
        return "[dbo].[t]" if value == "[[dbo].[t]" else value

    return {
        f"{each['type'].split('/')[-1]}/{each['name'].split('/')[-1][:-3]}".lower(): unescaped(each["properties"])
        for each in resources
    }


def state(project):
    contents = project.factory.contents()
    assert project.factory.running() == {key.partition("/")[2] for key in contents if key.startswith("triggers/")}
    return contents


@pytest.mark.parametrize("seed", range(12))
def test_release_plan_and_rollback(either_way, seed):
    rng = random.Random(seed)
    first, second = random_factory(rng), random_factory(rng)
    either_way.group("pause: ['* 0']" if seed % 2 else "")
    either_way.released(*first)
    assert state(either_way) == as_stored(first)
    either_way.publish(*second)
    either_way.release(*ANY_GUARD)
    assert state(either_way) == as_stored(second)
    assert either_way.plan("--exit-code").changes == []
    either_way.rollback(*ANY_GUARD)
    assert state(either_way) == as_stored(first)
    either_way.run("status", "prod", "--exit-code")
