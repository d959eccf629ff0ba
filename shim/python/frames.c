#include "shim/python/frames.h"

#include <string.h>

#include "shim/core/peek.h"
#include "shim/python/interpreter.h"

enum { MOST_FRAMES = 64, MOST_THREADS = 4096, LONGEST_NAME = 500, TYPE = 8, OWNED_BY_C = 3 };

/* Offsets from each version's headers, which `make check-pythons` holds to its own tracebacks. */
static const struct layout {
    int top, inner;               /* the thread's newest frame, or what holds that at `inner` */
    int back, code, place, owner; /* in a frame; until 3.10 it is an object, which knows its line */
    int file, function, instructions; /* in a code object */
    int handlers, handled,
        outer; /* the thread's stack of exceptions in hand, and two in an item of it */
} layouts[] = {
    [8] = {24, -1, 24, 32, 0, 0, 104, 112, 0, 144, 8, 24},
    [9] = {24, -1, 24, 32, 0, 0, 104, 112, 0, 144, 8, 24},
    [10] = {24, -1, 24, 32, 0, 0, 104, 112, 0, 144, 8, 24},
    [11] = {56, 8, 48, 32, 56, 0, 112, 120, 184, 120, 0, 8},
    [12] = {56, 0, 8, 0, 56, 70, 112, 120, 192, 104, 0, 8},
    [13] = {72, -1, 8, 0, 56, 70, 112, 120, 200, 120, 0, 8},
    [14] = {72, -1, 8, 0, 56, 74, 112, 120, 208, 120, 0, 8},
    [15] = {72, -1, 8, 0, 56, 74, 112, 120, 208, 144, 0, 8},
};

