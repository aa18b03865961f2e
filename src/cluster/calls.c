/* Requests to other members. */

#include "cluster/calls.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "format/text.h"
#include "net/node_call.h"

/* Whichever of the two answers would pass for both. */
static enum fore_status check_url(struct fore_cluster *cluster, const struct fore_member *member,
                                  struct fore_error *error)
{
    struct fore_chart *chart = fore_cluster_hold_chart(cluster);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < fore_chart_member_count(chart); i++) {
        const struct fore_member *other = &fore_chart_members(chart)[i];

        if (strcmp(other->url, member->url) == 0 && strcmp(other->name, member->name) != 0)
            status =
                fore_fail(error, FORE_UNAVAILABLE, "it advertises the same URL as %s", other->name);
    }

    fore_chart_unref(chart);
    return status;
}

static enum fore_status ask(struct fore_cluster *cluster, const struct fore_member *member,
                            const struct fore_peer_question *question, bool is_observed,
                            json_t **answer, struct fore_error *error)
{
    struct fore_node_access access = {
        .url = member->url,
        .keys = &cluster->keys,
        .environment = &cluster->environment,
        .ca_file = cluster->settings->ca_file,
        .patience_ns = question->patience_ns,
        .stop = &cluster->closing,
        .is_observed = is_observed,
    };
    enum fore_status status = check_url(cluster, member, error);

    *answer = NULL;
    if (status != FORE_OK)
        return status;

    return fore_node_ask(&access, question->method, question->path, question->body, answer, error);
}

enum fore_status fore_peer_ask(struct fore_cluster *cluster, const struct fore_member *member,
                               const struct fore_peer_question *question, json_t **answer,
                               struct fore_error *error)
{
    return ask(cluster, member, question, false, answer, error);
}

enum fore_status fore_peer_ask_observed(struct fore_cluster *cluster,
                                        const struct fore_member *member,
                                        const struct fore_peer_question *question, json_t **answer,
                                        struct fore_error *error)
{
    return ask(cluster, member, question, true, answer, error);
}

struct round {
    struct fore_cluster *cluster;
    const struct fore_member *members;
    const struct fore_peer_question *question;
    json_t *answers[FORE_MEMBERS_MAX];
};

static enum fore_status ask_one(void *context, size_t number, struct fore_error *error)
{
    struct round *round = context;
    const struct fore_member *member = &round->members[number];

    if (strcmp(member->name, round->cluster->name) == 0 ||
        fore_peer_ask(round->cluster, member, round->question, &round->answers[number], error) ==
            FORE_OK)
        return FORE_OK;

    bool is_text = fore_text_is_utf8(fore_view_of_text(error->message));

    round->answers[number] = json_pack(
        "{s:s}", "error", is_text ? error->message : "it failed, in words that are not text");
    return round->answers[number] != NULL ? FORE_OK : fore_fail_memory(error);
}

json_t *fore_peers_ask(struct fore_cluster *cluster, const struct fore_chart *chart,
                       const struct fore_peer_question *question)
{
    struct round round = {cluster, fore_chart_members(chart), question, {0}};
    size_t count = fore_chart_member_count(chart);
    struct fore_error error;
    json_t *answers =
        fore_parallel_for(count, FORE_PARALLEL_THREADS_MAX, ask_one, &round, &error) == FORE_OK
            ? json_object()
            : NULL;

    for (size_t i = 0; i < count; i++) {
        if (round.answers[i] != NULL &&
            json_object_set_new(answers, round.members[i].name, round.answers[i]) != 0) {
            json_decref(answers);
            answers = NULL;
        }
    }
    return answers;
}
