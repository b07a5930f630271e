"""The thin REST calls that the replays are made of."""

import time
from collections.abc import Callable
from pathlib import Path

import requests

from armdeploy.core.jsonvalues import Json
from benchmarks.project import FACTORY, GROUP, SUBSCRIPTION

_GROUP = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}/providers"
_DEADLINE = 1800


class Rest:
    def __init__(self, url: str, certificate: Path | None, time_scale: float) -> None:
        self._url, self._time_scale = url, time_scale
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(certificate) if certificate else True
        self._session.headers["Authorization"] = "Bearer replay"

    def close(self) -> None:
        self._session.close()

    def factory(self, method: str, path: str = "", body: Json = None) -> Json:
        url = f"{self._url}{_GROUP}/Microsoft.DataFactory/factories/{FACTORY}/{path}".rstrip("/")
        return self._send(method, f"{url}?api-version=2018-06-01", body)

    def deployment(self, method: str, path: str, body: Json = None) -> Json:
        url = f"{self._url}{_GROUP}/Microsoft.Resources/deployments/{path}?api-version=2021-04-01"
        return self._send(method, url, body)

    def listed(self, *types: str) -> dict[str, Json]:
        """Properties by `type/name`, read one type and one page after another."""
        found: dict[str, Json] = {}
        for resource_type in types:
            pages = [self.factory("GET", resource_type)]
            while "nextLink" in pages[-1]:
                pages.append(self._send("GET", pages[-1]["nextLink"]))
            found |= {f"{resource_type}/{each['name']}": each["properties"] for page in pages for each in page["value"]}
        return found

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds * self._time_scale)

    def poll(self, is_over: Callable[[], bool], every: float) -> None:
        """Sleeps before each question, as both of Microsoft's loops do."""
        deadline = time.monotonic() + _DEADLINE * max(self._time_scale, 1)
        while time.monotonic() < deadline:
            self.sleep(every)
            if is_over():
                return
        raise TimeoutError("A replay polled for half an hour.")

    def _send(self, method: str, url: str, body: Json = None) -> Json:
        for _ in range(10):
            response = self._session.request(method, url, json=body, timeout=300)
            if response.status_code != 429:
                break
            time.sleep(float(response.headers["Retry-After"]))
        if not response.ok:
            raise RuntimeError(f"{method} {url}: {response.status_code} {response.text[:500]}")
        return response.json() if response.content else None
