"""Run a command of the project in its own environment, which is set up on first use.

python3 scripts/run.py MODULE [ARGUMENTS], where MODULE is fastrt, pytest, ruff, mypy or bench.
"""

import compileall
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXTRAS = {"pytest": "[test]", "ruff": "[lint]", "mypy": "[lint]", "bench": "[bench]"}

if sys.version_info < (3, 11) or len(sys.argv) < 2:
    sys.exit(f"{__doc__}It needs Python 3.11 or later.")
extra, home = EXTRAS.get(sys.argv[1], ""), ROOT / ".venv"
python = home / ("Scripts" if sys.platform == "win32" else "bin") / "python"
stamp, wanted = home / f"installed{extra}", (ROOT / "pyproject.toml").read_bytes()
if not stamp.exists() or stamp.read_bytes() != wanted:
    print(f"Installing fastrt{extra} in {home.name} ...", file=sys.stderr)
    if not any(home.glob("installed*")):
        venv.create(home, with_pip=True)
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--editable", f"{ROOT}{extra}"], stdout=sys.stderr, check=True)
    stamp.write_bytes(wanted)
# An editable install, unlike any other, leaves this to each run where bytecode is not written.
compileall.compile_dir(ROOT / "fastrt", quiet=1)
try:
    sys.exit(subprocess.call([python, "-m", *sys.argv[1:]]))
except KeyboardInterrupt:
    sys.exit(130)
