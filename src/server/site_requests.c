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

/* Beyond the time for which the owner may wait on purpose. */
#define PATIENCE_NS (3 * FORE_SECOND_NS)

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

static uint64_t longest_wait_ns(enum fore_site_question question,
                                const struct fore_site_request *request)
{
    if (question == FORE_SITE_NOTICE)
        return 0;
    return question == FORE_SITE_COPY ? fore_min(request->wait_ns, FORE_SITE_WAIT_MAX_NS)
                                      : FORE_SITE_WAIT_MAX_NS;
}

/* The body is NULL if the owner gave no answer. */
static struct answer ask_owner(struct fore_node *node, const struct fore_member *owner,
                               enum fore_site_question question,
                               const struct fore_site_request *request)
{
    json_t *body = json_pack("{s:o}", questions[question].name, fore_site_request_write(request));
    struct fore_peer_question call = {"POST", FORE_PEER_PATH FORE_SITES_ROUTE, body,
                                      longest_wait_ns(question, request) + PATIENCE_NS};
    struct fore_error ignored;
    json_t *reply = NULL;
    json_t *inner = NULL;
    int status = 0;

    bool has_answer = body != NULL &&
                      fore_peer_ask_until(node->cluster, owner, &call, &node->is_stopping, &reply,
                                          &ignored) == FORE_OK &&
                      json_unpack(reply, "{s:i, s:o}", "status", &status, "body", &inner) == 0 &&
                      status >= FORE_HTTP_OK && status < FORE_STATUS_LIMIT;
    struct answer answer = {(unsigned)status, has_answer ? json_incref(inner) : NULL};

    json_decref(reply);
    json_decref(body);
    return answer;
}

void fore_site_request_answer(struct fore_visit *visit, enum fore_site_question question,
                              struct fore_site_request *request)
{
    struct answer answer = {0};
    struct fore_member owner;

    if (fore_node_find_owner(visit->node, request->run, &owner)) {
        uint64_t asked_ns = fore_now_ns();

        answer = ask_owner(visit->node, &owner, question, request);
        request->wait_ns -= fore_min(request->wait_ns, fore_now_ns() - asked_ns);
    }

    if (answer.body == NULL)
        answer = ask_engine(visit->node, question, request);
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
           !fore_node_find_owner(visit->node, request->run, &owner);
}

void fore_peer_answer_site_request(struct fore_visit *visit)
{
    json_t *body = json_loadb(fore_buffer_text(&visit->body), visit->body.length, 0, NULL);
    struct fore_site_request request = {0};
    struct fore_error error;
    size_t question = 0;

    while (question < FORE_SITE_COPY && json_object_get(body, questions[question].name) == NULL)
        question++;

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
