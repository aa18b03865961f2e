/* Answers requests to sites. An owner's answer travels inside a success, so that a failure of the
 * call itself always means that the asking member has to answer in its place. */

#include "server/site_requests.h"

#include "base/clock.h"
#include "cluster/calls.h"
#include "net/reply.h"
#include "server/admin.h"
#include "server/config_sites.h"
#include "server/figures.h"
#include "server/node_sites.h"
#include "server/runs.h"

/* An owner may wait for the origin, and then for the copy. For a notice it waits for neither. */
#define NOTICE_PATIENCE_NS (3 * FORE_SECOND_NS)
#define PATIENCE_NS (2 * FORE_SITE_WAIT_MAX_NS + NOTICE_PATIENCE_NS)

#define HEARSAY_PATIENCE_NS FORE_SECOND_NS
#define OWNERS_TRIED_MAX 2
#define STATUS_MISDIRECTED 421

struct answer {
    unsigned status;
    json_t *body;
};

static enum fore_status notify(struct fore_sites *sites, const struct fore_site_request *request,
                               json_t **body, struct fore_error *error)
{
    struct fore_site_receipt receipt = {0};
    enum fore_status status = fore_sites_notify(sites, request, &receipt, error);

    *body = status == FORE_OK ? fore_site_receipt_write(&receipt) : NULL;
    fore_buffer_fini(&receipt.arrived);
    return status;
}

static enum fore_status survey(struct fore_sites *sites, const struct fore_site_request *request,
                               json_t **body, struct fore_error *error)
{
    struct fore_survey found = {0};
    enum fore_status status = fore_sites_survey(sites, request, &found, error);

    *body = status == FORE_OK ? fore_survey_write(&found) : NULL;
    fore_survey_fini(&found);
    return status;
}

static enum fore_status fetch(struct fore_sites *sites, const struct fore_site_request *request,
                              json_t **body, struct fore_error *error)
{
    struct fore_offer offer = {0};
    enum fore_status status = fore_sites_fetch(sites, request, &offer, error);

    *body = status == FORE_OK ? fore_offer_write(&offer) : NULL;
    fore_offer_fini(&offer);
    return status;
}

static const struct {
    const char *name;
    enum fore_status (*ask)(struct fore_sites *sites, const struct fore_site_request *request,
                            json_t **body, struct fore_error *error);
} questions[] = {
    [FORE_SITE_NOTICE] = {"notice", notify},
    [FORE_SITE_SURVEY] = {"survey", survey},
    [FORE_SITE_COPY] = {"copy", fetch},
};

static struct answer ask_engine(struct fore_node *node, size_t question,
                                const struct fore_site_request *request)
{
    struct fore_error error;
    json_t *body;
    enum fore_status status = questions[question].ask(node->sites, request, &body, &error);

    if (status == FORE_OK && body == NULL)
        status = fore_fail_memory(&error);
    if (status == FORE_OK)
        return (struct answer){FORE_HTTP_OK, body};

    return (struct answer){fore_admin_status_of(status),
                           json_pack("{s:o}", "error", fore_json_text(error.message))};
}

struct errand {
    struct fore_node *node;
    const struct fore_site_request *request;
    struct fore_member owner;
};

static bool has_moved(const struct errand *errand)
{
    struct fore_member owner;

    return !fore_node_find_owner(errand->node, errand->request->run, &owner) ||
           strcmp(owner.name, errand->owner.name) != 0;
}

/* An owner that hangs is waited for only until its lease ends. */
static bool is_pointless(void *context)
{
    const struct errand *errand = context;

    return errand->node->is_stopping || has_moved(errand);
}

/* NULL if the owner gave none. */
static json_t *fetch_reply(struct errand *errand, enum fore_site_question question)
{
    json_t *body =
        json_pack("{s:o}", questions[question].name, fore_site_request_write(errand->request));
    struct fore_peer_question call = {"POST", FORE_PEER_PATH FORE_SITES_ROUTE, body,
                                      question == FORE_SITE_NOTICE ? NOTICE_PATIENCE_NS
                                                                   : PATIENCE_NS};
    struct fore_observer observer = {sizeof observer, errand, .interrupted = is_pointless};
    struct fore_error ignored;
    json_t *reply = NULL;

    if (body == NULL)
        return NULL;

    const struct fore_observer *outer = fore_observer_set(&observer);
    enum fore_status status =
        fore_peer_ask_observed(errand->node->cluster, &errand->owner, &call, &reply, &ignored);

    fore_observer_set(outer);
    json_decref(body);
    return status == FORE_OK ? reply : NULL;
}

