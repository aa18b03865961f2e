/* One page of metrics. Each answer is a copy, so a slow client holds no lock. */

#include "server/bulletin.h"

#include <microhttpd.h>
#include <pthread.h>
#include <stdlib.h>

#include "server/listen_socket.h"
#include "server/metrics.h"

#define CONNECTIONS_MAX 256
#define IDLE_SECONDS 10

struct fore_bulletin {
    struct MHD_Daemon *daemon;
    uint16_t port;

    struct {
        pthread_mutex_t lock;
        struct fore_buffer text;
    } shared;
};

static struct MHD_Response *copy_of(struct fore_view text)
{
    return MHD_create_response_from_buffer(text.length, (void *)text.data, MHD_RESPMEM_MUST_COPY);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_bytes, void **state)
{
    struct fore_bulletin *bulletin = context;
    bool is_read = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    bool is_page = strcmp(path, "/metrics") == 0 || strcmp(path, "/-/metrics") == 0;

    (void)version;
    (void)upload;
    (void)state;
    *upload_bytes = 0;

    pthread_mutex_lock(&bulletin->shared.lock);
    struct MHD_Response *response =
        copy_of(is_read && is_page ? fore_buffer_view(&bulletin->shared.text)
                                   : fore_view_of_text("Only GET /metrics is served here.\n"));
    pthread_mutex_unlock(&bulletin->shared.lock);

    if (response == NULL)
        return MHD_NO;

    MHD_add_response_header(response, "Content-Type", FORE_METRICS_TYPE);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");

    enum MHD_Result result = MHD_queue_response(
        connection, is_read && is_page ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);

    MHD_destroy_response(response);
    return result;
}

static enum fore_status serve(struct fore_bulletin *bulletin, int descriptor,
                              struct fore_error *error)
{
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, descriptor, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {MHD_OPTION_END, 0, NULL},
    };

    bulletin->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request,
                         bulletin, MHD_OPTION_ARRAY, options, MHD_OPTION_END);

    return bulletin->daemon != NULL ? FORE_OK
                                    : fore_fail(error, FORE_IO, "the HTTP server did not start");
}

enum fore_status fore_bulletin_open(const struct sockaddr_storage *address,
                                    struct fore_bulletin **bulletin, struct fore_error *error)
{
    struct fore_bulletin *opened = calloc(1, sizeof *opened);
    int descriptor;

    if (opened == NULL)
        return fore_fail_memory(error);

    pthread_mutex_init(&opened->shared.lock, NULL);

    enum fore_status status = fore_listen_bind(address, &descriptor, &opened->port, error);

    if (status == FORE_OK)
        status = serve(opened, descriptor, error);

    if (status == FORE_OK)
        *bulletin = opened;
    else
        fore_bulletin_close(opened);
    return status;
}

void fore_bulletin_close(struct fore_bulletin *bulletin)
{
    if (bulletin == NULL)
        return;

    if (bulletin->daemon != NULL)
        MHD_stop_daemon(bulletin->daemon);

    pthread_mutex_destroy(&bulletin->shared.lock);
    fore_buffer_fini(&bulletin->shared.text);
    free(bulletin);
}

uint16_t fore_bulletin_port(const struct fore_bulletin *bulletin)
{
    return bulletin->port;
}

void fore_bulletin_post(struct fore_bulletin *bulletin, struct fore_buffer *text)
{
    pthread_mutex_lock(&bulletin->shared.lock);
    fore_buffer_fini(&bulletin->shared.text);
    bulletin->shared.text = *text;
    pthread_mutex_unlock(&bulletin->shared.lock);

    *text = (struct fore_buffer){0};
}
