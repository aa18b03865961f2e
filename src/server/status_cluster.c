/* Builds the cluster's status. Members are asked for their figures only while someone looks, and
 * those who look at the same time share one round of questions. */

#include "server/status_cluster.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/hints.h"
#include "cluster/steward.h"
#include "server/status.h"
#include "server/status_sites.h"

#define PATIENCE_NS (2 * FORE_SECOND_NS)
#define FRESH_NS FORE_SECOND_NS
#define HOT_FILES_MAX 20

struct fore_census {
    pthread_mutex_t lock; /* held while the members are asked */
    json_t *answers;
    uint64_t revision; /* of the chart whose members gave them */
    uint64_t taken_ns;
};

struct fore_census *fore_census_open(void)
{
    struct fore_census *census = calloc(1, sizeof *census);

    if (census != NULL)
        pthread_mutex_init(&census->lock, NULL);
    return census;
}

void fore_census_close(struct fore_census *census)
{
    if (census == NULL)
        return;

    json_decref(census->answers);
    pthread_mutex_destroy(&census->lock);
    free(census);
}

/* Gives a copy of {NAME: ANSWER}. */
static json_t *take_census(struct fore_node *node, const struct fore_chart *chart)
{
    struct fore_census *census = fore_watch_census(node->watch);
    struct fore_peer_question question = {"GET", FORE_FIGURES_PATH, NULL, PATIENCE_NS};
    uint64_t came_ns = fore_now_ns();

    pthread_mutex_lock(&census->lock);

    bool is_current = census->revision == chart->revision && came_ns < census->taken_ns + FRESH_NS;

    /* One who has waited for a round takes it whatever its chart, and so waits for no second. */
    if (census->answers == NULL || (census->taken_ns < came_ns && !is_current)) {
        json_decref(census->answers);
        census->answers = fore_peers_ask(node->cluster, chart, &question);
        census->revision = chart->revision;
        census->taken_ns = fore_now_ns();
    }

    json_t *answers = json_deep_copy(census->answers);

    pthread_mutex_unlock(&census->lock);
    return answers;
}

static json_t *describe_self(struct fore_node *node)
{
    json_t *figures = fore_status_summarize(node->watch);

    json_object_set_new(figures, "etcd_connected",
                        json_boolean(fore_board_state(node->cluster->board).connected));
    json_object_set_new(figures, "hot", fore_hints_hot(node->cluster->hints));

    if (node->sites != NULL)
        json_object_set_new(figures, "sites", fore_sites_report(node->sites, NULL, NULL));
    return figures;
}

void fore_peer_answer_figures(struct fore_visit *visit)
{
    fore_visit_answer_json(visit, 200, describe_self(visit->node));
}

/* That anyone may read a mount does not make its files' names public. */
static bool may_know(const struct fore_key *key, const json_t *mount_name)
{
    struct fore_mount closed = {.name = (char *)json_string_value(mount_name)};

    return !key->bound || (closed.name != NULL && fore_key_may_read(key, &closed));
}

static json_t *describe_member(const struct fore_member *member, json_t *answer,
                               const struct fore_key *key)
{
    json_t *row = json_pack("{s:o, s:o, s:I, s:b}", "name", fore_json_text(member->name), "url",
                            fore_json_text(member->url), "weight", (json_int_t)member->weight,
                            "draining", member->draining);
    json_t *error = json_object_get(answer, "error");

    if (answer == NULL)
        json_object_set_new(row, "error", json_string("it has not been asked yet"));
    else if (error != NULL)
        json_object_set(row, "error", error);
    else if (!key->bound)
        json_object_update_missing(row, answer);

    json_object_del(row, "hot");
    json_object_del(row, "sites");
    return row;
}

static double heat_of(const json_t *file)
{
    return json_number_value(json_object_get(file, "heat"));
}

/* Adds a member's hot files to {URL: FILE}. Each heat is already an estimate for the whole cluster.
 */
