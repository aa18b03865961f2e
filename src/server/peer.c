/* The routes between members. They take the members' key and no other, and answer with JSON. */

#include "server/peer.h"

#include "cluster/calls.h"
#include "cluster/changes.h"
#include "server/admin.h"
#include "server/gateway_uploads.h"
#include "server/site_requests.h"
#include "server/status_cluster.h"

struct route {
    const char *method;
    const char *path; /* after FORE_PEER_PATH; one that ends with a slash is followed by an id */
    const char *operation;
    void (*answer)(struct fore_visit *visit);
};

static void refuse(struct fore_visit *visit, unsigned status, const char *text)
{
    fore_visit_answer_json(visit, status, json_pack("{s:s}", "error", text));
}

static void show_chart(struct fore_visit *visit)
{
    struct fore_chart *chart = fore_cluster_hold_chart(visit->node->cluster);

    fore_visit_answer_json(visit, 200, fore_chart_describe(chart));
    fore_chart_unref(chart);
}

static void take_changes(struct fore_visit *visit)
{
    if (fore_changes_accept(visit->node->cluster, fore_buffer_view(&visit->body)))
        fore_visit_answer_json(visit, 200, json_object());
    else
        refuse(visit, 400, "that is no notice of changes");
}

static const struct route routes[] = {
    {"POST", FORE_CHANGES_ROUTE, "PeerChanges", take_changes},
    {"GET", "chart", "PeerChart", show_chart},
    {"POST", "hint", "PeerHint", fore_admin_tell_hint_progress},
    {"POST", FORE_PINS_ROUTE, "PeerPins", fore_peer_answer_pins},
    {"POST", FORE_EVICTIONS_ROUTE, "PeerEvict", fore_peer_answer_eviction},
    {"GET", "figures", "PeerFigures", fore_peer_answer_figures},
    {"GET", "handover", "PeerHandover", fore_peer_answer_handover},
    {"POST", "handover", "PeerHandover", fore_peer_answer_handover},
    {"POST", "uploads", "PeerUploads", fore_peer_answer_uploads},
    {"POST", FORE_SITES_ROUTE, "PeerSites", fore_peer_answer_site_request},
};

static bool matches(const struct route *route, const struct fore_http_request *request)
{
    const char *path = request->path + strlen(FORE_PEER_PATH);
    size_t length = strlen(route->path);

    return fore_http_method_is(request, route->method) && strncmp(path, route->path, length) == 0 &&
           (path[length] == 0 || route->path[length - 1] == '/');
}

void fore_peer_answer(struct fore_visit *visit)
{
    visit->tally.operation = "Peer";

    if (visit->key == NULL || !visit->key->is_peer) {
        refuse(visit, 403, "this path is only for the members of a cluster");
        return;
    }

    for (const struct route *route = routes; route < routes + FORE_COUNT_OF(routes); route++) {
        if (matches(route, &visit->request)) {
            visit->tally.operation = route->operation;
            route->answer(visit);
            return;
        }
    }
    refuse(visit, 404, "this member does not know that request");
}
