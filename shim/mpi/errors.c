#include "shim/mpi/errors.h"

#include <string.h>

#include "shim/lookup/objects.h"
#include "shim/mpi/abi.h"
#include "shim/mpi/ledger.h"
#include "shim/signal/failure.h"

enum role { FATAL, ABORT, INITIAL, ROLES };

static struct {
    const char *names[3];
    int (*create)(void *handler, ft_word *created);
    int (*get)(ft_word object, ft_word *handler);
    int (*set)(ft_word object, ft_word handler);
    ft_word stand_ins[ROLES];
} kinds[FT_ERRORS_OBJECTS] = {
    [FT_ERRORS_COMM] = {.names = {"PMPI_Comm_create_errhandler", "PMPI_Comm_get_errhandler",
                                  "PMPI_Comm_set_errhandler"}},
    [FT_ERRORS_WINDOW] = {.names = {"PMPI_Win_create_errhandler", "PMPI_Win_get_errhandler",
                                    "PMPI_Win_set_errhandler"}},
    [FT_ERRORS_FILE] = {.names = {"PMPI_File_create_errhandler", "PMPI_File_get_errhandler",
                                  "PMPI_File_set_errhandler"}},
};

/* In MPICH, a communicator that was never given a handler uses whichever MPI_COMM_WORLD has now.
 * Those that inherit the first stand-in in place of none are listed, and made to follow. */
static struct {
    pthread_mutex_t lock;
    ft_word comms[4096];
    size_t count;
} followers = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

static void fail(int code)
{
    char text[FT_MPI_ERROR_STRING + 1] = "";
    int length;

    ft_mpi.Error_string(code, text, &length);
    dprintf(STDERR_FILENO, "Fatal MPI error on rank %d: %s\n", ft_rank.number, text);
    if (ft_rank_is_this_process())
        ft_failure_happen(
            &(struct ft_failure_facts){.kind = FT_CAUSE_MPI_ERROR, .code = code, .message = text},
            NULL);
    ft_abi_abort(ft_mpi.Abort, ft_abi.world, code);
}

static void on_fatal(const void *object, const int *code)
{
    (void)object;
    fail(*code);
}

static enum role role_of(enum ft_errors_object object, ft_word handler)
{
    for (int role = 0; handler && role < ROLES; role++)
        if (kinds[object].stand_ins[role] == handler)
            return role;
    return ROLES;
}

/* A follower that is not listed still gets here. MPICH 5 then loses the error's code. */
static void on_initial(const void *comm, const int *code)
{
    ft_word handler = 0;
    bool fatal;

    if (ft_abi.family == FT_ABI_OPEN_MPI || ft_abi_handle_at((ft_word)comm, 0) == ft_abi.world ||
        ft_mpi.Comm_get_errhandler(ft_abi.world, &handler) != 0)
        fail(*code);
    fatal = role_of(FT_ERRORS_COMM, handler) != ROLES;
    if (fatal)
        fail(*code);
    if (handler != ft_abi.errors_return)
        ft_mpi.Comm_call_errhandler(ft_abi.world, *code);
    ft_mpi.Errhandler_free(&handler);
}

static ft_word stand_in(enum ft_errors_object object, enum role role)
{
    ft_word *handler = &kinds[object].stand_ins[role];

    if (!*handler && kinds[object].create)
        kinds[object].create(role == INITIAL ? on_initial : on_fatal, handler);
    return *handler;
}

static void replace_if_fatal(enum ft_errors_object object, ft_word handle, enum role role)
{
    ft_word handler = 0;

    if (!kinds[object].get || kinds[object].get(handle, &handler) != 0)
        return;
    if (handler == ft_abi.errors_are_fatal && stand_in(object, role))
        kinds[object].set(handle, stand_in(object, role));
    ft_mpi.Errhandler_free(&handler);
}

static void find_calls(void)
{
    for (int object = 0; object < FT_ERRORS_OBJECTS; object++) {
        kinds[object].create = ft_objects_next_symbol(kinds[object].names[0]);
        kinds[object].get = ft_objects_next_symbol(kinds[object].names[1]);
        kinds[object].set = ft_objects_next_symbol(kinds[object].names[2]);
    }
}

