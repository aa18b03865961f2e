/* Beacons. One is rewritten five times in its life, so a few writes can fail unnoticed. */

#include "checkpoint/beacon.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "checkpoint/catalog.h"
#include "format/sealed.h"
#include "store/blocking.h"

#define FORMAT_NAME "forefeed-mark"
#define WRITES_IN_A_LIFE 5

/* A write that is cut off may still land, and would then outlive its removal. */
#define PARTING_PATIENCE_NS (2 * FORE_SECOND_NS)

struct fore_beacon {
    struct fore_stores *stores;
    struct fore_beacon_spec spec;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic uint64_t closed_at_ns;
};

void fore_deadline_write(struct fore_buffer *text, uint64_t until_ns)
{
    fore_sealed_write(text, FORMAT_NAME, json_pack("{s:I}", "until_ns", (json_int_t)until_ns));
}

bool fore_deadline_parse(struct fore_view text, uint64_t *until_ns)
{
    json_t *document;
    struct fore_error ignored;
    bool sound = fore_sealed_parse(text, FORMAT_NAME, &document, &ignored) == FORE_OK &&
                 fore_json_count(json_object_get(document, "until_ns"), until_ns);

    json_decref(document);
    return sound;
}

static bool is_overdue(void *context)
{
    uint64_t closed_at_ns = ((struct fore_beacon *)context)->closed_at_ns;

    return closed_at_ns != 0 && fore_now_ns() - closed_at_ns > PARTING_PATIENCE_NS;
}

/* False once the beacon is closed. */
static bool await_turn(struct fore_beacon *beacon)
{
    uint64_t due_ns = fore_now_ns() + beacon->spec.life_ns / WRITES_IN_A_LIFE;

    pthread_mutex_lock(&beacon->lock);
    while (beacon->closed_at_ns == 0 && fore_now_ns() < due_ns)
        fore_wait_until(&beacon->changed, &beacon->lock, due_ns);
    pthread_mutex_unlock(&beacon->lock);

    return beacon->closed_at_ns == 0;
}

static void *shine(void *argument)
{
    struct fore_beacon *beacon = argument;
    const struct fore_beacon_spec *spec = &beacon->spec;
    struct fore_observer observer = {sizeof observer, beacon, .interrupted = is_overdue};
    struct fore_buffer text = {0};
    struct fore_error ignored;
    bool written = false;

    fore_observer_set(&observer);

    for (bool due = spec->is_lease; due || await_turn(beacon); due = false) {
        fore_deadline_write(&text, fore_wall_ns() + spec->life_ns);
        written |= fore_store_put(beacon->stores, spec->url, fore_buffer_view(&text), false,
                                  &ignored) == FORE_OK;
    }

    /* A lease that cannot be removed runs out by itself. */
    struct fore_request removal = {.operation = FORE_REMOVE, .url = spec->url, .impatient = true};

    if (spec->is_lease && written && !spec->lingers)
        removal.status = fore_store_run(beacon->stores, &removal, 1, NULL, &ignored);

    fore_buffer_fini(&text);
    return NULL;
}

enum fore_status fore_beacon_open(struct fore_stores *stores, struct fore_beacon_spec spec,
                                  struct fore_beacon **beacon, struct fore_error *error)
{
    struct fore_beacon *opened = spec.url != NULL ? malloc(sizeof *opened) : NULL;
    enum fore_status status = opened != NULL ? FORE_OK : fore_fail_memory(error);

    if (status == FORE_OK) {
        *opened = (struct fore_beacon){.stores = stores,
                                       .spec = spec,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .changed = PTHREAD_COND_INITIALIZER};
        status = fore_thread_start(&opened->thread, "fore-beacon", shine, opened, error);
    }

    if (status != FORE_OK) {
        free(spec.url);
        free(opened);
    }

    *beacon = status == FORE_OK ? opened : NULL;
    return status;
}

enum fore_status fore_lease_open(struct fore_stores *stores, const char *series_url,
                                 struct fore_save_id id, uint64_t life_ns, bool lingers,
                                 struct fore_beacon **beacon, struct fore_error *error)
{
    char suffix[sizeof FORE_LEASE_INFIX + 2 * sizeof(uint64_t)];

    snprintf(suffix, sizeof suffix, FORE_LEASE_INFIX "%016" PRIx64,
             fore_seed_derive(fore_wall_ns(), (uint64_t)gettid()));

    struct fore_beacon_spec spec = {fore_catalog_url(series_url, fore_save_name(id, suffix).text),
                                    life_ns, true, lingers};

    return fore_beacon_open(stores, spec, beacon, error);
}

void fore_beacon_end(struct fore_beacon *beacon)
{
    if (beacon == NULL || beacon->closed_at_ns != 0)
        return;

    pthread_mutex_lock(&beacon->lock);
    beacon->closed_at_ns = fore_now_ns();
    pthread_cond_signal(&beacon->changed);
    pthread_mutex_unlock(&beacon->lock);
}

void fore_beacon_close(struct fore_beacon *beacon)
{
    if (beacon == NULL)
        return;

    fore_beacon_end(beacon);
    pthread_join(beacon->thread, NULL);
    free(beacon->spec.url);
    free(beacon);
}
