/* What the gateway's operations share, and the few that concern buckets. */

#include "server/gateway.h"

#include "base/clock.h"
#include "format/percent.h"
#include "format/xml.h"
#include "net/reply.h"

bool fore_gateway_accept(const struct fore_visit *visit, enum fore_status status,
                         struct fore_refusal *refusal)
{
    if (fore_refusal_accept(refusal, status))
        return true;

    if (status != FORE_NOT_FOUND && status != FORE_EXISTS && status != FORE_INVALID &&
        status != FORE_UNSUPPORTED)
        fore_log(FORE_LOG_WARNING, "origin_failed",
                 json_pack("{s:s, s:o, s:o}", "operation", visit->tally.operation, "path",
                           fore_json_text(visit->request.path), "message",
                           fore_json_text(refusal->error.message)));

    if (visit->key == NULL)
        fore_error_format(&refusal->error, "%s",
                          status == FORE_NOT_FOUND  ? "no such object"
                          : status == FORE_ARCHIVED ? "it is archived, and must be restored first"
                                                    : "the origin did not give it");
    return false;
}

void fore_gateway_answer(struct fore_visit *visit, struct fore_buffer *document)
{
    struct fore_buffer whole = {0};
    struct fore_refusal refusal;

    fore_buffer_print(&whole, FORE_XML_DECLARATION);
    fore_buffer_append(&whole, document->data, document->length);

    if ((!whole.failed && !document->failed) || fore_refuse(&refusal, SlowDown, "out of memory"))
        fore_visit_answer(visit, FORE_HTTP_OK, FORE_XML_TYPE, fore_buffer_view(&whole));
    else
        fore_visit_refuse(visit, &refusal);

    fore_buffer_fini(&whole);
    fore_buffer_fini(document);
}

bool fore_gateway_read_count(const struct fore_visit *visit, const char *name, uint64_t most,
                             uint64_t *value, struct fore_refusal *refusal)
{
    const char *text = fore_http_parameter(&visit->request, name);

    if (text != NULL && !fore_decimal_parse(text, value))
        return fore_refuse(refusal, InvalidArgument, "%s is not a whole number", name);

    *value = fore_min(*value, most);
    return true;
}

void fore_gateway_append_name(const struct fore_visit *visit, struct fore_buffer *document,
                              const char *element, const char *name)
{
    if (fore_http_parameter(&visit->request, "encoding-type") == NULL) {
        fore_xml_element(document, element, name);
        return;
    }

    fore_buffer_print(document, "<%s>", element);
    fore_percent_encode(document, fore_view_of_text(name), "/");
    fore_buffer_print(document, "</%s>", element);
}

void fore_list_buckets(struct fore_visit *visit)
{
    const struct fore_node_config *config = visit->config;
    const char *prefix = fore_http_parameter(&visit->request, "prefix");
    struct fore_buffer document = {0};

    fore_buffer_print(&document, "<ListAllMyBucketsResult" FORE_XML_NAMESPACE "><Owner>");
    fore_xml_element(&document, "ID", visit->key->id);
    fore_buffer_print(&document, "</Owner><Buckets>");

    for (const struct fore_mount *mount = config->mounts;
         mount < config->mounts + config->mount_count; mount++) {
        if (fore_key_may_read(visit->key, mount) &&
            (prefix == NULL || strncmp(mount->name, prefix, strlen(prefix)) == 0))
            fore_buffer_print(&document,
                              "<Bucket><Name>%s</Name><CreationDate>%s</CreationDate></Bucket>",
                              mount->name, fore_date_for_xml(visit->node->started_ns).text);
    }

    fore_buffer_print(&document, "</Buckets></ListAllMyBucketsResult>");
    fore_gateway_answer(visit, &document);
}

/* Many clients create their bucket before they write, to be sure that it is there. */
void fore_confirm_bucket(struct fore_visit *visit)
{
    fore_visit_set_header(visit, "x-amz-bucket-region", "us-east-1");
    fore_visit_answer(visit, FORE_HTTP_OK, NULL, fore_view_of_text(""));
}

void fore_get_bucket_location(struct fore_visit *visit)
{
    struct fore_buffer document = {0};

    fore_buffer_print(&document, "<LocationConstraint" FORE_XML_NAMESPACE "/>");
    fore_gateway_answer(visit, &document);
}

/* A node shows no versions, whatever its origin keeps. rclone asks before it purges. */
void fore_get_bucket_versioning(struct fore_visit *visit)
{
    struct fore_buffer document = {0};

    fore_buffer_print(&document, "<VersioningConfiguration" FORE_XML_NAMESPACE "/>");
    fore_gateway_answer(visit, &document);
}
