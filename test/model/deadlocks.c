/* deadlocks [HISTORIES [FIRST SEED]]: the ledger and the proof, against a simulated MPI.
 *
 * Each history runs a random program under a random schedule, and is surveyed at random moments.
 * A rank that is called stuck must never move again. Some programs have a mistake, and if one ends
 * with ranks that are blocked, then all of those must be called stuck. The few that a state which
 * can still move looks just like are counted apart. */
#include "test/model/machine.h"
#include "test/model/obstacles.h"
#include "tools/deadlock/proof.h"

static struct {
    long correct, surveys, false_verdicts;
    long deadlocks, missed[OBSTACLES];
} counts;

/* Returns a bit for each rank that is proved to be stuck. */
static unsigned survey(void)
{
    struct ft_survey first = {0};
    struct ft_survey second = {0};
    struct ft_survey question;
    struct ft_graph graph;
    int64_t quiet_times[RANKS];
    unsigned stuck = 0;

    machine_quiet_times(quiet_times);
    for (int rank = 0; rank < RANKS; rank++) {
        struct ft_seen_rank seen = ft_survey_glance(machine_slot(rank), rank, false);

        seen.quiet_for = quiet_times[rank];
        seen.host = machine_host(rank);
        ft_survey_add_waits(&first, machine_slot(rank), seen, RANKS, 1000);
    }
    question = ft_survey_question(&first, RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        while (chance(4) == 0 && machine_step()) /* the looks are not of one moment */
            continue;
        ft_survey_add_counts(&second, machine_slot(rank), rank, RANKS, &question, 1000);
    }
    graph = ft_graph_of(&first, &second, RANKS);
    ft_proof_find(&graph);
    for (int rank = 0; rank < RANKS; rank++)
        stuck |= graph.nodes[rank].is_stuck << rank;
    ft_graph_free(&graph);
    ft_survey_free(&first);
    ft_survey_free(&second);
    ft_survey_free(&question);
    counts.surveys++;
    return stuck;
}

static void count_deadlock(unsigned seed, unsigned blocked)
{
    enum obstacle obstacle;

    counts.deadlocks++;
    if (survey() == blocked)
        return;
    obstacle = obstacle_now();
    if (counts.missed[obstacle]++ < 5 && obstacle == NO_OBSTACLE) {
        printf("# seed %u is a deadlock that is not proved\n", seed);
        machine_print();
    }
}

static void run_history(unsigned seed, bool has_mistake)
{
    static struct program program;
    long returns[RANKS] = {0};
    unsigned accused = 0;
    unsigned blocked = 0;

    chance_seed(seed);
    program_make(&program, has_mistake);
    machine_start(&program);
    while (machine_step()) {
        unsigned stuck = chance(16) == 0 ? survey() & ~accused : 0;

        for (int rank = 0; rank < RANKS; rank++)
            returns[rank] = stuck >> rank & 1 ? machine_returns(rank) : returns[rank];
        accused |= stuck;
    }
    for (int rank = 0; rank < RANKS; rank++) {
        blocked |= !machine_has_left(rank) << rank;
        if ((accused >> rank & 1) &&
            (machine_has_left(rank) || machine_returns(rank) != returns[rank]) &&
            counts.false_verdicts++ < 5) {
            printf("# seed %u calls rank %d stuck, and it goes on\n", seed, rank);
            machine_print();
        }
    }
    if (blocked)
        count_deadlock(seed, blocked);
    else
        counts.correct += !has_mistake;
    machine_end();
}

int main(int argc, char **argv)
{
    long wanted = argc > 1 ? strtol(argv[1], NULL, 10) : 100000;
    long hidden = 0;
    bool is_complete;

    for (unsigned seed = argc > 2 ? strtoul(argv[2], NULL, 10) : 0; counts.correct < wanted; seed++)
        run_history(seed, seed % 4 == 3);
    printf("1..2\n# %ld histories of correct programs, and %ld surveys in all\n", counts.correct,
           counts.surveys);
    printf("%s 1 no rank that is called stuck goes on (%ld did)\n",
           counts.false_verdicts ? "not ok" : "ok", counts.false_verdicts);
    for (enum obstacle obstacle = NO_OBSTACLE + 1; obstacle < OBSTACLES; obstacle++) {
        printf("# %ld deadlocks were hidden by %s\n", counts.missed[obstacle],
               obstacle_name(obstacle));
        hidden += counts.missed[obstacle];
    }
    is_complete = !counts.missed[NO_OBSTACLE] && 50 * hidden < counts.deadlocks;
    printf("%s 2 of %ld deadlocks, each that the ledgers show is proved (%ld were not), and they "
           "hide under 2%%\n",
           is_complete ? "ok" : "not ok", counts.deadlocks, counts.missed[NO_OBSTACLE]);
    return counts.false_verdicts || !is_complete;
}
