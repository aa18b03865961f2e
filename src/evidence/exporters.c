/* Scrapes exporters over one HTTP client, a bounded number at a time. An answer is parsed and freed
 * as soon as it is whole, and has the time at which it began to come. */

#include "evidence/exporters.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/units.h"
#include "evidence/endpoint.h"
#include "evidence/metric_scrape.h"
#include "net/address.h"

#define AT_ONCE_MAX 256
#define ANSWER_BYTES_MAX (32 * FORE_MIB)

struct exporter {
    struct fore_exchange exchange; /* first, so that an exchange leads back here */
    struct fore_endpoint endpoint;
    struct fore_buffer instance;
    struct fore_exporter_record record;

    bool is_under_way;
    uint64_t deadline_ns;
    uint64_t heard_at_ns;
    uint64_t answered_wall_ns;
    struct fore_buffer answer;
    enum fore_status ending;
    struct fore_error error;
};

struct fore_exporters {
    const struct fore_texts *asked;
    struct fore_counters uncounted;
    struct fore_poller poller;
    struct fore_http *http;

    size_t count;
    struct exporter items[];
};

static bool receive(struct fore_exchange *exchange, struct fore_view bytes)
{
    struct exporter *exporter = (struct exporter *)exchange;

    if (exporter->answer.length == 0)
        exporter->answered_wall_ns = fore_wall_ns();

    fore_buffer_append(&exporter->answer, bytes.data, bytes.length);
    return !exporter->answer.failed && exporter->answer.length <= ANSWER_BYTES_MAX;
}

static void end(struct fore_exchange *exchange, enum fore_status status)
{
    ((struct exporter *)exchange)->ending = status;
}

static struct fore_address address_of(const struct exporter *exporter)
{
    struct fore_address address = {0};

    fore_address_split(fore_buffer_text(&exporter->endpoint.name), &address);
    return address;
}

/* Behind one proxy, only the rest of the URL tells machines apart. A query may hold a secret, so
 * there the URL's place stands for it. */
static void name_instance(struct fore_exporters *exporters, size_t place)
{
    struct exporter *exporter = &exporters->items[place];
    struct fore_address address = address_of(exporter);
    bool shares_host = false;
    bool shares_path = false;

    for (size_t i = 0; i < exporters->count; i++) {
        struct fore_address other = address_of(&exporters->items[i]);

        if (i == place || !fore_view_equal(address.host, other.host))
            continue;

        if (!fore_view_equal(address.path, other.path))
            shares_host = true;
        else if (!fore_view_equal(fore_buffer_view(&exporter->endpoint.query),
                                  fore_buffer_view(&exporters->items[i].endpoint.query)))
            shares_path = true;
    }

    fore_buffer_append(&exporter->instance, address.host.data,
                       address.host.length + (shares_host ? address.path.length : 0));
    if (shares_path)
        fore_buffer_print(&exporter->instance, "#%zu", place + 1);
}

static enum fore_status add_exporters(struct fore_exporters *exporters,
                                      const struct fore_texts *urls, struct fore_error *error)
{
    for (size_t i = 0; i < urls->count; i++) {
        struct exporter *exporter = &exporters->items[exporters->count++];
        enum fore_status status = fore_endpoint_init(&exporter->endpoint, urls->items[i],
                                                     "/metrics", "FOREFEED_EXPORTER_TOKEN", error);

        if (status != FORE_OK)
            return fore_error_wrap(error, status, "exporter %zu", i + 1);

        exporter->record.name = fore_buffer_text(&exporter->endpoint.name);
        exporter->exchange = (struct fore_exchange){.receive = receive,
                                                    .end = end,
                                                    .error = &exporter->error,
                                                    .heard_at_ns = &exporter->heard_at_ns};
        fore_endpoint_address(&exporter->endpoint, "", &exporter->exchange);
        fore_buffer_print(&exporter->exchange.headers,
                          "Accept: text/plain;version=0.0.4,*/*;q=0.1\n");
    }

    for (size_t i = 0; i < urls->count; i++) {
        const struct exporter *exporter = &exporters->items[i];

        name_instance(exporters, i);
        if (exporter->instance.failed || exporter->exchange.url.failed ||
            exporter->exchange.headers.failed)
            return fore_fail_memory(error);
    }
    return FORE_OK;
}

enum fore_status fore_exporters_open(const struct fore_texts *urls, const struct fore_texts *asked,
                                     const struct fore_environment *environment,
                                     struct fore_exporters **exporters, struct fore_error *error)
{
    if (urls->count > FORE_EXPORTERS_MAX)
        return fore_fail(error, FORE_INVALID, "over %d exporters need a Prometheus server",
                         FORE_EXPORTERS_MAX);

    struct fore_exporters *opened = calloc(1, sizeof *opened + urls->count * sizeof *opened->items);

