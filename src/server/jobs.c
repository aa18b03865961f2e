/* The table of jobs. A request for a known job takes only the read lock, and so does one that
 * finds the table full: requests wait for each other only while a job comes or goes. */

#include "server/jobs.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "format/text.h"

/* The places that idle jobs give up, so that new ones find room between two samples. */
#define SPARE_PLACES 32

struct outcome_meter {
    _Atomic uint64_t samples[FORE_OUTCOME_COUNT];
    _Atomic uint64_t cpu_ns;
};

struct fore_job_watch {
    char name[FORE_NAME_BYTES_MAX + 1];
    struct fore_meter meter;
    struct fore_chronicle *waits;

    struct outcome_meter outcomes;
    struct outcome_meter *all_outcomes;

    _Atomic uint64_t holders;
    _Atomic uint64_t released_ns;

    struct {
        pthread_mutex_t lock;
        uint64_t requests;
        uint64_t since_ns;
        uint64_t ended_ns; /* the sum of the waits that are over */
        uint64_t told_ns;  /* the most that anyone has been told */
    } wait;
};

struct fore_jobs {
    struct outcome_meter outcomes;
    pthread_rwlock_t lock;

    /* The first is the sum of the others, and always stays. */
    uint64_t hashes[1 + FORE_JOBS_MAX];
    struct fore_job_watch *places[1 + FORE_JOBS_MAX];
    size_t count;
};

/* Cuts the text between two characters, and puts a question mark for each byte that is not text. */
static void clean_name(const char *text, char name[FORE_NAME_BYTES_MAX + 1])
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t length = 0;

    while (bytes[length] != 0) {
        uint8_t first = bytes[length];
        size_t width = first < 0xc0 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
        bool is_text = first >= ' ' && first < 0x7f;

        if (width > 1) {
            is_text = strnlen(text + length, width) == width &&
                      fore_text_is_utf8((struct fore_view){bytes + length, width}) &&
                      !(first == 0xc2 && bytes[length + 1] < 0xa0);
        }

        width = is_text ? width : 1;
        if (length + width > FORE_NAME_BYTES_MAX)
            break;

        memcpy(name + length, is_text ? text + length : "?", width);
        length += width;
    }

    name[length] = '\0';
}

static struct fore_job_watch *add_job(struct fore_jobs *jobs, const char *name, uint64_t hash)
{
    struct fore_job_watch *job = calloc(1, sizeof *job);

    if (job == NULL)
        return NULL;

    job->waits = fore_chronicle_open(sizeof(uint64_t));
    if (job->waits == NULL) {
        free(job);
        return NULL;
    }

    memcpy(job->name, name, strlen(name) + 1);
    job->all_outcomes = &jobs->outcomes;
    pthread_mutex_init(&job->wait.lock, NULL);

    jobs->hashes[jobs->count] = hash;
    jobs->places[jobs->count++] = job;
    return job;
}

static void remove_job(struct fore_jobs *jobs, size_t place)
{
    struct fore_job_watch *job = jobs->places[place];

    jobs->count--;
    jobs->hashes[place] = jobs->hashes[jobs->count];
    jobs->places[place] = jobs->places[jobs->count];

    pthread_mutex_destroy(&job->wait.lock);
    fore_chronicle_close(job->waits);
    free(job);
}

struct fore_jobs *fore_jobs_open(void)
{
    struct fore_jobs *jobs = calloc(1, sizeof *jobs);
    uint64_t hash = fore_hash(FORE_OTHERS_NAME, strlen(FORE_OTHERS_NAME));
    pthread_rwlockattr_t attributes;

    if (jobs == NULL || add_job(jobs, FORE_OTHERS_NAME, hash) == NULL) {
        free(jobs);
        return NULL;
    }

    /* On a busy node there is always a reader. */
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&jobs->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);
    return jobs;
}

void fore_jobs_close(struct fore_jobs *jobs)
{
    if (jobs == NULL)
        return;

    while (jobs->count > 0)
        remove_job(jobs, jobs->count - 1);

    pthread_rwlock_destroy(&jobs->lock);
    free(jobs);
}

