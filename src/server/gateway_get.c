/* GetObject and HeadObject. The first bytes are in hand before the answer begins, so a version that
 * is gone is found in time to serve the new one. Should it go later, the connection is cut. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cluster/hints.h"
#include "net/headers.h"
#include "net/reply.h"
#include "server/gateway.h"
#include "server/node_sites.h"
#include "server/placed.h"
#include "store/metadata.h"

#define TRIES_MAX 3
#define STATUS_NOT_MODIFIED 304

/* An answer of up to this size is sent from where it lies, while all such hold less than the next.
 */
#define LENT_BYTES_MAX (8 * FORE_MIB)
#define ALL_LENT_BYTES_MAX (512 * FORE_MIB)
#define LOANS_MAX (LENT_BYTES_MAX / FORE_BLOCK_BYTES + 1)

#define OVERRIDE_PREFIX "response-"

struct reading {
    struct fore_visit *visit;
    struct fore_edition *edition;
    struct fore_stand_in *stand_in; /* a copy at a site, or NULL */
    struct fore_validators validators;
    enum fore_condition_outcome outcome;
    struct fore_span span;
    bool is_partial;
    uint64_t checksum;     /* of the span, for a placed read */
    uint64_t expected_end; /* of what a stream has announced */

    uint64_t lent_bytes;
    size_t loan_count;
    struct fore_loan loans[LOANS_MAX];
};

struct fore_validators fore_validators_of(const struct fore_edition *edition)
{
    const struct fore_object_info *info = fore_edition_info(edition);
    const char *former = fore_edition_former_version(edition);
    struct fore_validators validators = {fore_etag_of(info->version),
                                         .modified_ns = info->modified_ns};

    if (former[0] != 0)
        validators.former_etag = fore_etag_of(former);
    return validators;
}

static void let_go(struct reading *reading)
{
    while (reading->loan_count > 0)
        fore_loan_end(&reading->loans[--reading->loan_count]);

    reading->visit->node->lent_bytes -= reading->lent_bytes;
    reading->lent_bytes = 0;

    fore_stand_in_close(reading->stand_in);
    reading->stand_in = NULL;

    fore_edition_close(reading->edition);
    reading->edition = NULL;
}

static void release(struct fore_visit *visit)
{
    visit->node->reads--;
    let_go(visit->state);
    free(visit->state);
}

static const char *wanted_version(const struct fore_http_request *request)
{
    const char *version = fore_http_header(request, FORE_VERSION_HEADER);

    return version != NULL && strcmp(version, "any") != 0 ? version : NULL;
}

static bool asks_afresh(const struct fore_visit *visit)
{
    const char *control = fore_http_header(&visit->request, "cache-control");

    return visit->key != NULL && ((control != NULL && strstr(control, "no-cache") != NULL) ||
                                  (fore_http_header(&visit->request, FORE_VERSION_HEADER) != NULL &&
                                   wanted_version(&visit->request) == NULL));
}

static enum fore_status look(struct reading *reading, bool afresh, struct fore_error *error)
{
    const struct fore_visit *visit = reading->visit;
    const char *version = wanted_version(&visit->request);
    enum fore_status status = fore_edition_open(
        visit->node->space, visit->location,
        FORE_LOOKUP_METADATA | (afresh ? FORE_LOOKUP_AFRESH : 0), &reading->edition, error);

    if (status != FORE_OK)
        return status;

    reading->validators = fore_validators_of(reading->edition);
    reading->outcome = fore_conditions_judge(&visit->request, "", &reading->validators);

    if (version != NULL && strcmp(version, fore_edition_info(reading->edition)->version) != 0 &&
        strcmp(version, fore_edition_former_version(reading->edition)) != 0)
        reading->outcome = FORE_CONDITIONS_FAIL;
    return FORE_OK;
}

static bool choose_span(struct reading *reading, struct fore_refusal *refusal)
{
    const struct fore_http_request *request = &reading->visit->request;
    const char *part = fore_http_parameter(request, "partNumber");
    uint64_t size_bytes = fore_edition_info(reading->edition)->size_bytes;
    bool applies = fore_range_applies(fore_http_header(request, "if-range"), &reading->validators);
    enum fore_range_outcome outcome = fore_range_parse(
        applies ? fore_http_header(request, "range") : NULL, size_bytes, &reading->span);

    reading->is_partial = outcome == FORE_RANGE_PARTIAL || (part != NULL && size_bytes > 0);

    if (part != NULL && strcmp(part, "1") != 0)
        return fore_refuse(refusal, InvalidPartNumber, "here each object has one part");

    return outcome != FORE_RANGE_OUTSIDE ||
           fore_refuse(refusal, InvalidRange, "the object has only %" PRIu64 " bytes", size_bytes);
}

