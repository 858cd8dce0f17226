"""Does the package install and run where it says that it does?

    python validation/install.py [wheels] [lowest] [hssm]

`wheels` resolves the dependencies from wheels alone, for each Python and platform that is claimed.
`lowest` and `hssm` each make an environment, and in it run a fit from the file to the report. Each
compiles the kernels afresh, and takes some minutes. It needs uv, and the oldest claimed Python.
"""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
EXCEL = "openpyxl>=3.1.5"  # only to write the workbook that the package then reads
OLDEST, TOO_NEW = map(int, re.findall(r"3\.(\d+)", PROJECT["requires-python"]))
# Those that docs/reference/limits.md names
PLATFORMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)
UV = [sys.executable, "-m", "uv"] if importlib.util.find_spec("uv") else ["uv"]
ENVIRONMENT = {k: x for k, x in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
ENVIRONMENT |= {"MACOSX_DEPLOYMENT_TARGET": "14.0", "MPLBACKEND": "agg"}


def run(*command: object, folder: Path) -> bool:
    return subprocess.run([*map(str, command)], cwd=folder, env=ENVIRONMENT).returncode == 0


def uv(*arguments: object, folder: Path) -> bool:
    """It runs outside the checkout, whose own settings pin the versions."""
    return run(*UV, "--quiet", *arguments, folder=folder)


def base_python() -> object:
    return sys.executable if sys.version_info[:2] == (3, OLDEST) else f"3.{OLDEST}"


def wheels(folder: Path) -> bool:
    (folder / "needed.txt").write_text("\n".join(PROJECT["dependencies"]), encoding="utf-8")
    resolve = ["pip", "compile", "needed.txt", "--python", base_python(), "--only-binary", ":all:"]
    found = []
    for platform in PLATFORMS:
        for minor in range(OLDEST, TOO_NEW):
            target = ["--python-platform", platform, "--python-version", f"3.{minor}"]
            found.append(uv(*resolve, *target, "-o", f"{platform}-{minor}.txt", folder=folder))
            print(f"{platform} Python 3.{minor}: {'wheels' if found[-1] else 'NONE'}", flush=True)
    return all(found)


def install_and_use(folder: Path, check: str, *requirements: str) -> bool:
    python = folder / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    install = ["pip", "install", "--python", python]
    return (
        uv("venv", "--python", base_python(), "env", folder=folder)
        and uv(*install, *PROJECT["dependencies"], *requirements, EXCEL, folder=folder)
        and uv(*install, "--no-deps", ROOT, folder=folder)
        and uv("pip", "check", "--python", python, folder=folder)
        and run(python, Path(__file__).with_name("installed.py"), check, folder=folder)
    )


def lowest(folder: Path) -> bool:
    return install_and_use(folder, "lowest", *EXTRAS, "--resolution", "lowest-direct")


def hssm(folder: Path) -> bool:
    return install_and_use(folder, "hssm", "hssm==0.5.*")


if __name__ == "__main__":
    checks, missed = {"wheels": wheels, "lowest": lowest, "hssm": hssm}, []
    for name in sys.argv[1:] or checks:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            if not checks[name](Path(scratch)):
                missed.append(name)
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery check passed.")
    sys.exit(bool(missed))
