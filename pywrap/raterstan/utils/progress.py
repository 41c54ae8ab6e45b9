"""Progress bars and status lines, on standard error."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm.auto import tqdm


def print_status(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Progress:
    is_enabled: bool = True

    def create_bar(self, stage: str, total: int) -> tqdm[Any]:
        """Return a bar for a terminal or a notebook. In a log, print one status line instead."""
        from tqdm.auto import tqdm

        bar = tqdm(desc=stage, total=total, leave=False, disable=None if self.is_enabled else True)
        if self.is_enabled and bar.disable:
            print_status(f"{stage} ...")
        return bar
