/* The transformer, and its warden: a thread that watches the processors, looks over the queues, and
 * lets go of consumers that have left or fallen silent. */

#include "server/offload.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "server/offload_state.h"

#define WATCH_PERIOD_NS (25 * FORE_MILLISECOND_NS)
#define PER_MILLE 1000

struct fore_transformer *fore_transformer_open(struct fore_node *node,
                                               const struct fore_node_config *config)
{
    const struct fore_transform_settings *settings = &config->transforms;
    struct fore_transformer *opened =
        calloc(1, sizeof *opened + settings->workers * sizeof *opened->feeders);

    if (opened == NULL)
        return NULL;

    opened->node = node;
    opened->settings = *settings;
    opened->connections_max = config->connections_max / 2;
    opened->stockroom.space = node->space;
    opened->stockroom.keeper = node->keeper;
    opened->poisons = fore_poisons_open();
    opened->taken = calloc(settings->workers + 1, sizeof *opened->taken);

    pthread_mutex_init(&opened->stockroom.lock, NULL);
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->work, NULL);
    pthread_cond_init(&opened->watch, NULL);

    if (opened->poisons != NULL && opened->taken != NULL)
        return opened;

    fore_transformer_close(opened);
    return NULL;
}

/* NULL without memory. */
static struct fore_job_queue *join_job(struct fore_transformer *transformer, const char *name)
{
    struct fore_job_queue *job = transformer->jobs;

    while (job != NULL && strcmp(job->name, name) != 0)
        job = job->next;

    if (job == NULL && (job = calloc(1, sizeof *job + strlen(name) + 1)) != NULL) {
        memcpy(job->name, name, strlen(name) + 1);
        job->next = transformer->jobs;
        transformer->jobs = job;
    }

    if (job != NULL)
        job->consumers++;
    return job;
}

static void leave_job(struct fore_transformer *transformer, struct fore_job_queue *job)
{
    struct fore_job_queue **at = &transformer->jobs;

    if (job == NULL || --job->consumers > 0)
        return;

    while (*at != NULL && *at != job)
        at = &(*at)->next;

    *at = job->next;
    free(job);
}

void fore_consumer_dismiss(struct fore_consumer *consumer)
{
    consumer->is_dismissed = true;
    pthread_cond_signal(&consumer->changed);
    pthread_cond_signal(&consumer->advanced);

    for (struct fore_order_sheet *order = consumer->orders; order != NULL; order = order->next)
        pthread_cond_signal(&order->changed);
}

/* Lets go of the lock in between. The consumer has left the list. */
static void free_consumer(struct fore_consumer *consumer)
{
    struct fore_transformer *transformer = consumer->transformer;

    leave_job(transformer, consumer->job);
    transformer->granted_steps -= consumer->granted_steps;
    pthread_mutex_unlock(&transformer->lock);

    pthread_join(consumer->thread, NULL);
    fore_itinerary_fini(&consumer->itinerary);
    fore_contract_fini(&consumer->contract);
    fore_node_config_unref(consumer->config);
    pthread_cond_destroy(&consumer->advanced);
    pthread_cond_destroy(&consumer->changed);
    free(consumer);

    pthread_mutex_lock(&transformer->lock);
    transformer->node->transform_gauges.consumers = --transformer->consumer_count;
}

static void review_consumers(struct fore_transformer *transformer, uint64_t now_ns)
{
    struct fore_consumer *ended = NULL;

    for (struct fore_consumer **at = &transformer->consumers, *consumer;
         (consumer = *at) != NULL;) {
        if (consumer->orders == NULL && now_ns > consumer->used_at_ns + consumer->config->idle_ns)
            fore_consumer_dismiss(consumer);

        if (consumer->has_ended && consumer->orders == NULL) {
            *at = consumer->next;
            consumer->next = ended;
            ended = consumer;
        } else {
            at = &consumer->next;
        }
    }

    for (struct fore_consumer *consumer; (consumer = ended) != NULL;) {
        ended = consumer->next;
        free_consumer(consumer);
    }
}

static void feel_pressure(struct fore_transformer *transformer, uint64_t now_ns)
{
    struct fore_transform_gauges *gauges = &transformer->node->transform_gauges;

    pthread_mutex_unlock(&transformer->lock);
    struct fore_node_config *config = fore_node_hold_config(transformer->node);
    double busy_share = fore_cpu_meter_read(transformer->meter, now_ns).busy_share;
    double threshold = config->transforms.busy_share;

    fore_node_config_unref(config);
    pthread_mutex_lock(&transformer->lock);

    enum fore_pressure before = transformer->pressure;
    uint64_t quiet_ns =
        gauges->running > 0 ? 0 : now_ns - fore_min(transformer->worked_at_ns, now_ns);

    transformer->pressure =
        fore_pressure_follow(before, busy_share, threshold, fore_seconds(quiet_ns));
    gauges->busy_per_mille = (uint64_t)(busy_share * PER_MILLE);
    gauges->is_busy = transformer->pressure != FORE_PRESSURE_NONE;

    if (before != FORE_PRESSURE_NONE && transformer->pressure == FORE_PRESSURE_NONE)
        pthread_cond_broadcast(&transformer->work);
}

