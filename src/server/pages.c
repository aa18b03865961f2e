/* Finds the page that a request under /-/ asks for, and decides who may see it. */

#include "server/pages.h"

#include <strings.h>

#include "base/units.h"
#include "server/dashboard.h"
#include "server/logins.h"
#include "server/metrics.h"
#include "server/status.h"
#include "server/status_cluster.h"
#include "server/status_sites.h"

#define BEARER "Bearer "

void fore_pages_refuse(struct fore_visit *visit, unsigned status, const char *code,
                       const char *message)
{
    visit->tally.error_code = code;
    fore_visit_answer_json(visit, status, json_pack("{s:s}", "error", message));
}

static void refuse_for_memory(struct fore_visit *visit)
{
    fore_pages_refuse(visit, 503, "SlowDown", "out of memory");
}

void fore_pages_answer_buffer(struct fore_visit *visit, const char *type, struct fore_buffer *body)
{
    if (body->failed)
        refuse_for_memory(visit);
    else
        fore_visit_answer(visit, 200, type, fore_buffer_view(body));

    fore_buffer_fini(body);
}

static void answer_health(struct fore_visit *visit)
{
    fore_visit_answer(visit, 200, "text/plain; charset=utf-8", fore_view_of_text("ok\n"));
}

static bool has_token(const struct fore_visit *visit)
{
    const char *token = visit->config->metrics_token;
    const char *header = fore_http_header(&visit->request, "authorization");

    return token != NULL && header != NULL && strncasecmp(header, BEARER, strlen(BEARER)) == 0 &&
           fore_secrets_equal(header + strlen(BEARER), token);
}

static void answer_metrics(struct fore_visit *visit)
{
    struct fore_figures figures;
    struct fore_buffer text = {0};

    if (visit->key != NULL && visit->key->bound) {
        fore_pages_refuse(visit, 403, "AccessDenied",
                          "metrics cover all mounts, and this key is bound to some");
        return;
    }

    if (visit->key == NULL && !has_token(visit)) {
        fore_visit_set_header(visit, "WWW-Authenticate", "Bearer");
        fore_pages_refuse(visit, 401, "AccessDenied",
                          "metrics need the config's bearer token, or a signature");
        return;
    }

    if (fore_watch_read(visit->node->watch, &figures))
        fore_metrics_write(&figures, visit->config, visit->node->cluster, visit->node->sites,
                           &text);
    else
        text.failed = true;

    fore_figures_fini(&figures);
    fore_pages_answer_buffer(visit, FORE_METRICS_TYPE, &text);
}

static int append_piece(const char *piece, size_t length, void *text)
{
    fore_buffer_append(text, piece, length);
    return 0;
}

/* Frees the status. */
static void answer_figures(struct fore_visit *visit, json_t *status)
{
    struct fore_buffer text = {0};

    /* Enough digits for the milliseconds of a date, and no noise after them. */
    if (json_dump_callback(status, append_piece, &text, JSON_COMPACT | JSON_REAL_PRECISION(13)) < 0)
        text.failed = true;

    json_decref(status);
    fore_pages_answer_buffer(visit, "application/json", &text);
}

/* The key of a signature or of a login. NULL once it has refused the visit. */
static const struct fore_key *find_viewer(struct fore_visit *visit)
{
    const struct fore_key *key = visit->key != NULL ? visit->key : fore_dashboard_key(visit);

    if (key == NULL)
        fore_pages_refuse(visit, 403, "AccessDenied", "the status needs a signature or a login");
    return key;
}

static void answer_status(struct fore_visit *visit)
{
    const struct fore_key *key = find_viewer(visit);
    const char *history = fore_http_parameter(&visit->request, "history");
    uint64_t seconds = 0;
    struct fore_error error;

    if (key == NULL)
        return;

    if (history != NULL && (fore_count_parse(history, &seconds, &error) != FORE_OK ||
                            seconds > FORE_CHRONICLE_TICKS_MAX)) {
        fore_pages_refuse(visit, 400, "InvalidArgument",
                          "history must be a number of seconds, up to 86400");
        return;
    }

    json_t *status = fore_status_describe(visit->node->watch, visit->config, key, seconds);

    if (visit->node->sites != NULL)
        json_object_set_new(status, "sites",
                            fore_status_describe_sites(visit->node->sites, visit->config, key));
    if (visit->node->cluster != NULL)
        json_object_set_new(status, "cluster_name",
                            fore_json_text(visit->node->cluster->settings->name));
    answer_figures(visit, status);
}

