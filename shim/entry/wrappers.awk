# Turns calls.table into C. With -v list=1, prints each symbol and its parameters.

function has(role) {
    return index("," roles ",", "," role ",") > 0
}

function argument(name, otherwise) {
    return index(" " parameters " ", " " name " ") ? name : otherwise
}

function before(code) {
    first = first "    " code ";\n"
}

function after(code) {
    last = last "        " code ";\n"
}

# The kind of object that a call is on, if that is no communicator, and then its handle.
function object() {
    if (argument("comm", ""))
        return ""
    if (argument("oldfile", "") || argument("oldwin", ""))
        return argument("oldfile", "") ? "FT_OBJECT_FILE, ft_ledger_handle_at(FT_OBJECT_FILE, oldfile)" : \
                                         "FT_OBJECT_WINDOW, ft_ledger_handle_at(FT_OBJECT_WINDOW, oldwin)"
    return argument("file", "") ? "FT_OBJECT_FILE, file" : "FT_OBJECT_WINDOW, win"
}

# How much a collective with a pattern moves. One that moves nothing may wait for nobody.
function amount(symbol,    count) {
    count = argument("count", argument("recvcount", ""))
    return count && pattern() !~ /UNKNOWN/ ? width(symbol) count : 1
}

function pattern() {
    return "FT_PATTERN_" (has("gathers") ? "ALL" : has("from_root") ? "FROM_ROOT" : has("to_root") ? "TO_ROOT" : "UNKNOWN")
}

function signature(symbol) {
    return "(struct ft_signature){" family ", " amount(symbol) " ? " pattern() " : FT_PATTERN_UNKNOWN, (int)" \
           argument("root", "FT_ANY") "}"
}

# Only the arguments that count on every rank may be looked at.
function items(symbol) {
    if (argument("type", "") && argument("count", ""))
        return "(struct ft_items){" width(symbol) "count, type}"
    if (has("gathers") && argument("recvcount", ""))
        return "(struct ft_items){" width(symbol) "recvcount, recvtype}"
    if (has("send"))
        return "(struct ft_items){" width(symbol) "sendcount, sendtype}"
    return "(struct ft_items){" (has("gathers") || has("copies") ? 0 : -1) ", 0}"
}

function collective_hooks(symbol, form, posted) {
    if (object())
        before("ft_ledger_object_collective(self, " object() ", " family ")")
    else
        before("ft_ledger_collective(self, comm, " (form == "p" ? "(struct ft_signature){" family ", 0, FT_ANY}" : signature(symbol)) ")")
    if (form == "p")
        after("ft_requests_persistent_collective(self, comm, request, " signature(symbol) ", " items(symbol) ")")
    else if (posted)
        after("ft_requests_collective(self, " (object() ? "FT_OBJECT_FILE" : "FT_OBJECT_COMM") ", request, " items(symbol) ")")
    if (!posted || form == "p")
        stance = object() ? "FT_IN_OBJECT_COLLECTIVE" : "FT_IN_COLLECTIVE"
}

function message_hooks(symbol, form, posted,    sending, receiving, posting) {
    sending = (has("synchronous") ? "FT_OP_SYNC_SEND" : "FT_OP_SEND") ", comm, (int)target, (int)sendtag"
    receiving = "comm, (int)source, (int)recvtag"
    if (has("buffered"))
        before("ft_ledger_buffering(self)")
    if (posted) {
        posting = (form == "p" ? "FT_POSTING_PERSISTENT" : 0) (has("buffered") ? " | FT_POSTING_BUFFERED" : "") \
                  (has("send") && has("receive") ? " | FT_POSTING_RECEIVES" : "")
        after("ft_requests_message(self, " (has("send") ? sending : "FT_OP_RECEIVE, " receiving) ", request, " posting ", " items(symbol) ")")
        return
    }
    stance = !has("send") ? "FT_IN_RECEIVE" : has("receive") ? "FT_IN_EXCHANGE" : "FT_IN_SEND"
    if (has("send")) {
        before("ft_ledger_sending(self, " sending ")")
        always = always "    ft_ledger_sent(self, result);\n"
    }
    if (stance == "FT_IN_EXCHANGE" || has("synchronous"))
        before("ft_ledger_weigh_send(self, " width(symbol) argument("count", "sendcount") ", " argument("type", "sendtype") ")")
    if (stance != "FT_IN_SEND")
        before("status = ft_ledger_receiving(self, " !has("receive") ", " receiving ", status)")
    if (has("receive"))
        always = always "    ft_ledger_received(self, result, ((int)source | (int)recvtag) >= 0, status);\n"
    if (has("match"))
        after("if (*(int *)flag) ft_ledger_received(self, 0, false, status)")
}

