"""swhend's configuration. etc/swhen.toml explains each setting."""

import ipaddress
import tomllib
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from swhen.api.limits import DEFAULT_SOCKET
from swhen.dispatch.engine import MAX_DEPTH, MAX_WEIGHT
from swhen.dispatch.settings import Settings
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import HOUR
from swhen.jobs.validation import explain_faults
from swhen.resize.settings import ResizePolicy, ResizeSettings
from swhen.wait.registry import DEFAULT_MODEL, MODELS

DEFAULT_PATH = Path("/etc/swhen.toml")
SAMPLE_PATH = Path(__file__).with_name("swhen.toml")
_NEED_RESTART = ("db", "slurm.source", "training.model")
_MAX_SOCKET_PATH = 88
"""Linux allows 107 bytes, and the proxy makes longer paths beside its socket."""


def _socket_path(path: Path) -> Path:
    if not path.is_absolute() or len(bytes(path)) > _MAX_SOCKET_PATH:
        raise ValueError(f"it must be an absolute path of at most {_MAX_SOCKET_PATH} bytes")
    return path


def _tcp_address(address: str) -> str:
    host, _, port = address.rpartition(":")
    if address and not (host and port.isascii() and port.isdigit() and 0 < int(port) < 2**16):
        raise ValueError("it must be HOST:PORT")
    return address


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _model_name(name: str) -> str:
    if name not in MODELS:
        raise ValueError(f"it must be {' or '.join(MODELS)}")
    return name


