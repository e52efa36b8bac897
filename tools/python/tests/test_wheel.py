import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import orjson
from harness import PACKAGE, QUESTION

USE = """
import sys, dedupd
print(dedupd.__file__, dedupd.Client(data=sys.argv[1]).check(sys.argv[2]).contamination)
"""


def test_the_wheel_works_outside_the_checkout(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-index", "--no-deps", "--no-build-isolation", PACKAGE], check=True)
    [wheel] = tmp_path.glob("dedupd-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "dedupd/py.typed" in archive.namelist()

    # Its dependencies are copied in, so that no index is needed and pip refuses any other.
    venv.create("fresh", symlinks=True)
    [packages], python = tmp_path.glob("fresh/lib/*/site-packages"), tmp_path / "fresh/bin/python"
    ours = Path(orjson.__file__).parents[1]
    for folder in [*ours.glob("orjson*"), *ours.glob("msgspec*")]:
        shutil.copytree(folder, packages / folder.name)
    subprocess.run([*pip, "--python", python, "install", "--no-index", wheel], check=True)

    said = subprocess.check_output([python, "-I", "-c", USE, daemon.data, QUESTION], text=True)
    assert said.split() == [str(packages / "dedupd/__init__.py"), "contaminated"]
    assert subprocess.check_output([daemon.binary, "--version"], text=True).split()[1] == wheel.name.split("-")[1]