static bool reserve(struct reading *reading)
{
    _Atomic uint64_t *all_bytes = &reading->visit->node->lent_bytes;

    if (reading->span.length > LENT_BYTES_MAX || *all_bytes > ALL_LENT_BYTES_MAX)
        return false;

    reading->lent_bytes = reading->span.length;
    *all_bytes += reading->lent_bytes;
    return true;
}

static void announce(struct reading *reading, uint64_t offset, uint64_t length)
{
    uint64_t end = reading->span.offset + reading->span.length;

    reading->expected_end = fore_min(offset + length, end);
    fore_edition_expect(reading->edition, offset, reading->expected_end - offset, end);
}

static enum fore_status fetch(struct reading *reading, struct fore_error *error)
{
    uint64_t offset = reading->span.offset;
    uint64_t end = offset + reading->span.length;
    enum fore_status status = FORE_OK;

    if (!fore_visit_is_placed(reading->visit))
        reading->stand_in =
            fore_node_find_stand_in(reading->visit->node, reading->visit->location,
                                    fore_edition_info(reading->edition)->size_bytes);
    if (reading->stand_in != NULL)
        return FORE_OK;

    if (!reserve(reading)) {
        announce(reading, offset, FORE_BLOCK_BYTES);
        return fore_edition_probe(reading->edition, offset, end - offset, error);
    }

    /* The blocks that follow a placed read are other nodes'. */
    bool is_planned = fore_visit_is_placed(reading->visit);

    if (!is_planned)
        announce(reading, offset, end - offset);
    else if (offset % FORE_BLOCK_BYTES + reading->span.length > FORE_BLOCK_BYTES &&
             fore_edition_object(reading->edition) != NULL)
        fore_object_wish(fore_edition_object(reading->edition), offset, end - offset,
                         fore_tick_after(0));

    while (status == FORE_OK && offset < end) {
        struct fore_loan *loan = &reading->loans[reading->loan_count];

        status = (is_planned ? fore_edition_lend_planned : fore_edition_lend)(
            reading->edition, offset, end - offset, loan, error);
        if (status == FORE_OK) {
            offset += loan->length;
            reading->loan_count++;
        }
    }
    return status;
}

static void note_read(const struct reading *reading)
{
    const struct fore_visit *visit = reading->visit;

    if (visit->key != NULL && visit->key->is_peer)
        return;

    if (visit->node->cluster != NULL)
        fore_hints_note_read(visit->node->cluster->hints, visit->location,
                             fore_edition_info(reading->edition)->size_bytes, reading->span.offset,
                             reading->span.length, fore_visit_is_placed(visit));

    fore_node_note_read(visit->node, visit->config, visit->location);
}

/* What is remembered of an object may be why a request fails, so then the origin is asked. */
static bool prepare(struct reading *reading, struct fore_refusal *refusal)
{
    const struct fore_visit *visit = reading->visit;
    bool afresh = asks_afresh(visit);

    for (size_t tries = 1;; tries++, afresh = true) {
        let_go(reading);

        if (!fore_gateway_accept(visit, look(reading, afresh, &refusal->error), refusal))
            return false;

        if (!fore_http_method_is(&visit->request, "HEAD"))
            fore_keeper_note_read(visit->node->keeper, visit->location);
        if (reading->outcome == FORE_CONDITIONS_NOT_MODIFIED)
            return true;

        bool fits = reading->outcome == FORE_CONDITIONS_HOLD
                        ? choose_span(reading, refusal)
                        : fore_refuse(refusal, PreconditionFailed,
                                      "the object is not the one that the request names");

        if (!fits && !afresh)
            continue;
        if (!fits || reading->span.length == 0 || fore_http_method_is(&visit->request, "HEAD"))
            return fits;

        if (!fore_placed_admit(visit, reading->edition, reading->span, refusal))
            return false;

        note_read(reading);

        enum fore_status status = fetch(reading, &refusal->error);

        if (status == FORE_OK && fore_visit_is_placed(visit))
            status = fore_placed_sum(reading->edition, reading->span, reading->loans,
                                     reading->loan_count, &reading->checksum, &refusal->error);

        if ((status != FORE_CHANGED && status != FORE_NOT_FOUND) || tries == TRIES_MAX)
            return fore_gateway_accept(visit, status, refusal);
    }
}

