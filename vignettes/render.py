"""Run vignettes, and write each one's page with its output and plots.

    python vignettes/render.py [NAME ...]

A vignette is a script of cells. Its comments are the page's text, and what a cell prints or saves
as a PNG file is shown beneath it.
"""

import argparse
import io
import re
import shutil
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

VIGNETTE_DIRECTORY = Path(__file__).parent.resolve()
NAMES = sorted(path.stem for path in VIGNETTE_DIRECTORY.glob("*.py") if path.stem != "render")


def iterate_cells(name):
    """Yield each cell's text and code."""
    script = (VIGNETTE_DIRECTORY / f"{name}.py").read_text(encoding="utf-8")
    for cell in script.split("# %%\n")[1:]:
        comments = re.match(r"(#.*\n)*", cell)[0]
        yield re.sub(r"(?m)^# ?", "", comments).strip(), cell.removeprefix(comments).strip()


def render_page(name, output_directory=VIGNETTE_DIRECTORY):
    """Run a vignette, and write NAME.md and plots/NAME-*.png in `output_directory`."""
    parts, variables = [], {"__name__": name}
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        for text, code in iterate_cells(name):
            with redirect_stdout(io.StringIO()) as stdout:
                exec(compile(code, name, "exec"), variables)
            output = re.sub(r"(?m) +$", "", stdout.getvalue()).rstrip()
            parts += [
                text,
                code and f"```python\n{code}\n```",
                output and f"```text\n{output}\n```",
            ]
            for plot in sorted(Path().glob("*.png")):
                (output_directory / "plots").mkdir(exist_ok=True)
                shutil.move(plot, output_directory / "plots" / f"{name}-{plot.name}")
                parts.append(f"![Plot of {plot.stem}](plots/{name}-{plot.name})")
    usage = f"Run it with `python vignettes/{name}.py`. It writes to the current directory."
    page = "\n\n".join(filter(None, [parts[0], usage, *parts[1:]]))
    (output_directory / f"{name}.md").write_text(f"{page}\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    for name in parser.parse_args().names or NAMES:
        render_page(name)
