#include "tools/report/waits.h"

#include "tools/report/describe.h"
#include "tools/report/story.h"

static int compare_ranks(const void *left, const void *right)
{
    return FT_ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

struct ft_numbers ft_waits_in_order(struct ft_numbers ranks)
{
    size_t count = 0;

    FT_SORT(ranks, compare_ranks);
    FT_EACH (rank, ranks)
        if (!count || ranks.items[count - 1] != *rank)
            ranks.items[count++] = *rank;
    ranks.count = count;
    return ranks;
}

/* A kept list must not be sorted where it is. */
static const char *describe_ranks(struct ft_numbers ranks)
{
    struct ft_numbers copy = {0};
    const char *text;

    FT_EXTEND(copy, ranks);
    text = ft_describe_ranks(copy);
    FT_CLEAR(copy);
    return text;
}

static const char *describe_message(const struct ft_wait *wait)
{
    return ft_format("%son %s", wait->tag == FT_NONE ? "" : ft_format("with tag %ld ", wait->tag),
                     wait->communicator);
}

const char *ft_waits_describe(const struct ft_wait *wait)
{
    return ft_format("%s wait%s in %s for %s, %s%s%s", describe_ranks(wait->ranks),
                     wait->ranks.count > 1 ? "" : "s", wait->call,
                     wait->waits_for.count ? describe_ranks(wait->waits_for) : "any rank",
                     describe_message(wait), *wait->line ? ", at " : "", wait->line);
}

/* By rank, the text that DESCRIBE gives for its stack. */
static struct ft_map by_stack(const struct ft_run *run,
                              const char *(*describe)(const struct ft_run *,
                                                      const struct ft_stack *))
{
    struct ft_map texts = {0};

    FT_EACH (stack, run->stacks) {
        const char *text = ft_text(describe(run, stack));

        FT_EACH (rank, stack->ranks)
            ft_map_set(&texts, *rank, (uintptr_t)text);
    }
    return texts;
}

static const char *text_of(const struct ft_map *texts, int64_t rank)
{
    return ft_text((const char *)ft_map_get(texts, rank));
}

struct ft_waits ft_waits_locate(struct ft_waits waits, const struct ft_run *run)
{
    struct ft_map lines = by_stack(run, ft_story_line);
    struct ft_waits located = {0};

    FT_EACH (wait, waits) {
        size_t first = located.count;

        FT_EACH (rank, wait->ranks) {
            size_t place = first;

            while (place < located.count &&
                   !ft_same(located.items[place].line, text_of(&lines, *rank)))
                place++;
            if (place == located.count) {
                FT_APPEND(located, *wait);
                located.items[place].ranks = (struct ft_numbers){0};
                located.items[place].line = text_of(&lines, *rank);
            }
            FT_APPEND(located.items[place].ranks, *rank);
        }
    }
    FT_EACH (wait, located)
        FT_KEEP_LIST(wait->ranks);
    FT_KEEP_LIST(located);
    ft_map_clear(&lines);
    return located;
}

/* The ranks that are in one place. */
struct node {
    const char *place;
    struct ft_numbers ranks;
};

FT_LIST(nodes, struct node);

static size_t node_of(struct nodes *nodes, const struct ft_map *places, int64_t rank)
{
    size_t number = 0;

    while (number < nodes->count && !ft_same(nodes->items[number].place, text_of(places, rank)))
        number++;
    if (number == nodes->count)
        FT_APPEND(*nodes, (struct node){.place = text_of(places, rank)});
    FT_APPEND(nodes->items[number].ranks, rank);
    return number;
}

/* Names come from the program, and Graphviz gives a meaning to quotes and backslashes. */
static const char *quoted(const char *text)
{
    const char *result = "";

    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            result = ft_format("%s?", result);
        else
            result = ft_format("%s%s%c", result, strchr("\"\\", *text) ? "\\" : "", *text);
    return result;
}

static void add_edges(struct ft_texts *edges, struct nodes *nodes, const struct ft_map *places,
                      const struct ft_wait *wait)
{
    struct ft_numbers from = {0};
    struct ft_numbers to = {0};

    FT_EACH (rank, wait->ranks)
        FT_APPEND(from, (int64_t)node_of(nodes, places, *rank));
    FT_EACH (rank, wait->waits_for)
        FT_APPEND(to, (int64_t)node_of(nodes, places, *rank));
    from = ft_waits_in_order(from);
    to = ft_waits_in_order(to);
    FT_EACH (tail, from) {
        FT_EACH (head, to)
            ft_texts_add(edges, ft_format("n%ld -> n%ld [label=\"%s\"]", *tail, *head,
                                          quoted(describe_message(wait))));
        if (!to.count)
            ft_texts_add(edges, ft_format("n%ld -> \"any rank\" [label=\"%s\", style=dashed]",
                                          *tail, quoted(describe_message(wait))));
    }
    FT_CLEAR(from);
    FT_CLEAR(to);
}

void ft_waits_print_graph(const struct ft_run *run)
{
    struct ft_map places = by_stack(run, ft_story_place);
    struct ft_texts edges = {0};
    struct nodes nodes = {0};

    FT_EACH (wait, run->cause->waits)
        add_edges(&edges, &nodes, &places, wait);
    puts("digraph waits {\n    node [shape=box]");
    FT_EACH (node, nodes) {
        printf("    n%td [label=\"%s\\n%s\"]\n", node - nodes.items,
               describe_ranks(ft_waits_in_order(node->ranks)), quoted(node->place));
        FT_CLEAR(node->ranks);
    }
    FT_EACH (edge, edges)
        printf("    %s\n", *edge);
    puts("}");
    FT_CLEAR(edges);
    FT_CLEAR(nodes);
    ft_map_clear(&places);
}
