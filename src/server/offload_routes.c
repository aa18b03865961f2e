/* The three requests of an offloading loader. An order's answer sends each sample as soon as it is
 * finished, and in between gives signs of life, whose failure also tells that the client is gone.
 */

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "server/admin.h"
#include "server/listener.h"
#include "server/offload_state.h"

struct answer {
    struct fore_visit *visit;
    struct fore_transformer *transformer;
    struct fore_order_sheet *order;
    bool has_failed;

    /* The result that is being sent. */
    struct fore_task *task; /* or NULL for a text */
    struct fore_error text;
    uint8_t head[FORE_RESULT_HEAD_BYTES];
    struct fore_view parts[2];
};

static void refuse(struct fore_visit *visit, enum fore_status status,
                   const struct fore_error *error)
{
    static const unsigned codes[FORE_ARCHIVED + 1] = {
        [FORE_INVALID] = 400,
        [FORE_DENIED] = 403,
        [FORE_NOT_FOUND] = 410,
        [FORE_UNSUPPORTED] = 501,
    };

    fore_admin_refuse(visit, codes[status] != 0 ? codes[status] : 503, error->message);
}

static const char *name_in(const struct fore_visit *visit)
{
    return visit->request.path + strlen(FORE_OFFLOAD_PATH);
}

/* A consumer belongs to its key. */
static struct fore_consumer *find_consumer(const struct fore_visit *visit)
{
    struct fore_consumer *consumer = visit->node->transformer->consumers;

    while (consumer != NULL &&
           (consumer->is_dismissed || strcmp(consumer->name, name_in(visit)) != 0 ||
            strcmp(consumer->key->id, visit->key->id) != 0))
        consumer = consumer->next;
    return consumer;
}

/* Each step under way takes a connection, and plain reads need theirs. As with memory, a consumer
 * gets half of what the others leave. A client keeps its idle connections, so we end some. */
static void grant_steps(struct fore_visit *visit, struct fore_consumer *consumer)
{
    struct fore_transformer *transformer = consumer->transformer;
    size_t others = transformer->granted_steps - consumer->granted_steps;
    size_t left = transformer->connections_max - fore_min(others, transformer->connections_max);

    consumer->granted_steps = fore_clamp(left / 2, 1, FORE_DEPTH_MAX);
    transformer->granted_steps = others + consumer->granted_steps;

    fore_visit_set_header(visit, FORE_STEPS_HEADER, "%zu", consumer->granted_steps);
    visit->closes |=
        fore_listener_connections(visit->node->listener) > transformer->connections_max;
}

static enum fore_status check_contract(const struct fore_visit *visit,
                                       struct fore_contract *contract, struct fore_error *error)
{
    size_t length = strspn(name_in(visit), "0123456789abcdef");
    enum fore_status status = fore_contract_parse(fore_buffer_view(&visit->body), contract, error);

    if (length != FORE_DIGEST_TEXT_BYTES - 1 || name_in(visit)[length] != 0)
        return fore_fail(error, FORE_INVALID, "a consumer's name is 32 hexadecimal digits");

    for (size_t i = 0; status == FORE_OK && i < contract->source_count; i++)
        status = fore_stock_check(visit->config, visit->key, contract->sources[i].url, error);
    return status;
}

void fore_offload_register(struct fore_visit *visit)
{
    struct fore_transformer *transformer = visit->node->transformer;
    struct fore_contract contract;
    struct fore_error error;
    enum fore_status status = check_contract(visit, &contract, &error);

    if (status == FORE_OK) {
        pthread_mutex_lock(&transformer->lock);
        struct fore_consumer *former = find_consumer(visit);

        if (former != NULL)
            fore_consumer_dismiss(former);

        status = fore_consumer_add(visit, name_in(visit), &contract, &error);

        if (status == FORE_OK)
            grant_steps(visit, find_consumer(visit));
        pthread_mutex_unlock(&transformer->lock);
    }

    fore_contract_fini(&contract);

    if (status == FORE_OK)
        fore_visit_answer_json(visit, 200, json_object());
    else
        refuse(visit, status, &error);
}

