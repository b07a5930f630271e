"""What a command sets up before most of the package is loaded, so that Azure is already answering meanwhile."""

import os
from contextlib import suppress

from armdeploy.actions.connections import Connections
from armdeploy.ci.sign_in import sign_in
from armdeploy.cli.options import SharedOptions
from armdeploy.cli.terminal import Display, can_ask
from armdeploy.config.folder import GroupFolder
from armdeploy.config.group import Flags, load_group
from armdeploy.config.rules import Selection

_WRITING = ("release", "rollback")


class Startup:
    def __init__(self, command: str, options: SharedOptions, environment: str | None) -> None:
        self.command, self.options, self.display = command, options, Display()
        repeated = options.assignments or (), options.overrides or (), options.allow or ()
        selection = Selection(tuple(options.only or ()), tuple(options.excepted or ()))
        self.flags = Flags(
            options.source, *repeated, not options.no_delete, selection, not options.no_verify, options.promoted_from
        )
        self.connections = Connections(sign_in, self._log_request)
        will_run = command == "plan" or (command in _WRITING and (options.yes or can_ask()))
        if environment and will_run and not options.sandbox:
            # The command loads the group again, and reports whatever is wrong.
            with suppress(Exception):
                group = load_group(GroupFolder.open(options.groups), environment, self.flags, os.environ)
                self.connections.read_ahead(group, os.environ)

    def _log_request(self, text: str) -> None:
        if self.options.verbose:
            self.display.say(f"       {text}")
