#include "shim/python/tables.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/deadlines.h"
#include "shim/core/rank.h"
#include "shim/core/threads.h"
#include "shim/lookup/libc.h"
#include "shim/lookup/objects.h"
#include "shim/python/interpreter.h"

FT_EMBED(ft_tables_script, "shim/python/tables.py");

enum stage { IDLE, AWAITING_LOCK, GIVEN_UP, WRITING };

static _Atomic uint32_t stage;
static _Atomic bool is_written_out;

static bool has_tables(void)
{
    return ft_python.minor && ft_objects_next_symbol("PyInit_tableextension");
}

static bool may_ask(void)
{
    return ft_rank.job->settings.commits == FT_COMMITS_ALL && has_tables() &&
           ft_python_is_running();
}

static void ask(bool others_are_stopped)
{
    is_written_out =
        ft_python_call(ft_tables_script, "write_out", others_are_stopped, (char[8]){0}, 8) > 0;
}

void ft_tables_write_out_here(void)
{
    int earlier;

    if (!may_ask() || !ft_python.PyGILState_GetThisThreadState())
        return;
    earlier = ft_python.PyGILState_Ensure();
    ask(false);
    ft_python.PyGILState_Release(earlier);
}

static void *ask_on_own_thread(void *unused)
{
    uint32_t expected = AWAITING_LOCK;
    int earlier;

    ft_thread_duty.is_sentinel = ft_thread_duty.is_flushing = true;
    earlier = ft_python.PyGILState_Ensure();
    if (atomic_compare_exchange_strong(&stage, &expected, WRITING))
        ask(true);
    ft_python.PyGILState_Release(earlier);
    stage = IDLE;
    ft_futex_wake(&stage);
    return unused;
}

bool ft_tables_write_out(void)
{
    struct ft_stopwatch waited = {0};
    uint32_t expected = AWAITING_LOCK;
    pthread_t thread;

    if (stage != IDLE || !may_ask() || (is_written_out && ft_threads.failed))
        return stage != WRITING;
    is_written_out = false;
    stage = AWAITING_LOCK;
    if (FT_LIBC(pthread_create)(&thread, NULL, ask_on_own_thread, NULL) != 0) {
        stage = IDLE;
        return true;
    }
    pthread_detach(thread);
    while (stage == AWAITING_LOCK && ft_stopwatch_read(&waited) < FT_WAIT_INTERPRETER)
        ft_futex_wait(&stage, AWAITING_LOCK, FT_MILLISECOND);
    if (atomic_compare_exchange_strong(&stage, &expected, GIVEN_UP))
        return true;
    while (stage == WRITING && ft_stopwatch_read(&waited) < FT_WAIT_THREADS(ft_rank_timeout()))
        ft_futex_wait(&stage, WRITING, FT_MILLISECOND);
    return stage != WRITING;
}

bool ft_tables_may_hold_rows(void)
{
    return has_tables() && !is_written_out;
}
