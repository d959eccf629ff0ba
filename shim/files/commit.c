#include "shim/files/commit.h"

#include "common/log.h"
#include "common/sys.h"
#include "shim/files/acts.h"
#include "shim/files/children.h"

/* Once the other writer has gone, a commit of the program's makes the file its own again. */
static void reclaim(struct ft_file *file)
{
    struct stat status;

    if (ft_children_remain() || ft_sys_fstat(file->fd, &status) < 0)
        return;
    file->inherited = false;
    if (ft_record_marked(file->stem) != FT_FAULT_FOREIGN)
        return;
    ft_journal_drop(&file->journal, FT_FAULT_FOREIGN);
    ft_journal_changed(&file->journal, status.st_size);
    file->journal.unmapped = true;
    ft_record_unmark(file->stem, FT_FAULT_FOREIGN);
}

/* A last flush that wrote nothing leaves a commit which needs no more proof than it had. */
static uint32_t flags_without_change(const struct ft_journal *journal, uint32_t flags)
{
    uint32_t before = journal->current->header.commit.flags;

    if (!(flags & FT_COMMIT_FINAL))
        return flags;
    return before & FT_COMMIT_FINAL ? before : flags | FT_COMMIT_UNCHANGED;
}

/* The program's own last commit outlives those of ftshim, since it is the one to restart from. */
static int commit(struct ft_file *file, enum ft_author author, uint32_t flags,
                  struct ft_error *error)
{
    struct ft_journal *journal = &file->journal;
    bool is_programs = author == FT_AUTHOR_PROGRAM;
    bool is_wanted = !is_programs || ft_acts_need_commit_before(file);
    struct ft_journal_segment *older = is_wanted ? ft_journal_programs_commit(journal) : NULL;
    char path[PATH_MAX];
    int result;

    if (is_programs && older)
        older->is_shared =
            ft_segment_path(path, file->stem, (int)(older - journal->segments), error) == 0 &&
            ft_acts_keep_commit_before(file, path);
    journal->spared = older;
    result =
        ft_journal_commit(journal, (struct ft_commit){.author = author, .flags = flags}, error);
    journal->spared = NULL;
    if (!is_programs)
        return result;
    if (result < 0) {
        ft_acts_forget_commit_before(file);
        return result;
    }
    ft_acts_note_commit(file, flags & FT_COMMIT_CLOSED);
    ft_journal_drop_older(journal);
    return 0;
}

void ft_commit_file(struct ft_file *file, enum ft_author author, uint32_t flags)
{
    struct ft_journal *journal = &file->journal;
    struct ft_error error;
    int result = 0;
    bool is_logged;

    file->checked = ft_now();
    if (!journal->current || file->backlog.first)
        return;
    if (author == FT_AUTHOR_PROGRAM && file->inherited)
        reclaim(file);
    is_logged = journal->written || journal->current->header.fault ||
                (author == FT_AUTHOR_PROGRAM && journal->current->header.commit.author != author);
    if (is_logged)
        result = commit(file, author, flags, &error);
    else if (flags)
        result = ft_journal_flag(journal, flags_without_change(journal, flags), &error);

    if (author == FT_AUTHOR_PROGRAM && !is_logged)
        ft_acts_note_no_change(file, flags & FT_COMMIT_CLOSED);
    if (result < 0)
        ft_log_debug("%s keeps its older commit: %s", file->record.path, error.text);
    if (!flags && (file->record.flags & FT_RECORD_SELF_SYNCING))
        ft_commit_forgo(file);
    ft_file_settle(file);
}

void ft_commit_forgo(struct ft_file *file)
{
    if ((file->record.flags & (FT_RECORD_UNSEEN_FLUSHES | FT_RECORD_SELF_SYNCING)) &&
        file->journal.current && !file->journal.current->header.fault)
        ft_file_fault(file, FT_FAULT_UNSEEN_FLUSHES);
}

bool ft_commit_is_ours_alone(struct ft_file *file, bool healthy)
{
    /* Asked first, since a child that has gone has left its mark by then. */
    bool shared = file->inherited && ft_children_remain();
    struct stat status;

    if (ft_sys_fstat(file->fd, &status) == 0 && (uint64_t)status.st_size != file->journal.size) {
        ft_record_mark(file->stem, FT_FAULT_FOREIGN);
        file->inherited = true;
    }
    if (ft_record_marked(file->stem))
        return false;
    file->inherited = shared;
    ft_file_flag(file, shared && healthy ? FT_RECORD_UNFLUSHED_CHILD : 0,
                 FT_RECORD_UNFLUSHED_CHILD);
    if (shared && healthy)
        ft_commit_forgo(file);
    return !(shared && healthy);
}
