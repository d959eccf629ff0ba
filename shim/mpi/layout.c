#include "shim/mpi/layout.h"

#include <stdlib.h>
#include <string.h>

#include "shim/mpi/abi.h"

/* A datatype is COUNT blocks, each of some copies of another. One with no gap needs no blocks. */
struct shape {
    int64_t size, extent, lowest;
    bool is_dense;
    enum ft_combiner combiner;
    int count;
    int *numbers; /* these two as MPI_Type_get_contents gives them */
    int64_t *addresses;
    struct shape *parts;
    int part_count;
};

struct walker {
    const struct ft_layout_walk *walk;
    uint64_t skip, left;
    struct ft_cells cells; /* those that are put together, and the one that is still growing */
    struct ft_range run;
};

struct envelope {
    int numbers, addresses, types;
    enum ft_combiner combiner;
};

/* Asking the older call about a type with large counts is a fatal error. */
static struct envelope envelope_of(ft_word type)
{
    struct envelope envelope = {.combiner = FT_TYPE_NAMED};
    int64_t counts[4] = {0};
    int combiner = -1;

    if (ft_mpi.Type_get_envelope_c)
        ft_mpi.Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &combiner);
    if (counts[2] || ft_mpi.Type_get_envelope(type, &envelope.numbers, &envelope.addresses,
                                              &envelope.types, &combiner) != 0)
        combiner = -1;
    while (envelope.combiner < FT_TYPE_UNKNOWN && ft_abi.combiners[envelope.combiner] != combiner)
        envelope.combiner++;
    return envelope;
}

static void release_type(ft_word type)
{
    if (envelope_of(type).combiner != FT_TYPE_NAMED)
        ft_mpi.Type_free(&type);
}

static void free_shape(struct shape *shape)
{
    for (int i = 0; i < shape->part_count; i++)
        free_shape(&shape->parts[i]);
    free(shape->parts);
    free(shape->numbers);
    free(shape->addresses);
}

static bool decode(struct shape *shape, ft_word type)
{
    struct envelope envelope;
    int64_t bound;
    int64_t span;
    void *types;
    bool known;

    if (ft_mpi.Type_size_x(type, &shape->size) ||
        ft_mpi.Type_get_extent_x(type, &bound, &shape->extent) ||
        ft_mpi.Type_get_true_extent_x(type, &shape->lowest, &span))
        return false;
    envelope = envelope_of(type);
    shape->combiner = envelope.combiner;
    if (shape->combiner == FT_TYPE_RESIZED && bound) /* ROMIO moves the data by that much */
        return false;
    shape->is_dense = shape->size == span || !shape->size;
    if (shape->is_dense)
        return true;
    if (shape->combiner == FT_TYPE_UNKNOWN || envelope.types < 1)
        return false;
    shape->numbers = calloc(envelope.numbers + 1, sizeof *shape->numbers);
    shape->addresses = calloc(envelope.addresses + 1, sizeof *shape->addresses);
    shape->parts = calloc(envelope.types, sizeof *shape->parts);
    types = calloc(envelope.types, ft_abi.handle_size);
    known = shape->numbers && shape->addresses && shape->parts && types &&
            ft_mpi.Type_get_contents(type, envelope.numbers, envelope.addresses, envelope.types,
                                     shape->numbers, shape->addresses, types) == 0;
    shape->part_count = known ? envelope.types : 0;
    shape->count = known && envelope.numbers > 1 ? shape->numbers[0] : 1;
    for (int i = 0; i < shape->part_count; i++) {
        known = known && decode(&shape->parts[i], ft_abi_handle_at((ft_word)types, i));
        release_type(ft_abi_handle_at((ft_word)types, i));
    }
    free(types);
    return known;
}

struct block {
    int64_t start, copies;
    const struct shape *part;
};

static struct block block_of(const struct shape *shape, int index)
{
    const struct shape *part = shape->parts;
    const int *numbers = shape->numbers;

