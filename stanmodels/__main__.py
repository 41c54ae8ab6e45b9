"""Write every variant's program to a directory: python -m stanmodels stan"""

import argparse
from pathlib import Path

from stanmodels import VARIANTS, render

parser = argparse.ArgumentParser(prog="python -m stanmodels", description=__doc__)
parser.add_argument("output_directory", type=Path)
output_directory = parser.parse_args().output_directory
output_directory.mkdir(exist_ok=True)
for variant in VARIANTS.values():
    (output_directory / f"{variant.stem}.stan").write_text(render(variant), "utf-8", newline="\n")