static void set_metadata(struct fore_visit *visit, const char *metadata)
{
    const struct fore_http_request *request = &visit->request;
    struct fore_buffer lines = {0};
    struct fore_header header;
    char name[FORE_METADATA_MAX_BYTES];

    for (size_t i = 0; visit->key != NULL && i < request->parameter_count; i++) {
        const struct fore_pair *pair = &request->parameters[i];

        if (strncmp(pair->name, OVERRIDE_PREFIX, strlen(OVERRIDE_PREFIX)) == 0 &&
            strpbrk(pair->value, "\r\n") == NULL)
            fore_headers_insert(&lines, (struct fore_header){
                                            fore_view_of_text(pair->name + strlen(OVERRIDE_PREFIX)),
                                            fore_view_of_text(pair->value)});
    }

    fore_headers_merge(&lines, metadata);
    fore_headers_merge(&lines, "content-type:binary/octet-stream\n");

    for (struct fore_view rest = fore_buffer_view(&lines); fore_headers_take(&rest, &header);) {
        if (header.name.length < sizeof name) {
            *(char *)mempcpy(name, header.name.data, header.name.length) = 0;
            fore_visit_set_header(visit, name, "%.*s", FORE_VIEW_ARGUMENTS(header.value));
        }
    }
    fore_buffer_fini(&lines);
}

static void set_headers(const struct reading *reading)
{
    struct fore_visit *visit = reading->visit;
    const struct fore_object_info *info = fore_edition_info(reading->edition);
    const char *version = wanted_version(&visit->request);

    fore_visit_set_header(visit, "ETag", "%s", reading->validators.etag.text);
    fore_visit_set_header(visit, "Last-Modified", "%s",
                          fore_date_for_header(info->modified_ns).text);
    fore_visit_set_header(visit, "Accept-Ranges", "bytes");
    set_metadata(visit, fore_edition_metadata(reading->edition));

    /* A browser would otherwise let an uploaded page act as the dashboard. */
    fore_visit_set_header(visit, "Content-Security-Policy", "sandbox");
    fore_visit_set_header(visit, "X-Content-Type-Options", "nosniff");

    if (fore_http_header(&visit->request, FORE_VERSION_HEADER) != NULL) {
        version = version != NULL ? version : info->version;
        fore_visit_set_header(visit, FORE_VERSION_HEADER, "%s", version);
        fore_placed_set_headers(visit, version, reading->span.offset, reading->checksum);
    }

    if (reading->is_partial)
        fore_visit_set_header(visit, "Content-Range", "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
                              reading->span.offset, reading->span.offset + reading->span.length - 1,
                              info->size_bytes);
}

static enum fore_status read_cached(struct reading *reading, struct fore_segment segment,
                                    struct fore_error *error)
{
    if (segment.offset + segment.length > reading->expected_end)
        announce(reading, fore_max(reading->expected_end, segment.offset), FORE_BLOCK_BYTES);

    return fore_edition_read(reading->edition, segment.offset, segment.length, segment.data, error);
}

/* Reading ahead would fetch what the copy has, so only a long gap in it does. */
static enum fore_status read_with_copy(struct reading *reading, struct fore_segment rest,
                                       struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    while (status == FORE_OK && rest.length > 0) {
        struct fore_segment next = rest;
        uint64_t end = reading->span.offset + reading->span.length;
        uint64_t gap_bytes = fore_stand_in_read(reading->stand_in, &next, end);

        if (gap_bytes > 2 * FORE_BLOCK_BYTES)
            status = read_cached(reading, next, error);
        else if (gap_bytes > 0)
            status =
                fore_edition_read(reading->edition, next.offset, next.length, next.data, error);

        rest = (struct fore_segment){next.offset + next.length, rest.length - next.length,
                                     (uint8_t *)next.data + next.length};
    }
    return status;
}