/* As UTF-8. A byte of a path that Python could not decode becomes that byte again. */
static char *put_character(char *out, unsigned character)
{
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    if (!more || (character >= 0xdc80 && character <= 0xdcff)) {
        *out++ = (char)(character ? character : '?');
        return out;
    }
    *out++ = (char)(0xff80 >> more | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

static char *put_text(char *out, uintptr_t text)
{
    ssize_t length = ft_peek(text, TYPE) == (uintptr_t)ft_python.text_type
                         ? ft_python.PyUnicode_GetLength((void *)text)
                         : 0;

    for (ssize_t i = 0; i < length && i < LONGEST_NAME; i++)
        out = put_character(out, ft_python.PyUnicode_ReadChar((void *)text, i));
    *out++ = '\0';
    return out;
}

static int line_of(const struct layout *layout, uintptr_t frame, uintptr_t code)
{
    const int count = 16; /* where a code object has that of its instructions, of two bytes each */
    uintptr_t offset = ft_peek(frame, layout->place) - (code + layout->instructions);

    if (!layout->place)
        return ft_python.PyFrame_GetLineNumber((void *)frame);
    return ft_python.PyCode_Addr2Line((void *)code,
                                      offset < 2 * ft_peek(code, count) ? (int)offset : -1);
}

static bool is_live(const void *state)
{
    void *thread = ft_python.PyInterpreterState_ThreadHead(ft_python.PyInterpreterState_Main());

    for (int i = 0; thread && thread != state && i < MOST_THREADS; i++)
        thread = ft_python.PyThreadState_Next(thread);
    return thread == state;
}

static const struct layout *known_layout(void)
{
    return ft_python_is_running() && ft_python.minor < (int)FT_COUNT(layouts) &&
                   !ft_python.is_free_threaded
               ? &layouts[ft_python.minor]
               : NULL;
}

static const void *exception_in_hand(const struct layout *layout, uintptr_t state)
{
    uintptr_t item = state ? ft_peek(state, layout->handlers) : 0;

    for (int i = 0; item && i < MOST_FRAMES; i++, item = ft_peek(item, layout->outer)) {
        const void *exception = (const void *)ft_peek(item, layout->handled);

        if (exception && exception != ft_python.none)
            return exception;
    }
    return NULL;
}

/* Only the thread itself changes that stack. */
const void *ft_frames_exception_in_hand(void)
{
    const struct layout *layout = known_layout();

    return exception_in_hand(layout,
                             layout ? (uintptr_t)ft_python.PyGILState_GetThisThreadState() : 0);
}

static char *put_frame(char *out, const struct layout *layout, uintptr_t code, int line)
{
    out = put_text(out, ft_peek(code, layout->file));
    out += sprintf(out, "%d", line) + 1;
    return put_text(out, ft_peek(code, layout->function));
}

/* From 3.11 on, a frame object leads to the frame, and a traceback finds its line only if asked. */
static char *put_trace(char *out, const struct layout *layout, uintptr_t trace)
{
    enum { FRAME = 24, INSTRUCTION = 32, LINE = 36, INNER_FRAME = 24 };
    uintptr_t frame = ft_peek(trace, FRAME);
    uintptr_t code =
        ft_peek(layout->place ? ft_peek(frame, INNER_FRAME) : frame, layout->code) & ~(uintptr_t)3;
    int line = (int)ft_peek(trace, LINE);

    if (ft_peek(code, TYPE) != (uintptr_t)ft_python.code_type)
        return out;
    return put_frame(
        out, layout, code,
        line >= 0 ? line
                  : ft_python.PyCode_Addr2Line((void *)code, (int)ft_peek(trace, INSTRUCTION)));
}

/* Its message is its first argument. A tuple has its hash ahead of its items from 3.14 on. */
void ft_frames_read_exception(const void *state, struct ft_fields *exception)
{
    enum { TYPE_NAME = 24, ARGUMENTS = 24, COUNT = 16, FIRST_TRACE = 40, NEXT_TRACE = 16 };
    const char *last = exception->text + sizeof exception->text - (8 * LONGEST_NAME + 32);
    const struct layout *layout = known_layout();
    uintptr_t error = state && layout && is_live(state)
                          ? (uintptr_t)exception_in_hand(layout, (uintptr_t)state)
                          : 0;
    uintptr_t arguments = ft_peek(error, ARGUMENTS);
    uintptr_t traces[MOST_FRAMES];
    char *out = exception->text;
    int count = 0;

    if (!error)
        return;
    out = ft_peek_text(out, ft_peek(ft_peek(error, TYPE), TYPE_NAME), LONGEST_NAME);
    out = put_text(
        out, ft_peek(arguments, COUNT) ? ft_peek(arguments, ft_python.minor < 14 ? 24 : 32) : 0);
    for (uintptr_t trace = ft_peek(error, FIRST_TRACE); trace && count < MOST_FRAMES;
         trace = ft_peek(trace, NEXT_TRACE))
        traces[count++] = trace;
    while (count-- > 0 && out < last)
        out = put_trace(out, layout, traces[count]);
    exception->length = out - exception->text;
}

void ft_frames_read(const void *state, struct ft_fields *frames)
{
    const char *last = frames->text + sizeof frames->text - (8 * LONGEST_NAME + 32);
    const struct layout *layout = known_layout();
    char *out = frames->text;
    uintptr_t frame;

    if (!state || !layout || !is_live(state))
        return;
    frame = ft_peek((uintptr_t)state, layout->top);
    frame = layout->inner < 0 ? frame : ft_peek(frame, layout->inner);
    for (int i = 0; frame && i < MOST_FRAMES && out < last;
         i++, frame = ft_peek(frame, layout->back)) {
        uintptr_t code = ft_peek(frame, layout->code) & ~(uintptr_t)3; /* without its tag */

        if ((layout->owner && (uint8_t)ft_peek(frame, layout->owner) >= OWNED_BY_C) ||
            ft_peek(code, TYPE) != (uintptr_t)ft_python.code_type)
            continue;
        out = put_frame(out, layout, code, line_of(layout, frame, code));
    }
    frames->length = out - frames->text;
}
