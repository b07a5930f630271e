"""A loopback endpoint never signs in by itself, so renewal is tried with a credential handed in."""

import itertools
import time

from azure.core.credentials import AccessToken

from armdeploy.adf.resources import Target
from armdeploy.azure.connection import connect
from armdeploy.azure.factory import Factory
from armdeploy.secrets.masking import Redactor
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION


class Numbered:
    def __init__(self):
        self._numbers, self.scopes = itertools.count(), []

    def get_token(self, scope):
        self.scopes.append(scope)
        return AccessToken(f"token-{next(self._numbers)}", int(time.time()) + 3600)


def test_all_threads_share_one_token_and_one_renewal_when_it_expires_midway(project):
    credential, target = Numbered(), Target(SUBSCRIPTION, GROUP, FACTORY, cloud="china")
    factory = Factory(connect(target, project.env, Redactor(), lambda _: None, credential), target)
    factory.read()
    project.sandbox.expire_token("token-0")
    factory.read()
    assert credential.scopes == ["https://management.chinacloudapi.cn/.default"] * 2
    assert {request.token for request in project.sandbox.requests if request.status == 200} == {"token-0", "token-1"}