    if (opened == NULL)
        return fore_fail_memory(error);

    enum fore_status status = fore_poller_init(&opened->poller, error);

    if (status != FORE_OK) {
        free(opened);
        return status;
    }

    opened->asked = asked;
    *exporters = opened;

    status = add_exporters(opened, urls, error);
    return status == FORE_OK ? fore_http_open(&opened->poller, environment, &opened->uncounted,
                                              &opened->http, error)
                             : status;
}

void fore_exporters_close(struct fore_exporters *exporters)
{
    if (exporters == NULL)
        return;

    for (size_t i = 0; i < exporters->count; i++) {
        struct exporter *exporter = &exporters->items[i];

        if (exporter->exchange.transfer != NULL)
            fore_http_stop(exporters->http, &exporter->exchange);

        fore_exchange_fini(&exporter->exchange);
        fore_endpoint_fini(&exporter->endpoint);
        fore_buffer_fini(&exporter->instance);
        fore_buffer_fini(&exporter->answer);
    }

    fore_http_close(exporters->http);
    fore_poller_fini(&exporters->poller);
    free(exporters);
}

static enum fore_status read_answer(const struct fore_exporters *exporters,
                                    struct exporter *exporter, struct fore_metrics *metrics,
                                    struct fore_error *error)
{
    if (exporter->answer.failed)
        return fore_fail_memory(error);
    if (exporter->answer.length > ANSWER_BYTES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "the answer is above the limit of %s",
                         fore_size_format(ANSWER_BYTES_MAX).text);
    if (!fore_reply_is_success(&exporter->exchange.reply))
        return fore_endpoint_explain(&exporter->endpoint, &exporter->exchange, error);

    struct fore_texts notes = {0};
    struct fore_scrape scrape = {
        .text = fore_buffer_view(&exporter->answer),
        .instance = fore_buffer_text(&exporter->instance),
        .seconds = fore_seconds(exporter->answered_wall_ns),
        .is_fresh = true,
        .asked = exporters->asked,
    };
    enum fore_status status = fore_scrape_read(&scrape, metrics, &notes, error);

    if (notes.count > 0)
        fore_error_format(&exporter->record.trouble, "%s", notes.items[0]);

    fore_texts_fini(&notes);
    return status;
}

static enum fore_status finish(struct fore_exporters *exporters, struct exporter *exporter,
                               struct fore_metrics *metrics, struct fore_error *error)
{
    enum fore_status status = exporter->ending;

    if (exporter->exchange.transfer != NULL) {
        fore_http_stop(exporters->http, &exporter->exchange);
        status = fore_fail(&exporter->error, FORE_UNAVAILABLE, "no answer came in time");
    }

    if (status == FORE_OK)
        status = read_answer(exporters, exporter, metrics, &exporter->error);
    if (status != FORE_OK)
        exporter->record.trouble = exporter->error;

    exporter->is_under_way = false;
    exporter->record.status = status;
    exporter->record.scrape_count++;
    exporter->record.failure_count += status != FORE_OK;
    fore_buffer_fini(&exporter->answer);

    if (status == FORE_INTERRUPTED || status == FORE_NO_MEMORY)
        return fore_fail(error, status, "%s", exporter->error.message);
    return FORE_OK;
}

enum fore_status fore_exporters_scrape(struct fore_exporters *exporters, uint64_t patience_ns,
                                       struct fore_metrics *metrics, struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    struct fore_ready ready;

    for (size_t sent = 0, finished = 0; status == FORE_OK && finished < exporters->count;) {
        for (; sent < fore_min(exporters->count, finished + AT_ONCE_MAX); sent++) {
            struct exporter *exporter = &exporters->items[sent];

            exporter->is_under_way = true;
            exporter->deadline_ns = fore_now_ns() + patience_ns;
            exporter->ending = fore_http_send(exporters->http, &exporter->exchange);
        }

        uint64_t look_up_at_ns = fore_now_ns() + FORE_INTERRUPT_PERIOD_NS;

        fore_poller_wait(&exporters->poller,
                         fore_min(fore_http_deadline_ns(exporters->http), look_up_at_ns), &ready);

        uint64_t now_ns = fore_now_ns();

        fore_http_advance(exporters->http, &ready);
        status = fore_check_interrupt(error);

        for (size_t i = 0; status == FORE_OK && i < sent; i++) {
            struct exporter *exporter = &exporters->items[i];

            if (exporter->is_under_way &&
                (exporter->exchange.transfer == NULL || now_ns > exporter->deadline_ns)) {
                status = finish(exporters, exporter, metrics, error);
                finished++;
            }
        }
    }
    return status;
}

const struct fore_exporter_record *fore_exporters_record(const struct fore_exporters *exporters,
                                                         size_t place)
{
    return &exporters->items[place].record;
}
