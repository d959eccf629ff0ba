#include "shim/files/budget.h"

#include "shim/files/file.h"
#include "shim/files/headroom.h"

/* Of the budget; that is a thousandth of the free space. */
#define NEGLIGIBLE 250

/* The version before is the first thing to go. */
static bool drop_previous(struct ft_file *file)
{
    if (!file->previous_bytes)
        return false;
    ft_file_drop_previous(file, true);
    return true;
}

bool ft_budget_allows(struct ft_journal *journal, uint64_t more)
{
    struct ft_file *file = (struct ft_file *)((char *)journal - offsetof(struct ft_file, journal));

    ft_file_charge(file);
    if (ft_journal_bytes(journal) + more + FT_BLOCK > ft_headroom_largest_file())
        return false; /* the program may have lowered that since the journal began */
    return ft_state_has_room(file->state, more) ||
           (drop_previous(file) && ft_state_has_room(file->state, more));
}

static void give_up(struct ft_file *file, enum ft_fault fault)
{
    ft_file_warn(file, ft_fault_explain(fault));
    ft_file_fault(file, fault);
}

/* A journal that holds nothing since its commit has only spare room to give. */
static bool shrink(struct ft_file *file)
{
    uint64_t before = file->charged;

    if (before) {
        ft_journal_drop_older(&file->journal);
        ft_journal_trim(&file->journal);
        ft_file_settle(file);
    }
    return file->charged < before;
}

bool ft_budget_give_way(const struct ft_disk *disk)
{
    bool any = false;

    FT_EACH_FILE (file)
        if (file->charged && file->state->disk == disk) {
            drop_previous(file);
            shrink(file);
            if (file->charged)
                give_up(file, FT_FAULT_JOURNAL_IO);
            any = true;
        }
    return any;
}

bool ft_budget_keep(void)
{
    bool any = false;

    FT_EACH_FILE (file) {
        struct ft_state *state = file->state;

        if (state->shortages != state->disk->shortages) {
            state->shortages = state->disk->shortages;
            ft_budget_give_way(state->disk);
        }
        while (file->charged && !ft_state_has_room(state, 0))
            if (!shrink(file) && !drop_previous(file))
                give_up(file, FT_FAULT_BUDGET);
        any |= file->charged && (uint64_t)state->disk->entries > state->budget / NEGLIGIBLE;
    }
    return any;
}
