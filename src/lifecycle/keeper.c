/* The keeper's two threads. One makes passes, which may take hours. The other, the clerk, stores
 * reads and renews pins, which cannot wait for that. */

#include "lifecycle/keeper.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/random.h"
#include "base/thread.h"
#include "lifecycle/newest.h"
#include "lifecycle/timetable.h"
#include "lifecycle/tracker.h"

#define STORING_PERIOD_NS (10 * FORE_SECOND_NS)
#define PINNING_PERIOD_NS (60 * FORE_SECOND_NS)
#define MERGING_PERIOD_NS (600 * FORE_SECOND_NS)
#define PARTING_PATIENCE_NS (3 * FORE_SECOND_NS)

struct fore_keeper {
    struct fore_keeper_options options;
    struct fore_settings settings;
    struct fore_tracker *tracker;
    pthread_t threads[2];
    size_t thread_count;

    atomic_bool is_closing;
    atomic_bool is_pass_outdated;
    _Atomic uint64_t bytes_per_second;

    /* The passes' own. */
    struct fore_timetable demoted;
    struct fore_texts found_runs;
    uint64_t outcomes[FORE_DEED_OUTCOMES];
    struct fore_error trouble;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct fore_rulebook *book;
    struct fore_texts runs;
    bool are_pins_outdated;
    struct fore_keeper_report report;
};

static void take_deed(void *context, const struct fore_deed *deed)
{
    struct fore_keeper *keeper = context;
    bool is_done = deed->outcome == FORE_DEED_DONE;
    bool has_failed = deed->outcome == FORE_DEED_FAILED;

    keeper->outcomes[deed->outcome]++;
    if (has_failed)
        fore_error_format(&keeper->trouble, "%s %s/%s: %s", fore_action_names[deed->action],
                          deed->mount, deed->name, deed->message);

    pthread_mutex_lock(&keeper->lock);
    keeper->report.objects[deed->action] += is_done ? deed->objects : 0;
    keeper->report.bytes[deed->action] += is_done ? deed->bytes : 0;
    keeper->report.failures += has_failed;
    pthread_mutex_unlock(&keeper->lock);

    /* A moved object is the same to its readers. */
    if (is_done && (deed->action == FORE_ACTION_EXPIRE || deed->action == FORE_ACTION_CLASS))
        fore_namespace_forget(keeper->options.space, NULL);
    if (is_done || has_failed || deed->outcome == FORE_DEED_WAITING)
        keeper->options.report(deed);
}

static enum fore_status demote(void *context, struct fore_location location, uint64_t used_ns,
                               uint64_t *bytes, struct fore_error *error)
{
    struct fore_keeper *keeper = context;
    struct fore_clearance clearance = {0};
    uint64_t name = fore_seed_derive(fore_timetable_name(location.mount->url),
                                     fore_timetable_name(location.key));

    if (fore_timetable_get(&keeper->demoted, name) >= used_ns)
        return FORE_OK;

    enum fore_status status = fore_pins_demote(keeper->options.pins, location, &clearance, error);

    if (status == FORE_OK && clearance.pinned_bytes == 0)
        fore_timetable_raise(&keeper->demoted, name, used_ns);

    *bytes += clearance.bytes;
    return status == FORE_NOT_FOUND ? FORE_OK : status;
}

/* Each run is pinned as soon as it is found, and forgotten once a whole pass has not found it. */
static void note_run(void *context, struct fore_location run)
{
    struct fore_keeper *keeper = context;
    char *name = fore_string_format("%s/%s", run.mount->name, run.key);
    struct fore_error ignored;

    pthread_mutex_lock(&keeper->lock);

    if (name != NULL && fore_texts_add(&keeper->found_runs, name, &ignored) == FORE_OK &&
        fore_texts_find(&keeper->runs, name) == keeper->runs.count &&
        fore_texts_add(&keeper->runs, name, &ignored) == FORE_OK) {
        keeper->are_pins_outdated = true;
        pthread_cond_broadcast(&keeper->changed);
    }

    pthread_mutex_unlock(&keeper->lock);
    free(name);
}

