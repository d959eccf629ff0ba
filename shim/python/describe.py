"""Run inside the program's own interpreter, from 3.8 on, to put an exception into words."""

import sys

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


def describe(may_be_handled: int) -> bytes:
    """The fields of ft_words.exception, or none."""
    handled = sys.exc_info()[1] if may_be_handled else None
    error = uncaught() if handled is None else handled
    if error is None:
        return b""
    kind = type(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    places = []
    trace = error.__traceback__
    outer = trace.tb_frame.f_back if trace else None
    while trace:
        places.append((trace.tb_frame.f_code, trace.tb_lineno))
        trace = trace.tb_next
    places.reverse()
    while outer:
        places.append((outer.f_code, outer.f_lineno))
        outer = outer.f_back
    fields = [(module + kind.__qualname__)[:LONGEST_NAME], message_of(error)[:LONGEST_MESSAGE]]
    for code, line in places[:MOST_FRAMES]:
        fields += [code.co_filename[:LONGEST_NAME], str(line), code.co_name[:LONGEST_NAME]]
    text = "".join(field.replace("\0", "\\x00") + "\0" for field in fields)
    return text.encode("utf-8", "backslashreplace")
