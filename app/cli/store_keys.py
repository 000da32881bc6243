"""`tokcast keys`."""

from typing import Annotated

import typer

from tokcast.app.cli.options import JsonFlag
from tokcast.app.cli.output import note, print_json, safe
from tokcast.app.cli.store_common import opened_store, print_outcome, print_table
from tokcast.app.store.keys import SCOPES_HELP, KeyRequest, ScopeRequest

keys = typer.Typer(no_args_is_help=True, help="Manage API keys. Until one exists, HTTP writes are refused.")

KeyId = Annotated[str, typer.Argument(metavar="ID", help="The key's id, or the whole key.")]


@keys.command()
def create(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Who or what the key is for.")] = None,
    named: Annotated[str | None, typer.Option("--name", help="The same as NAME.")] = None,
    scope: Annotated[str, typer.Option(help=SCOPES_HELP)] = "submit",
    as_json: JsonFlag = False,
) -> None:
    """Make a key and print it, this once. Standard output holds the key alone."""
    wanted = KeyRequest.parse({"name": name or named or "unnamed", "scope": scope})
    with opened_store() as store:
        made = store.keys.create(wanted)
    if as_json:
        print_json(made)
    else:
        print(made.key)
        note(f"Made the {made.scope} key {made.id} for {made.name}. Keep it now: it cannot be shown again.")


@keys.command("list")
def list_keys(as_json: JsonFlag = False) -> None:
    """List keys by id, name and scope."""
    with opened_store() as store:
        found = store.keys.all()
    if as_json:
        print_json(found)
    else:
        rows = ((key.id, key.name, key.scope, key.created_at, key.revoked_at) for key in found)
        print_table(("id", "name", "scope", "created (UTC)", "revoked"), rows, "No key has been made.")


@keys.command()
def revoke(key_id: KeyId, as_json: JsonFlag = False) -> None:
    """Revoke a key, at once on every server. What it submitted stays."""
    with opened_store() as store:
        key = store.keys.revoke(key_id)
    print_outcome(key, as_json, f"Revoked the key {key.id} of {safe(key.name)}.")


@keys.command("set-scope")
def set_scope(
    key_id: KeyId,
    scope: Annotated[str, typer.Argument(metavar="SCOPE", help=SCOPES_HELP)],
    as_json: JsonFlag = False,
) -> None:
    """Change a key's scope. The runs that it has sent gain or lose a site's trust with it."""
    wanted = ScopeRequest.parse({"scope": scope})
    with opened_store() as store:
        key = store.keys.set_scope(key_id, wanted)
    print_outcome(key, as_json, f"The key {key.id} of {safe(key.name)} now has the scope {key.scope}.")
