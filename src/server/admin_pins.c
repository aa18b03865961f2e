/* /-/pins, /-/unpins and /-/evictions. Changing the cache takes a key that is not read-only, and a
 * key that is bound reaches only its own mounts. In a cluster, the member that is asked asks all
 * others. */

#include <stdio.h>

#include "base/clock.h"
#include "base/thread.h"
#include "cluster/calls.h"
#include "cluster/pins_book.h"
#include "server/admin.h"
#include "server/admin_pin_body.h"

#define LIST_PATIENCE_NS (5 * FORE_SECOND_NS)
#define EVICTION_PATIENCE_NS (600 * FORE_SECOND_NS)
#define BOARD_PATIENCE_NS (2 * FORE_SECOND_NS)
#define BOARD_PAUSE_NS (5 * FORE_MILLISECOND_NS)

static const char *const states[] = {
    [FORE_PIN_FETCHING] = "fetching",
    [FORE_PIN_HELD] = "held",
    [FORE_PIN_TROUBLED] = "troubled",
};

static void refuse_with(struct fore_visit *visit, enum fore_status status,
                        const struct fore_error *error)
{
    fore_admin_refuse(visit,
                      status == FORE_NOT_FOUND     ? 404
                      : status == FORE_UNSUPPORTED ? 409
                                                   : fore_admin_status_of(status),
                      error->message);
}

static const char *text_in(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text != NULL ? text : "";
}

static void add_counts(json_t *sum, const json_t *part, const char *const *names)
{
    for (; *names != NULL; names++) {
        uint64_t count = (uint64_t)json_integer_value(json_object_get(sum, *names)) +
                         (uint64_t)json_integer_value(json_object_get(part, *names));

        json_object_set_new(sum, *names, json_integer((json_int_t)count));
    }
}

/* Gives {NAME: ANSWER}, or NULL outside a cluster. Frees the body, to which it adds the revision of
 * the pins that a member must have before it answers. */
static json_t *ask_members(struct fore_cluster *cluster, const char *path, json_t *body,
                           uint64_t patience_ns)
{
    json_t *answers = NULL;

    if (cluster != NULL) {
        struct fore_chart *chart = fore_cluster_hold_chart(cluster);
        struct fore_peer_question question = {"POST", path, body, patience_ns};

        json_object_set_new(body, "revision",
                            json_integer((json_int_t)fore_board_pins_revision(cluster->board)));
        answers = fore_peers_ask(cluster, chart, &question);
        fore_chart_unref(chart);
    }

    json_decref(body);
    return answers;
}

static json_t *describe_pin(const struct fore_pin_report *report)
{
    char url[sizeof "s3:///" + sizeof report->mount + sizeof report->key];

    snprintf(url, sizeof url, "s3://%s/%s", report->mount, report->key);

    return json_pack(
        "{s:o, s:o, s:b, s:s, s:o, s:I, s:I, s:I, s:I, s:I}", "url", fore_json_text(url), "owner",
        fore_json_text(report->owner), "rule", report->is_of_rule, "state", states[report->state],
        "trouble",
        fore_json_text(report->state == FORE_PIN_TROUBLED ? report->trouble.message : NULL),
        "objects", (json_int_t)report->objects, "bytes", (json_int_t)report->bytes, "held_bytes",
        (json_int_t)report->held_bytes, "hot_bytes", (json_int_t)report->hot_bytes, "local_bytes",
        (json_int_t)report->local_bytes);
}

static bool is_requested(const struct fore_pin_report *report, const struct fore_pin_body *body)
{
    for (size_t i = 0; !report->is_of_rule && i < body->count; i++) {
        const struct fore_location *location = &body->requests[i].location;

        if (strcmp(location->mount->name, report->mount) == 0 &&
            fore_pin_keys_match(location->key, report->key))
            return true;
    }
    return false;
}

/* Those that the key may see; with a body, only those that it names. */
static json_t *describe_own_pins(const struct fore_visit *visit, const struct fore_pin_body *body)
{
    struct fore_buffer reports = {0};
    json_t *pins = json_array();

    fore_pins_list(visit->node->pins, &reports);

    for (size_t i = 0; i < FORE_ITEM_COUNT(reports, struct fore_pin_report); i++) {
        const struct fore_pin_report *report = &FORE_ITEMS(reports, struct fore_pin_report)[i];

        if (fore_key_reaches(visit->key, report->mount) &&
            (body == NULL || is_requested(report, body)))
            json_array_append_new(pins, describe_pin(report));
    }

    fore_buffer_fini(&reports);
    return pins;
}

