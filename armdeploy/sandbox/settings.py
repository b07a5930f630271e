"""How slow the sandbox is, and which way it goes where Azure's behaviour is not known."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Delays:
    """How long Azure takes, in seconds."""

    read: float = 0
    write: float = 0
    delete: float = 0
    stop: float = 0
    start: float = 0
    subscription: float = 0
    """How long an event subscription is Provisioning or Deprovisioning."""
    deployment: float = 0
    """From a deployment's receipt to its first write."""
    provisioning: float = 0
    """How long a private endpoint is Provisioning, and an SSIS runtime Starting or Stopping."""

    @classmethod
    def measured(cls) -> "Delays":
        """Returns delays from public recordings and reports. `subscription` is an assumption."""
        return cls(read=0.6, write=1.2, delete=0.8, stop=1.5, start=7, subscription=5, deployment=1.3)

    def scaled(self, factor: float) -> "Delays":
        return Delays(*(seconds * factor for seconds in astuple(self)))


@dataclass(frozen=True)
class Behaviour:
    """Switches for what is not known of Azure. The defaults are the best-supported. See docs/reference/sandbox.md."""

    active_deployment_conflicts: bool = True
    nested_failure_details: bool = False
    parameters_limited_to_64_kb: bool = False
    identical_put_passes: bool = True
    trigger_order_enforced: bool = True
    start_subscribes: bool = True
    stop_keeps_subscription: bool = True
    old_pointers_resolve: bool = True
    other_secrets_masked: bool = True
    secure_strings_masked_everywhere: bool = True
    no_global_parameters_lists_empty: bool = True
    trigger_dates_shortened: bool = False
    direct_put_keeps_nulls: bool = True
    running_refuses_updates: bool = True
    endpoint_fqdns_filled: bool = False
    inherited_locks_listed: bool = True
    run_id_is_request_id: bool = True
    run_queries_are_reads: bool = True

    @classmethod
    def opposite(cls) -> "Behaviour":
        return cls(*(not switch for switch in astuple(cls())))


@dataclass(frozen=True)
class Surprises:
    """Switches for what Azure does only now and then. docs/reference/sandbox.md describes each."""

    delayed_visibility: bool = False
    stale_reads: bool = False
    stale_listings: bool = False
    late_requests: bool = False
    dates_shortened: bool = False
    added_fields: bool = False
    respelt_values: bool = False

    lag_seconds: float = 2
    """The longest time after a write in which a read can lag, or the write itself can land."""
    invisible_reads: int = 2
    """How many reads miss a new deployment."""
    late_every: int = 5
    """One in this many writes is late."""
    late_by: int = 1
    """How many more requests are answered between the retry of a late request and its landing."""

    @classmethod
    def all(cls) -> "Surprises":
        """Returns every surprise but `stale_listings`, which a client has no way to notice."""
        return cls(
            delayed_visibility=True,
            stale_reads=True,
            late_requests=True,
            dates_shortened=True,
            added_fields=True,
            respelt_values=True,
        )


@dataclass(frozen=True)
class Settings:
    delays: Delays = Delays()
    behaviour: Behaviour = Behaviour()
    throttle: bool = False
    arm_width: int = 16
    """How many resources one deployment writes at once."""
    page_size: int = 50
    enforce_entity_sizes: bool = False
    """Not part of `Behaviour`, because no client could work around it."""
    surprises: Surprises = Surprises()
    shows_as_stored: bool = False
    """Whether a body reads at once as it will after a restart, with asterisks wherever a secure parameter went."""
