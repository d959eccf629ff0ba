#include "shim/python/exception.h"

#include <stdlib.h>
#include <string.h>

#include "shim/core/threads.h"
#include "shim/python/frames.h"
#include "shim/python/interpreter.h"
#include "shim/signal/failure.h"

enum { NO_ARGUMENTS = 4 };

FT_EMBED(ft_exception_script, "shim/python/describe.py");

/* With the interpreter's lock. Another thread may get that meanwhile, and be the first to finish.
 */
static void note(bool may_be_handled)
{
    struct ft_fields *fields = &ft_rank.slot->words.exception;
    char *text = fields->length ? NULL : malloc(sizeof fields->text);
    size_t length = text ? ft_python_call(ft_exception_script, "describe", may_be_handled, text,
                                          sizeof fields->text)
                         : 0;

    if (length && !fields->length) {
        memcpy(fields->text, text, length);
        fields->length = length;
        ft_failure_ring_guardian();
    }
    free(text);
}

static void *at_shutdown(void *self, void *arguments)
{
    (void)self, (void)arguments;
    if (ft_rank_is_this_process() && ft_python.PySys_GetObject("last_value"))
        note(false);
    return ft_python.PyLong_FromLong(0);
}

/* threading's list comes before the wait for other threads, and the program's own handlers. An
 * error here is that of a signal handler of the program's, so it is passed on. */
static int register_hook(void *unused)
{
    static struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *help;
    } definition = {"ftshim", at_shutdown, NO_ARGUMENTS, NULL};
    void *hook = ft_python.PyCFunction_NewEx(&definition, unused, NULL);
    void *module = hook ? ft_python.PyImport_ImportModule("atexit") : NULL;
    void *done = module ? ft_python.PyObject_CallMethod(module, "register", "O", hook) : NULL;
    void *threading =
        done ? ft_python.PyDict_GetItemString(ft_python.PyImport_GetModuleDict(), "threading")
             : NULL;
    bool passes_on = !done && !ft_python.PyErr_ExceptionMatches(*ft_python.import_error);

    if (threading)
        ft_python.Py_DecRef(
            ft_python.PyObject_CallMethod(threading, "_register_atexit", "O", hook));
    if (!passes_on)
        ft_python.PyErr_Clear();
    ft_python.Py_DecRef(done);
    ft_python.Py_DecRef(module);
    ft_python.Py_DecRef(hook);
    return passes_on ? -1 : 0;
}

void ft_exception_watch(void)
{
    if (!ft_python_find() || !ft_python_is_running())
        return;
    ft_rank.python_exception = ft_frames_exception_in_hand;
    if (ft_threads.main)
        ft_threads.main->python = ft_python.PyGILState_GetThisThreadState();
    ft_python.Py_AddPendingCall(register_hook, NULL);
}

void ft_exception_note_handled(void)
{
    int earlier;

    if (!ft_python_is_running() || !ft_python.PyGILState_GetThisThreadState())
        return;
    earlier = ft_python.PyGILState_Ensure();
    note(true);
    ft_python.PyGILState_Release(earlier);
}

bool ft_exception_unwinds(const void *before)
{
    const void *now = ft_frames_exception_in_hand();

    return (now && now != before) || ft_rank.slot->words.exception.length;
}