static const json_t *find_twin(const json_t *pins, const json_t *pin)
{
    for (size_t i = 0; i < json_array_size(pins); i++) {
        const json_t *other = json_array_get(pins, i);

        if (strcmp(text_in(other, "url"), text_in(pin, "url")) == 0 &&
            strcmp(text_in(other, "owner"), text_in(pin, "owner")) == 0)
            return other;
    }
    return NULL;
}

/* Takes a member's answer. The worst state counts, and the first trouble. */
static void add_member(json_t *pin, const char *member, const json_t *answer)
{
    const json_t *twin = find_twin(json_object_get(answer, "pins"), pin);
    const char *trouble = twin != NULL ? text_in(twin, "trouble") : text_in(answer, "error");

    add_counts(pin, twin, FORE_NAMES("bytes", "held_bytes", "hot_bytes"));

    if (text_in(pin, "trouble")[0] != 0)
        return;

    if (trouble[0] != 0) {
        json_object_set_new(pin, "state", json_string(states[FORE_PIN_TROUBLED]));
        json_object_set_new(pin, "trouble", json_sprintf("on %s: %s", member, trouble));
    } else if (twin != NULL ? strcmp(text_in(twin, "state"), states[FORE_PIN_HELD]) != 0
                            : !json_is_true(json_object_get(pin, "rule"))) {
        json_object_set_new(pin, "state", json_string(states[FORE_PIN_FETCHING]));
    }
}

static json_t *describe_pins(const struct fore_visit *visit, const struct fore_pin_body *body)
{
    json_t *answers = ask_members(visit->node->cluster, FORE_PEER_PATH FORE_PINS_ROUTE,
                                  json_object(), LIST_PATIENCE_NS);
    json_t *pins = describe_own_pins(visit, body);

    for (void *at = json_object_iter(answers); at != NULL;
         at = json_object_iter_next(answers, at)) {
        for (size_t i = 0; i < json_array_size(pins); i++)
            add_member(json_array_get(pins, i), json_object_iter_key(at),
                       json_object_iter_value(at));
    }

    json_decref(answers);
    return json_pack("{s:o}", "pins", pins);
}

void fore_admin_list_pins(struct fore_visit *visit)
{
    struct fore_error error;
    enum fore_status status = fore_pins_refresh(visit->node->pins, &error);

    if (status == FORE_OK)
        fore_visit_answer_json(visit, 200, describe_pins(visit, NULL));
    else
        refuse_with(visit, status, &error);
}

static enum fore_status pin(struct fore_visit *visit, const struct fore_pin_body *body,
                            json_t **answer, struct fore_error *error)
{
    enum fore_status status =
        fore_pins_add(visit->node->pins, visit->key->id, body->requests, body->count, error);

    if (status == FORE_OK)
        *answer = describe_pins(visit, body);
    return status;
}

static enum fore_status unpin(struct fore_visit *visit, const struct fore_pin_body *body,
                              json_t **answer, struct fore_error *error)
{
    struct fore_location locations[FORE_PINS_MAX];

    for (size_t i = 0; i < body->count; i++)
        locations[i] = body->requests[i].location;

    /* The answer tells of them as they were. */
    *answer = describe_pins(visit, body);
    return fore_pins_remove(visit->node->pins, locations, body->count, error);
}

static enum fore_status evict_here(struct fore_visit *visit, const struct fore_pin_body *body,
                                   json_t **answer, struct fore_error *error)
{
    struct fore_clearance clearance = {0};
    enum fore_status status = fore_pins_evict_all(
        visit->node->pins, FORE_ITEMS(body->contents, struct fore_location),
        FORE_ITEM_COUNT(body->contents, struct fore_location), &clearance, error);

    *answer =
        json_pack("{s:I, s:I, s:I, s:I}", "objects", (json_int_t)clearance.objects, "evicted_bytes",
                  (json_int_t)clearance.bytes, "pinned_bytes", (json_int_t)clearance.pinned_bytes,
                  "busy_bytes", (json_int_t)clearance.busy_bytes);
    return status;
}