void fore_offload_dismiss(struct fore_visit *visit)
{
    pthread_mutex_lock(&visit->node->transformer->lock);
    struct fore_consumer *consumer = find_consumer(visit);

    if (consumer != NULL)
        fore_consumer_dismiss(consumer);
    pthread_mutex_unlock(&visit->node->transformer->lock);

    fore_visit_answer_json(visit, 200, json_object());
}

static uint64_t check_of(const struct fore_task *task)
{
    const struct fore_config *config = &task->order->consumer->itinerary.config;
    uint64_t check = fore_result_check_start(&task->head, task->pick.sample, task->pick.seed);
    const uint8_t *at = task->body;

    if (task->head.kind != FORE_RESULT_SAMPLE)
        return fore_result_check_extend(check, at, task->head.length);

    for (size_t column = 0; column < config->column_count; column++) {
        size_t length = task->lengths[column];

        if (!fore_result_is_raw(&task->head) && config->columns[column].recipe_bytes != 0) {
            check = fore_result_check_extend(check, at, sizeof(struct fore_image_box));
            at += sizeof(struct fore_image_box);
            length = config->columns[column].recipe_bytes;
        }

        check = fore_result_check_extend(check, at, length);
        at += length;
    }
    return check;
}

static void begin_result(struct answer *answer, const struct fore_result_head *head,
                         const void *body)
{
    fore_result_head_write(head, answer->head);
    answer->parts[0] = (struct fore_view){answer->head, sizeof answer->head};
    answer->parts[1] = (struct fore_view){body, head->length};
}

static void begin_sample(struct answer *answer)
{
    struct fore_task *task = answer->task;
    struct fore_tally *tally = &answer->visit->tally;

    if (task->head.kind == FORE_RESULT_SAMPLE)
        fore_watch_note_transform(tally->job, task->head.detail, task->cpu_ns);
    else
        fore_watch_note_bad_sample(tally->job, task->head.kind == FORE_RESULT_FATAL_SAMPLE);

    tally->hit_bytes += task->usage.hit_bytes;
    tally->miss_bytes += task->usage.miss_bytes;

    task->head.check = check_of(task);
    begin_result(answer, &task->head, task->body);
}

static void begin_text(struct answer *answer, enum fore_status status, const char *text)
{
    struct fore_result_head head = {
        .kind = status == FORE_OK ? FORE_RESULT_NOTICE : FORE_RESULT_FAILURE,
        .detail = (uint8_t)status,
    };

    fore_error_format(&answer->text, "%s", text);
    head.length = strlen(answer->text.message);
    answer->has_failed = status != FORE_OK;
    begin_result(answer, &head, answer->text.message);
}

static bool is_complete(const struct answer *answer)
{
    return answer->has_failed || (answer->order->is_read && answer->order->task_count == 0 &&
                                  !answer->transformer->is_stopping);
}

/* Needs the lock. False if there is nothing to send at present. */
static bool choose_result(struct answer *answer)
{
    struct fore_consumer *consumer = answer->order->consumer;

    if (consumer->has_notice) {
        consumer->has_notice = false;
        begin_text(answer, FORE_OK, consumer->notice.message);
    } else if (answer->order->finished.first != NULL) {
        answer->task = fore_tasks_take(&answer->order->finished);
    } else if (answer->transformer->is_stopping) {
        begin_text(answer, FORE_UNAVAILABLE, "it is stopping");
    } else if (!answer->order->is_read && consumer->status != FORE_OK) {
        begin_text(answer, consumer->status, consumer->error.message);
    } else if (!answer->order->is_read && consumer->is_dismissed) {
        begin_text(answer, FORE_UNAVAILABLE, "the consumer has been dismissed");
    } else {
        return false;
    }
    return true;
}

