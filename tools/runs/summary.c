#include "tools/runs/summary.h"

#include <stdio.h>
#include <string.h>

#include "tools/cli/terminal.h"
#include "tools/report/describe.h"

enum { SHOWN_ROWS = 20 };
enum section { OUTCOMES, CAUSES, SAVED, UNSAVED, WARNINGS, SECTIONS };

static const char *const keys[SECTIONS] = {"outcome", "cause", "saved", "not-protected", "warning"};
static const char *const titles[SECTIONS] = {"Runs", "Failed runs, by cause", "Files saved",
                                             "Files that were not protected, or are not sound",
                                             "Warnings"};

struct row {
    const char *section, *what;
    int64_t count, bytes;
};

#define FT_SUBJECT struct row
static const struct ft_schema row_schema =
    FT_SCHEMA(0, FT_MEMBER(section, TEXT, 0), FT_MEMBER(what, TEXT, 0), FT_MEMBER(count, NUMBER, 0),
              FT_MEMBER(bytes, NUMBER, 0));

static FT_LIST(, struct row) rows;
static struct ft_map places;

static void count(enum section section, const char *what, int64_t bytes)
{
    uint64_t key = (uintptr_t)ft_format("%d %s", section, what);
    size_t place = ft_map_get(&places, key);

    if (!place || place > rows.count) {
        FT_APPEND(rows, (struct row){keys[section], what, 0,
                                     section == SAVED || section == UNSAVED ? 0 : FT_NONE});
        ft_map_set(&places, key, place = rows.count);
    }
    rows.items[place - 1].count++;
    rows.items[place - 1].bytes += bytes > 0 ? bytes : 0;
}

/* Reasons that differ only in a path, a host or a rank are one. */
static const char *in_general(const char *text, const char *host)
{
    char general[1024] = "";
    size_t used = 0;
    bool follows_rank = false;

    for (size_t length; *(text += strspn(text, " ")) && used < sizeof general; text += length) {
        size_t bare = length = strcspn(text, " ");
        bool varies;

        while (bare > 1 && strchr(":;,", text[bare - 1]))
            bare--;
        varies = *text == '/' || follows_rank ||
                 (strlen(host) == bare && strncmp(text, host, bare) == 0);
        follows_rank = strncmp(text, "rank ", 5) == 0 && strspn(text + 5, "0123456789");
        used += snprintf(general + used, sizeof general - used, "%s%s%.*s", used ? " " : "",
                         varies ? "*" : "", (int)(varies ? length - bare : length),
                         varies ? text + bare : text);
    }
    return ft_text(general);
}

static const char *kind_of(const struct ft_cause *cause)
{
    const char *kind = ft_cause_kind_words[cause->kind];

    if (cause->exception)
        return "exception";
    if (*cause->batch || cause->out_of_memory)
        return cause->out_of_memory ? "out-of-memory" : cause->batch;
    return *cause->signal ? ft_format("%s (%s)", kind, cause->signal) : ft_text(kind);
}

void ft_summary_add(const struct ft_run *run)
{
    count(OUTCOMES, ft_outcome_words[run->outcome], 0);
    if (run->cause)
        count(CAUSES, kind_of(run->cause), 0);
    FT_EACH (entry, run->files)
        if (ft_entry_is_sound(entry))
            count(SAVED, ft_file_state_words[entry->state], entry->bytes);
        else if (entry->included && *entry->destination)
            count(SAVED, "included", entry->bytes);
        else
            count(UNSAVED,
                  ft_format("%s: %s", ft_file_state_words[entry->state],
                            in_general(entry->reason, entry->host)),
                  entry->bytes);
    FT_EACH (entry, run->companions)
        count(SAVED, "companion", entry->bytes);
    FT_EACH (file, run->left_behind)
        count(UNSAVED, ft_format("left behind: %s", in_general(file->reason, file->host)),
              file->bytes);
    FT_EACH (warning, run->warnings)
        count(WARNINGS, in_general(*warning, run->host), 0);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;

    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : strcmp(a->what, b->what);
}

static void print_section(enum section section)
{
    int64_t total = 0;
    int64_t bytes = 0;
    int shown = 0;

    FT_EACH (row, rows)
        if (ft_same(row->section, keys[section])) {
            total += row->count;
            bytes += row->bytes > 0 ? row->bytes : 0;
        }
    printf("%s%s: %ld%s\n", section == OUTCOMES ? "" : "\n", titles[section], total,
           bytes ? ft_format(", %s", ft_describe_size(bytes)) : "");
    FT_EACH (row, rows)
        if (ft_same(row->section, keys[section]) && shown++ < SHOWN_ROWS)
            ft_say("%8ld  %s%s", row->count, row->what,
                   row->bytes > 0 ? ft_format(" (%s)", ft_describe_size(row->bytes)) : "");
    if (shown > SHOWN_ROWS)
        printf("          and %d more kinds, which --json lists\n", shown - SHOWN_ROWS);
}

void ft_summary_print(bool as_json)
{
    if (rows.count)
        qsort(rows.items, rows.count, sizeof *rows.items, compare_rows);
    if (as_json)
        ft_say_list(&row_schema, rows.items, rows.count);
    for (int section = 0; !as_json && section < SECTIONS; section++)
        print_section(section);
}
