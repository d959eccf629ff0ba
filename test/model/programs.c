#include "test/model/programs.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_EVENTS = 12, MAKING = 20 };

const struct members objects[OBJECTS] = {[WORLD] = {4, -1, {0, 1, 2, 3}},
                                         [SELF] = {1, -1, {0}},
                                         {4, WORLD, {0, 1, 2, 3}},
                                         {3, WORLD, {3, 1, 0}},
                                         {2, 2, {2, 0}},
                                         [WINDOW] = {3, 3, {3, 1, 0}},
                                         [SHARED_FILE] = {4, WORLD, {0, 1, 2, 3}}};

static unsigned state;

void chance_seed(unsigned seed)
{
    state = seed * 2654435761U + 1;
}

int chance(int bound)
{
    return (rand_r(&state) >> 4) % bound;
}

int place_of(int object, int rank)
{
    for (int place = 0; place < objects[object].size; place++)
        if (objects[object].ranks[place] == rank)
            return place;
    return -1;
}

static int random_object(int bound)
{
    int object = chance(bound);

    return object == SELF ? WORLD : object;
}

static void add(struct program *program, int rank, struct call call)
{
    program->calls[rank][program->counts[rank]++] = call;
}

static void add_to_all(struct program *program, struct call call)
{
    for (int place = 0; place < objects[call.object].size; place++)
        add(program, objects[call.object].ranks[place], call);
}

static int random_blocks(void)
{
    return chance(2) ? 0 : 1 + chance(1000);
}

static enum form random_form(void)
{
    return chance(2) ? BLOCKING : (enum form)(NONBLOCKING + (chance(4) == 0));
}

static struct ft_signature random_signature(int object)
{
    int pattern = object >= COMMS ? FT_PATTERN_OF_OBJECT : chance(FT_PATTERN_OF_OBJECT);
    bool has_root = pattern == FT_PATTERN_FROM_ROOT || pattern == FT_PATTERN_TO_ROOT;

    return (struct ft_signature){1 + 2 * pattern + chance(2), pattern,
                                 has_root ? chance(objects[object].size) : FT_ANY};
}

static void add_message(struct program *program)
{
    int object = random_object(COMMS);
    int size = objects[object].size;
    int from = chance(size);
    int to = (from + 1 + chance(size - 1)) % size;
    int tag = chance(8) ? chance(3) : 100 * chance(3);
    struct call send = {
        chance(3) ? SEND : SSEND, random_form(), object, .target = to, .send_tag = tag,
        .blocks = random_blocks()};
    struct call receive = {RECEIVE, random_form(), object, .peer = chance(5) ? from : WILD,
                           .tag = chance(5) ? tag : WILD};

    if (chance(6) == 0) {
        add(program, objects[object].ranks[from],
            (struct call){EXCHANGE, BLOCKING, object, to, tag, .target = to, tag,
                          .blocks = send.blocks});
        add(program, objects[object].ranks[to],
            (struct call){EXCHANGE, BLOCKING, object, receive.peer, receive.tag, .target = from,
                          tag});
        return;
    }
    add(program, objects[object].ranks[from], send);
    if (chance(6) == 0)
        add(program, objects[object].ranks[to],
            (struct call){PROBE, BLOCKING, object, .peer = receive.peer, receive.tag});
    add(program, objects[object].ranks[to], receive);
}

static void add_event(struct program *program)
{
    int object = random_object(OBJECTS);

    if (chance(3))
        add_message(program);
    else
        add_to_all(program,
                   (struct call){COLLECTIVE,
                                 object < COMMS ? random_form()
                                                : (enum form)(object == SHARED_FILE && chance(2)),
                                 object, .signature = random_signature(object),
                                 .blocks = random_blocks()});
    for (int rank = 0; rank < RANKS; rank++)
        if (chance(4) == 0)
            add(program, rank, (struct call){.verb = chance(2) ? WAIT_ALL : WAIT_ANY});
}

static void put_in_mistake(struct program *program)
{
    int rank = chance(RANKS);
    int at = chance(program->counts[rank] - 1);
    struct call *call = &program->calls[rank][at];
    struct call next = call[1];
    int size = objects[call->object].size;
    int other = random_object(COMMS);
    int kind = call->verb == MAKE || next.verb == MAKE ? 0 : chance(7);

    if (kind == 0) {
        program->counts[rank] = at;
    } else if (kind == 1) {
        memmove(call, call + 1, (--program->counts[rank] - at) * sizeof *call);
    } else if (kind == 2) {
        call[1] = *call;
        *call = next;
    } else if (kind == 3) {
        call->tag = call->send_tag = chance(4);
    } else if (kind == 4) {
        call->peer = call->target = chance(size);
    } else if (kind == 5) {
        call->signature = random_signature(call->object);
    } else if (call->object < COMMS && objects[other].size >= size && place_of(other, rank) >= 0) {
        call->object = other;
    }
}

void program_make(struct program *program, bool has_mistake)
{
    memset(program->counts, 0, sizeof program->counts);
    for (int rank = 0, hosts = 1 + chance(2); rank < RANKS; rank++)
        program->hosts[rank] = chance(hosts);
    for (int made = SELF + 1; made < OBJECTS; made++)
        add_to_all(program,
                   (struct call){MAKE, BLOCKING, objects[made].parent,
                                 .signature = {MAKING + made, FT_PATTERN_UNKNOWN, FT_ANY}, made});
    for (int events = 1 + chance(MOST_EVENTS); events > 0; events--)
        add_event(program);
    for (int rank = 0; rank < RANKS; rank++)
        add(program, rank, (struct call){.verb = WAIT_ALL});
    if (has_mistake)
        put_in_mistake(program);
}
