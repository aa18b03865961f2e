/* Keeps a window of intents, of one block each, ahead of the oldest one, which it waits for. All
 * tasks together leave about a quarter of the connections, and most of RAM, to readers, whose
 * deadlines always come first. */

#include "base/clock.h"
#include "cache/loan.h"
#include "cache/tiering.h"
#include "namespace/warm_relay.h"

#define SLOTS_MAX 768
#define MEMORY_SHARE 4

/* What a task keeps while a more pressing one runs. */
#define SIDE_SLOTS 2

/* Further off than any reader's read-ahead. */
#define LEAST_DELAY_NS (30 * FORE_SECOND_NS)

/* Of the cache, what one task may fill. The rest covers its books, and blocks on their way. */
#define FILL_PERCENT 95

struct slot {
    struct fore_find *find;
    struct fore_intent *intent;
    struct fore_relay *relay; /* in its place, for another member's block */
    uint64_t offset;
    uint64_t length;
};

struct window {
    struct fore_warm_task *task;
    struct fore_cache *cache;
    struct fore_find *current; /* has blocks left to declare */

    struct slot slots[SLOTS_MAX];
    uint64_t declared;
    uint64_t released;
    uint64_t bytes;

    uint64_t capacity_bytes;
    uint64_t filled_bytes;
    bool is_full;
    bool is_closed; /* by the task's claim */
};

/* Needs the lock. */
static uint64_t slots_allowed(const struct fore_warm_task *task)
{
    const struct fore_warmer *warmer = task->warmer;
    uint64_t slots = fore_clamp(warmer->connections * 3 / 4, 1, SLOTS_MAX);
    uint64_t side_slots = fore_clamp(slots / FORE_WARM_RUNNERS, 1, SIDE_SLOTS);

    for (const struct fore_warm_task *other = warmer->tasks; other != NULL; other = other->next) {
        if (other == task || other->report.state != FORE_WARM_RUNNING)
            continue;
        if (other->deadline_ns < task->deadline_ns)
            return side_slots;

        slots -= fore_min(fore_max(side_slots, other->slots_used), slots - 1);
    }
    return slots;
}

static uint64_t tick_of(const struct window *window, const struct fore_find *find)
{
    uint64_t now_ns = fore_now_ns();

    return fore_tick_after(LEAST_DELAY_NS + fore_max(find->deadline_ns, now_ns) - now_ns) +
           window->declared;
}

static void retire_if_finished(struct window *window, struct fore_find *find)
{
    struct fore_warm_task *task = window->task;

    if (find == window->current || find->declared > 0)
        return;

    pthread_mutex_lock(&task->warmer->lock);
    task->report.done_objects += !find->failed && !find->skipped;
    pthread_mutex_unlock(&task->warmer->lock);

    fore_find_free(find);
}

static void leave_current(struct window *window)
{
    struct fore_find *find = window->current;

    window->current = NULL;
    retire_if_finished(window, find);
}

/* Whether there is a block to declare, and a slot for it. Waits for the scout if nothing else is
 * to be waited for. */
static bool advance(struct window *window)
{
    struct fore_warm_task *task = window->task;
    uint64_t used = window->declared - window->released;

    pthread_mutex_lock(&task->warmer->lock);

    while (window->current == NULL && task->first_find == NULL && used == 0 && task->scouting &&
           !task->stopping)
        pthread_cond_wait(&task->changed, &task->warmer->lock);

    if (window->current == NULL && task->first_find != NULL) {
        window->current = task->first_find;
        task->first_find = window->current->next;
        window->current->next = NULL;
        task->find_count--;
        task->deadline_ns = window->current->deadline_ns;
        pthread_cond_broadcast(&task->changed);
    }

    bool has_slot = used < slots_allowed(task);

    task->slots_used = used;
    pthread_mutex_unlock(&task->warmer->lock);
    return window->current != NULL && has_slot && !task->stopping && !window->is_closed;
}