/* Returns how many mounts failed. */
static uint64_t make_passes(struct fore_keeper *keeper, const struct fore_rulebook *book)
{
    uint64_t failures = 0;

    fore_tracker_store(keeper->tracker, fore_wall_ns(), true);

    for (const struct fore_chapter *chapter = book->chapters; chapter != NULL;
         chapter = chapter->next) {
        struct fore_pass_spec spec = {&keeper->settings,        chapter,
                                      keeper->bytes_per_second, fore_wall_ns(),
                                      .context = keeper,        .report = take_deed,
                                      .demote = demote,         .found_run = note_run};
        struct fore_error error;
        enum fore_status status = fore_pass_make(&spec, &error);

        if (status == FORE_INTERRUPTED)
            break;

        if (status != FORE_OK && status != FORE_EXISTS) {
            fore_warn("lifecycle rules could not be followed: %s", error.message);
            keeper->trouble = error;
            failures++;
        }
    }
    return failures;
}

/* Needs the lock. */
static void conclude(struct fore_keeper *keeper, uint64_t failures)
{
    struct fore_keeper_report *report = &keeper->report;
    struct fore_texts outdated = keeper->found_runs;

    if (!keeper->is_pass_outdated) {
        report->passes++;
        report->failures += failures;
        report->last_pass_ns = fore_wall_ns();
        report->trouble = keeper->trouble;
        memcpy(report->outcomes, keeper->outcomes, sizeof report->outcomes);
    }

    if (!keeper->is_pass_outdated && failures == 0) {
        outdated = keeper->runs;
        keeper->runs = keeper->found_runs;
    }

    fore_texts_fini(&outdated);
    keeper->found_runs = (struct fore_texts){0};
    keeper->trouble.message[0] = 0;
    memset(keeper->outcomes, 0, sizeof keeper->outcomes);
}