function request_hooks(symbol) {
    if (has("complete")) {
        stance = "FT_IN_WAIT"
        before("statuses = ft_requests_await(self, (int)" argument("count", 1) ", requests, " \
               has("any") ", statuses)")
        after((argument("flag", 0) ? "if (*(int *)flag) " : "") "ft_requests_completed(self, (int *)" \
              argument("done", 0) ", (int *)" argument("indices", 0) ", statuses)")
        failed = failed "        ft_rank_lose_track();\n"
    }
    if (has("start"))
        before("ft_requests_start(self, (int)" argument("count", 1) ", requests)")
    if (has("forget"))
        before("ft_requests_forget(self, requests, " (symbol ~ /Cancel/) ")")
}

function context_hooks() {
    if (has("creates") || has("copies"))
        after("ft_ledger_created(self, FT_OBJECT_COMM, " (has("counted") ? "comm" : 0) ", newcomm, " has("creates") ")")
    if (has("window"))
        after("ft_ledger_created(self, FT_OBJECT_WINDOW, comm, newwin, false)")
    if (has("opens")) {
        after("ft_ledger_created(self, FT_OBJECT_FILE, comm, newfile, false)")
        after("ft_ledger_name(FT_OBJECT_FILE, *(ft_word *)newfile, (const char *)name)")
    }
    if (has("names"))
        after("ft_ledger_name(FT_OBJECT_COMM, comm, (const char *)name)")
    if (has("frees"))
        before("ft_ledger_freed(FT_OBJECT_COMM, oldcomm)")
    if (has("closes"))
        before("ft_ledger_freed(FT_OBJECT_FILE, oldfile)")
    if (argument("oldwin", ""))
        before("ft_ledger_freed(FT_OBJECT_WINDOW, oldwin)")
}

# These come after the other hooks, which may make calls of their own.
function ledger_hooks(symbol, form,    posted) {
    posted = argument("request", "") != ""
    stance = "FT_IN_CALL"
    if (has("counted"))
        collective_hooks(symbol, form, posted)
    if (has("send") || has("receive") || has("probe") || has("match"))
        message_hooks(symbol, form, posted)
    request_hooks(symbol)
    context_hooks()
    if (has("polls")) {
        stance = stance " | FT_POLLING"
        after("if (*(int *)" argument("flag", "done") ") ft_rank.activity->calls++")
    }
}

function object_hooks(    lent) {
    if (has("creates"))
        after("ft_errors_comm_created(newcomm)")
    if (has("frees")) {
        before("ft_errors_comm_freed(oldcomm)")
        before("ft_rank.freed_comms++")
        nested = "ft_ledger_freed(FT_OBJECT_COMM, oldcomm);\n        ft_errors_comm_freed(oldcomm);\n        ft_rank.freed_comms++;\n        "
    }
    if (has("joins"))
        before("ft_ledger_join()")
    if (has("lends")) {
        lent = "ft_rank.has_callbacks = " (has("to_files") ? "ft_rank.has_file_callbacks = " : "") "true"
        before(lent)
        nested = "if (!ft_thread_duty.in_mpi_io) " lent ";\n        "
    }
    if (has("window"))
        after("ft_errors_window_created(newwin)")
    if (has("opens")) {
        before("ft_mpiio_opening(comm, (const char *)name, (int)mode, FT_CALLER)")
        after("ft_mpiio_opened(comm, (const char *)name, (int)mode, newfile, FT_CALLER)")
        failed = "        ft_mpiio_not_opened();\n"
    }
    if (has("deletes")) {
        before("uint64_t deletion = ft_mpiio_deleting((const char *)name)")
        finally = "    ft_moving_end(deletion, result);\n"
    }
}

# These see nested calls too. Returns what makes the call.
function file_hooks(symbol, form, actual,    gathering) {
    if (has("counted") && !object() && form == "b" && argument("request", "") == "") {
        gathering = !has("gathers") ? "FT_PASSES" : parameters == "comm" ? "FT_BARRIER" : \
                    width(symbol) argument("count", "recvcount") " ? FT_GATHERS : FT_PASSES"
        before("if (ft_rank.parallel_files) ft_pace_before(comm, " gathering ")")
        finally = "    if (ft_rank.parallel_files && !result) ft_pace_after(comm, " gathering ");\n"
    }
    if (symbol ~ /^P?MPI_File_/ && !has("lends")) {
        before("ft_thread_duty.in_mpi_io = true")
        always = "    ft_thread_duty.in_mpi_io = false;\n"
    }
    if (has("founds"))
        return "ft_sessions_created(next(" actual "), newcomm)"
    if (has("ends"))
        return "ft_sessions_ended(next(" actual "))"
    if (has("views"))
        return "ft_wrapper_viewed(next(" actual "), file, start, unit, layout, representation)"
    if (has("writes"))
        return "ft_writing_write(next, &(struct ft_write){file, offset, buffer, " width(symbol) \
               "count, type, status, " has("collective") "})"
    if (has("alters"))
        return "(ft_writing_unseen(file), ft_shared_files_wrote(file, next(" actual ")))"
    return (has("resizes") ? "ft_writing_resize(next, " : has("syncs") ? "ft_commits_sync(next, " : \
            has("closes") ? "ft_opening_close(next, " : "next(") actual ")"
}

