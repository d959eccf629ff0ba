#include "test/unit/verifier.h"

#include <stdio.h>

int verifier_questions;

static const enum ft_finding *script;
static int left;

void verifier_will_find(const enum ft_finding *findings, int count)
{
    script = findings;
    left = count;
}

void ft_verifier_start(struct ft_verifier *verifier)
{
    (void)verifier;
}

void ft_verifier_stop(struct ft_verifier *verifier)
{
    (void)verifier;
}

void ft_verifier_ask(struct ft_verifier *verifier, const char *path, enum ft_depth depth,
                     uint32_t version)
{
    (void)verifier, (void)path, (void)depth, (void)version;
    verifier_questions++;
}

struct ft_answer ft_verifier_answer(struct ft_verifier *verifier, int64_t patience)
{
    struct ft_answer answer = {.finding = left-- > 0 ? *script++ : FT_FOUND_SOUND};

    (void)verifier, (void)patience;
    if (answer.finding != FT_FOUND_SOUND)
        snprintf(answer.reason, sizeof answer.reason, "the script says so");
    return answer;
}
