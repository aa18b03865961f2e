/* Asks for one metric at a time, in pieces of time. A piece that is too much for the server, or for
 * us, is halved. */

#include "evidence/prometheus.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "evidence/metric_choice.h"
#include "evidence/metric_range.h"
#include "evidence/prometheus_query.h"
#include "format/percent.h"
#include "net/call.h"

/* Prometheus refuses over 11,000 points for a series. */
#define PIECE_POINTS_MAX 10000
#define PIECE_POINTS_MIN 16
#define READINGS_MAX 100000000
#define ANSWER_BYTES_MAX (256 * FORE_MIB)
#define PATIENCE_NS (150 * FORE_SECOND_NS)
#define MILLISECONDS 1000

struct fetch {
    const struct fore_prometheus *prometheus;
    struct fore_time_range range;
    struct fore_metrics *metrics;
    struct fore_range_answer answer;
    struct fore_buffer query;
    struct fore_call call;
};

static enum fore_status ask_observer(const struct fore_call *call, struct fore_error *error)
{
    (void)call;
    return fore_check_interrupt(error);
}

static void print_parameter(struct fore_buffer *url, const char *name, uint64_t milliseconds)
{
    fore_buffer_print(url, "&%s=%" PRIu64 ".%03" PRIu64, name, milliseconds / MILLISECONDS,
                      milliseconds % MILLISECONDS);
}

static enum fore_status send_query(struct fetch *fetch, struct fore_time_range piece,
                                   struct fore_error *error)
{
    static const atomic_bool never = false;
    const struct fore_endpoint *endpoint = &fetch->prometheus->endpoint;
    struct fore_buffer *url = &fetch->call.exchange.url;

    fore_call_fini(&fetch->call);
    fetch->call = (struct fore_call){.patience_ns = PATIENCE_NS,
                                     .limit_bytes = ANSWER_BYTES_MAX,
                                     .stop = &never,
                                     .check = ask_observer};

    fore_endpoint_address(endpoint, "/api/v1/query_range", &fetch->call.exchange);
    fore_buffer_print(url, "%squery=", endpoint->query.length > 0 ? "&" : "?");
    fore_percent_encode(url, fore_buffer_view(&fetch->query), "");
    print_parameter(url, "start", piece.start_ms);
    print_parameter(url, "end", piece.end_ms);
    print_parameter(url, "step", piece.step_ms);

    if (url->failed || fetch->query.failed || fetch->call.exchange.headers.failed)
        return fore_fail_memory(error);
    return fore_call_server(&fetch->call, fetch->prometheus->environment, error);
}

static enum fore_status read_answer(struct fetch *fetch, struct fore_error *error)
{
    const struct fore_exchange *exchange = &fetch->call.exchange;
    struct fore_byte_window window = fore_byte_window_of(fore_buffer_view(&fetch->call.answer));
    struct fore_error cause;
    enum fore_status status = fore_range_read(&window, &fetch->answer, fetch->metrics, &cause);

    if (!fore_reply_is_success(&exchange->reply)) {
        enum fore_status meaning =
            fore_endpoint_explain(&fetch->prometheus->endpoint, exchange, error);

        if (status == FORE_INVALID)
            fore_error_append(error, "; %s", cause.message);
        return meaning;
    }

    if (status == FORE_CORRUPT)
        return fore_fail(error, FORE_INVALID, "its answer is not that of Prometheus's API (%s)",
                         cause.message);
    if (status != FORE_OK)
        return fore_fail(error, status, "%s", cause.message);

    if (fetch->answer.reading_count > READINGS_MAX)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "it has over %d readings, which is the limit; choose fewer with --match, "
                         "--since or --interval",
                         READINGS_MAX);
    return FORE_OK;
}

static bool was_too_much(const struct fetch *fetch)
{
    const char *answer = fore_buffer_text(&fetch->call.answer);

    return fetch->call.answer.length > ANSWER_BYTES_MAX ||
           (!fore_reply_is_success(&fetch->call.exchange.reply) &&
            strstr(answer, "too many samples") != NULL);
}

static enum fore_status fetch_metric(struct fetch *fetch, const char *pattern,
                                     struct fore_error *error)
{
    uint64_t step_ms = fetch->range.step_ms;
    uint64_t next = fore_divide_up(fetch->range.start_ms, step_ms);
    uint64_t end = fetch->range.end_ms / step_ms + 1;
    uint64_t most = PIECE_POINTS_MAX;

    fetch->answer.metric = pattern;
    fore_buffer_clear(&fetch->query);
    fore_query_write(&fetch->query, pattern, fore_buffer_text(&fetch->prometheus->selectors));

    while (next < end) {
        uint64_t count = fore_min(most, end - next);
        enum fore_status status = send_query(
            fetch, (struct fore_time_range){next * step_ms, (next + count - 1) * step_ms, step_ms},
            error);

        if (status == FORE_OK)
            status = read_answer(fetch, error);

        if (status == FORE_OK)
            next += count;
        else if (count > PIECE_POINTS_MIN && was_too_much(fetch))
            most = count / 2;
        else
            return status;
    }
    return FORE_OK;
}

static enum fore_status fetch_all(struct fetch *fetch, struct fore_error *error)
{
    const struct fore_texts *asked = fetch->prometheus->asked;
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < asked->count; i++) {
        size_t before = fetch->answer.reading_count;
        struct fore_error note;

        status = fetch_metric(fetch, asked->items[i], error);
        fore_error_format(&note, "it has no readings of %s in that time", asked->items[i]);

        if (status == FORE_OK && fetch->answer.reading_count == before)
            status = fore_texts_add(fetch->answer.notes, note.message, error);
    }

    for (size_t i = 0; status == FORE_OK && fore_usual_metrics[i] != NULL; i++)
        status = fetch_metric(fetch, fore_usual_metrics[i], error);

    if (status == FORE_OK && fetch->answer.reading_count == 0)
        return fore_fail(error, FORE_UNAVAILABLE,
                         "in that time it has none of the usual metrics of DCGM, node_exporter or "
                         "Forefeed%s%s",
                         asked->count > 0 ? ", and none that --metric names"
                                          : "; name others with --metric",
                         fetch->prometheus->selectors.length > 0 ? "; check --match too" : "");
    return status;
}

enum fore_status fore_prometheus_fetch(const struct fore_prometheus *prometheus,
                                       struct fore_time_range range, struct fore_metrics *metrics,
                                       struct fore_texts *notes, struct fore_error *error)
{
    struct fetch fetch = {
        .prometheus = prometheus,
        .range = range,
        .metrics = metrics,
        .answer = {.machine = "unnamed", .notes = notes},
    };
    enum fore_status status = fetch_all(&fetch, error);

    fore_call_fini(&fetch.call);
    fore_buffer_fini(&fetch.query);
    return status;
}