static void *pass_periodically(void *argument)
{
    struct fore_keeper *keeper = argument;
    struct fore_helper_observer observer;

    pthread_mutex_lock(&keeper->lock);

    while (!keeper->is_closing) {
        struct fore_rulebook *book = fore_rulebook_ref(keeper->book);

        keeper->is_pass_outdated = false;
        fore_helper_observer_set(&observer, keeper->options.observer, &keeper->is_pass_outdated);

        pthread_mutex_unlock(&keeper->lock);
        uint64_t failures = make_passes(keeper, book);
        pthread_mutex_lock(&keeper->lock);

        conclude(keeper, failures);

        for (uint64_t due_ns = fore_now_ns() + book->period_ns;
             !keeper->is_pass_outdated && fore_now_ns() < due_ns;)
            fore_wait_until(&keeper->changed, &keeper->lock, due_ns);
        fore_rulebook_unref(book);
    }

    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

/* Needs the lock, and lets go of it in between. */
static void pin_newest(struct fore_keeper *keeper)
{
    struct fore_rulebook *book = fore_rulebook_ref(keeper->book);
    struct fore_texts runs = {0};
    struct fore_newest_spec spec = {&keeper->settings, fore_namespace_stores(keeper->options.space),
                                    keeper->options.pins, book, &runs};
    struct fore_error error;
    enum fore_status status = FORE_OK;

    keeper->are_pins_outdated = false;
    for (size_t i = 0; status == FORE_OK && i < keeper->runs.count; i++)
        status = fore_texts_add(&runs, keeper->runs.items[i], &error);

    pthread_mutex_unlock(&keeper->lock);

    if (status == FORE_OK)
        status = fore_newest_pin(&spec, &error);
    if (status != FORE_OK && status != FORE_INTERRUPTED)
        fore_warn("the newest checkpoints could not be pinned: %s", error.message);

    fore_texts_fini(&runs);
    fore_rulebook_unref(book);
    pthread_mutex_lock(&keeper->lock);
}

static void *do_clerks_work(void *argument)
{
    struct fore_keeper *keeper = argument;
    struct fore_helper_observer observer;
    uint64_t pinned_ns = 0;
    uint64_t merged_ns = 0;

    fore_helper_observer_set(&observer, keeper->options.observer, &keeper->is_closing);
    pthread_mutex_lock(&keeper->lock);

    while (!keeper->is_closing) {
        uint64_t period_ns = keeper->book->period_ns;
        uint64_t now_ns = fore_now_ns();

        if (keeper->are_pins_outdated ||
            now_ns - pinned_ns >= fore_min(period_ns, PINNING_PERIOD_NS)) {
            pin_newest(keeper);
            pinned_ns = now_ns;
        }

        pthread_mutex_unlock(&keeper->lock);
        fore_tracker_store(keeper->tracker, fore_wall_ns(), false);

        if (merged_ns == 0 || now_ns - merged_ns >= fore_min(period_ns, MERGING_PERIOD_NS)) {
            fore_tracker_compact(keeper->tracker);
            merged_ns = now_ns;
        }
        pthread_mutex_lock(&keeper->lock);

        if (!keeper->is_closing && !keeper->are_pins_outdated)
            fore_wait_until(&keeper->changed, &keeper->lock,
                            now_ns + fore_min(period_ns, STORING_PERIOD_NS));
    }

    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

struct fore_keeper *fore_keeper_open(const struct fore_keeper_options *options)
{
    struct fore_keeper *keeper = calloc(1, sizeof *keeper);

    if (keeper == NULL)
        return NULL;

    keeper->options = *options;
    keeper->settings = *options->settings;
    keeper->tracker = fore_tracker_open(&keeper->settings, fore_namespace_stores(options->space));
    pthread_mutex_init(&keeper->lock, NULL);
    pthread_cond_init(&keeper->changed, NULL);

    if (keeper->tracker != NULL)
        return keeper;

    free(keeper);
    return NULL;
}

static bool is_overdue(void *deadline_ns)
{
    return fore_now_ns() > *(const uint64_t *)deadline_ns;
}

static void store_last_reads(struct fore_keeper *keeper)
{
    uint64_t deadline_ns = fore_now_ns() + PARTING_PATIENCE_NS;
    struct fore_observer observer = {sizeof observer, &deadline_ns, .interrupted = is_overdue};
    const struct fore_observer *outer = fore_observer_set(&observer);

    fore_tracker_store(keeper->tracker, fore_wall_ns(), true);
    fore_observer_set(outer);
}

void fore_keeper_close(struct fore_keeper *keeper)
{
    if (keeper == NULL)
        return;

    pthread_mutex_lock(&keeper->lock);
    keeper->is_closing = true;
    keeper->is_pass_outdated = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);

    for (size_t i = 0; i < keeper->thread_count; i++)
        pthread_join(keeper->threads[i], NULL);

    store_last_reads(keeper);
    fore_tracker_close(keeper->tracker);
    fore_rulebook_unref(keeper->book);
    fore_timetable_fini(&keeper->demoted);
    fore_texts_fini(&keeper->runs);
    pthread_cond_destroy(&keeper->changed);
    pthread_mutex_destroy(&keeper->lock);
    free(keeper);
}

/* Needs the lock. A node without rules has no threads for them. */
static enum fore_status start_threads(struct fore_keeper *keeper, struct fore_error *error)
{
    static void *(*const jobs[])(void *) = {do_clerks_work, pass_periodically};
    enum fore_status status = FORE_OK;

    while (status == FORE_OK && keeper->book->chapters != NULL &&
           keeper->thread_count < FORE_COUNT_OF(jobs)) {
        status = fore_thread_start(&keeper->threads[keeper->thread_count], "fore-lifecycle",
                                   jobs[keeper->thread_count], keeper, error);
        keeper->thread_count += status == FORE_OK;
    }
    return status;
}

enum fore_status fore_keeper_follow(struct fore_keeper *keeper, struct fore_rulebook *book,
                                    uint64_t bytes_per_second, struct fore_error *error)
{
    enum fore_status status = fore_tracker_follow(keeper->tracker, book, fore_wall_ns(), error);

    if (status != FORE_OK)
        return fore_error_wrap(error, status, "keeping the times of reads");

    pthread_mutex_lock(&keeper->lock);
    fore_rulebook_unref(keeper->book);
    keeper->book = fore_rulebook_ref(book);
    keeper->bytes_per_second = bytes_per_second;
    keeper->report.rules = book->rule_count;
    keeper->is_pass_outdated = true;
    keeper->are_pins_outdated = true;
    status = start_threads(keeper, error);
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    return status;
}

void fore_keeper_note_read(struct fore_keeper *keeper, struct fore_location location)
{
    fore_tracker_note(keeper->tracker, location, fore_wall_ns());
}

void fore_keeper_report(struct fore_keeper *keeper, struct fore_keeper_report *report)
{
    pthread_mutex_lock(&keeper->lock);
    *report = keeper->report;
    pthread_mutex_unlock(&keeper->lock);
}