/* NULL if the job is new and there is room for it. */
static struct fore_job_watch *find_job(const struct fore_jobs *jobs, const char *name,
                                       uint64_t hash)
{
    for (size_t i = 0; i < jobs->count; i++) {
        if (jobs->hashes[i] == hash && strcmp(jobs->places[i]->name, name) == 0)
            return jobs->places[i];
    }

    return jobs->count == FORE_COUNT_OF(jobs->places) ? jobs->places[0] : NULL;
}

struct fore_job_watch *fore_jobs_hold(struct fore_jobs *jobs, const char *name)
{
    char clean[FORE_NAME_BYTES_MAX + 1];

    clean_name(name, clean);
    uint64_t hash = fore_hash(clean, strlen(clean));

    pthread_rwlock_rdlock(&jobs->lock);
    struct fore_job_watch *job = find_job(jobs, clean, hash);

    if (job == NULL) {
        pthread_rwlock_unlock(&jobs->lock);
        pthread_rwlock_wrlock(&jobs->lock);
        job = find_job(jobs, clean, hash);
    }
    if (job == NULL)
        job = add_job(jobs, clean, hash);
    if (job == NULL)
        job = jobs->places[0];

    job->holders++;
    pthread_rwlock_unlock(&jobs->lock);
    return job;
}

void fore_job_release(struct fore_job_watch *job, uint64_t now_ns)
{
    atomic_store_explicit(&job->released_ns, now_ns, memory_order_relaxed);
    job->holders--;
}

void fore_job_add(struct fore_job_watch *job, const struct fore_traffic *traffic)
{
    fore_meter_add(&job->meter, traffic);
}

static void add_outcome(struct outcome_meter *meter, size_t outcome, uint64_t cpu_ns)
{
    atomic_fetch_add_explicit(&meter->samples[outcome], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&meter->cpu_ns, cpu_ns, memory_order_relaxed);
}

void fore_job_note_outcome(struct fore_job_watch *job, size_t outcome, uint64_t cpu_ns)
{
    add_outcome(job->all_outcomes, outcome, cpu_ns);
    add_outcome(&job->outcomes, outcome, cpu_ns);
}

static struct fore_outcomes read_outcomes(const struct outcome_meter *meter)
{
    struct fore_outcomes outcomes = {.cpu_ns = meter->cpu_ns};

    for (size_t i = 0; i < FORE_OUTCOME_COUNT; i++)
        outcomes.samples[i] = meter->samples[i];
    return outcomes;
}

struct fore_outcomes fore_jobs_sum_outcomes(const struct fore_jobs *jobs)
{
    return read_outcomes(&jobs->outcomes);
}

static uint64_t elapsed_ns(uint64_t since_ns, uint64_t now_ns)
{
    return now_ns - fore_min(since_ns, now_ns);
}

void fore_job_note_wait(struct fore_job_watch *job, bool waiting, uint64_t now_ns)
{
    pthread_mutex_lock(&job->wait.lock);

    /* Callers read the clock before they get the lock, so times may come out of order. */
    now_ns = fore_max(now_ns, job->wait.since_ns);
    if (job->wait.requests > 0)
        job->wait.ended_ns += now_ns - job->wait.since_ns;
    job->wait.since_ns = now_ns;

    if (waiting)
        job->wait.requests++;
    else if (job->wait.requests > 0)
        job->wait.requests--;

    pthread_mutex_unlock(&job->wait.lock);
}

static uint64_t idle_ns(const struct fore_job_watch *job, uint64_t now_ns)
{
    return job->holders > 0 ? 0 : elapsed_ns(job->released_ns, now_ns);
}

static struct fore_job_figures read_job(struct fore_job_watch *job, uint64_t now_ns)
{
    struct fore_job_figures figures = {
        .traffic = fore_meter_read(&job->meter),
        .idle_ns = idle_ns(job, now_ns),
        .outcomes = read_outcomes(&job->outcomes),
    };