static enum fore_status evict(struct fore_visit *visit, const struct fore_pin_body *body,
                              json_t **answer, struct fore_error *error)
{
    enum fore_status status = fore_pins_refresh(visit->node->pins, error);

    /* Without the list, the blocks' own leases still say what is pinned. */
    if (status == FORE_OK || status == FORE_CORRUPT)
        status = evict_here(visit, body, answer, error);
    if (status != FORE_OK)
        return status;

    json_t *answers = ask_members(visit->node->cluster, FORE_PEER_PATH FORE_EVICTIONS_ROUTE,
                                  fore_pin_body_describe(body), EVICTION_PATIENCE_NS);
    json_t *failures = json_object();

    for (void *at = json_object_iter(answers); at != NULL;
         at = json_object_iter_next(answers, at)) {
        const json_t *part = json_object_iter_value(at);

        add_counts(*answer, part, FORE_NAMES("evicted_bytes", "pinned_bytes", "busy_bytes"));
        if (json_object_get(part, "error") != NULL)
            json_object_set(failures, json_object_iter_key(at), json_object_get(part, "error"));
    }

    json_object_set_new(*answer, "failed_members", failures);
    json_decref(answers);
    return FORE_OK;
}

typedef enum fore_status action(struct fore_visit *visit, const struct fore_pin_body *body,
                                json_t **answer, struct fore_error *error);

/* Frees the answer. */
static void conclude(struct fore_visit *visit, enum fore_status status, json_t *answer,
                     const struct fore_error *error)
{
    if (status == FORE_OK)
        fore_visit_answer_json(visit, 200, json_incref(answer));
    else
        refuse_with(visit, status, error);
    json_decref(answer);
}

static void change(struct fore_visit *visit, action *act, const char *event)
{
    struct fore_pin_body body = {.takes_lost_mounts = act == unpin};
    struct fore_error error;
    json_t *answer = NULL;
    enum fore_status status =
        visit->key->read_only || visit->key->is_peer
            ? fore_fail(&error, FORE_DENIED, "a read-only key may not pin, unpin or evict")
            : fore_pin_body_parse(fore_buffer_view(&visit->body), visit->config, visit->key, &body,
                                  &error);

    if (status == FORE_OK)
        status = act(visit, &body, &answer, &error);

    for (size_t i = 0; status == FORE_OK && i < body.count; i++)
        fore_log(FORE_LOG_INFO, event,
                 json_pack("{s:s, s:o, s:s}", "mount", body.requests[i].location.mount->name,
                           "path", fore_json_text(body.requests[i].location.key), "key",
                           visit->key->id));

    conclude(visit, status, answer, &error);
    fore_pin_body_fini(&body);
}

void fore_admin_pin(struct fore_visit *visit)
{
    change(visit, pin, "pinned");
}

void fore_admin_unpin(struct fore_visit *visit)
{
    change(visit, unpin, "unpinned");
}

void fore_admin_evict(struct fore_visit *visit)
{
    change(visit, evict, "evicted");
}

/* Reads a member's question, and waits a little to know of the pins what that member does. */
static enum fore_status catch_up(struct fore_visit *visit, json_t **question,
                                 struct fore_error *error)
{
    enum fore_status status = fore_body_parse(fore_buffer_view(&visit->body), question, error);
    uint64_t revision = (uint64_t)json_integer_value(json_object_get(*question, "revision"));
    uint64_t deadline_ns = fore_now_ns() + BOARD_PATIENCE_NS;

    while (status == FORE_OK && fore_board_pins_revision(visit->node->cluster->board) < revision) {
        if (fore_now_ns() >= deadline_ns)
            status = fore_fail(error, FORE_UNAVAILABLE, "it has not heard of the pins from etcd");
        fore_sleep(BOARD_PAUSE_NS);
    }
    return status == FORE_OK ? fore_pins_refresh(visit->node->pins, error) : status;
}

void fore_peer_answer_pins(struct fore_visit *visit)
{
    struct fore_error error;
    json_t *question;
    enum fore_status status = catch_up(visit, &question, &error);

    conclude(visit, status, json_pack("{s:o}", "pins", describe_own_pins(visit, NULL)), &error);
    json_decref(question);
}

void fore_peer_answer_eviction(struct fore_visit *visit)
{
    struct fore_pin_body body = {0};
    struct fore_error error;
    json_t *question;
    json_t *answer = NULL;
    enum fore_status status = catch_up(visit, &question, &error);

    if (status == FORE_OK)
        status = fore_pin_body_take(question, visit->config, &body, &error);
    if (status == FORE_OK)
        status = evict_here(visit, &body, &answer, &error);

    conclude(visit, status, answer, &error);
    fore_pin_body_fini(&body);
    json_decref(question);
}
