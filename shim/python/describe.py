"""Run inside the program's own interpreter, from 3.8 on, to put an exception into words."""

import sys

TYPE_CHECKING = False  # a failing interpreter may not be able to import
if TYPE_CHECKING:
    from types import TracebackType

LONGEST_MESSAGE = 2000
LONGEST_NAME = 500
MOST_FRAMES = 64


def uncaught() -> "BaseException | None":
    """Test runners and embedders set last_value too, but for one that never reached the top."""
    error = getattr(sys, "last_value", None)
    if not isinstance(error, BaseException) or hasattr(sys, "ps1"):
        return None
    trace = getattr(sys, "last_traceback", None)
    return error if trace and not trace.tb_frame.f_back else None


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be made)"


def entries_of(error: BaseException) -> "list[TracebackType]":
    """From where it was caught to where it was raised."""
    entries = []
    trace = error.__traceback__
    while trace:
        entries.append(trace)
        trace = trace.tb_next
    return entries


def opcode_at(trace: "TracebackType") -> int:
    return trace.tb_frame.f_code.co_code[trace.tb_lasti]


def raise_opcode() -> int:
    """It differs between versions."""
    try:
        raise ValueError
    except ValueError as error:
        return opcode_at(entries_of(error)[0])


def hidden_by(error: BaseException) -> "BaseException | None":
    """The exception whose handler broke. One that the handler meant to replace does not count, nor
    one that was caught where it arose, which is mostly a test such as a lookup's."""
    earlier = None if error.__suppress_context__ else error.__context__
    way = entries_of(earlier) if isinstance(earlier, Exception) else []
    for trace in entries_of(error) if len(way) > 1 else []:
        if trace.tb_frame is way[0].tb_frame and opcode_at(trace) != raise_opcode():
            return earlier
    return None


def describe(may_be_handled: int) -> bytes:
    """The fields of ft_words.exception, or none."""
    handled = sys.exc_info()[1] if may_be_handled else None
    error = uncaught() if handled is None else handled
    if error is None:
        return b""
    sequel = ""
    earlier = hidden_by(error)
    if earlier is not None:
        last = entries_of(error)[-1]
        place = f"{last.tb_frame.f_code.co_filename.rpartition('/')[2]}:{last.tb_lineno}"
        sequel = f" (its handler then raised {type(error).__name__} at {place}: "
        sequel += f"{message_of(error)[:LONGEST_NAME]})"
        error = earlier
    kind = type(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    entries = entries_of(error)
    places = [(trace.tb_frame.f_code, trace.tb_lineno) for trace in reversed(entries)]
    outer = entries[0].tb_frame.f_back if entries else None
    while outer:
        places.append((outer.f_code, outer.f_lineno))
        outer = outer.f_back
    message = (message_of(error) + sequel)[:LONGEST_MESSAGE]
    fields = [(module + kind.__qualname__)[:LONGEST_NAME], message]
    for code, line in places[:MOST_FRAMES]:
        fields += [code.co_filename[:LONGEST_NAME], str(line), code.co_name[:LONGEST_NAME]]
    text = "".join(field.replace("\0", "\\x00") + "\0" for field in fields)
    return text.encode("utf-8", "backslashreplace")