/* False at the answer's end, or if there is nothing to send and it may not wait. */
static bool next_result(struct answer *answer, bool may_wait)
{
    pthread_mutex_t *lock = &answer->transformer->lock;
    uint64_t deadline_ns = fore_now_ns() + FORE_SIGN_OF_LIFE_NS;
    bool has_result = false;

    pthread_mutex_lock(lock);
    if (answer->task != NULL)
        fore_task_free(answer->task);
    answer->task = NULL;

    while (!is_complete(answer) && !(has_result = choose_result(answer)) && may_wait) {
        if ((has_result = fore_now_ns() >= deadline_ns)) {
            begin_text(answer, FORE_OK, "");
            break;
        }
        fore_wait_until(&answer->order->changed, lock, deadline_ns);
    }
    pthread_mutex_unlock(lock);

    if (answer->task != NULL)
        begin_sample(answer);
    return has_result;
}

static ssize_t produce(void *context, uint64_t position, void *data, size_t room)
{
    struct answer *answer = context;
    size_t given = 0;

    (void)position;

    while (given < room && (answer->parts[0].length + answer->parts[1].length > 0 ||
                            next_result(answer, given == 0))) {
        struct fore_view *part = &answer->parts[answer->parts[0].length > 0 ? 0 : 1];
        size_t length = fore_min(part->length, room - given);

        memcpy((uint8_t *)data + given, part->data, length);
        *part = (struct fore_view){part->data + length, part->length - length};
        given += length;
    }
    return (ssize_t)given;
}

static void release_answer(struct fore_visit *visit)
{
    struct answer *answer = visit->state;

    pthread_mutex_lock(&answer->transformer->lock);
    if (answer->task != NULL)
        fore_task_free(answer->task);

    fore_order_sheet_abandon(answer->order);
    pthread_mutex_unlock(&answer->transformer->lock);

    free(answer);
}

/* After a reload the key may have lost a mount, so the consumer has to register again. */
static enum fore_status place_order(struct answer *answer, const struct fore_step_report *report,
                                    struct fore_error *error)
{
    struct fore_consumer *consumer = find_consumer(answer->visit);

    if (consumer == NULL || consumer->config != answer->visit->config)
        return fore_fail(error, FORE_NOT_FOUND, "there is no such consumer; register it again");
    if (consumer->order_count >= FORE_CONSUMER_ORDERS_MAX)
        return fore_fail(error, FORE_UNAVAILABLE, "a consumer may have %zu steps under way",
                         FORE_CONSUMER_ORDERS_MAX);

    grant_steps(answer->visit, consumer);
    answer->order = fore_order_sheet_add(consumer, report);
    return answer->order != NULL ? FORE_OK : fore_fail_memory(error);
}

void fore_offload_order(struct fore_visit *visit)
{
    struct answer *answer = calloc(1, sizeof *answer);
    struct fore_step_report report;
    struct fore_error error;
    enum fore_status status =
        answer != NULL ? fore_step_report_parse(fore_buffer_view(&visit->body), &report, &error)
                       : fore_fail_memory(&error);

    if (status == FORE_OK) {
        answer->visit = visit;
        answer->transformer = visit->node->transformer;

        pthread_mutex_lock(&answer->transformer->lock);
        status = place_order(answer, &report, &error);
        pthread_mutex_unlock(&answer->transformer->lock);
    }

    if (status != FORE_OK) {
        free(answer);
        refuse(visit, status, &error);
        return;
    }

    visit->state = answer;
    visit->release = release_answer;
    visit->tally.job = fore_watch_job(visit->node->watch, fore_visit_job_name(visit));

    fore_visit_set_header(visit, "Content-Type", "application/octet-stream");
    fore_visit_answer_stream(visit, 200, &(struct fore_producer){produce, answer, UINT64_MAX});
}
