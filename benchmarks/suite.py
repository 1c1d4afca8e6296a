"""Every model, at growing sizes, on each device, and beside whichever peers are installed.

    python benchmarks/suite.py run RESULTS.json [--minutes 8] [--models ...] [--sizes ...]
    python benchmarks/suite.py show RESULTS.json... [--plot FILE.svg] [--into PAGE.md]

`run` goes on to larger cohorts, up to 10,000, while its time lasts. Keep the machine idle.
"""

import argparse
import json
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from jaxhormone.api.running import info

MODELS = ("deconvolution", "generator", "pkpd", "growth", "pairs")
SIZES = (1, 10, 100, 1000, 10_000)
GROWTH_SIZES = {1: 100, 100: 1000, 1000: 5000}
"""A growth model needs 30 to 5,000 patients."""
MARK = "<!-- benchmarks/suite.py -->"


def _processor() -> str:
    path = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", path.read_text() if path.exists() else "")
    return names[0] if names else platform.processor()


def _measure(case: dict, seconds: float) -> dict | None:
    """With an empty compilation cache. None if it did not end in time."""
    command = [sys.executable, Path(__file__).with_name("suite_cases.py"), json.dumps(case)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
        process = subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, start_new_session=True
        )
        try:
            output = process.communicate(timeout=seconds)[0]
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as error:
            os.killpg(process.pid, signal.SIGKILL)
            if isinstance(error, KeyboardInterrupt):
                raise
            return None
    return {"failed": True} if process.returncode else json.loads(output.splitlines()[-1])


def _rounds(options: argparse.Namespace, devices: list[str]) -> list[dict]:
    """Small sizes first, so that every model is measured however short the time."""
    cases = [
        {"model": model, "device": device, "size": size, "draws": options.draws}
        for wanted in options.sizes
        for model in options.models
        for device in devices
        if (size := GROWTH_SIZES.get(wanted) if model == "growth" else wanted)
    ]
    first = len(options.models) * len(devices)
    peers = [{"model": model} for model in options.models if options.peers]
    return cases[:first] + peers + cases[first:]


def run(options: argparse.Namespace) -> None:
    deadline = time.monotonic() + 60 * options.minutes - 10
    machine = {name: x for name, x in info().items() if name != "cache"} | {
        "processor": _processor()
    }
    devices = options.devices or ["cpu", *["gpu"] * (machine["gpu"] != "none")]
    results: dict = {"machine": machine, "cases": []}
    for case in _rounds(options, devices):
        left = deadline - time.monotonic()
        alike = (x for x in results["cases"] if x.get("device", 0) == case.get("device"))
        smaller = [x for x in alike if x["model"] == case["model"]]
        # Until a cohort fills the hardware, a larger one takes no longer.
        full = 1000 if case.get("device") == "gpu" else int(machine["cpu"].split()[0])
        growth = max(case.get("size", 1) / max(smaller[-1]["size"], full), 1) if smaller else 0
        if left > (smaller[-1].get("seconds", left) * growth if smaller else 0):
            found = _measure(case, left if "device" in case else min(left, 8 * options.minutes))
            if found != {}:
                results["cases"].append(case | (found or {"stopped": True}))
                print(results["cases"][-1], file=sys.stderr, flush=True)
                options.results.write_text(json.dumps(results, indent=1) + "\n")
    print(tables([results]))


def _ours(results: list[dict]) -> pd.DataFrame:
    rows = [
        case
        | {
            "on": x["machine"]["gpu"]
            if case["device"] == "gpu"
            else x["machine"]["cpu"].split(",")[0]
        }
        for x in results
        for case in x["cases"]
        if "device" in case and "seconds" in case
    ]
    table = pd.DataFrame(rows).astype({"model": pd.CategoricalDtype(MODELS)})
    table = table.reindex(columns=table.columns.union(["ess", "wide_share"]))
    table["draws"] = table["draws"].astype(float).fillna(0)
    return table.sort_values(["model", "draws", "size", "device"])


def _markdown(header: list[str], rows: list[list]) -> str:
    def text(x: object) -> str:
        if isinstance(x, str):
            return x
        return "–" if pd.isna(x) else f"{x:,.0f}" if x >= 10 or x == int(x) else f"{x:.2g}"

    lines = header, ["---"] * len(header), *rows
    return "\n".join(f"| {' | '.join(map(text, line))} |" for line in lines)


def tables(results: list[dict]) -> str:
    header = ["Model", "Subjects", "On", "Seconds", "Converged", "a minute", "ESS/s"]
    header += ["Compiling, s", "Memory, GB", "GPU memory, GB"]
    rows = [
        [
            f"{x.model}, {x.draws:.0f} draws" if x.draws else x.model,
            *(x.size, x.on, x.seconds, x.converged, 60 * x.converged / x.seconds),
            *(x.ess / x.seconds, x.compile_seconds, x.gigabytes, x.gpu_gigabytes or None),
        ]
        for x in _ours(results).itertuples()
    ]
    peers = [
        [case["model"], case["peer"], case.get("seconds"), case.get("ess_per_second")]
        for x in results
        for case in x["cases"]
        if "peer" in case
    ]
    beside = [_markdown(["Model", "Peer", "Seconds", "ESS/s of one core"], peers)] if peers else []
    return "\n\n".join([_markdown(header, rows), *beside])


def plot(results: list[dict], path: Path) -> None:
    models = _ours(results).groupby("model", observed=True)
    figure = Figure((2.6 * len(models), 3), layout="constrained")
    panels = figure.subplots(1, len(models), sharey=True, squeeze=False)[0]
    for axes, (model, own) in zip(panels, models, strict=True):
        for (on, draws), line in own.groupby(["on", "draws"]):
            colour = "C0" if line["device"].iloc[0] == "cpu" else "C1"
            style, label = ("s--", f"{on}, {draws:.0f} draws") if draws else ("o-", on)
            axes.loglog(line["size"], line["seconds"], style, color=colour, label=label)
        axes.set(title=model, xlabel="Subjects")
        axes.legend(fontsize="x-small", frameon=False)
    panels[0].set_ylabel("Seconds, warm")
    figure.savefig(path, metadata={"Date": None})


def show(options: argparse.Namespace) -> None:
    results = [json.loads(path.read_text()) for path in options.results]
    print(text := tables(results))
    if options.plot:
        plot(results, options.plot)
    if options.into:
        before, _, after = options.into.read_text().split(MARK)
        options.into.write_text(f"{before}{MARK}\n{text}\n{MARK}{after}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    running, showing = commands.add_parser("run"), commands.add_parser("show")
    running.set_defaults(command=run)
    running.add_argument("results", type=Path)
    running.add_argument("--minutes", type=float, default=8)
    running.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    running.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    running.add_argument("--devices", nargs="+", choices=("cpu", "gpu"))
    running.add_argument("--draws", type=int, help="so many, instead of running to convergence")
    running.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    showing.set_defaults(command=show)
    showing.add_argument("results", type=Path, nargs="+")
    showing.add_argument("--plot", type=Path)
    showing.add_argument("--into", type=Path, help=f"replace what lies between two {MARK}")
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
