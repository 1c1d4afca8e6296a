"""Pairs' effective samples per second beside bayespulse's joint fit, and their cost beside LH's.

    python benchmarks/speed_pairs.py [--subjects 20] [--iterations 50000]

Series and the peer are found as in speed.py. Keep the machine otherwise idle.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=20)
    parser.add_argument("--iterations", type=int, default=speed.PEER_ITERATIONS, help="the peer's")
    options = parser.parse_args()
    table = speed.paper_pairs()
    table = table[table["subject"].isin(table["subject"].unique()[: options.subjects])]
    results, seconds = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(source := Path(folder, "pairs.csv"), index=False)
        for name, choice in {
            "single": "--hormone lh",
            "pair": "--driver lh --response fsh",
        }.items():
            arguments = ["deconvolve", str(source), *choice.split()]
            # Chains are timed warm, since a compilation for one subject slows the others'.
            cache, results[name] = Path(folder, name), {}
            for state in ("cold", "warm"):
                fit, results[name][state] = speed.run_ours(sys.executable, arguments, cache)
            seconds[name] = fit.subjects["seconds"]
            results[name]["core_seconds"] = seconds[name].round(1).tolist()
    # Charge each pair its share of the evidence, the diagnostics and the summaries too.
    busy = fit.run["seconds"]["sample"] * fit.run["device"]["cores"]
    ours = (speed.ess_per_second(fit) * seconds["pair"].sum() / busy).head(speed.SERIES)
    results["pair"]["ess_per_second"] = ours.to_dict()
    results["pair_over_single"] = {
        "total": seconds["pair"].sum() / seconds["single"].sum(),
        "median": (seconds["pair"] / seconds["single"]).median(),
    }
    print(json.dumps(results), file=sys.stderr)
    if (runs := speed.run_peers(table, options.iterations)) is not None:
        results["bayespulse"] = runs.to_dict()
        results["against_bayespulse"] = speed.ratios(ours, runs["ess_per_second"])
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