/* Books a block, or else leaves out the rest of the find. */
static bool fits(struct window *window, const struct fore_cache_fill *fill, uint64_t length)
{
    struct fore_warm_task *task = window->task;
    bool in_folder = fill->folder_capacity_bytes > fill->memory_capacity_bytes;
    uint64_t own_bytes = fore_max(fill->folder_capacity_bytes, fill->memory_capacity_bytes);

    if (window->capacity_bytes == 0)
        window->capacity_bytes = fore_relay_scale_capacity(task, own_bytes);

    window->filled_bytes +=
        in_folder ? fore_folder_charge(length) : fore_round_up(length, FORE_PAGE_BYTES);
    window->is_full |= window->filled_bytes > fore_scale(window->capacity_bytes, FILL_PERCENT, 100);
    window->current->skipped = window->is_full;

    pthread_mutex_lock(&task->warmer->lock);
    task->report.capacity_bytes = window->capacity_bytes;
    task->report.skipped_bytes +=
        window->is_full ? window->current->end - window->current->offset : 0;
    pthread_mutex_unlock(&task->warmer->lock);

    return !window->is_full;
}

static void fail(struct window *window, struct fore_find *find, enum fore_status status,
                 const struct fore_error *error)
{
    find->failed = true;
    fore_warm_fail(window->task, find->mount_name, find->key, status, error);
}

static void rank(struct window *window, const struct slot *slot)
{
    const struct fore_warm_task *task = window->task;
    const struct fore_find *find = slot->find;
    uint64_t now_ns = fore_now_ns();

    if (task->claim != NULL)
        window->is_closed |= !task->claim(task->claim_context, find->object, slot->offset);
    else if (slot->intent != NULL)
        fore_object_await(find->object, slot->offset,
                          fore_wall_ns() + fore_max(find->deadline_ns, now_ns) - now_ns);
}

static void declare(struct window *window, uint64_t length)
{
    struct fore_find *find = window->current;
    struct fore_intent_spec spec = {find->object, find->offset, length,
                                    .tick = tick_of(window, find)};
    struct slot slot = {find, .offset = find->offset, .length = length};
    struct fore_error error;
    enum fore_status status = fore_relay_is_needed(window->task, find)
                                  ? fore_relay_open(window->task, find, &slot.relay, &error)
                                  : fore_intent_declare(&spec, &slot.intent, &error);

    if (status != FORE_OK) {
        fail(window, find, status, &error);
        return;
    }

    rank(window, &slot);
    window->slots[window->declared++ % SLOTS_MAX] = slot;
    window->bytes += length;
    find->offset += length;
    find->declared++;
}

static void fill_window(struct window *window)
{
    struct fore_cache_fill fill = {0};

    while (advance(window)) {
        struct fore_find *find = window->current;
        uint64_t length = fore_min(FORE_BLOCK_BYTES, find->end - find->offset);

        /* The folder has a size only once there is an object. */
        if (fill.memory_capacity_bytes == 0)
            fill = fore_cache_fill(window->cache);
        if (window->bytes > 0 && window->bytes + length > fill.memory_capacity_bytes / MEMORY_SHARE)
            break;

        if (!find->failed && (window->task->claim != NULL || fits(window, &fill, length)))
            declare(window, length);
        if (find->failed || find->skipped || find->offset == find->end)
            leave_current(window);
    }
    fore_cache_submit(window->cache);
}

static void await(struct window *window, const struct slot *slot)
{
    struct fore_warm_task *task = window->task;
    struct fore_error error;
    uint8_t byte;
    struct fore_segment first = {slot->offset, 1, &byte};
    enum fore_status status = slot->relay != NULL ? fore_relay_await(slot->relay, &error)
                                                  : fore_intent_read(slot->intent, &first, 1,
                                                                     FORE_CACHE_VERIFIES, &error);

    if (status != FORE_OK) {
        fail(window, slot->find, status, &error);
        return;
    }

    pthread_mutex_lock(&task->warmer->lock);
    task->report.done_bytes += slot->length;
    task->report.late |= fore_now_ns() > slot->find->deadline_ns;
    pthread_mutex_unlock(&task->warmer->lock);
}

static void release_oldest(struct window *window)
{
    const struct slot *slot = &window->slots[window->released++ % SLOTS_MAX];
    struct fore_find *find = slot->find;

    find->failed |= window->task->stopping;
    if (!find->failed)
        await(window, slot);

    fore_relay_close(slot->relay);
    fore_intent_release(slot->intent, tick_of(window, find));
    window->bytes -= slot->length;
    find->declared--;
    retire_if_finished(window, find);
}

void fore_warm_fetch(struct fore_warm_task *task)
{
    struct window window = {.task = task, .cache = fore_namespace_cache(task->warmer->space)};

    for (fill_window(&window); window.released < window.declared; fill_window(&window))
        release_oldest(&window);

    fore_find_free(window.current);
}