    switch (shape->combiner) {
    case FT_TYPE_CONTIGUOUS:
        return (struct block){0, numbers[0], part};
    case FT_TYPE_VECTOR:
        return (struct block){part->extent * numbers[2] * index, numbers[1], part};
    case FT_TYPE_HVECTOR:
        return (struct block){shape->addresses[0] * index, numbers[1], part};
    case FT_TYPE_INDEXED:
        return (struct block){part->extent * numbers[1 + shape->count + index], numbers[1 + index],
                              part};
    case FT_TYPE_HINDEXED:
        return (struct block){shape->addresses[index], numbers[1 + index], part};
    case FT_TYPE_INDEXED_BLOCK:
        return (struct block){part->extent * numbers[2 + index], numbers[1], part};
    case FT_TYPE_HINDEXED_BLOCK:
        return (struct block){shape->addresses[index], numbers[1], part};
    case FT_TYPE_STRUCT:
        return (struct block){shape->addresses[index], numbers[1 + index], part + index};
    default:
        return (struct block){0, 1, part};
    }
}

static void pass_cells_on(struct walker *walker)
{
    if (walker->cells.count)
        walker->walk->visit(walker->cells, walker->walk->context);
    walker->cells.count = 0;
}

static void end_run(struct walker *walker)
{
    struct ft_cells *cells = &walker->cells;
    uint64_t start = walker->run.start;
    uint64_t length = walker->run.end - start;

    if (!length)
        return;
    if (cells->count == 1 && length == cells->length && start > cells->offset + length)
        cells->stride = start - cells->offset;
    if (!cells->count || length != cells->length ||
        start != cells->offset + cells->count * cells->stride) {
        pass_cells_on(walker);
        *cells = (struct ft_cells){start, length, length, 0};
    }
    cells->count++;
}

/* Of LENGTH bytes of the view at START, takes those that the write covers. */
static void take(struct walker *walker, uint64_t start, uint64_t length)
{
    uint64_t skipped = ft_min(walker->skip, length);

    walker->skip -= skipped;
    start += skipped;
    length = ft_min(length - skipped, walker->left);
    walker->left -= length;
    if (!length || start >= walker->walk->limit)
        return;
    if (start != walker->run.end) {
        end_run(walker);
        walker->run.start = start;
    }
    walker->run.end = start + length;
}

static void walk_block(struct walker *walker, struct block block)
{
    const struct shape *shape = block.part;

    if (shape->is_dense && (shape->size == shape->extent || !shape->size)) {
        take(walker, block.start + shape->lowest, block.copies * shape->size);
        return;
    }
    for (int64_t copy = 0; copy < block.copies && walker->left; copy++) {
        int64_t start = block.start + copy * shape->extent;

        if (shape->is_dense || walker->skip >= (uint64_t)shape->size ||
            (uint64_t)(start + shape->lowest) >= walker->walk->limit)
            take(walker, start + shape->lowest, shape->size);
        else
            for (int i = 0; i < shape->count && walker->left; i++) {
                struct block inner = block_of(shape, i);

                inner.start += start;
                walk_block(walker, inner);
            }
    }
}

uint64_t ft_layout_lowest(int64_t start, ft_word type)
{
    int64_t lowest = 0;
    int64_t span = 0;

    ft_mpi.Type_get_true_extent_x(type, &lowest, &span);
    return span && start + lowest > 0 ? start + lowest : 0;
}

bool ft_layout_walk_view(struct ft_layout_view view, const struct ft_layout_walk *walk)
{
    struct walker walker = {.walk = walk, .left = walk->bytes};
    struct shape shape = {0};
    int64_t unit_size;
    bool known =
        ft_mpi.Type_size_x(view.unit, &unit_size) == 0 && decode(&shape, view.type) && shape.size;

    if (known) {
        walker.skip = walk->offset * unit_size;
        walk_block(&walker,
                   (struct block){view.start, (int64_t)(walker.skip + walker.left) / shape.size + 1,
                                  &shape});
        end_run(&walker);
        pass_cells_on(&walker);
    }
    free_shape(&shape);
    return known;
}

bool ft_layout_walk(ft_word file, const struct ft_layout_walk *walk)
{
    char representation[FT_MPI_DATAREP_STRING + 1] = "";
    struct ft_layout_view view = {0};
    bool known;

    if (ft_mpi.File_get_view(file, &view.start, &view.unit, &view.type, representation) != 0)
        return false;
    known = strcasecmp(representation, "native") == 0 && ft_layout_walk_view(view, walk);
    release_type(view.unit);
    release_type(view.type);
    return known;
}
