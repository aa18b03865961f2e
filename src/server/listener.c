/* Joins libmicrohttpd to the stages of a visit. A refusal that comes before the body is sent only
 * after it, where that is bearable: many clients read no answer until they have written all. */

#include "server/listener.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/reply.h"
#include "server/connections.h"
#include "server/listen_socket.h"
#include "server/stages.h"

#define CONNECTION_MEMORY_BYTES (64 * FORE_KIB)
#define STACK_BYTES (512 * FORE_KIB)
#define EXCESS_CONNECTIONS 256
#define DRAINED_BYTES_MAX (128 * FORE_MIB)
#define STOP_RECHECK_NS (10 * FORE_MILLISECOND_NS)

struct fore_listener {
    int socket; /* until the server has it, and otherwise -1 */
    struct fore_node *node;
    struct fore_node_config *config; /* that it was opened with */
    struct MHD_Daemon *daemon;
    struct fore_connections connections;
    struct fore_observer observer;
    uint16_t port;

    atomic_size_t visits;
    atomic_bool stopping;
    atomic_bool cutting;
};

/* A visit, and what only this file needs. */
struct carrier {
    struct fore_visit visit; /* first, so that a visit leads back here */
    struct fore_listener *listener;
    struct MHD_Connection *link;
    struct fore_connection *connection;
    const char *target;
    bool has_too_many_headers;
    bool has_begun;
};

static bool is_cutting(void *listener)
{
    return ((struct fore_listener *)listener)->cutting;
}

const struct fore_observer *fore_listener_observer(const struct fore_listener *listener)
{
    return &listener->observer;
}

static unsigned idle_seconds(const struct fore_listener *listener)
{
    return (unsigned)fore_divide_up(listener->config->idle_ns, FORE_SECOND_NS);
}

