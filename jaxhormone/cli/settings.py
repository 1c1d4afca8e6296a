"""A command's options from a TOML file, or from the record of an earlier fit."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from jaxhormone.cli.messages import one_message
from jaxhormone.errors import InputError

HARDWARE = ("cores", "device", "layout", "cluster", "resume")
RENAMED = {"changes": "prior", "centres": "centre", "windows": "window"}
"""What run.json calls a setting, and its option."""
COMMANDS = {
    "deconvolution": ("deconvolve", "demo"),
    "paired deconvolution": ("deconvolve",),
    "generator": ("generator",),
    "pkpd": ("fit",),
    "dst": ("dst",),
    "growth": ("train",),
}


def _required(message: str) -> Callable[[], NoReturn]:
    """A default that is called, and so objects, only if the option is not given."""

    def refuse() -> NoReturn:
        with one_message():
            raise InputError(message)

    return refuse


def _of_test(run: dict[str, Any]) -> dict[str, Any]:
    fields = ("route", "hour", "wait", "dose", "threshold")
    own = [
        ",".join([f"name={name}", *(f"{x}={facts[x]}" for x in fields)])
        for name, facts in run["subjects"].items()
        if name not in ("A", "B")
    ]
    found: dict[str, Any] = {"protocol": own}
    if run["settings"]["clock_assumed"]:
        found["clock"] = None
    if run["settings"]["source"] == "fit":
        found["fit"] = _required("That test was made from a fit. Name its folder again.")
    return found


def _recorded(run: dict[str, Any], path: Path, command: str) -> dict[str, Any]:
    if command not in ("check", *COMMANDS.get(run["model"], (command,))):
        raise InputError(f"{path} holds the settings of {run['model']}. Give this command's.")
    settings = run["settings"]
    if settings.get("mechanism") == "own":
        raise InputError(f"{path} was fitted with a script's own mechanism. Run that script.")
    found = {RENAMED.get(name, name): x for name, x in settings.items() if name not in HARDWARE}
    if settings.get("two_records"):
        found["after"] = _required(
            "That fit had records after an intervention. Give --after again."
        )
    if names := settings.get("references"):
        found["reference"] = _required(
            f"That model had references of {', '.join(names)}. Give --reference again."
        )
    if run["model"] == "dst":
        found |= _of_test(run)
    return found | {"target": run.get("target")}


def _typed(value: Any, is_list: bool) -> Any:
    """As it would be typed, so that it is checked in the same way."""
    if isinstance(value, bool) or callable(value):
        return value
    if isinstance(value, dict):
        value = [f"{name}={','.join(_typed(x, True))}" for name, x in value.items()]
    if is_list:
        return [str(x) for x in (value if isinstance(value, list) else [value])]
    return str(value)


def _read(path: Path, command: str) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return (
            _recorded(json.loads(text), path, command) if _is_record(path) else tomllib.loads(text)
        )
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check --settings.") from error
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not understood ({error}). Give --settings a TOML file or a fit's folder."
        ) from error


def _is_record(path: Path) -> bool:
    return path.suffix == ".json"


def defaults(context: typer.Context, path: Path) -> dict[str, Any]:
    """By parameter. A record has more than options, and `check` takes any command's file."""
    path, command = path / "run.json" if path.is_dir() else path, str(context.command.name)
    parameters = {
        str(label).strip("-").replace("-", "_"): x
        for x in context.command.params
        for label in (x.name, *x.opts)
    }
    found = {}
    for key, value in _read(path, command).items():
        parameter = parameters.get(key.replace("-", "_"))
        if parameter is None and not (_is_record(path) or command == "check"):
            raise InputError(f"{path}: {key} is no option of {command}. Correct or delete it.")
        if parameter is not None and value is not None and value not in ([], {}):
            is_list = parameter.multiple or parameter.nargs == -1
            found[str(parameter.name)] = _typed(value, is_list)
    return found


def _apply(context: typer.Context, path: Path | None) -> None:
    with one_message():
        context.default_map = defaults(context, path) if path else None


def option(
    settings: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Take the other options from a TOML file, or from a fit's folder.",
            callback=_apply,
            is_eager=True,
        ),
    ] = None,
) -> None:
    """For `sharing`."""