static void *run_warden(void *argument)
{
    struct fore_transformer *transformer = argument;

    pthread_mutex_lock(&transformer->lock);

    while (!transformer->is_stopping || transformer->consumers != NULL) {
        uint64_t now_ns = fore_now_ns();

        feel_pressure(transformer, now_ns);
        fore_queue_review(transformer);
        review_consumers(transformer, now_ns);

        bool is_wanted = transformer->consumers != NULL || transformer->is_stopping;

        fore_wait_until(&transformer->watch, &transformer->lock,
                        now_ns + (is_wanted ? WATCH_PERIOD_NS : FORE_SECOND_NS));
    }

    pthread_mutex_unlock(&transformer->lock);
    return NULL;
}

static enum fore_status start_threads(struct fore_transformer *transformer,
                                      struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    if (transformer->meter == NULL &&
        (transformer->meter = fore_cpu_meter_open("", fore_now_ns())) == NULL)
        return fore_fail_memory(error);

    if (!transformer->has_warden)
        status =
            fore_thread_start(&transformer->warden, "fore-warden", run_warden, transformer, error);
    transformer->has_warden = status == FORE_OK;

    while (status == FORE_OK && transformer->feeder_count < transformer->settings.workers) {
        struct fore_feeder *feeder = &transformer->feeders[transformer->feeder_count];

        *feeder = (struct fore_feeder){transformer, .process = fore_decoder_process_open()};
        status = feeder->process != NULL ? fore_thread_start(&feeder->thread, "fore-feed",
                                                             fore_feeder_run, feeder, error)
                                         : fore_fail_memory(error);

        if (status == FORE_OK)
            transformer->feeder_count++;
        else
            fore_decoder_process_close(feeder->process);
    }
    return status;
}

static enum fore_status make_room(struct fore_transformer *transformer, struct fore_error *error)
{
    size_t most = fore_min(FORE_CONSUMERS_MAX, transformer->connections_max / 2);

    if (transformer->settings.workers == 0)
        return fore_fail(error, FORE_UNSUPPORTED, "transforms are turned off on this node");
    if (transformer->is_stopping)
        return fore_fail(error, FORE_UNAVAILABLE, "the node is stopping");
    if (transformer->consumer_count >= most)
        return fore_fail(error, FORE_UNAVAILABLE,
                         "the node has its limit of %zu offloading loaders", most);

    return start_threads(transformer, error);
}

enum fore_status fore_consumer_add(struct fore_visit *visit, const char *name,
                                   struct fore_contract *contract, struct fore_error *error)
{
    struct fore_transformer *transformer = visit->node->transformer;
    enum fore_status status = make_room(transformer, error);
    struct fore_consumer *added = status == FORE_OK ? calloc(1, sizeof *added) : NULL;

    if (added == NULL)
        return status != FORE_OK ? status : fore_fail_memory(error);

    added->transformer = transformer;
    added->config = visit->config;
    added->key = visit->key;
    added->contract = *contract;
    added->itinerary.contract = &added->contract;
    added->job = join_job(transformer, fore_visit_job_name(visit));
    added->used_at_ns = fore_now_ns();
    snprintf(added->name, sizeof added->name, "%s", name);
    pthread_cond_init(&added->changed, NULL);
    pthread_cond_init(&added->advanced, NULL);

    status = added->job != NULL ? fore_thread_start(&added->thread, "fore-consumer",
                                                    fore_consumer_run, added, error)
                                : fore_fail_memory(error);

    if (status != FORE_OK) {
        leave_job(transformer, added->job);
        pthread_cond_destroy(&added->advanced);
        pthread_cond_destroy(&added->changed);
        free(added);
        return status;
    }

    *contract = (struct fore_contract){0};
    fore_node_config_ref(added->config);
    added->next = transformer->consumers;
    transformer->consumers = added;
    transformer->node->transform_gauges.consumers = ++transformer->consumer_count;

    pthread_cond_signal(&transformer->watch);
    return FORE_OK;
}

void fore_transformer_stop(struct fore_transformer *transformer)
{
    if (transformer == NULL)
        return;

    pthread_mutex_lock(&transformer->lock);
    transformer->is_stopping = true;

    for (struct fore_consumer *each = transformer->consumers; each != NULL; each = each->next)
        fore_consumer_dismiss(each);

    pthread_cond_broadcast(&transformer->work);
    pthread_cond_signal(&transformer->watch);
    pthread_mutex_unlock(&transformer->lock);
}

void fore_transformer_close(struct fore_transformer *transformer)
{
    if (transformer == NULL)
        return;

    fore_transformer_stop(transformer);

    for (size_t i = 0; i < transformer->feeder_count; i++)
        pthread_join(transformer->feeders[i].thread, NULL);
    if (transformer->has_warden)
        pthread_join(transformer->warden, NULL);

    fore_cpu_meter_close(transformer->meter);
    fore_poisons_close(transformer->poisons);
    pthread_cond_destroy(&transformer->watch);
    pthread_cond_destroy(&transformer->work);
    pthread_mutex_destroy(&transformer->lock);
    pthread_mutex_destroy(&transformer->stockroom.lock);
    free(transformer->taken);
    free(transformer);
}
