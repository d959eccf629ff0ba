"""Run inside the program's own interpreter, to have PyTables hand HDF5 the rows that it holds."""

import sys

TYPE_CHECKING = False  # a failing interpreter may not be able to import
if TYPE_CHECKING:
    from types import FrameType

LIBRARIES = ("tables", "h5py", "netCDF4")


def is_in_library(frame: "FrameType | None") -> bool:
    while frame:
        if str(frame.f_globals.get("__name__")).partition(".")[0] in LIBRARIES:
            return True
        frame = frame.f_back
    return False


def write_out(others_are_stopped: int) -> bytes:
    """Returns nothing unless it has. A thread that is inside PyTables may be half way through
    writing those same rows."""
    threads = sys._current_frames().values()
    if (len(threads) > 1 and not others_are_stopped) or any(map(is_in_library, threads)):
        return b""
    for file in list(sys.modules["tables.file"]._open_files.handlers):
        if file.isopen and file.mode != "r":
            for node in list(file._node_manager.registry.values()):
                row = vars(node).get("row")
                if row is not None:
                    row._flush_buffered_rows()  # Table.flush would also make a commit
    return b"done"