static void add_heat(json_t *files, const json_t *hot, const struct fore_key *key)
{
    for (size_t i = 0; i < json_array_size(hot); i++) {
        json_t *file = json_array_get(hot, i);
        const char *url = json_string_value(json_object_get(file, "url"));

        if (url == NULL || !may_know(key, json_object_get(file, "mount")))
            continue;

        if (heat_of(file) >= heat_of(json_object_get(files, url)))
            json_object_set(files, url, file);
    }
}

/* Takes them out of {URL: FILE}. */
static json_t *take_hottest(json_t *files)
{
    json_t *hottest = json_array();

    for (size_t i = 0; i < HOT_FILES_MAX && json_object_size(files) > 0; i++) {
        void *best = json_object_iter(files);

        for (void *at = best; at != NULL; at = json_object_iter_next(files, at)) {
            if (heat_of(json_object_iter_value(at)) > heat_of(json_object_iter_value(best)))
                best = at;
        }

        json_array_append(hottest, json_object_iter_value(best));
        json_object_del(files, json_object_iter_key(best));
    }
    return hottest;
}

static json_t *describe_hints(struct fore_cluster *cluster, const struct fore_key *key)
{
    json_t *hints = fore_hints_describe(cluster->hints);

    for (size_t i = json_array_size(hints); i-- > 0;) {
        const json_t *mounts = json_object_get(json_array_get(hints, i), "mounts");
        bool is_known = !key->bound || json_array_size(mounts) > 0;

        for (size_t j = 0; j < json_array_size(mounts); j++)
            is_known = is_known && may_know(key, json_array_get(mounts, j));

        if (!is_known)
            json_array_remove(hints, i);
    }
    return hints;
}

/* Such a node would be given no blocks if it came back. */
static json_t *name_absent(struct fore_cluster *cluster, const struct fore_chart *chart)
{
    json_t *marks = fore_board_list(cluster->board, FORE_DRAINING_FOLDER);
    json_t *names = json_array();

    for (void *at = json_object_iter(marks); at != NULL; at = json_object_iter_next(marks, at)) {
        if (fore_chart_find(chart, json_object_iter_key(at)) == NULL)
            json_array_append_new(names, json_string(json_object_iter_key(at)));
    }

    json_decref(marks);
    return names;
}

json_t *fore_status_describe_cluster(struct fore_node *node, const struct fore_node_config *config,
                                     const struct fore_key *key)
{
    struct fore_cluster *cluster = node->cluster;
    struct fore_chart *chart = fore_cluster_hold_chart(cluster);
    json_t *answers = take_census(node, chart);
    json_t *nodes = json_array();
    json_t *files = json_object();
    json_t *sites = NULL;

    json_object_set_new(answers, cluster->name, describe_self(node));

    for (size_t i = 0; i < fore_chart_member_count(chart); i++) {
        const struct fore_member *member = &fore_chart_members(chart)[i];
        json_t *answer = json_object_get(answers, member->name);

        add_heat(files, json_object_get(answer, "hot"), key);
        fore_status_add_sites(&sites, json_object_get(answer, "sites"), member->name, config, key);
        json_array_append_new(nodes, describe_member(member, answer, key));
    }

    struct fore_board_state etcd = fore_board_state(cluster->board);
    json_t *status =
        json_pack("{s:o, s:o, s:I, s:{s:b, s:o}, s:I, s:I, s:o, s:o, s:o, s:o, s:o*}", "name",
                  fore_json_text(cluster->settings->name), "node", fore_json_text(cluster->name),
                  "revision", (json_int_t)chart->revision, "etcd", "connected", etcd.connected,
                  "error", fore_json_text(etcd.connected ? NULL : etcd.error.message), "strangers",
                  (json_int_t)etcd.strangers, "hint_space_bytes",
                  (json_int_t)fore_min(fore_cluster_hint_space_bytes(cluster), INT64_MAX), "nodes",
                  nodes, "drained", name_absent(cluster, chart), "hot", take_hottest(files),
                  "hints", describe_hints(cluster, key), "sites", sites);

    json_decref(files);
    json_decref(answers);
    fore_chart_unref(chart);
    return status;
}
