/* PutObject and CopyObject. Bytes go to a writer as they come, and it is committed only once the
 * whole body has passed its checks. */

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "format/percent.h"
#include "format/xml.h"
#include "net/headers.h"
#include "net/reply.h"
#include "server/gateway.h"
#include "server/payload.h"
#include "store/metadata.h"

#define USER_PREFIX "x-amz-meta-"
#define USER_METADATA_BYTES_MAX 2048
#define OUR_CODING "aws-chunked"

/* Up to this, an S3 origin gets one request too, and so gives the MD5 as its ETag. */
#define WHOLE_BYTES_MAX (64 * FORE_MIB)

/* The coding that the body came in is no part of the object. */
static void append_coding(struct fore_buffer *lines, const char *value)
{
    size_t kept = 0;

    for (const char *at = value; *(at += strspn(at, ", ")) != 0; at += strcspn(at, ", ")) {
        struct fore_view word = {(const uint8_t *)at, strcspn(at, ", ")};

        if (!fore_view_equal(word, fore_view_of_text(OUR_CODING)))
            fore_buffer_print(lines, "%s%.*s", kept++ == 0 ? "content-encoding:" : ",",
                              FORE_VIEW_ARGUMENTS(word));
    }
    fore_buffer_append(lines, "\n", kept > 0);
}

bool fore_gateway_read_metadata(const struct fore_http_request *request,
                                struct fore_buffer *metadata, struct fore_refusal *refusal)
{
    struct fore_buffer lines = {0};
    size_t user_bytes = 0;

    for (size_t i = 0; i < request->header_count; i++) {
        const struct fore_pair *header = &request->headers[i];

        if (strncmp(header->name, USER_PREFIX, strlen(USER_PREFIX)) == 0)
            user_bytes += strlen(header->name) - strlen(USER_PREFIX) + strlen(header->value);

        if (strcmp(header->name, "content-encoding") == 0)
            append_coding(&lines, header->value);
        else
            fore_buffer_print(&lines, "%s:%s\n", header->name, header->value);
    }

    fore_metadata_of_text(fore_buffer_view(&lines), metadata);
    metadata->failed |= lines.failed;
    fore_buffer_fini(&lines);

    if (user_bytes > USER_METADATA_BYTES_MAX)
        return fore_refuse(refusal, MetadataTooLarge, "the user's metadata is above %d bytes",
                           USER_METADATA_BYTES_MAX);

    return fore_refusal_accept(
        refusal, metadata->failed
                     ? fore_fail_memory(&refusal->error)
                     : fore_metadata_check(fore_buffer_text(metadata), &refusal->error));
}

static bool is_exclusive(const struct fore_visit *visit)
{
    return fore_http_header(&visit->request, "if-none-match") != NULL;
}

bool fore_gateway_open_writer(const struct fore_visit *visit, struct fore_writer_spec spec,
                              struct fore_writer **writer, struct fore_refusal *refusal)
{
    spec.location = visit->location;
    spec.exclusive = is_exclusive(visit);

    enum fore_status status = fore_writer_open(visit->node->space, &spec, writer, &refusal->error);
    bool opened = fore_gateway_accept(visit, status, refusal);

    if (status == FORE_UNAVAILABLE)
        refusal->code = FORE_CODE_SlowDown;
    return opened;
}

static void release_writer(struct fore_visit *visit)
{
    fore_writer_close(visit->state);
}

static void open_object(struct fore_visit *visit)
{
    uint64_t stated_bytes = visit->payload->expected_bytes;
    uint64_t size_bytes = stated_bytes != FORE_PAYLOAD_UNKNOWN ? stated_bytes : 0;
    struct fore_buffer metadata = {0};
    struct fore_writer *writer = NULL;
    struct fore_refusal refusal;

    if (fore_location_is_folder(visit->location))
        return;

    if (!fore_gateway_read_metadata(&visit->request, &metadata, &refusal) ||
        !fore_gateway_open_writer(visit,
                                  (struct fore_writer_spec){
                                      .metadata = fore_buffer_text(&metadata),
                                      .expected_bytes = size_bytes,
                                      .part_bytes = size_bytes <= WHOLE_BYTES_MAX ? size_bytes : 0,
                                  },
                                  &writer, &refusal))
        fore_visit_refuse(visit, &refusal);

    visit->state = writer;
    visit->release = release_writer;
    fore_buffer_fini(&metadata);
}

static void write_object(struct fore_visit *visit, struct fore_view bytes)
{
    struct fore_refusal refusal;

    if (bytes.length == 0)
        return;

    enum fore_status status =
        visit->state != NULL
            ? fore_writer_write(visit->state, bytes.data, bytes.length, &refusal.error)
            : fore_fail(
                  &refusal.error, FORE_INVALID,
                  "on this store, a key that ends with a slash is a folder, and holds no bytes");

    if (!fore_gateway_accept(visit, status, &refusal))
        fore_visit_refuse(visit, &refusal);
}

const struct fore_sink fore_object_sink = {open_object, write_object};

void fore_gateway_echo_checksum(struct fore_visit *visit)
{
    const struct fore_payload *payload = visit->payload;
    char name[sizeof FORE_SUM_HEADER_PREFIX + FORE_SUM_TEXT_BYTES];

    if (payload->checksum.kind != NULL) {
        snprintf(name, sizeof name, FORE_SUM_HEADER_PREFIX "%s", payload->checksum.kind->name);
        fore_visit_set_header(visit, name, "%s", payload->stated_checksum);
    }
}

