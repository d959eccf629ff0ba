#include "shim/python/frames.h"

#include <string.h>
#include <sys/uio.h>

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

/* The program may have crashed over any of this memory. */
static uintptr_t word_at(uintptr_t address, int offset)
{
    uintptr_t word = 0;

    process_vm_readv(getpid(), &(struct iovec){&word, sizeof word}, 1,
                     &(struct iovec){(void *)(address + offset), sizeof word}, 1, 0);
    return word;
}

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
    ssize_t length = word_at(text, TYPE) == (uintptr_t)ft_python.text_type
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
    uintptr_t offset = word_at(frame, layout->place) - (code + layout->instructions);

    if (!layout->place)
        return ft_python.PyFrame_GetLineNumber((void *)frame);
    return ft_python.PyCode_Addr2Line((void *)code,
                                      offset < 2 * word_at(code, count) ? (int)offset : -1);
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

/* Only the thread itself changes that stack. */
const void *ft_frames_exception_in_hand(void)
{
    const struct layout *layout = known_layout();
    uintptr_t state = layout ? (uintptr_t)ft_python.PyGILState_GetThisThreadState() : 0;
    uintptr_t item = state ? word_at(state, layout->handlers) : 0;

    for (int i = 0; item && i < MOST_FRAMES; i++, item = word_at(item, layout->outer)) {
        const void *exception = (const void *)word_at(item, layout->handled);

        if (exception && exception != ft_python.none)
            return exception;
    }
    return NULL;
}

void ft_frames_read(const void *state, struct ft_fields *frames)
{
    const char *last = frames->text + sizeof frames->text - (8 * LONGEST_NAME + 32);
    const struct layout *layout = known_layout();
    char *out = frames->text;
    uintptr_t frame;

    if (!state || !layout || !is_live(state))
        return;
    frame = word_at((uintptr_t)state, layout->top);
    frame = layout->inner < 0 ? frame : word_at(frame, layout->inner);
    for (int i = 0; frame && i < MOST_FRAMES && out < last;
         i++, frame = word_at(frame, layout->back)) {
        uintptr_t code = word_at(frame, layout->code) & ~(uintptr_t)3; /* without its tag */

        if ((layout->owner && (uint8_t)word_at(frame, layout->owner) >= OWNED_BY_C) ||
            word_at(code, TYPE) != (uintptr_t)ft_python.code_type)
            continue;
        out = put_text(out, word_at(code, layout->file));
        out += sprintf(out, "%d", line_of(layout, frame, code)) + 1;
        out = put_text(out, word_at(code, layout->function));
    }
    frames->length = out - frames->text;
}