void fore_listener_note_work(struct fore_visit *visit, uint64_t began_ns)
{
    const struct carrier *carrier = (struct carrier *)visit;

    /* Only a time-out that is turned on counts from then. */
    if (fore_now_ns() - began_ns > FORE_SECOND_NS / 4) {
        MHD_set_connection_option(carrier->link, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
        MHD_set_connection_option(carrier->link, MHD_CONNECTION_OPTION_TIMEOUT,
                                  idle_seconds(carrier->listener));
    }
    fore_stage_count(visit);
}

static void on_connection(void *context, struct MHD_Connection *link, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct fore_connections *connections = &((struct fore_listener *)context)->connections;

    if (event == MHD_CONNECTION_NOTIFY_CLOSED)
        fore_connections_remove(connections, *state);
    else
        *state = fore_connections_add(
            connections,
            MHD_get_connection_info(link, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

/* The only place that has the target as it was sent. */
static void *on_target(void *context, const char *target, struct MHD_Connection *link)
{
    struct fore_connection *connection =
        MHD_get_connection_info(link, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct carrier *carrier = connection != NULL ? calloc(1, sizeof *carrier) : NULL;

    if (carrier != NULL) {
        carrier->listener = context;
        carrier->link = link;
        carrier->connection = connection;
        carrier->target =
            fore_region_text(&carrier->visit.request.memory, target != NULL ? target : "");
    }
    return carrier;
}

static enum MHD_Result on_header(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    struct carrier *carrier = context;

    (void)kind;
    carrier->has_too_many_headers =
        !fore_http_request_add_header(&carrier->visit.request, name, value != NULL ? value : "");
    return carrier->has_too_many_headers ? MHD_NO : MHD_YES;
}

static bool admit(struct carrier *carrier, struct fore_refusal *refusal)
{
    struct fore_http_request *request = &carrier->visit.request;

    MHD_get_connection_values(carrier->link, MHD_HEADER_KIND, on_header, carrier);

    if (fore_http_request_set_target(request, carrier->target, &refusal->error) != FORE_OK) {
        refusal->code = FORE_CODE_InvalidURI;
        return false;
    }

    if (carrier->connection->is_excess)
        return fore_refuse(refusal, SlowDown, "the node has too many connections");
    if (carrier->has_too_many_headers)
        return fore_refuse(refusal, RequestHeaderSectionTooLarge,
                           "the request has more than %d headers", FORE_HEADERS_MAX);

    /* A proxy in front of us might find another end of the body than we do. */
    const char *coding = fore_http_header(request, "transfer-encoding");

    return coding == NULL ||
           (strcmp(coding, "chunked") == 0 &&
            fore_http_header(request, "content-length") == NULL) ||
           fore_refuse(refusal, InvalidRequest,
                       "Transfer-Encoding must be chunked, and without a Content-Length");
}

static void begin(struct carrier *carrier, const char *method)
{
    struct fore_visit *visit = &carrier->visit;
    struct fore_refusal refusal;

    carrier->has_begun = true;
    carrier->listener->visits++;
    fore_observer_set(&carrier->listener->observer);

    visit->request.method = fore_region_text(&visit->request.memory, method);
    if (visit->request.method == NULL)
        visit->request.method = "";

    fore_stage_open(visit, carrier->listener->node);
    visit->closes = !admit(carrier, &refusal);

    if (visit->closes)
        fore_visit_refuse(visit, &refusal);
    else
        fore_stage_head(visit);
}

static bool is_worth_draining(const struct fore_http_request *request)
{
    const char *stated = fore_http_header(request, "content-length");
    uint64_t length = 0;

    return fore_http_header(request, "expect") == NULL &&
           (stated == NULL || (fore_decimal_parse(stated, &length) && length <= DRAINED_BYTES_MAX));
}

static enum MHD_Result send_answer(struct carrier *carrier)
{
    struct fore_visit *visit = &carrier->visit;

    if (visit->response == NULL)
        return MHD_NO;
    if (visit->closes || carrier->listener->stopping)
        MHD_add_response_header(visit->response, "Connection", "close");

    return MHD_queue_response(carrier->link, visit->tally.status, visit->response);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *link, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *length, void **state)
{
    struct carrier *carrier = *state;
    uint64_t began_ns = fore_now_ns();

    (void)context, (void)link, (void)path, (void)version;

    if (carrier == NULL || carrier->target == NULL)
        return MHD_NO;

    struct fore_visit *visit = &carrier->visit;
    bool answers_now = false;

    if (!carrier->has_begun) {
        begin(carrier, method);
        answers_now = fore_visit_is_answered(visit) && !is_worth_draining(&visit->request);

        if (visit->key != NULL)
            carrier->connection->cut_at_ns = 0;
    } else if (*length > 0) {
        fore_stage_body(visit, (struct fore_view){(const uint8_t *)data, *length});
        *length = 0;
    } else {
        carrier->connection->cut_at_ns = 0;
        fore_stage_end(visit);
        answers_now = true;
    }

    fore_listener_note_work(visit, began_ns);
    return answers_now ? send_answer(carrier) : MHD_YES;
}

static void on_end(void *context, struct MHD_Connection *link, void **state,
                   enum MHD_RequestTerminationCode reason)
{
    struct fore_listener *listener = context;
    struct carrier *carrier = *state;

    (void)link;
    if (carrier == NULL)
        return;

    if (carrier->visit.response != NULL)
        MHD_destroy_response(carrier->visit.response);

    if (carrier->has_begun) {
        fore_stage_close(&carrier->visit, reason == MHD_REQUEST_TERMINATED_COMPLETED_OK);
        listener->visits--;
    }

    fore_connection_expect(&listener->connections, carrier->connection);
    fore_http_request_fini(&carrier->visit.request);
    free(carrier);
    *state = NULL;
}

enum fore_status fore_listener_serve(struct fore_listener *listener, struct fore_error *error)
{
    const struct fore_node_config *config = listener->config;
    bool secure = config->certificate != NULL;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)config->connections_max + EXCESS_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds(listener), NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, listener},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_target, listener},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_end, listener},
        {secure ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, config->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, config->private_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (secure ? MHD_USE_TLS : 0);

    listener->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, NULL, MHD_OPTION_ARRAY,
                                        options, MHD_OPTION_END);
    listener->socket = -1;
    if (listener->daemon != NULL)
        return FORE_OK;

    return secure ? fore_fail(error, FORE_INVALID,
                              "tls: the certificate or the key cannot be read, or they are no pair")
                  : fore_fail(error, FORE_IO, "the HTTP server did not start");
}

enum fore_status fore_listener_open(struct fore_node *node, struct fore_node_config *config,
                                    struct fore_listener *_Atomic *listener,
                                    struct fore_error *error)
{
    struct fore_listener *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_connections_init(&opened->connections, config->connections_max,
                                                    config->idle_ns, error);

    if (status != FORE_OK) {
        free(opened);
        return status;
    }

    opened->node = node;
    opened->config = fore_node_config_ref(config);
    opened->observer = fore_log_observer;
    opened->observer.context = opened;
    opened->observer.interrupted = is_cutting;
    *listener = opened;

    return fore_listen_bind(&config->listen, &opened->socket, &opened->port, error);
}

void fore_listener_stop(struct fore_listener *listener, uint64_t deadline_ns)
{
    if (listener == NULL || listener->daemon == NULL)
        return;

    int descriptor = MHD_quiesce_daemon(listener->daemon);

    listener->stopping = true;
    shutdown(descriptor, SHUT_RDWR);

    while (listener->visits > 0 && fore_now_ns() < deadline_ns)
        fore_sleep(STOP_RECHECK_NS);

    listener->cutting = true;
    MHD_stop_daemon(listener->daemon);
    listener->daemon = NULL;
    close(descriptor);
}

void fore_listener_close(struct fore_listener *listener)
{
    if (listener == NULL)
        return;

    if (listener->socket >= 0)
        close(listener->socket);

    fore_connections_fini(&listener->connections);
    fore_node_config_unref(listener->config);
    free(listener);
}

uint16_t fore_listener_port(const struct fore_listener *listener)
{
    return listener->port;
}

size_t fore_listener_connections(const struct fore_listener *listener)
{
    return listener->connections.count;
}