function width(symbol) {
    return symbol ~ /_c$/ ? "(int64_t)" : "(int)"
}

# What a thread that flushes a parallel file alone gets in MPI's place.
function answer(symbol, actual) {
    sub(/^P?MPI_/, "", symbol)
    return has("answered") ? "ft_alone_answer(\"" symbol "\", (ft_word[]){" actual "})" : "ft_alone_refuse()"
}

# A plain collective has a short way, which saves few registers since it calls nothing else first.
# Where it lies within a cache line can double its cost.
function shortcut(symbol, formal, actual) {
    printf "FT_EXPORT __attribute__((aligned(64))) int %s(ft_word %s)\n{\n", symbol, formal
    printf "    struct ft_thread *self = ft_thread_current;\n\n"
    printf "    if (!next_%s || !%s || !ft_wrapper_count_routine(self, comm, %s))\n", symbol, amount(symbol), signature(symbol)
    printf "        return any_%s(%s);\n", symbol, actual
    printf "    ft_call_enter(self, %d, FT_IN_COLLECTIVE, FT_IN_MPI);\n", offset
    printf "    return ft_call_leave(self, next_%s(%s));\n}\n\n", symbol, actual
}

function wrapper(symbol, form,    formal, actual, plain, made) {
    plain = roles ~ /^collective,counted(,gathers|,from_root|,to_root)?(,answered)?$/ && form == "b" && !object() && parameters !~ /request/
    first = last = failed = always = finally = ""
    nested = has("send") ? "send" : roles ~ /counted|receive|complete|start|forget/ ? "call" : ""
    if (nested)
        nested = "ft_ledger_nested_" nested "(" offset ");\n        "
    object_hooks()
    formal = actual = parameters
    gsub(/ /, ", ft_word ", formal)
    gsub(/ /, ", ", actual)
    made = file_hooks(symbol, form, actual)
    ledger_hooks(symbol, form)
    printf "static int (*next_%s)(ft_word %s);\n", symbol, formal
    printf "%s%s(ft_word %s)\n{\n", plain ? "static __attribute__((noinline)) int any_" : "FT_EXPORT int ", symbol, formal
    printf "    int (*next)(ft_word %s) = ft_objects_next((void **)&next_%s, \"%s\");\n", formal, symbol, symbol
    printf "    struct ft_thread *self = %s;\n    int result;\n\n", has("local") ? "NULL" : "ft_wrapper_begin()"
    printf "    if (!self) {\n        if (ft_thread_duty.is_alone)\n            return %s;\n", answer(symbol, actual)
    printf "        %sreturn %s;\n    }\n%s", nested, made, first
    printf "    ft_call_enter(self, %d, %s, %s);\n", offset, stance,
        has("callbacks") ? "FT_IN_MPI_CALLBACKS" : "FT_IN_MPI"
    if (has("collective"))
        print "    ft_wrapper_look_in_mailbox(self);"
    printf "    result = %s;\n%s", made, always
    if (last)
        printf "    if (!FT_UNLIKELY(result)) {\n%s    }%s\n", last, failed ? " else {\n" failed "    }" : ""
    printf "    result = ft_call_leave(self, result);\n%s    return result;\n}\n\n", finally
    if (plain)
        shortcut(symbol, formal, actual)
}

function call(symbol, form) {
    if (list) {
        print symbol, parameters
        return
    }
    names = names "    \"" symbol "\\0\"\n"
    wrapper(symbol, form)
    wrapper("P" symbol, form)
    offset += length(symbol) + 1
}

function variant(name, form, formal) {
    parameters = formal
    family = offset
    call("MPI_" name, form)
    if (forms ~ /c/)
        call("MPI_" name "_c", form)
    if (forms ~ /x/ && form == "p")
        call("MPIX_" name, form)
}

BEGIN {
    offset = 1
    if (!list)
        print "#include \"shim/entry/wrapper.h\"\n"
}

/^[A-Z]/ {
    forms = $2
    roles = $3
    blocking = $4
    for (field = 5; field <= NF; field++)
        blocking = blocking " " $field
    posting = blocking
    sub(/ status$/, "", posting)
    variant($1, "b", blocking)
    if (forms ~ /i/)
        variant("I" tolower($1), "i", posting " request")
    if (forms ~ /p/)
        variant($1 "_init", "p", posting (has("collective") ? " info" : "") " request")
}

END {
    if (!list)
        printf "const char *ft_wrapper_names(size_t *size)\n{\n" \
            "    _Static_assert(%d <= sizeof ft_rank.slot->call_names, \"too many names\");\n" \
            "    *size = %d;\n    return \"\\0\"\n%s;\n}\n", offset, offset, names
}