_Weight = Annotated[int, Field(ge=1, le=MAX_WEIGHT)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class UsersConfig(_Section):
    listen: Annotated[str, AfterValidator(_tcp_address)] = ""
    munge_socket: str = ""
    sack_socket: str = ""


class BrokersConfig(_Section):
    listen: Annotated[str, AfterValidator(_tcp_address)] = ""
    certificate: str = ""
    key: str = ""
    client_ca: str = ""
    users: dict[str, list[str]] = {}

    @model_validator(mode="after")
    def _never_without_tls(self) -> Self:
        if self.listen and not (self.certificate and self.key and self.client_ca):
            raise ValueError("listen needs a certificate, a key and a client_ca")
        return self


class ApiConfig(_Section):
    socket: Annotated[Path, AfterValidator(_socket_path)] = Path(DEFAULT_SOCKET)
    operators: list[str] = []
    forecasts_a_second: float = Field(default=200, gt=0)
    users: UsersConfig = UsersConfig()
    brokers: BrokersConfig = BrokersConfig()


class PluginConfig(_Section):
    socket: Annotated[Path, AfterValidator(_socket_path)] = Path("/run/swhen/plugin.sock")
    user: str = "slurm"


class SlurmConfig(_Section):
    source: Literal["auto", "pyslurm", "commands", "none"] = "auto"
    poll_seconds: int = Field(default=15, ge=1, le=3600)
    describe_seconds: float = Field(default=60, ge=1, le=86400)
    timeout_seconds: float = Field(default=60, ge=1, le=3600)
    stale_seconds: float = Field(default=180, gt=1)

    @model_validator(mode="after")
    def _fresh_between_polls(self) -> Self:
        if self.stale_seconds < 2 * self.poll_seconds:
            raise ValueError("stale_seconds must be at least twice poll_seconds")
        return self


class AccountingConfig(_Section):
    enabled: bool = True
    history_days: float = Field(default=180, ge=0, le=10_000)
    window_hours: float = Field(default=24, ge=0.01, le=10_000)
    pause_seconds: float = Field(default=2, ge=0, le=3600)
    sync_minutes: float = Field(default=15, ge=0.01, le=10_000)
    timeout_seconds: float = Field(default=600, ge=1, le=86400)


class TrainingConfig(_Section):
    model: Annotated[str, AfterValidator(_model_name)] = DEFAULT_MODEL
    every_hours: float = Field(default=24, ge=0.001)


class RetentionConfig(_Section):
    job_days: int = Field(default=0, ge=0, le=100_000)
    forecast_days: int = Field(default=400, ge=0, le=100_000)


class MetricsConfig(_Section):
    listen: Annotated[str, AfterValidator(_tcp_address)] = ""
    certificate: str = ""
    key: str = ""
    client_ca: str = ""

    @model_validator(mode="after")
    def _never_abroad_without_tls(self) -> Self:
        files = (self.certificate, self.key, self.client_ca)
        if any(files) and not all(files):
            raise ValueError("a certificate, a key and a client_ca go together")
        if self.listen and not (all(files) or _is_loopback(self.listen)):
            raise ValueError("listen must be on loopback, or have a certificate, key and client_ca")
        return self


class XrtConfig(_Section):
    cards: dict[str, Path] = Field(default={}, max_length=2)
    python: str = "/usr/bin/python3"
    timeout_seconds: float = Field(default=0.25, ge=0.001, le=60)
    retry_seconds: float = Field(default=60, ge=1, le=HOUR)


class DispatchConfig(_Section):
    mode: Literal["off", "shadow", "active"] = "off"
    partitions: list[str] = []
    site_factor_cap: int = Field(default=100_000, ge=1, le=2_000_000_000)
    calls_a_minute: float = Field(default=120, gt=0, le=60_000)
    guard_hours: float = Field(default=Settings.guard / HOUR, ge=0, le=100_000)
    favour_short: bool = Settings.favour_short
    placement: Literal["expected-finish", "wspt"] = "expected-finish"
    choose_when_busy: bool = Settings.choose_when_busy
    qos_weights: dict[str, _Weight] = {}
    account_weights: dict[str, _Weight] = {}
    depth: int = Field(default=Settings.depth, ge=1, le=MAX_DEPTH)
    engine: Literal["cpu", "xrt"] = "cpu"
    xrt: XrtConfig = XrtConfig()

    @model_validator(mode="after")
    def _xrt_has_a_card(self) -> Self:
        if self.engine == "xrt" and not self.xrt.cards:
            raise ValueError("the xrt engine needs xrt.cards")
        return self

    @property
    def places_by_finish(self) -> bool:
        return self.placement == "expected-finish" and not self.choose_when_busy

    def settings(self) -> Settings:
        return Settings(
            guard=round(self.guard_hours * HOUR),
            favour_short=self.favour_short,
            choose_when_busy=self.choose_when_busy,
            depth=self.depth,
            qos_weights=self.qos_weights,
            account_weights=self.account_weights,
        )


class ResizeConfig(_Section):
    mode: Literal["off", "shadow", "active"] = "off"
    policy: ResizePolicy = ResizeSettings.policy
    shrink_below: float = Field(default=ResizeSettings.shrink_below, ge=0, le=1)
    grow_above: float = Field(default=ResizeSettings.grow_above, ge=0, le=1)
    wait_ratio: float = Field(default=ResizeSettings.wait_ratio, gt=0, le=1000)
    max_cost_seconds: float = Field(default=ResizeSettings.max_cost, ge=0)
    grant_seconds: float = Field(default=ResizeSettings.grant_seconds, gt=0, le=3600)
    grow_by: Literal["companion", "merge"] = "companion"
    slurm_merges_cores: bool = False

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.shrink_below > self.grow_above:
            raise ValueError("shrink_below must not be above grow_above")
        return self

    def settings(self) -> ResizeSettings:
        return ResizeSettings(
            policy=self.policy,
            shrink_below=self.shrink_below,
            grow_above=self.grow_above,
            wait_ratio=self.wait_ratio,
            max_cost=self.max_cost_seconds,
            grant_seconds=self.grant_seconds,
        )


class Config(_Section):
    db: Path = Path("/var/lib/swhen/history.db")
    api: ApiConfig = ApiConfig()
    plugin: PluginConfig = PluginConfig()
    slurm: SlurmConfig = SlurmConfig()
    accounting: AccountingConfig = AccountingConfig()
    training: TrainingConfig = TrainingConfig()
    retention: RetentionConfig = RetentionConfig()
    metrics: MetricsConfig = MetricsConfig()
    dispatch: DispatchConfig = DispatchConfig()
    resize: ResizeConfig = ResizeConfig()

    @model_validator(mode="after")
    def _acts_only_on_a_cluster(self) -> Self:
        if self.dispatch.mode != "off" and (
            self.slurm.source == "none" or not self.accounting.enabled
        ):
            raise ValueError("dispatch needs a cluster to read, and its accounting")
        if self.resize.mode != "off" and self.slurm.source == "none":
            raise ValueError("resizing needs a cluster to read")
        return self

    @model_validator(mode="after")
    def _keeps_what_it_fetches(self) -> Self:
        if self.accounting.enabled and 0 < self.retention.job_days < self.accounting.history_days:
            raise ValueError("retention.job_days must be 0, or at least accounting.history_days")
        return self


def load_config(path: Path | None) -> Config:
    """Without a path: the file in the usual place, or the defaults if there is none."""
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = path or DEFAULT_PATH
    try:
        return Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise SwhenError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        raise SwhenError(f"{path}: {explain_faults(error)}") from error
    except ValueError as error:
        raise SwhenError(f"{path} is not valid TOML: {error}") from error


def next_config(old: Config, path: Path | None) -> Config:
    """The settings as they now stand, if a daemon that has the old ones can take them."""
    new = load_config(path)
    if fixed := [name for name in _NEED_RESTART if attrgetter(name)(new) != attrgetter(name)(old)]:
        raise SwhenError(f"{' and '.join(fixed)} can change only with a restart")
    return new