/* The body is NULL if the owner gave no answer. */
static struct answer ask_owner(struct errand *errand, enum fore_site_question question)
{
    json_t *reply = fetch_reply(errand, question);
    json_int_t status = json_integer_value(json_object_get(reply, "status"));
    struct answer answer = {0};

    if (status >= FORE_HTTP_OK && status < FORE_STATUS_LIMIT)
        answer = (struct answer){(unsigned)status, json_incref(json_object_get(reply, "body"))};

    json_decref(reply);
    return answer;
}

/* Any member may come to own the run, or to stand in for its owner. One that did not know the
 * schedule would drop the copies that are on their way. */
static void spread_notice(struct fore_node *node, struct fore_site_request *request)
{
    struct fore_chart *chart = fore_cluster_hold_chart(node->cluster);
    json_t *body = json_pack("{s:o, s:b}", questions[FORE_SITE_NOTICE].name,
                             fore_site_request_write(request), "hearsay", true);
    struct fore_peer_question call = {"POST", FORE_PEER_PATH FORE_SITES_ROUTE, body,
                                      HEARSAY_PATIENCE_NS};

    request->is_hearsay = true;
    json_decref(ask_engine(node, FORE_SITE_NOTICE, request).body);

    if (body != NULL)
        json_decref(fore_peers_ask(node->cluster, chart, &call));

    json_decref(body);
    fore_chart_unref(chart);
}

void fore_site_request_answer(struct fore_visit *visit, enum fore_site_question question,
                              struct fore_site_request *request)
{
    struct errand errand = {.node = visit->node, .request = request};
    struct answer answer = {0};

    request->wait_ns = fore_min(request->wait_ns, FORE_SITE_WAIT_MAX_NS);

    for (size_t tries = 0; tries < OWNERS_TRIED_MAX; tries++) {
        uint64_t asked_ns = fore_now_ns();

        if (!fore_node_find_owner(visit->node, request->run, &errand.owner))
            break;

        answer = ask_owner(&errand, question);
        request->wait_ns -= fore_min(request->wait_ns, fore_now_ns() - asked_ns);

        if (answer.body != NULL || !has_moved(&errand))
            break;
    }

    if (answer.body == NULL)
        answer = ask_engine(visit->node, question, request);

    if (question == FORE_SITE_NOTICE && answer.status == FORE_HTTP_OK &&
        visit->node->cluster != NULL)
        spread_notice(visit->node, request);

    fore_visit_answer_json(visit, answer.status, answer.body);
}

/* Members may differ for a while, in their charts and in their configs. */
static bool is_ours(const struct fore_visit *visit, const struct fore_site_request *request)
{
    struct fore_member owner;
    struct fore_error ignored;

    return fore_config_site(visit->config, request->site) != NULL &&
           fore_url_is_mounted(visit->config, NULL, request->run) &&
           fore_config_check_apart(visit->config, request->run, &ignored) == FORE_OK &&
           (request->is_hearsay || !fore_node_find_owner(visit->node, request->run, &owner));
}

void fore_peer_answer_site_request(struct fore_visit *visit)
{
    json_t *body = json_loadb(fore_buffer_text(&visit->body), visit->body.length, 0, NULL);
    struct fore_site_request request = {0};
    struct fore_error error;
    size_t question = 0;

    while (question < FORE_SITE_COPY && json_object_get(body, questions[question].name) == NULL)
        question++;

    request.is_hearsay =
        question == FORE_SITE_NOTICE && json_is_true(json_object_get(body, "hearsay"));

    if (fore_site_request_parse(json_object_get(body, questions[question].name), &request,
                                &error) != FORE_OK) {
        fore_admin_refuse(visit, 400, error.message);
    } else if (!is_ours(visit, &request)) {
        fore_admin_refuse(visit, STATUS_MISDIRECTED, "this member does not copy that run");
    } else {
        struct answer answer = ask_engine(visit->node, question, &request);

        fore_visit_answer_json(
            visit, FORE_HTTP_OK,
            json_pack("{s:i, s:o}", "status", (int)answer.status, "body", answer.body));
    }

    fore_site_request_fini(&request);
    json_decref(body);
}