static ssize_t produce(void *context, uint64_t position, void *data, size_t length)
{
    struct reading *reading = context;
    uint64_t offset = reading->span.offset + position;
    struct fore_refusal refusal;

    length = fore_min(length, reading->span.length - position);

    enum fore_status status = (reading->stand_in != NULL ? read_with_copy : read_cached)(
        reading, (struct fore_segment){offset, length, data}, &refusal.error);

    if (fore_gateway_accept(reading->visit, status, &refusal))
        return (ssize_t)length;

    /* The client has been told of a success, but the metrics need not be. */
    reading->visit->tally.status = fore_code_status(refusal.code);
    reading->visit->tally.error_code = fore_code_name(refusal.code);
    return -1;
}

static void answer(struct reading *reading)
{
    struct iovec parts[LOANS_MAX * FORE_BLOCK_PAGES];
    unsigned status = reading->is_partial ? FORE_HTTP_PARTIAL : FORE_HTTP_OK;
    size_t count = 0;

    for (const struct fore_loan *loan = reading->loans; loan < reading->loans + reading->loan_count;
         loan++) {
        memcpy(parts + count, loan->parts, loan->part_count * sizeof *parts);
        count += loan->part_count;
    }

    set_headers(reading);

    if (reading->outcome == FORE_CONDITIONS_NOT_MODIFIED)
        fore_visit_answer(reading->visit, STATUS_NOT_MODIFIED, NULL, fore_view_of_text(""));
    else if (count > 0)
        fore_visit_answer_parts(reading->visit, status, parts, count);
    else
        fore_visit_answer_stream(reading->visit, status,
                                 &(struct fore_producer){produce, reading, reading->span.length});
}

/* Clients on the AWS Common Runtime always ask for a range, and know an empty object by this. */
static void refuse_range(const struct reading *reading, const struct fore_refusal *refusal)
{
    uint64_t size_bytes = fore_edition_info(reading->edition)->size_bytes;
    char element[sizeof "<ActualObjectSize>18446744073709551615</ActualObjectSize>"];

    snprintf(element, sizeof element, "<ActualObjectSize>%" PRIu64 "</ActualObjectSize>",
             size_bytes);
    fore_visit_set_header(reading->visit, "Content-Range", "bytes */%" PRIu64, size_bytes);
    fore_visit_refuse_with(reading->visit, refusal, element);
}

/* A folder stands for the empty object that would mark it on S3. */
static void describe_folder(struct fore_visit *visit)
{
    struct fore_browsing browsing = {visit->location.key, "", true, 1};
    struct fore_page page = {0};
    struct fore_refusal refusal;
    bool more;
    enum fore_status status = fore_namespace_list(visit->node->space, visit->location.mount,
                                                  &browsing, false, &page, &more, &refusal.error);

    if (status == FORE_OK && page.entries.length == 0)
        status = fore_fail(&refusal.error, FORE_NOT_FOUND, "no such folder");

    if (fore_gateway_accept(visit, status, &refusal)) {
        fore_visit_set_header(visit, "ETag", "%s", fore_etag_of("").text);
        fore_visit_set_header(visit, "Last-Modified", "%s", fore_date_for_header(0).text);
        fore_visit_answer(visit, FORE_HTTP_OK, "application/x-directory", fore_view_of_text(""));
    } else {
        fore_visit_refuse(visit, &refusal);
    }
    fore_page_fini(&page);
}

void fore_get_object(struct fore_visit *visit)
{
    struct fore_refusal refusal = {.code = FORE_CODE_SlowDown};

    if (fore_location_is_folder(visit->location)) {
        describe_folder(visit);
        return;
    }

    struct reading *reading = malloc(sizeof *reading);

    if (reading == NULL) {
        fore_error_format(&refusal.error, "out of memory");
        fore_visit_refuse(visit, &refusal);
        return;
    }

    memset(reading, 0, offsetof(struct reading, loans));
    reading->visit = visit;
    reading->checksum = fore_hash("", 0);
    visit->node->reads++;
    visit->state = reading;
    visit->release = release;

    if (fore_placed_check_mount(visit, &refusal) && prepare(reading, &refusal))
        answer(reading);
    else if (refusal.code == FORE_CODE_InvalidRange)
        refuse_range(reading, &refusal);
    else
        fore_visit_refuse(visit, &refusal);
}
