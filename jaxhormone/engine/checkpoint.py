"""Each subject's chains and draws on disk, from which a broken run goes on."""

import hashlib
import os
import re
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxhormone.engine import traces
from jaxhormone.engine.packing import Packed
from jaxhormone.engine.protocol import Sampler, Settings
from jaxhormone.errors import InputError


def _without_addresses(item: object) -> str:
    return re.sub(r" at 0x\w+", "", repr(item))


def fingerprint(sampler: Sampler, settings: Settings, subjects: Mapping[int, Packed]) -> str:
    """Of all that decides the results, but for the code of a script's own pieces."""
    chosen = traces.code_digest(), sampler[4:], settings.record | {"cores": 0}
    digest = hashlib.sha256(repr(chosen).encode())
    if settings.checkpoint:
        digest.update(settings.checkpoint.choices.encode())
    words = {}
    for index, packed in subjects.items():
        if packed.structure not in words:
            words[packed.structure] = _without_addresses(packed.structure)
        digest.update(repr((index, words[packed.structure])).encode())
        digest.update(b"".join(x.tobytes() for x in packed.leaves))
    return digest.hexdigest()[:16]


class CheckpointError(InputError):
    """It ends the run, not one subject."""


class Slot(NamedTuple):
    """One subject's file. It is whole or absent, whenever the run breaks."""

    path: Path
    manifest: Path
    resume: bool

    def load(self) -> dict[str, np.ndarray] | None:
        if not (self.resume and self.path.exists()):
            return None
        try:
            with np.load(self.path) as saved:
                return dict(saved)
        except zipfile.BadZipFile, EOFError, ValueError:
            # A power cut can leave this. Sampling again gives the same draws.
            return None

    def save(self, arrays: Mapping[str, np.ndarray]) -> None:
        partial = self.path.with_suffix(f".{os.getpid()}.part")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.manifest.touch()
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
            partial.replace(self.path)
        except OSError as error:
            raise CheckpointError(
                f"{self.manifest.parent} cannot be written: {error.strerror}. "
                "Finished subjects are kept there. Make room, and add --resume."
            ) from error


class Checkpoint:
    """The folder beside a fit's `out`. A fit has several stages if it calls the runner again.

    `choices` are the settings that the runner never sees, such as those of the summaries.
    """

    def __init__(self, out: str | os.PathLike, resume: bool = False, choices: object = ()) -> None:
        path = Path(out).resolve()
        self.folder = path.with_name(f"{path.name}.checkpoint")
        self.resume, self.stages = resume, 0
        self.choices = _without_addresses(choices)

    def _manifests(self, stage: int | str = "*") -> list[Path]:
        return list(self.folder.glob(f"{stage}-*.stage"))

    @property
    def exists(self) -> bool:
        return bool(self._manifests())

    def open(self, fingerprint: str, subjects: int) -> list[Slot]:
        """For the next stage, whose data and settings have this fingerprint."""
        name, self.stages = f"{self.stages}-{fingerprint}", self.stages + 1
        manifest = self.folder / f"{name}.stage"
        for other in set(self._manifests(self.stages - 1)) - {manifest}:
            if self.resume:
                raise CheckpointError(
                    f"{self.folder} is of other data, settings or versions. "
                    "Resume with the same ones, or replace --resume by --overwrite."
                )
            _remove(other)
        if not self.resume:
            for later in self._manifests():
                if int(later.name.split("-")[0]) >= self.stages:
                    _remove(later)
        return [
            Slot(self.folder / name / f"{i}.npz", manifest, self.resume) for i in range(subjects)
        ]

    def discard(self) -> None:
        """Only what a run wrote."""
        for manifest in self._manifests():
            _remove(manifest)
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()


def _remove(manifest: Path) -> None:
    shutil.rmtree(manifest.with_suffix(""), ignore_errors=True)
    manifest.unlink(missing_ok=True)
