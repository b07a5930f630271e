"""Makes any socket or name look-up beyond loopback fail. Subprocesses load it through PYTHONPATH."""

import ipaddress
import os
import socket
import sys
from urllib.parse import urlsplit

look_up = socket.getaddrinfo
scratch_addresses = set()


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_scratch_endpoint(host):
    """The one exception, by explicit option: the contract tests aimed at a scratch factory."""
    if not (os.environ.get("ARMDEPLOY_TEST_SCRATCH_FACTORY") and os.environ.get("ARMDEPLOY_TEST_SCRATCH_TOKEN")):
        return False
    return host == urlsplit(os.environ.get("ARMDEPLOY_TEST_SCRATCH_ENDPOINT", "")).hostname or host in scratch_addresses


def look_up_and_remember(host, *arguments, **options):
    """A connection names an address, so admit those that the endpoint's name gave."""
    found = look_up(host, *arguments, **options)
    if host and is_scratch_endpoint(host):
        scratch_addresses.update(entry[4][0] for entry in found)
    return found


def refuse_beyond_loopback(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if host is not None and not is_loopback(host) and not is_scratch_endpoint(host):
        # The log fails the test even when the code under test swallows the error.
        with open(os.environ["ARMDEPLOY_TEST_SOCKET_LOG"], "a") as log:  # noqa: PTH123
            log.write(f"{event} {host}\n")
        raise RuntimeError(f"Tests talk to loopback only, not to {host}")


if os.environ.get("ARMDEPLOY_TEST_SCRATCH_FACTORY"):
    socket.getaddrinfo = look_up_and_remember
sys.addaudithook(refuse_beyond_loopback)
