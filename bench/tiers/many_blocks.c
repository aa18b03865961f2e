/* Fills a node's history and a folder's ledger, through the product's own code, and times every
 * operation. It makes no block files. Arguments: the number of blocks, and an empty folder.
 *
 * Prints "slowest OPERATION CPU_NS WALL_NS" for each stretch of operations, and "NAME NUMBER" for
 * other figures. Every run does the same, so a pause of the product's recurs in the same stretch.
 */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): as the product is built */
#endif

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "cache/history_file.h"
#include "cache/ledger.h"

enum {
    STRETCH_OPERATIONS = 100,
    LOOKUPS = 50000,
};

struct subject {
    uint64_t block_count;
    struct fore_history *history;
    struct fore_ledger ledger;
    struct fore_random random;
    uint64_t now_ns;
};

struct times {
    uint64_t cpu_ns;
    uint64_t wall_ns;
};

struct operation {
    const char *name;
    void (*run)(struct subject *subject, uint64_t number);
};

static void require(bool condition, const char *complaint)
{
    if (condition)
        return;

    fprintf(stderr, "%s\n", complaint);
    exit(EXIT_FAILURE);
}

static void print_figure(const char *name, uint64_t value)
{
    printf("%s %" PRIu64 "\n", name, value);
}

static uint64_t resident_bytes(void)
{
    char text[256] = "";
    char *rest = text;
    FILE *file = fopen("/proc/self/statm", "r");

    require(file != NULL && fgets(text, sizeof text, file) != NULL, "cannot read statm");
    fclose(file);

    strtoull(rest, &rest, 10);
    return strtoull(rest, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static struct fore_block_name name_of(uint64_t number)
{
    const struct fore_digest key = {fore_seed_derive(number, 0), fore_seed_derive(number, 1)};

    return (struct fore_block_name){key, FORE_BLOCK_BYTES};
}

static struct fore_block_name any_name(struct subject *subject)
{
    return name_of(fore_random_below(&subject->random, subject->block_count));
}

static void read_block(struct subject *subject, struct fore_block_name name)
{
    subject->now_ns += FORE_MILLISECOND_NS;
    fore_history_visit(subject->history, name, name.length, subject->now_ns);
}

static void visit_new(struct subject *subject, uint64_t number)
{
    read_block(subject, name_of(number));
    fore_history_mark_cached(subject->history, name_of(number).key, true);
    fore_history_expect(subject->history, number + 1);
}

static void visit_again(struct subject *subject, uint64_t number)
{
    (void)number;
    read_block(subject, any_name(subject));
}

static void put(struct subject *subject, uint64_t number)
{
    const struct fore_block_name name = name_of(number);
    const struct fore_ledger_entry entry = {name.key, {.tick = FORE_TICK_NEVER}, name.length, 0};

    require(fore_ledger_put(&subject->ledger, entry), "the ledger refused a block");
}

static void find(struct subject *subject, uint64_t number)
{
    struct fore_ledger_entry entry;

    (void)number;
    require(fore_ledger_find(&subject->ledger, any_name(subject).key, &entry),
            "the ledger has lost a block");
}

/* As the choice of a victim does. */
static void sample(struct subject *subject, uint64_t number)
{
    struct fore_ledger_entry entries[FORE_EVICT_SAMPLE];
    const size_t count = fore_ledger_sample(&subject->ledger, entries, FORE_EVICT_SAMPLE);
    double worth;

    (void)number;
    require(count == FORE_EVICT_SAMPLE, "the ledger gave too small a sample");

    for (size_t i = 0; i < count; i++)
        fore_history_worth(subject->history, entries[i].key, &worth);
}

static struct times now(void)
{
    return (struct times){fore_thread_cpu_ns(), fore_now_ns()};
}

static struct times between(struct times start, struct times end)
{
    return (struct times){end.cpu_ns - start.cpu_ns, end.wall_ns - start.wall_ns};
}

static void print_slowest(const char *operation, struct times times)
{
    printf("slowest %s %" PRIu64 " %" PRIu64 "\n", operation, times.cpu_ns, times.wall_ns);
}

static void repeat(struct subject *subject, struct operation operation, uint64_t count)
{
    for (uint64_t first = 0; first < count; first += STRETCH_OPERATIONS) {
        struct times slowest = {0};
        struct times start = now();

        for (uint64_t i = first; i < fore_min(first + STRETCH_OPERATIONS, count); i++) {
            operation.run(subject, i);

            const struct times end = now();
            const struct times took = between(start, end);

            slowest.cpu_ns = fore_max(slowest.cpu_ns, took.cpu_ns);
            slowest.wall_ns = fore_max(slowest.wall_ns, took.wall_ns);
            start = end;
        }
        print_slowest(operation.name, slowest);
    }
}

/* Saving and loading run in the background, so their pause is each hold of the history's lock. */
static const char *holder;
static struct times held_since;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap gives the names. */
int __real_pthread_mutex_lock(pthread_mutex_t *lock);
int __wrap_pthread_mutex_lock(pthread_mutex_t *lock);
int __real_pthread_mutex_unlock(pthread_mutex_t *lock);
int __wrap_pthread_mutex_unlock(pthread_mutex_t *lock);

int __wrap_pthread_mutex_lock(pthread_mutex_t *lock)
{
    held_since = now();
    return __real_pthread_mutex_lock(lock);
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *lock)
{
    if (holder != NULL)
        print_slowest(holder, between(held_since, now()));
    return __real_pthread_mutex_unlock(lock);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void open_history(struct subject *subject)
{
    const struct fore_policy policy = fore_policy_default();

    subject->history = fore_history_open(&policy, subject->block_count * FORE_BLOCK_BYTES);
    require(subject->history != NULL, "no memory for a history");
}

static void restart(struct subject *subject)
{
    struct fore_shared_history shared = {PTHREAD_MUTEX_INITIALIZER, subject->history};

    holder = "save";
    require(fore_history_save(&shared, FORE_HISTORY_FILE_NAME) == 0, "cannot save the history");

    fore_history_close(subject->history);
    open_history(subject);
    shared.history = subject->history;

    holder = "load";
    struct fore_history_loading loading = fore_history_load_begin(&shared, FORE_HISTORY_FILE_NAME);

    while (fore_history_load_more(&shared, &loading))
        continue;
    holder = NULL;
}

static uint64_t count_remembered(const struct subject *subject)
{
    uint64_t count = 0;

    for (uint64_t number = 0; number < subject->block_count; number++)
        count += fore_history_past(subject->history, name_of(number).key).reads > 0;
    return count;
}

int main(int count, char **arguments)
{
    require(count == 3 && chdir(arguments[2]) == 0, "usage: many_blocks COUNT FOLDER");

    const uint64_t empty_bytes = resident_bytes();
    struct subject subject = {.block_count = strtoull(arguments[1], NULL, 10)};

    open_history(&subject);
    subject.ledger.descriptor = open("ledger", O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    require(subject.ledger.descriptor >= 0, "cannot make the ledger");
    fore_ledger_reset(&subject.ledger);

    repeat(&subject, (struct operation){"visit", visit_new}, subject.block_count);
    repeat(&subject, (struct operation){"put", put}, subject.block_count);

    repeat(&subject, (struct operation){"revisit", visit_again}, LOOKUPS);
    repeat(&subject, (struct operation){"find", find}, LOOKUPS);
    repeat(&subject, (struct operation){"sample", sample}, LOOKUPS);

    print_figure("memory_bytes", resident_bytes() - empty_bytes);
    print_figure("remembered", count_remembered(&subject));

    restart(&subject);
    print_figure("restored", count_remembered(&subject));

    fore_history_close(subject.history);
    return EXIT_SUCCESS;
}