void ft_errors_session_comm_created(ft_word comm)
{
    if (!ft_rank.active || ft_phase_has_left(ft_rank.slot->phase))
        return;
    find_calls();
    replace_if_fatal(FT_ERRORS_COMM, comm, FATAL);
}

void ft_errors_forget(void)
{
    for (int object = 0; object < FT_ERRORS_OBJECTS; object++)
        memset(kinds[object].stand_ins, 0, sizeof kinds[object].stand_ins);
}

void ft_errors_start(void)
{
    find_calls();
    replace_if_fatal(FT_ERRORS_COMM, ft_abi.world, INITIAL);
    /* In MPICH a handler here would take errors away from the program's on MPI_COMM_WORLD. */
    if (ft_abi.family == FT_ABI_OPEN_MPI)
        replace_if_fatal(FT_ERRORS_COMM, ft_abi.self, FATAL);
}

static void unfollow(ft_word comm)
{
    pthread_mutex_lock(&followers.lock);
    for (size_t i = 0; i < followers.count; i++)
        if (followers.comms[i] == comm)
            followers.comms[i] = followers.comms[--followers.count];
    pthread_mutex_unlock(&followers.lock);
}

void ft_errors_comm_created(ft_word address)
{
    ft_word comm = ft_rank.active ? ft_abi_handle_at(address, 0) : 0;
    ft_word handler = 0;

    if (!comm || comm == ft_abi.comm_null || ft_abi.family == FT_ABI_OPEN_MPI ||
        ft_mpi.Comm_get_errhandler(comm, &handler) != 0)
        return;
    pthread_mutex_lock(&followers.lock);
    if (role_of(FT_ERRORS_COMM, handler) == INITIAL && followers.count < FT_COUNT(followers.comms))
        followers.comms[followers.count++] = comm;
    pthread_mutex_unlock(&followers.lock);
    ft_mpi.Errhandler_free(&handler);
}

void ft_errors_comm_freed(ft_word address)
{
    if (ft_rank.active && address)
        unfollow(ft_abi_handle_at(address, 0));
}

static void note_handler(ft_word comm, ft_word handler)
{
    unfollow(comm);
    pthread_mutex_lock(&followers.lock);
    for (size_t i = 0; comm == ft_abi.world && i < followers.count; i++)
        ft_mpi.Comm_set_errhandler(followers.comms[i], handler);
    pthread_mutex_unlock(&followers.lock);
}

void ft_errors_window_created(ft_word address)
{
    if (ft_rank.active && ft_abi.family == FT_ABI_OPEN_MPI)
        replace_if_fatal(FT_ERRORS_WINDOW, ft_abi_handle_at(address, 0), FATAL);
}

/* The stand-ins end with MPI_Finalize, though a session may go on. */
static bool has_world(void)
{
    return ft_rank.active && !ft_phase_has_left(ft_rank.slot->phase);
}

int ft_errors_set(int (*next)(ft_word, ft_word), enum ft_errors_object object, ft_word handle,
                  ft_word handler)
{
    ft_word replacement = 0;
    int result;

    if (has_world() && ft_abi_handle(handler) == ft_abi.errors_are_fatal)
        replacement = stand_in(object, FATAL);
    else if (has_world() && ft_abi.errors_abort && ft_abi_handle(handler) == ft_abi.errors_abort)
        replacement = stand_in(object, ABORT);
    handler = replacement ? replacement : handler;
    result = next(handle, handler);
    if (result == 0 && object == FT_ERRORS_COMM && ft_rank.active) {
        note_handler(ft_abi_handle(handle), handler);
        ft_ledger_note_handler(handle, !replacement);
    }
    return result;
}

/* The program will free what it gets, so the predefined handler must come from a real get. */
int ft_errors_get(int (*next)(ft_word, ft_word), enum ft_errors_object object, ft_word handle,
                  ft_word address)
{
    int result = next(handle, address);
    ft_word found = result == 0 && ft_rank.pid ? ft_abi_handle_at(address, 0) : 0;
    enum role role = role_of(object, found);

    if (role == ROLES)
        return result;
    kinds[object].set(handle, role == ABORT ? ft_abi.errors_abort : ft_abi.errors_are_fatal);
    result = kinds[object].get(handle, (ft_word *)address);
    kinds[object].set(handle, found);
    ft_mpi.Errhandler_free(&found);
    return result;
}
