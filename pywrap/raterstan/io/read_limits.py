"""Size checks and error translation that all file readers share."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from raterstan.utils.errors import DataError
from raterstan.utils.limits import MAX_FILE_SIZE, validate_memory, validate_table_size

BYTES_PER_CELL = 100  # of memory, while a table is read


@contextmanager
def guard_reading(path: Path, may_be_archive: bool = False) -> Iterator[None]:
    """Reject a file that is too large, and convert a library's exception to a DataError."""
    try:
        size = path.stat().st_size
        if may_be_archive and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > MAX_FILE_SIZE:
            raise DataError(f"{path} contains {size / 1024**3:.1f} GB, and the limit is 2 GB.")
        validate_memory(4 * size, f"Reading {path}", "Keep only the columns that the model needs.")
        yield
    except DataError, MemoryError:
        raise
    except Exception as error:  # the libraries have no common exception class
        reason = getattr(error, "strerror", None) or f"it is corrupt or in another format ({error})"
        raise DataError(f"Cannot read {path}: {reason}.") from error


def validate_shape(path: Path, row_count: int, column_count: int) -> None:
    validate_table_size(row_count, column_count, str(path))
    required_bytes = BYTES_PER_CELL * row_count * column_count
    validate_memory(required_bytes, f"Reading {path}", "Use fewer rows or columns.")
