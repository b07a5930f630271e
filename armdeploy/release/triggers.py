"""Stops, starts and subscribes triggers. Dependents stop first and start last."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

from armdeploy.adf.graph import graph_among, referrers, runs_on_events, upstream_of
from armdeploy.adf.resources import Key, Resource, Resources, keyed
from armdeploy.azure.client import AzureError
from armdeploy.azure.event_subscriptions import SubscriptionFailed
from armdeploy.azure.factory import Factory
from armdeploy.config.rules import Rules
from armdeploy.core.problems import Problem, counted, some_of
from armdeploy.core.progress import Progress
from armdeploy.core.threads import parallel_map, raise_first, run_in_order, spawn
from armdeploy.plan.handovers import Handovers
from armdeploy.release.early_reads import START, EarlyReads
from armdeploy.release.outcome import problems_of


@dataclass(frozen=True)
class TriggerLog:
    """What a controller has done so far."""

    stopped: Resources
    """Asked to stop, and not started since."""
    started: frozenset[Key]
    failures: Mapping[Key, Problem]
    reasons: Mapping[Key, str]
    """Why each start failed, even if a later one succeeded."""
    refused: frozenset[Key]
    """The failed starts that Azure refused, so that trying again would not help."""
    repeated_stops: frozenset[Key]

    def running(self, before: Resources) -> set[Key]:
        """Returns the triggers that run now, given the factory before the run."""
        were = {key for key, each in before.items() if each.kind.pausable and each.running}
        return (were | self.started) - self.stopped.keys()


@dataclass(frozen=True)
class FallBack:
    restarted: frozenset[Key]
    abandoned: frozenset[Key]
    problems: Sequence[Problem]


class TriggerController:
    """A trigger that stays paused is logged as stopped and started like any other, and Azure is not asked."""

    def __init__(
        self,
        factory: Factory,
        progress: Progress,
        paused: Collection[Key] = (),
        left_paused: Collection[Key] = (),
        early_reads: EarlyReads | None = None,
    ) -> None:
        """`paused` are off already. The starts of `left_paused` are left to `resume`."""
        self._factory, self._progress, self._early_reads = factory, progress, early_reads
        self._paused, self.left_paused = frozenset(paused), frozenset(left_paused)
        self._not_restarted: dict[Key, Resource] = {}
        self._starting: dict[Key, Future[None]] = {}
        self._subscribing: dict[Key, Future[None]] = {}
        self._stopping: defaultdict[Key, threading.Lock] = defaultdict(threading.Lock)
        self._stopped: dict[Key, Resource] = {}
        self._started: set[Key] = set()
        self._failures: dict[Key, Problem] = {}
        self._reasons: dict[Key, str] = {}
        self._refused: set[Key] = set()
        self._repeated_stops: set[Key] = set()
        self.last_stop = -math.inf
        """When the last stop ended, by `time.monotonic`."""

    @property
    def log(self) -> TriggerLog:
        failures = dict(self._failures)
        refused, repeated = frozenset(failures.keys() & self._refused), frozenset(self._repeated_stops)
        return TriggerLog(
            dict(self._stopped), frozenset(self._started), failures, dict(self._reasons), refused, repeated
        )

    def keep_paused(self, keys: Collection[Key]) -> None:
        """Leaves only these paused. Any other that was stopped to join them is due to start again."""
        for key in self.left_paused.difference(keys):
            self._started.discard(key)
            self._stopped |= {key: self._not_restarted.pop(key)} if key in self._not_restarted else {}
        self.left_paused = frozenset(keys)

    def stop(self, triggers: Collection[Resource], unsubscribe: Collection[Key] = ()) -> None:
        for each in (each for each in triggers if each.key in self._paused):
            self._stopped[each.key] = each
            self._started.discard(each.key)
            if each.key in unsubscribe:
                self._factory.set_subscription(each, enabled=False)
        if not (triggers := [each for each in triggers if each.key not in self._paused]):
            return
        by_key = keyed(triggers)
        for key in by_key.keys() & self._starting.keys():
            self._starting[key].result()
        dependents = referrers(triggers)

        def stop_one(key: Key) -> None:
            with self._stopping[key]:
                self._factory.client.sleep(0)
                self._stopped[key] = by_key[key]
                self._started.discard(key)
                client = replace(self._factory.client, before_retry=partial(self._repeated_stops.add, key))
                replace(self._factory, client=client).stop(by_key[key])
                self.last_stop = time.monotonic()
            if key in unsubscribe:
                self._factory.set_subscription(by_key[key], enabled=False)
            step.advance()

        with self._progress.step(f"Stop {named(triggers)}", len(triggers)) as step:
            raise_first(run_in_order(graph_among(by_key, lambda key: dependents[key]), stop_one).values())

    def start(self, triggers: Collection[Resource], resubscribe: Collection[Key] = ()) -> None:
        """Starts triggers in the background. `wait` waits for them."""
        if triggers := self._except_paused(triggers):
            earlier = {self._starting[key] for each in triggers for key in upstream_of(each) if key in self._starting}
            subscribing = {each.key: self._subscribing.pop(each.key, None) for each in triggers}
            batch = spawn(lambda: self._start_all(triggers, resubscribe, subscribing, earlier))
            self._starting.update(dict.fromkeys((trigger.key for trigger in triggers), batch))

    def subscribe(self, triggers: Collection[Resource], resubscribe: Collection[Key]) -> None:
        """Subscribes event triggers in the background, ahead of their start. If that fails, the start tries again."""
        for each in (each for each in triggers if runs_on_events(each) and each.key not in self.left_paused):
            self._subscribing[each.key] = spawn(partial(self._subscribe, each, is_new=each.key in resubscribe))

    def wait(self) -> None:
        # What comes next may be an undo, after which these subscriptions no longer hold.
        subscribing, self._subscribing = self._subscribing, {}
        wait(subscribing.values())
        for batch in set(self._starting.values()):
            batch.result()

    def fall_back(self, handovers: Handovers, triggers: Resources) -> FallBack:
        """Starts each retired trigger again whose successors all failed to start. Those then stay off.

        It does so only where no work is then lost or doubled. What is not in `triggers` is left alone.
        """
        absent = handovers.predecessors.keys() - triggers.keys()
        failed = [
            (triggers[old], [triggers[new] for new in sorted(present)])
            for old in sorted(handovers.restartable(self._failures.keys() | absent) & triggers.keys())
            if (present := handovers.retiring[old] - absent)
        ]
        successors = keyed(new for _, news in failed for new in news)
        # A start may have worked though its answer was an error, and the two must not run side by side.
        run_in_order({key: [] for key in successors}, lambda key: self._factory.stop(successors[key]))
        self.start([old for old, _ in failed])
        self.wait()
        abandoned = {new.key: old for old, news in failed if old.key in self._started for new in news}
        # If neither runs, a recovery starts the successor.
        self.abandon([*abandoned, *(old.key for old, _ in failed)])
        problems = []
        for key, old in abandoned.items():
            message = f"{successors[key].label} did not start, so {old.label} runs on. {self._reasons[key]}"
            problems.append(successors[key].problem("trigger-restored", message, "Fix the cause and release again."))
        return FallBack(
            frozenset(old.key for old, _ in failed if old.key in self._started), frozenset(abandoned), problems
        )

    def abandon(self, keys: Collection[Key]) -> None:
        """Forgets that these triggers failed to start, since they are no longer meant to."""
        for key in keys:
            self._failures.pop(key, None)

    def start_best_effort(self, factory: Factory, triggers: Collection[Resource]) -> None:
        """Starts all triggers at once and skips subscriptions. It is for a cancelled run, which has seconds left."""

        attempts: dict[Key, Future[None]] = {}

        def start_one(trigger: Resource) -> None:
            # A stop still in flight would land after the start.
            with self._stopping[trigger.key]:
                try:
                    factory.start(trigger)
                except AzureError:
                    if not (upstream := [attempts[key] for key in graph[trigger.key]]):
                        raise
                    wait(upstream)
                    factory.start(trigger)
            self._note_started(trigger.key)

        by_key = keyed(self._except_paused(triggers))
        graph = graph_among(by_key, lambda key: upstream_of(by_key[key]))
        for key in graph:
            attempts[key] = spawn(partial(start_one, by_key[key]))
        wait(attempts.values())

    def _except_paused(self, triggers: Collection[Resource]) -> list[Resource]:
        for key in self.left_paused.intersection(each.key for each in triggers):
            self._not_restarted |= {key: self._stopped[key]} if key in self._stopped else {}
            self._note_started(key)
        return [each for each in triggers if each.key not in self.left_paused]

    def _start_all(
        self,
        triggers: Collection[Resource],
        resubscribe: Collection[Key],
        subscribing: Mapping[Key, Future[None] | None],
        earlier: set[Future[None]],
    ) -> None:
        by_key = keyed(triggers)

        def start_one(key: Key) -> None:
            for batch in earlier if upstream_of(by_key[key]) else ():
                batch.result()
            if runs_on_events(by_key[key]) and not ((early := subscribing[key]) and early.exception() is None):
                self._subscribe_to_start(by_key[key], is_new=key in resubscribe)
            with self._early_reads.beside(by_key[key], START) if self._early_reads else nullcontext():
                self._factory.start(by_key[key])
            self._note_started(key)
            step.advance()

        with self._progress.step(f"Start {named(triggers)}", len(triggers)) as step:
            for key, error in run_in_order(
                graph_among(by_key, lambda key: upstream_of(by_key[key])), start_one
            ).items():
                reason = self._reasons[key] = " ".join(problem.message for problem in problems_of(error))
                if isinstance(error, AzureError) and not error.is_transient and error.status != 401:
                    self._refused.add(key)
                step.outcome = "failed"
                hint = "Fix the cause and run `armdeploy recover`; the next release tries again too."
                self._failures[key] = by_key[key].problem(
                    "trigger-left-off", f"{by_key[key].label} is off. {reason}", hint
                )

    def _subscribe(self, trigger: Resource, *, is_new: bool) -> None:
        with suppress(AzureError):
            if not is_new and self._factory.subscription_status(trigger) == "Enabled":
                return
        self._factory.set_subscription(trigger, enabled=True)

    def _subscribe_to_start(self, trigger: Resource, *, is_new: bool) -> None:
        try:
            self._factory.client.retry_outage(partial(self._subscribe, trigger, is_new=is_new))
        except SubscriptionFailed:
            raise
        except AzureError:
            # The request itself was refused. The start may subscribe by itself, or will say what is wrong.
            pass

    def _note_started(self, key: Key) -> None:
        self._started.add(key)
        self._stopped.pop(key, None)
        self._failures.pop(key, None)


def named(triggers: Collection[Resource]) -> str:
    return f"{counted(len(triggers), 'trigger')}: {some_of(sorted(trigger.name for trigger in triggers), 3)}"


def unsubscribed_triggers(factory: Factory, triggers: Iterable[Resource], rules: Rules) -> list[Resource] | None:
    """Lists running event triggers that have lost their subscription. Returns None if the role cannot tell."""
    listening = {one.key: one for one in triggers if one.running and runs_on_events(one) and not rules.ignores(one)}
    try:
        statuses = parallel_map(listening, lambda key: factory.subscription_status(listening[key]))
    except AzureError as error:
        if error.status == 403:
            return None
        raise
    return [listening[key] for key, status in statuses.items() if status not in ("Enabled", "Provisioning")]


def resubscribe(factory: Factory, triggers: list[Resource], progress: Progress) -> list[Problem]:
    by_key = keyed(triggers)

    def subscribe(key: Key) -> None:
        factory.client.retry_outage(partial(factory.set_subscription, by_key[key], enabled=True))

    with progress.step(f"Subscribe {counted(len(triggers), 'trigger')} to their events") as step:
        errors = run_in_order({key: [] for key in by_key}, subscribe)
        step.outcome = "failed" if errors else "done"
    return [problem for error in errors.values() for problem in problems_of(error)]
