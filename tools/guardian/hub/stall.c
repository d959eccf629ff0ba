#include "tools/guardian/hub/stall.h"

static struct {
    struct ft_stopwatch stillness;
    int64_t pause, longest_pause; /* as far as the hosts have confirmed them */
    int64_t last_progress;
    bool is_declared;
} stall;

void ft_stall_note_progress(void)
{
    stall.longest_pause = (int64_t)ft_max(stall.longest_pause, stall.pause);
    stall.stillness = (struct ft_stopwatch){0};
    stall.last_progress = ft_wall_time();
    stall.pause = 0;
    stall.is_declared = false;
}

int64_t ft_stall_watch(bool all_are_idle)
{
    int64_t still = ft_stopwatch_read(&stall.stillness);

    stall.pause = all_are_idle ? still : 0;
    return still;
}

bool ft_stall_exceeds(int64_t least, int times)
{
    return stall.pause > least && stall.pause > times * stall.longest_pause;
}

bool ft_stall_declare(void)
{
    bool is_news = !stall.is_declared;

    stall.is_declared = true;
    return is_news;
}

int64_t ft_stall_since(void)
{
    return stall.is_declared ? stall.last_progress : 0;
}
