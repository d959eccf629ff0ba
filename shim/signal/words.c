#include "shim/signal/words.h"

#include <string.h>

#include "shim/core/rank.h"

struct abort_message {
    unsigned size;
    char text[];
};

static struct abort_message *const *abort_message;

void ft_words_note(const void *bytes, size_t length)
{
    size_t kept = ft_min(length, FT_OUTPUT_SIZE);
    const char *from = (const char *)bytes + length - kept;
    struct ft_words *words;
    size_t at;
    size_t first;

    if (!ft_rank.active || !length)
        return;
    words = &ft_rank.slot->words;
    at = (atomic_fetch_add(&words->output_end, length) + length - kept) % FT_OUTPUT_SIZE;
    first = ft_min(kept, FT_OUTPUT_SIZE - at);
    memcpy(words->output + at, from, first);
    memcpy(words->output, from + first, kept - first);
}

void ft_words_locate_abort_message(void *place)
{
    abort_message = place;
}

void ft_words_note_abort_message(void)
{
    static const struct abort_message *_Atomic noted;
    const struct abort_message *message = abort_message ? *abort_message : NULL;

    if (message && atomic_exchange(&noted, message) != message)
        ft_words_note(message->text, strnlen(message->text, FT_OUTPUT_SIZE / 2));
}
