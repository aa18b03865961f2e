/* The admin API: what a node has mounted, and intents from outside. Every request needs a key, and
 * every answer is JSON. */

#include "server/admin.h"

#include "base/clock.h"
#include "loader/contract.h"
#include "server/config_sites.h"
#include "server/offload.h"
#include "server/pages.h"
#include "server/placed.h"
#include "server/wish_list.h"
#include "store/protocol.h"
#include "store/url.h"

#define TASK_PATH "/-/intents/"

struct route {
    const char *method;
    const char *path; /* one that ends with a slash is followed by an id */
    const char *operation;
    void (*answer)(struct fore_visit *visit);
};

void fore_admin_refuse(struct fore_visit *visit, unsigned status, const char *text)
{
    fore_visit_answer_json(visit, status, json_pack("{s:o}", "error", fore_json_text(text)));
}

unsigned fore_admin_status_of(enum fore_status status)
{
    if (status == FORE_INVALID)
        return 400;
    return status == FORE_DENIED ? 403 : 503;
}

/* The identity of an object on S3 is its endpoint, a space and its URL. */
static json_t *endpoint_of(struct fore_visit *visit, const struct fore_mount *mount)
{
    struct fore_stores *stores = fore_namespace_stores(visit->node->space);
    struct fore_buffer identity = {0};
    struct fore_error error;
    json_t *endpoint = json_null();

    if (strncmp(mount->url, "s3://", strlen("s3://")) == 0 &&
        fore_stores_identify(stores, mount->url, &identity, &error) == FORE_OK) {
        identity.data[strcspn(fore_buffer_text(&identity), " ")] = 0;
        endpoint = fore_json_text(fore_buffer_text(&identity));
    }

    fore_buffer_fini(&identity);
    return endpoint;
}

static json_t *describe_mount(struct fore_visit *visit, const struct fore_mount *mount)
{
    static const char *const writes[] = {"through", "back", "none"};
    json_t *is_site = fore_config_mount_is_site(visit->config, mount) ? json_true() : NULL;
    char id[FORE_MOUNT_ID_BYTES];

    fore_mount_identify(fore_namespace_stores(visit->node->space), mount->url, id);

    return json_pack("{s:s, s:s, s:o, s:o, s:s, s:o*}", "name", mount->name, "id", id, "url",
                     fore_json_text(fore_url_show(mount->url).text), "endpoint",
                     endpoint_of(visit, mount), "writes", writes[mount->writes], "site", is_site);
}

static void list_mounts(struct fore_visit *visit)
{
    json_t *mounts = json_array();

    for (size_t i = 0; i < visit->config->mount_count; i++) {
        const struct fore_mount *mount = &visit->config->mounts[i];

        if (fore_key_may_read(visit->key, mount))
            json_array_append_new(mounts, describe_mount(visit, mount));
    }
    fore_visit_answer_json(visit, 200,
                           json_pack("{s:o, s:o*, s:o*}", "mounts", mounts, "cluster",
                                     fore_placed_describe_chart(visit), "sites",
                                     fore_config_name_sites(visit->config)));
}

static json_t *describe_task(const struct fore_warm_report *report)
{
    static const char *const states[] = {"queued", "running", "done", "failed", "cancelled"};

    return json_pack(
        "{s:s, s:s, s:s, s:f, s:b, s:b, s:I, s:I, s:I, s:I, s:I, s:b, s:I, s:I, s:I, s:o}", "id",
        report->id, "key", report->owner, "state", states[report->state], "seconds",
        fore_seconds(report->elapsed_ns), "late", report->late, "surveyed", report->surveyed,
        "objects", (json_int_t)report->objects, "bytes", (json_int_t)report->bytes, "done_objects",
        (json_int_t)report->done_objects, "done_bytes", (json_int_t)report->done_bytes,
        "local_bytes", (json_int_t)report->local_bytes, "larger_than_cache",
        report->skipped_bytes > 0 || (report->capacity_bytes > 0 &&
                                      report->bytes - report->local_bytes > report->capacity_bytes),
        "cache_bytes", (json_int_t)report->capacity_bytes, "skipped_bytes",
        (json_int_t)report->skipped_bytes, "failures", (json_int_t)report->failures, "first_error",
        fore_json_text(report->failures > 0 ? report->first_failure.message : NULL));
}

static void add_task(struct fore_visit *visit)
{
    struct fore_wish_list list = {0};
    struct fore_warm_report report;
    struct fore_error error;
    enum fore_status status = fore_wish_list_parse(fore_buffer_view(&visit->body), visit->config,
                                                   visit->key, &list, &error);

    if (status == FORE_OK)
        status = fore_warmer_add(visit->node->warmer, visit->key->id, list.wishes, list.count,
                                 &report, &error);
    fore_region_fini(&list.memory);

    if (status != FORE_OK) {
        fore_admin_refuse(visit, fore_admin_status_of(status), error.message);
        return;
    }

    fore_visit_set_header(visit, "Location", TASK_PATH "%s", report.id);
    fore_visit_answer_json(visit, 202, describe_task(&report));
}

