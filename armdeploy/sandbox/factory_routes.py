"""Data Factory's HTTP routes: the factory, its collections, their items, and actions such as start and stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import uuid4

from armdeploy.core.jsonvalues import dig
from armdeploy.sandbox import catalog, rules
from armdeploy.sandbox.documents import Document, Documents, cdc_status, is_ssis, view
from armdeploy.sandbox.exchange import Call, Rejected, Reply, cursor_of, factory_error, page
from armdeploy.sandbox.factory import Factories
from armdeploy.sandbox.runs import answer_about_runs, is_about_runs, is_query
from armdeploy.sandbox.shared import Phase, SharedState


class FactoryRoutes:
    """Answers one call whose path starts with a factory's id."""

    def __init__(self, shared: SharedState, factories: Factories, call: Call) -> None:
        self._shared, self._factories, self._call = shared, factories, call
        self._delays = shared.delays
        self._id = catalog.factory_id(call.segments[1], call.segments[3], call.segments[7])

    def answer(self) -> Reply:
        rest, network = self._call.segments[8:], None
        if not rest:
            return self._factory()
        if is_about_runs(self._call):
            is_read = self._call.method == "GET" or is_query(self._call)
            with self._shared.after(self._delays.read if is_read else self._delays.write):
                return answer_about_runs(self._shared, self._factories.get(self._id), self._call)
        if [segment.lower() for segment in rest[:3:2]] == [catalog.NETWORKS, catalog.ENDPOINTS]:
            network, rest = rest[1], rest[2:]
        collection = rest[0].lower()
        if collection not in catalog.COLLECTIONS or (collection == catalog.ENDPOINTS and not network):
            raise self._call.unsupported()
        if len(rest) == 1:
            return self._list(collection, network)
        self._address = address = catalog.Address(collection, rest[1], network)
        if len(rest) > 2:
            return self._action(rest[2:])
        handler = {"GET": self._get, "PUT": self._put, "DELETE": self._delete}.get(self._call.method)
        if not handler:
            raise self._call.unsupported()
        return handler(address)

    def _factory(self) -> Reply:
        call, delays = self._call, self._delays
        if call.method == "GET":
            with self._shared.after(delays.read):
                factory = self._factories.get(self._id)
                return factory.lag.stale(factory.id) or Reply(200, factory.view())
        if call.method == "PUT":
            body = call.json()
            with self._shared.after(delays.write):
                old = self._factories.find(self._id)
                rules.check_etag(old.own["eTag"].strip('"') if old else None, call.headers.get("if-match"))
                return Reply(200, self._factories.write(self._id, body).view())
        if call.method == "DELETE":
            with self._shared.after(delays.delete):
                return Reply(200 if self._factories.remove(self._id) else 204)
        raise call.unsupported()

    def _list(self, collection: str, network: str | None) -> Reply:
        if self._call.method != "GET":
            raise self._call.unsupported()
        with self._shared.after(self._delays.read):
            factory = self._factories.get(self._id)
            documents = factory.documents
            if network:
                documents.get(catalog.Address(catalog.NETWORKS, network))
            if collection == catalog.GLOBAL_PARAMETERS and not self._shared.behaviour.no_global_parameters_lists_empty:
                documents.get(catalog.Address(catalog.GLOBAL_PARAMETERS, "default"))
            listed = documents.listed(collection, cursor_of(self._call))
            rest = ((each.address.key, view(documents, each)) for each in listed if each.address.is_in(network))
            return factory.lag.stale_page(self._call.path, page(self._call, rest, self._shared.settings.page_size))

    def _get(self, address: catalog.Address) -> Reply:
        with self._shared.after(self._delays.read):
            factory = self._factories.get(self._id)
            documents, resource_id = factory.documents, factory.documents.id_of(address)
            if stale := factory.lag.stale(resource_id):
                return stale
            document = None if factory.lag.hides(resource_id) else documents.find(address)
            if not document and address.collection == catalog.ENDPOINTS:
                raise factory_error(f"The managed private endpoint {address.name} does not exist.")
            if not document:
                raise documents.not_found(address)
            if self._call.headers.get("if-none-match", "").strip('"') in (document.etag, "*"):
                return Reply(304)
            return Reply(200, view(documents, document))

    def _put(self, address: catalog.Address) -> Reply:
        properties = self._call.json().get("properties")
        failure = self._shared.ask_write_hook(address.key, properties)
        with self._shared.after(self._delays.write):
            if failure:
                return failure
            factory = self._factories.get(self._id)
            if address.collection == catalog.TRIGGERS:
                source = dig(properties, "typeProperties", "scope")
                self._shared.access.check_event_source(self._call.token or "", source)
            with factory.lagging(address):
                document = factory.write(address, properties, self._call.headers.get("if-match"))
            return Reply(200, view(factory.documents, document, just_written=True))

    def _delete(self, address: catalog.Address) -> Reply:
        with self._shared.after(self._delays.delete):
            factory = self._factories.get(self._id)
            with factory.lagging(address):
                return Reply(200 if factory.remove(address) else 204)

    def _action(self, rest: tuple[str, ...]) -> Reply:
        action = rest[0].lower()
        if len(rest) > 1:
            polls = {"operationresults": "poll", "operationstatuses": "operation"}
            action = polls.get(rest[1].lower(), "") if len(rest) == 3 else ""
        routes: dict[tuple[str, str, str], Callable[[], Reply]] = {
            ("POST", catalog.TRIGGERS, "start"): self._start_trigger,
            ("POST", catalog.TRIGGERS, "stop"): self._stop_trigger,
            ("POST", catalog.TRIGGERS, "subscribetoevents"): self._subscribe,
            ("POST", catalog.TRIGGERS, "unsubscribefromevents"): lambda: self._subscription("Disabled"),
            ("POST", catalog.TRIGGERS, "geteventsubscriptionstatus"): self._subscription_status,
            ("GET", catalog.TRIGGERS, "poll"): self._subscription_result,
            ("GET", catalog.TRIGGERS, "operation"): self._subscription_operation,
            ("POST", catalog.RUNTIMES, "start"): lambda: self._runtime("Starting", "Started"),
            ("POST", catalog.RUNTIMES, "stop"): lambda: self._runtime("Stopping", "Stopped"),
            ("POST", catalog.RUNTIMES, "getstatus"): self._runtime_status,
            ("GET", catalog.RUNTIMES, "poll"): self._runtime,
            ("POST", catalog.CDCS, "start"): lambda: self._switch_cdc("Running", self._delays.start),
            ("POST", catalog.CDCS, "stop"): lambda: self._switch_cdc("Stopped", self._delays.stop),
            ("GET", catalog.CDCS, "status"): self._cdc_status,
        }
        route = routes.get((self._call.method, self._address.collection, action))
        if not route:
            raise self._call.unsupported()
        return route()

    @contextmanager
    def _after(self, seconds: float) -> Iterator[tuple[Documents, Document]]:
        with self._shared.after(seconds):
            factory = self._factories.get(self._id)
            with factory.lagging(self._address):
                yield factory.documents, factory.documents.get(self._address)

    def _start_trigger(self) -> Reply:
        # A refusal comes as quickly as a read; only a start that goes ahead takes its time.
        checking = min(self._delays.read, self._delays.start)
        with self._after(checking) as (documents, trigger):
            rules.check_start(documents, trigger)
            subscribes = rules.lacks_subscription(trigger) and not trigger.is_running
            if subscribes and (error := self._subscription_error()):
                raise error
        rest = self._delays.start - checking + (self._delays.subscription if subscribes else 0)
        with self._after(rest) as (documents, trigger):
            rules.start_trigger(documents, trigger)
        return Reply(200)

    def _stop_trigger(self) -> Reply:
        with self._after(self._delays.stop) as (documents, trigger):
            rules.stop_trigger(documents, trigger, self._delays.subscription)
        return Reply(200, {})

    def _subscription_error(self) -> Rejected | None:
        """Returns the error with which subscribing this trigger would end."""
        with self._after(0) as (_, trigger):
            chosen = self._factories.get(self._id).subscription_errors.get(trigger.address.name.lower())
            error = chosen or self._shared.access.event_grid_error(dig(trigger.written, "typeProperties", "scope"))
            return error if rules.lacks_subscription(trigger) else None

    def _subscribe(self) -> Reply:
        if not self._subscription_error():
            return self._subscription("Enabled")
        links = {"Location": self._poll_link(), "Azure-AsyncOperation": self._call.link("operationStatuses", "0")}
        return Reply(202, {"triggerName": self._address.name, "status": "Provisioning"}, links)

    def _subscription_result(self) -> Reply:
        if self._call.segments[10].lower() == "subscribetoevents" and (error := self._subscription_error()):
            return Reply(error.status, {"status": "Failed", **error.reply.body})
        return self._subscription()

    def _subscription_operation(self) -> Reply:
        result = self._subscription_result()
        states = {200: {"status": "Succeeded"}, 202: {"status": "InProgress"}}
        return Reply(200, states.get(result.status, result.body))

    def _subscription(self, wanted: str | None = None) -> Reply:
        with self._after(self._delays.read) as (documents, trigger):
            if wanted:
                rules.request_subscription(documents, trigger, wanted, self._delays.subscription)
            status = trigger.subscription.read(self._shared.clock)
            body = {"triggerName": trigger.address.name, "status": status}
            if status == trigger.subscription.final:
                return Reply(200, body)
            return Reply(202, body, {"Location": self._poll_link()})

    def _subscription_status(self) -> Reply:
        return Reply(200, self._subscription().body)

    def _runtime(self, transient: str = "", wanted: str | None = None) -> Reply:
        with self._after(self._delays.read) as (documents, runtime):
            if not is_ssis(runtime):
                raise factory_error("Only an Azure-SSIS integration runtime can be started or stopped.")
            if wanted and runtime.state.final != wanted:
                documents.set_state(runtime, self._shared.phase(transient, self._delays.provisioning, wanted))
            if runtime.state.is_transient(self._shared.clock):
                return Reply(202, None, {"Location": self._poll_link(), "Retry-After": "15"})
            return self._describe(runtime)

    def _runtime_status(self) -> Reply:
        with self._after(self._delays.read) as (_, runtime):
            return self._describe(runtime)

    def _describe(self, runtime: Document) -> Reply:
        state = runtime.state.read(self._shared.clock) if is_ssis(runtime) else "Online"
        properties = {"type": runtime.written.get("type"), "state": state}
        return Reply(200, {"name": runtime.address.name, "properties": properties})

    def _switch_cdc(self, wanted: str, seconds: float) -> Reply:
        with self._after(seconds) as (documents, cdc):
            if cdc.state.final != wanted:
                documents.set_state(cdc, Phase(wanted))
        return Reply(200)

    def _cdc_status(self) -> Reply:
        with self._after(self._delays.read) as (documents, cdc):
            return Reply(200, cdc_status(documents, cdc))

    def _poll_link(self) -> str:
        return self._call.link() if self._call.method == "GET" else self._call.link("operationresults", uuid4().hex)
