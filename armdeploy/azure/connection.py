"""The one place that speaks HTTP, through the Azure SDK's pipeline."""

import json
import math
from collections.abc import Callable, Mapping

import requests
from azure.core import PipelineClient
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError as SdkError
from azure.core.pipeline.policies import RequestIdPolicy, UserAgentPolicy
from azure.core.rest import HttpRequest, HttpResponse

from armdeploy import __version__
from armdeploy.adf.resources import Target
from armdeploy.azure.auth import CLOUDS, Tokens, endpoint_for, tokens_for
from armdeploy.azure.client import Client, Reply
from armdeploy.azure.network import NetworkRefusal, new_transport
from armdeploy.core.jsonvalues import dig
from armdeploy.core.problems import Problem, WrongUsage
from armdeploy.secrets.masking import Redactor

TIME_SCALE = "ARMDEPLOY_TIME_SCALE"


def connect(
    target: Target,
    environ: Mapping[str, str],
    redactor: Redactor,
    trace: Callable[[str], None],
    credential: TokenCredential | None = None,
) -> Client:
    endpoint = endpoint_for(CLOUDS[target.cloud], environ)
    tokens = tokens_for(endpoint, target, environ, redactor, credential)
    return Client(_SdkTransport(endpoint, tokens, trace), _time_scale(environ))


class _SdkTransport:
    def __init__(self, endpoint: str, tokens: Tokens, trace: Callable[[str], None]) -> None:
        self.endpoint, self._tokens, self._trace = endpoint, tokens, trace
        self._has_answered = False
        # The default policies would register providers with a POST, follow redirects and retry unseen.
        self._sdk = PipelineClient[HttpRequest, HttpResponse](
            endpoint,
            policies=[RequestIdPolicy(), UserAgentPolicy(base_user_agent=f"armdeploy/{__version__}")],
            transport=new_transport(),
        )

    def exchange(self, method: str, url: str, content: bytes | None, headers: Mapping[str, str]) -> Reply:
        token = self._tokens.current()
        reply = self._exchange(method, url, content, token, headers)
        if reply.status != 401:
            return reply
        if (renewed := self._tokens.current(rejected=token)) != token:
            return self._exchange(method, url, content, renewed, headers)
        has_expired = dig(reply.body, "error", "code") == "ExpiredAuthenticationToken"
        if cause := self._tokens.why_not_renewed(has_expired=has_expired):
            # As no answer, so that it is tried again: the sign-in service may be back in a moment.
            return Reply(0, {}, {"code": "TokenNotRenewed", "message": f"Azure no longer takes the token. {cause}"})
        return reply

    def _exchange(self, method: str, url: str, content: bytes | None, token: str, more: Mapping[str, str]) -> Reply:
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/json", "Content-Type": "application/json"}
        headers |= more
        try:
            request = HttpRequest(method, self._sdk.format_url(url), headers=headers, content=content)
            response = self._sdk.send_request(request)
        except NetworkRefusal as refusal:
            if not self._has_answered:
                raise
            # The settings worked a moment ago, so this may pass, as when a VPN reconnects.
            reply = Reply(0, {}, {"code": "Unreachable", "message": str(refusal)})
        except (SdkError, requests.RequestException) as error:
            cause = f"No answer from {self.endpoint}: {str(error).rpartition('): ')[2]}"
            reply = Reply(0, {}, {"code": "Unreachable", "message": cause})
        else:
            self._has_answered = True
            reply = Reply(response.status_code, response.headers, _parsed(response.content), response)
        self._trace(f"{method} {url.removeprefix(self.endpoint).partition('?')[0]} {reply.status or 'no answer'}")
        return reply


def _parsed(content: bytes) -> object:
    """Parses a response body. A gateway's error page is not JSON, and gives None."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _time_scale(environ: Mapping[str, str]) -> float:
    try:
        scale = float(environ.get(TIME_SCALE) or 1)
    except ValueError:
        scale = 0
    if not 0 < scale < math.inf:
        raise WrongUsage(Problem("usage", f"{TIME_SCALE} is not a positive number.", "Fix or unset it."))
    return scale
