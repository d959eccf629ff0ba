#include "tools/rescue/pool.h"

#include <pthread.h>

#include "common/io.h"
#include "common/path.h"

/* Each thread starts a verifier, which a few files do not repay. */
enum { THREADS = 4, FEWEST_FILES = 8 };

struct pool {
    pthread_mutex_t lock;
    struct ft_rescue *rescue;
    size_t next, count;
    void (*work)(size_t number, void *context);
    void *context;
    struct ft_texts unsynced; /* a path in each folder that is yet to be synced */
};

struct worker {
    struct pool *pool;
    struct ft_verifier verifier; /* its `hangs` are those that the rescue has yet to count */
};

static _Thread_local struct worker *self;

void ft_pool_unlock(void)
{
    if (self)
        pthread_mutex_unlock(&self->pool->lock);
}

void ft_pool_lock(void)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->pool->lock);
    self->pool->rescue->verifier.hangs += self->verifier.hangs;
    self->verifier.hangs = 0;
}

struct ft_verifier *ft_pool_verifier(struct ft_rescue *rescue)
{
    return self ? &self->verifier : &rescue->verifier;
}

bool ft_pool_sync_later(const char *path)
{
    if (self)
        ft_texts_add(&self->pool->unsynced,
                     ft_format("%.*s.", (int)(ft_path_base(path) - path), path));
    return self != NULL;
}

static void *work_in_thread(void *argument)
{
    struct pool *pool = argument;
    struct worker worker = {.pool = pool};

    self = &worker;
    ft_pool_lock();
    while (pool->next < pool->count)
        pool->work(pool->next++, pool->context);
    ft_pool_unlock();
    ft_verifier_stop(&worker.verifier);
    self = NULL;
    return NULL;
}

/* The journals stay unless the names are sure to last. */
static void sync_folders(struct pool *pool)
{
    struct ft_error error;

    FT_EACH (path, pool->unsynced)
        if (ft_io_sync_parent(*path, &error) < 0) {
            ft_texts_add(&pool->rescue->problems, error.text);
            pool->rescue->unfinished = true;
        }
    FT_CLEAR(pool->unsynced);
}

void ft_pool_run(struct ft_rescue *rescue, size_t count, void (*work)(size_t number, void *context),
                 void *context)
{
    struct pool pool = {PTHREAD_MUTEX_INITIALIZER, rescue, 0, count, work, context, {0}};
    size_t wanted = count >= FEWEST_FILES ? THREADS : 0;
    pthread_t threads[THREADS];
    size_t started = 0;

    while (started < wanted && pthread_create(&threads[started], NULL, work_in_thread, &pool) == 0)
        started++;
    while (started)
        pthread_join(threads[--started], NULL);
    while (pool.next < count)
        work(pool.next++, context);
    sync_folders(&pool);
}
