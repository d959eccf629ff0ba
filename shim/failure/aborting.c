#include "shim/failure/aborting.h"

#include "common/deadlines.h"
#include "shim/core/threads.h"
#include "shim/python/exception.h"
#include "shim/python/interpreter.h"
#include "shim/python/tables.h"
#include "shim/signal/failure.h"

static struct ft_thread *_Atomic asker;
static _Atomic int abort_code;

void ft_aborting_ask_python(int code)
{
    if (!ft_python_is_running() || ft_failure_may_be_in_handler() || !ft_rank.slot->sentinel ||
        !ft_threads_self() || ft_thread_current->position != FT_OUTSIDE || ft_failure_declared())
        return;
    abort_code = code;
    asker = ft_thread_current;
    ft_slot_ring(ft_rank.slot);
    ft_exception_note_handled();
    ft_tables_write_out_here();
    asker = NULL;
}

bool ft_aborting_watch(void)
{
    static struct ft_stopwatch waited;
    struct ft_thread *thread = asker;

    if (thread && ft_stopwatch_read(&waited) > FT_WAIT_PYTHON)
        ft_failure_declare(&(struct ft_failure_facts){.kind = FT_CAUSE_ABORT, .code = abort_code},
                           thread);
    return thread;
}
