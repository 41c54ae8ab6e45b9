"""Install CmdStan and its compiler from conda-forge: python -m raterstan.backend.install PREFIX

This runs as a separate process, because rattler is asynchronous, notebooks already run an event
loop, and only a process can be stopped in the middle of a download.
"""

import asyncio
import shutil
import sys
from pathlib import Path

CMDSTAN_VERSION = "2.39"


async def install_packages(prefix: Path) -> None:
    import rattler

    download_directory = prefix / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [f"cmdstan {CMDSTAN_VERSION}.*"],
        gateway=rattler.Gateway(cache_dir=download_directory / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Downloading {len(records)} packages, {megabytes:.0f} MB ...", file=sys.stderr)
    await rattler.install(
        records, prefix, cache_dir=download_directory / "packages", show_progress=True
    )
    shutil.rmtree(download_directory, ignore_errors=True)  # Windows cannot delete read-only files


if __name__ == "__main__":
    try:
        asyncio.run(install_packages(Path(sys.argv[1])))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:  # rattler's errors share no base class
        sys.exit(str(error))