/* False once it has refused the visit. */
static bool require_cluster(struct fore_visit *visit)
{
    if (visit->node->cluster == NULL)
        fore_pages_refuse(visit, 404, "NoSuchCluster", "this node is in no cluster");
    return visit->node->cluster != NULL;
}

static void answer_cluster(struct fore_visit *visit)
{
    const struct fore_key *key = find_viewer(visit);

    if (key != NULL && require_cluster(visit))
        answer_figures(visit, fore_status_describe_cluster(visit->node, visit->config, key));
}

static void answer_draining(struct fore_visit *visit)
{
    if (visit->key == NULL)
        fore_pages_refuse(visit, 403, "AccessDenied", "draining takes only signed requests");
    else if (require_cluster(visit))
        fore_draining_answer(visit);
}

static void answer_redirect(struct fore_visit *visit)
{
    fore_visit_set_header(visit, "Location", "/-/");
    fore_visit_answer(visit, 302, NULL, fore_view_of_text(""));
}

static void answer_asset(struct fore_visit *visit)
{
    const struct fore_asset *asset = fore_dashboard_find(visit->request.path + strlen("/-/"));

    if (asset != NULL)
        fore_dashboard_answer_asset(visit, asset);
    else
        fore_pages_refuse(visit, 404, "NoSuchPage", "there is no such page");
}

#define READING "GET, HEAD"

static const struct page {
    const char *path; /* NULL for all others */
    const char *operation;
    const char *methods;
    void (*answer)(struct fore_visit *visit);
    bool has_name; /* after the path */
} pages[] = {
    {"/-/health", "Health", READING, .answer = answer_health},
    {"/-/metrics", "Metrics", READING, .answer = answer_metrics},
    {"/-/status", "Status", READING, .answer = answer_status},
    {"/-/cluster", "Cluster", READING, .answer = answer_cluster},
    {FORE_DRAINING_PATH, "Draining", "GET, PUT, DELETE", answer_draining, .has_name = true},
    {"/-/login", "Login", "POST", .answer = fore_dashboard_answer_login},
    {"/-/logout", "Logout", "POST", .answer = fore_dashboard_answer_logout},
    {"/-/", "Dashboard", READING, .answer = fore_dashboard_answer_page},
    {"/-", "Dashboard", READING, .answer = answer_redirect},
    {NULL, "Dashboard", READING, .answer = answer_asset},
};

static bool has_path(const struct page *page, const char *path)
{
    size_t length = strlen(page->path);

    return strncmp(path, page->path, length) == 0 && (path[length] == 0 || page->has_name);
}

static bool takes_method(const struct page *page, const struct fore_http_request *request)
{
    for (const char *at = page->methods; *at != 0; at += strspn(at, ", ")) {
        struct fore_view method = {(const uint8_t *)at, strcspn(at, ",")};

        if (fore_view_equal(method, fore_view_of_text(request->method)))
            return true;
        at += method.length;
    }
    return false;
}

void fore_pages_answer(struct fore_visit *visit)
{
    const struct page *page = pages;

    while (page->path != NULL && !has_path(page, visit->request.path))
        page++;
    visit->tally.operation = page->operation;

    fore_visit_set_header(visit, "Cache-Control", "no-store");
    fore_visit_set_header(visit, "X-Content-Type-Options", "nosniff");
    fore_visit_set_header(visit, "X-Frame-Options", "DENY");
    fore_visit_set_header(visit, "Referrer-Policy", "no-referrer");
    fore_visit_set_header(visit, "Cross-Origin-Resource-Policy", "same-origin");

    if (takes_method(page, &visit->request)) {
        page->answer(visit);
        return;
    }

    fore_visit_set_header(visit, "Allow", "%s", page->methods);
    fore_pages_refuse(visit, 405, "MethodNotAllowed", "this page does not take that method");
}