    memcpy(figures.name, job->name, sizeof figures.name);

    pthread_mutex_lock(&job->wait.lock);
    uint64_t present_ns = job->wait.requests > 0 ? elapsed_ns(job->wait.since_ns, now_ns) : 0;

    /* A counter that fell by a microsecond would look like a restart. */
    job->wait.told_ns = fore_max(job->wait.told_ns, job->wait.ended_ns + present_ns);
    figures.wait_ns = job->wait.told_ns;
    figures.waiting = job->wait.requests;
    pthread_mutex_unlock(&job->wait.lock);

    return figures;
}

void fore_jobs_read(struct fore_jobs *jobs, uint64_t now_ns, struct fore_buffer *figures)
{
    pthread_rwlock_rdlock(&jobs->lock);

    for (size_t i = 0; i < jobs->count; i++) {
        struct fore_job_figures job = read_job(jobs->places[i], now_ns);

        if (i > 0 || job.idle_ns == 0 || job.traffic.values[FORE_REQUESTS] > 0)
            fore_buffer_append(figures, &job, sizeof job);
    }

    pthread_rwlock_unlock(&jobs->lock);
}

/* The place of the job that should go next, or 0. */
static size_t choose_leaver(const struct fore_jobs *jobs, uint64_t now_ns)
{
    bool is_crowded = jobs->count + SPARE_PLACES > FORE_COUNT_OF(jobs->places);
    uint64_t longest_ns = is_crowded ? FORE_JOB_IDLE_MIN_NS : FORE_JOB_IDLE_MAX_NS;
    size_t leaver = 0;

    for (size_t i = 1; i < jobs->count; i++) {
        uint64_t candidate_ns = idle_ns(jobs->places[i], now_ns);

        if (candidate_ns >= longest_ns) {
            longest_ns = candidate_ns;
            leaver = i;
        }
    }

    return leaver;
}

void fore_jobs_sample(struct fore_jobs *jobs, uint64_t tick, uint64_t now_ns)
{
    pthread_rwlock_rdlock(&jobs->lock);

    for (size_t i = 0; i < jobs->count; i++) {
        uint64_t wait_ns = read_job(jobs->places[i], now_ns).wait_ns;

        fore_chronicle_add(jobs->places[i]->waits, tick, &wait_ns);
    }

    size_t leaver = choose_leaver(jobs, now_ns);
    pthread_rwlock_unlock(&jobs->lock);

    if (leaver == 0)
        return;

    pthread_rwlock_wrlock(&jobs->lock);
    while ((leaver = choose_leaver(jobs, now_ns)) != 0)
        remove_job(jobs, leaver);
    pthread_rwlock_unlock(&jobs->lock);
}

static uint64_t waited_in(const struct fore_job_trend *job, size_t rows)
{
    return job->wait_ns[rows - 1] - job->wait_ns[0];
}

void fore_jobs_read_trend(struct fore_jobs *jobs, uint64_t newest, uint64_t span,
                          struct fore_trend *trend)
{
    trend->job_count = 0;
    pthread_rwlock_rdlock(&jobs->lock);

    for (size_t i = 0; i < jobs->count; i++) {
        struct fore_job_trend job;
        size_t rows = fore_chronicle_read(jobs->places[i]->waits, newest, span, job.wait_ns);
        size_t rank = trend->job_count;

        while (rank > 0 && waited_in(&trend->jobs[rank - 1], rows) < waited_in(&job, rows))
            rank--;
        if (waited_in(&job, rows) == 0 || rank == FORE_TREND_JOBS_MAX)
            continue;

        trend->job_count = fore_min(trend->job_count + 1, FORE_TREND_JOBS_MAX);
        memmove(&trend->jobs[rank + 1], &trend->jobs[rank],
                (trend->job_count - 1 - rank) * sizeof job);
        memcpy(job.name, jobs->places[i]->name, sizeof job.name);
        trend->jobs[rank] = job;
    }

    pthread_rwlock_unlock(&jobs->lock);
}
