import os
import subprocess
import sys
import zipfile

import psutil

from tests.support.hearth_home import CHECKOUT


def install_wheel(hearth, folder):
    """Build the wheel and put it in an environment of its own, which borrows only the dependencies of this one."""
    subprocess.run([sys.executable, "-m", "build", "-n", "-o", folder, CHECKOUT], check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    (site,) = (folder / "env").glob("lib/*/site-packages")
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(site)
    (site / "borrowed.pth").write_text(os.path.dirname(psutil.__path__[0]))
    script = folder / "env/bin/hearth"
    script.write_text(f"#!{folder}/env/bin/python\nfrom hearth.services.gateway.cli import main\nmain()\n")
    script.chmod(0o755)
    hearth.executable = str(script)
    return site / "hearth"