static bool owns(const struct fore_key *key, const struct fore_warm_report *report)
{
    return strcmp(key->id, report->owner) == 0;
}

static bool may_see(const struct fore_key *key, const struct fore_warm_report *report)
{
    return !key->bound || owns(key, report);
}

static void list_tasks(struct fore_visit *visit)
{
    struct fore_buffer reports = {0};
    json_t *tasks = json_array();

    fore_warmer_list(visit->node->warmer, &reports);

    for (size_t i = 0; i < FORE_ITEM_COUNT(reports, struct fore_warm_report); i++) {
        const struct fore_warm_report *report = &FORE_ITEMS(reports, struct fore_warm_report)[i];

        if (may_see(visit->key, report))
            json_array_append_new(tasks, describe_task(report));
    }

    fore_buffer_fini(&reports);
    fore_visit_answer_json(visit, 200, json_pack("{s:o}", "tasks", tasks));
}

/* False once it has refused the visit. */
static bool find_task(struct fore_visit *visit, struct fore_warm_report *report)
{
    if (fore_warmer_find(visit->node->warmer, visit->request.path + strlen(TASK_PATH), report) &&
        may_see(visit->key, report))
        return true;

    fore_admin_refuse(visit, 404, "there is no such task; a restart forgets them all");
    return false;
}

static void show_task(struct fore_visit *visit)
{
    struct fore_warm_report report;

    if (find_task(visit, &report))
        fore_visit_answer_json(visit, 200, describe_task(&report));
}

static void cancel_task(struct fore_visit *visit)
{
    struct fore_warm_report report;

    if (!find_task(visit, &report))
        return;

    if (visit->key->read_only && !owns(visit->key, &report)) {
        fore_admin_refuse(visit, 403, "a read-only key cancels only its own tasks");
        return;
    }

    fore_warmer_cancel(visit->node->warmer, report.id);
    show_task(visit);
}

static const struct route routes[] = {
    {"GET", "/-/mounts", "ListMounts", list_mounts},
    {"GET", "/-/intents", "ListIntents", list_tasks},
    {"POST", "/-/intents", "PostIntents", add_task},
    {"GET", TASK_PATH, "GetIntents", show_task},
    {"DELETE", TASK_PATH, "CancelIntents", cancel_task},
    {"GET", "/-/pins", "ListPins", fore_admin_list_pins},
    {"POST", "/-/pins", "Pin", fore_admin_pin},
    {"POST", "/-/unpins", "Unpin", fore_admin_unpin},
    {"POST", "/-/evictions", "Evict", fore_admin_evict},
    {"GET", "/-/hints", "ListHints", fore_admin_list_hints},
    {"POST", "/-/hints", "PostHint", fore_admin_post_hint},
    {"GET", FORE_HINT_PATH, "GetHint", fore_admin_show_hint},
    {"DELETE", FORE_HINT_PATH, "CancelHint", fore_admin_cancel_hint},
    {"GET", FORE_SITES_PATH, "ListSites", fore_admin_list_sites},
    {"POST", FORE_NOTICES_PATH, "PostNotice", fore_admin_post_notice},
    {"POST", FORE_SURVEYS_PATH, "PostSurvey", fore_admin_post_survey},
    {"POST", FORE_COPIES_PATH, "PostCopy", fore_admin_post_copy},
    {"PUT", FORE_OFFLOAD_PATH, "RegisterConsumer", fore_offload_register},
    {"POST", FORE_OFFLOAD_PATH, "OrderStep", fore_offload_order},
    {"DELETE", FORE_OFFLOAD_PATH, "DismissConsumer", fore_offload_dismiss},
};

static bool has_path(const struct route *route, const char *path)
{
    size_t length = strlen(route->path);

    return strncmp(path, route->path, length) == 0 &&
           (path[length] == 0 || route->path[length - 1] == '/');
}

void fore_admin_answer(struct fore_visit *visit)
{
    const struct route *chosen = NULL;
    bool path_is_known = false;

    for (const struct route *route = routes; route < routes + FORE_COUNT_OF(routes); route++) {
        if (!has_path(route, visit->request.path))
            continue;

        path_is_known = true;
        if (fore_http_method_is(&visit->request, route->method))
            chosen = route;
    }

    visit->tally.operation = chosen != NULL ? chosen->operation : "Admin";

    if (visit->key == NULL)
        fore_admin_refuse(visit, 403, "the admin API takes only signed requests");
    else if (chosen != NULL)
        chosen->answer(visit);
    else if (path_is_known)
        fore_admin_refuse(visit, 405, "this path does not take that method");
    else
        fore_admin_refuse(visit, 404, "the admin API has no such path");
}
