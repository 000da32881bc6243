"""Settings, read from `TOKCAST_*` variables. docs/operations.md lists them."""

import ipaddress
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tokcast.app.database_url import configured_url
from tokcast.models.errors import InputError, Problem
from tokcast.models.request import lowered
from tokcast.models.units import MIB


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TOKCAST_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    # Kept out of repr(), as it may hold a password.
    database_url: str = Field(default_factory=configured_url, repr=False)
    refresh_interval_s: float = Field(2.0, gt=0)
    rate_limit: int = Field(6_000, ge=0)  # requests per minute from one client to one worker; 0 is no limit
    trusted_proxies: Annotated[tuple[str, ...], NoDecode] = ()
    max_body_bytes: int = Field(MIB, ge=1)
    max_upload_bytes: int = Field(16 * MIB, ge=1)
    max_work_s: float = Field(30.0, gt=0)  # of processor time, for one request
    cache_max_age_s: int = Field(300, ge=0)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(lowered)] = "info"
    log_format: Annotated[Literal["auto", "json", "text"], BeforeValidator(lowered)] = "auto"
    shutdown_grace_s: int = Field(20, ge=1)

    @field_validator("trusted_proxies", mode="before")
    @classmethod
    def _networks(cls, value: Any) -> tuple[str, ...]:
        parts = value.replace(",", " ").split() if isinstance(value, str) else value
        return tuple(str(ipaddress.ip_network(part, strict=False)) for part in parts)

    def __init__(self, **values: Any) -> None:
        """Raises an `InputError` that names each bad variable."""
        try:
            super().__init__(**values)
        except ValidationError as error:
            first, *more = (
                Problem(f"TOKCAST_{item['loc'][0]}".upper(), item["msg"].removeprefix("Value error, ") + ".")
                for item in error.errors()
            )
            raise InputError(first.field, first.message, more=more) from None