void fore_put_object(struct fore_visit *visit)
{
    struct fore_object_info info = {0};
    struct fore_refusal refusal;
    enum fore_status status =
        visit->state != NULL
            ? fore_writer_commit(visit->state, &info, &refusal.error)
            : fore_namespace_make_folder(visit->node->space, visit->location, &refusal.error);

    if (!fore_gateway_accept(visit, status, &refusal)) {
        fore_visit_refuse(visit, &refusal);
        return;
    }

    fore_visit_set_header(visit, "ETag", "%s", fore_etag_of(info.version).text);
    fore_gateway_echo_checksum(visit);
    fore_visit_answer(visit, FORE_HTTP_OK, NULL, fore_view_of_text(""));
}

/* The key is kept in the buffer. A plus is a space here, which is how s5cmd sends one. */
static bool find_source(const struct fore_visit *visit, struct fore_buffer *names,
                        struct fore_location *source, struct fore_refusal *refusal)
{
    const char *header = fore_http_header(&visit->request, "x-amz-copy-source");
    const char *query = strchrnul(header, '?');

    if (query[0] != 0 && strcmp(query, "?versionId=null") != 0)
        return fore_refuse(refusal, NotImplemented,
                           "this node copies only an object's latest version");

    fore_percent_decode(
        names, (struct fore_view){(const uint8_t *)header, (size_t)(query - header)}, true);

    const char *bucket = fore_buffer_text(names) + (fore_buffer_text(names)[0] == '/');
    char *slash = names->failed ? NULL : strchr(bucket, '/');

    if (slash == NULL)
        return fore_refuse(refusal, InvalidArgument, "x-amz-copy-source is not BUCKET/KEY");

    *slash = 0;
    source->key = slash + 1;
    return fore_gateway_find_mount(visit, bucket, false, &source->mount, refusal) &&
           fore_gateway_check_key(*source, refusal);
}

bool fore_gateway_open_source(const struct fore_visit *visit, struct fore_edition **source,
                              struct fore_refusal *refusal)
{
    struct fore_buffer names = {0};
    struct fore_location location;
    bool opened = find_source(visit, &names, &location, refusal) &&
                  fore_gateway_accept(visit,
                                      fore_edition_open(visit->node->space, location,
                                                        FORE_LOOKUP_AFRESH | FORE_LOOKUP_METADATA,
                                                        source, &refusal->error),
                                      refusal);

    if (opened)
        fore_keeper_note_read(visit->node->keeper, location);

    fore_buffer_fini(&names);
    if (!opened)
        return false;

    struct fore_validators validators = fore_validators_of(*source);

    return fore_conditions_judge(&visit->request, "x-amz-copy-source-", &validators) ==
               FORE_CONDITIONS_HOLD ||
           fore_refuse(refusal, PreconditionFailed,
                       "the source is not the one that the request names");
}

static bool choose_metadata(const struct fore_visit *visit, const struct fore_edition *source,
                            struct fore_buffer *metadata, struct fore_refusal *refusal)
{
    const char *directive = fore_http_header(&visit->request, "x-amz-metadata-directive");

    if (directive != NULL && strcmp(directive, "REPLACE") == 0)
        return fore_gateway_read_metadata(&visit->request, metadata, refusal);
    if (directive != NULL && strcmp(directive, "COPY") != 0)
        return fore_refuse(refusal, InvalidArgument, "x-amz-metadata-directive is COPY or REPLACE");

    fore_buffer_print(metadata, "%s", fore_edition_metadata(source));
    return !metadata->failed || fore_refuse(refusal, SlowDown, "out of memory");
}

static bool copy(const struct fore_visit *visit, struct fore_buffer *document,
                 struct fore_refusal *refusal)
{
    struct fore_edition *source = NULL;
    struct fore_buffer metadata = {0};
    struct fore_object_info info;
    bool copied = fore_gateway_open_source(visit, &source, refusal) &&
                  choose_metadata(visit, source, &metadata, refusal);

    if (copied) {
        struct fore_writer_spec spec = {visit->location, fore_buffer_text(&metadata),
                                        is_exclusive(visit),
                                        .expected_bytes = fore_edition_info(source)->size_bytes};

        copied = fore_gateway_accept(
            visit, fore_edition_copy(source, &spec, &info, &refusal->error), refusal);
    }

    if (copied)
        fore_gateway_append_copy_result(document, "CopyObjectResult",
                                        fore_etag_of(info.version).text);

    fore_edition_close(source);
    fore_buffer_fini(&metadata);
    return copied;
}

void fore_gateway_append_copy_result(struct fore_buffer *document, const char *element,
                                     const char *etag)
{
    fore_buffer_print(document, "<%s" FORE_XML_NAMESPACE ">", element);
    fore_xml_element(document, "LastModified", fore_date_for_xml(fore_wall_ns()).text);
    fore_xml_element(document, "ETag", etag);
    fore_buffer_print(document, "</%s>", element);
}

void fore_copy_object(struct fore_visit *visit)
{
    fore_gateway_answer_eventually(visit, copy);
}
