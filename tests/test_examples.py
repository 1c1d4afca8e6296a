import runpy
from pathlib import Path


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "from_python.py"))
    assert names["fit"].converged
    assert (tmp_path / "s001.pdf").read_bytes().startswith(b"%PDF")
