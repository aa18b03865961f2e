/* ListObjects and ListObjectsV2. A token is only the last name that was given, so it holds no state
 * and stays good across restarts. Stores fold names at slashes; any other delimiter is done here.
 */

#include <inttypes.h>

#include "format/percent.h"
#include "format/text.h"
#include "format/xml.h"
#include "server/gateway.h"

#define KEYS_MAX 1000

/* Another delimiter may fold many pages into one name. */
#define PAGES_MAX 20

struct listing {
    const struct fore_visit *visit;
    const char *prefix;
    const char *delimiter;
    uint64_t most;
    bool is_second_form;

    struct fore_buffer after;  /* the last name that was looked at */
    struct fore_buffer folded; /* the last common prefix that was given, here or before */
    uint64_t count;
    bool truncated;

    struct fore_buffer contents;
    struct fore_buffer prefixes;
};

static const char *parameter_of(const struct fore_visit *visit, const char *name)
{
    const char *value = fore_http_parameter(&visit->request, name);

    return value != NULL ? value : "";
}

static void replace_text(struct fore_buffer *buffer, const char *text, size_t length)
{
    fore_buffer_clear(buffer);
    fore_buffer_append(buffer, text, length);
}

/* The length of the common prefix that the name lies under, or 0. */
static size_t folded_length(const struct listing *listing, const char *name)
{
    size_t start = strlen(listing->prefix);
    const char *found = listing->delimiter[0] != 0 && strncmp(name, listing->prefix, start) == 0
                            ? strstr(name + start, listing->delimiter)
                            : NULL;

    return found != NULL ? (size_t)(found - name) + strlen(listing->delimiter) : 0;
}

static void add_object(struct listing *listing, const char *name,
                       const struct fore_object_info *info)
{
    struct fore_buffer *out = &listing->contents;
    bool wants_version = fore_http_header(&listing->visit->request, FORE_VERSION_HEADER) != NULL;
    const char *class_name = fore_storage_class_names[info->storage_class];

    fore_buffer_print(out, "<Contents>");
    fore_gateway_append_name(listing->visit, out, "Key", name);
    fore_xml_element(out, "LastModified", fore_date_for_xml(info->modified_ns).text);
    fore_xml_element(out, "ETag", wants_version ? info->version : fore_etag_of(info->version).text);
    fore_buffer_print(out, "<Size>%" PRIu64 "</Size><StorageClass>%s</StorageClass></Contents>",
                      info->size_bytes, class_name != NULL ? class_name : "STANDARD");
}

static void take(struct listing *listing, const char *name, const struct fore_object_info *info)
{
    struct fore_view folded = {(const uint8_t *)name, folded_length(listing, name)};
    bool is_repeat =
        folded.length > 0 && fore_view_equal(folded, fore_buffer_view(&listing->folded));

    /* A disk can hold names that no request could ask for. */
    bool is_key = fore_text_is_utf8(fore_view_of_text(name)) && strlen(name) <= FORE_KEY_BYTES_MAX;

    if (!is_repeat && is_key && listing->count == listing->most) {
        listing->truncated = true;
        return;
    }

    replace_text(&listing->after, name, strlen(name));
    if (is_repeat || !is_key)
        return;

    listing->count++;

    if (folded.length == 0) {
        add_object(listing, name, info);
        return;
    }

    replace_text(&listing->folded, name, folded.length);
    fore_buffer_print(&listing->prefixes, "<CommonPrefixes>");
    fore_gateway_append_name(listing->visit, &listing->prefixes, "Prefix",
                             fore_buffer_text(&listing->folded));
    fore_buffer_print(&listing->prefixes, "</CommonPrefixes>");
}

static enum fore_status gather(struct listing *listing, struct fore_error *error)
{
    bool shallow = strcmp(listing->delimiter, "/") == 0;
    bool folds_here = !shallow && listing->delimiter[0] != 0;
    struct fore_page page = {0};
    enum fore_status status = FORE_OK;
    bool more = listing->most > 0;

    for (size_t pages = 0; status == FORE_OK && more && !listing->truncated; pages++) {
        struct fore_browsing browsing = {listing->prefix, fore_buffer_text(&listing->after),
                                         shallow,
                                         folds_here ? KEYS_MAX : listing->most - listing->count};
        struct fore_object_info info;
        const char *name;

        listing->truncated = browsing.limit == 0 || pages == PAGES_MAX;
        if (listing->truncated)
            break;

        status = fore_namespace_list(listing->visit->node->space, listing->visit->location.mount,
                                     &browsing, false, &page, &more, error);

        for (size_t place = 0; status == FORE_OK && !listing->truncated &&
                               (name = fore_page_next(&page, &place, &info)) != NULL;)
            take(listing, name, &info);
    }

    fore_page_fini(&page);
    return listing->after.failed || listing->folded.failed ? fore_fail_memory(error) : status;
}

static bool read_request(struct listing *listing, struct fore_refusal *refusal)
{
    const struct fore_visit *visit = listing->visit;
    const char *form = fore_http_parameter(&visit->request, "list-type");
    const char *coding = fore_http_parameter(&visit->request, "encoding-type");
    const char *token = parameter_of(visit, "continuation-token");

    listing->is_second_form = form != NULL;

    if ((form != NULL && strcmp(form, "2") != 0) || (coding != NULL && strcmp(coding, "url") != 0))
        return fore_refuse(refusal, InvalidArgument,
                           "list-type can only be 2, and encoding-type url");

    if (token[0] != 0)
        fore_percent_decode(&listing->after, fore_view_of_text(token), false);
    else
        fore_buffer_print(&listing->after, "%s",
                          parameter_of(visit, form ? "start-after" : "marker"));

    const char *after = fore_buffer_text(&listing->after);

    replace_text(&listing->folded, after, folded_length(listing, after));
    return fore_gateway_read_count(visit, "max-keys", KEYS_MAX, &listing->most, refusal);
}

static void append_place(const struct listing *listing, struct fore_buffer *document)
{
    const struct fore_visit *visit = listing->visit;

    if (!listing->is_second_form) {
        fore_gateway_append_name(visit, document, "Marker", parameter_of(visit, "marker"));
        if (listing->truncated)
            fore_gateway_append_name(visit, document, "NextMarker",
                                     fore_buffer_text(&listing->after));
        return;
    }

    fore_buffer_print(document, "<KeyCount>%" PRIu64 "</KeyCount>", listing->count);

    if (parameter_of(visit, "start-after")[0] != 0)
        fore_gateway_append_name(visit, document, "StartAfter", parameter_of(visit, "start-after"));
    if (parameter_of(visit, "continuation-token")[0] != 0)
        fore_xml_element(document, "ContinuationToken", parameter_of(visit, "continuation-token"));

    if (listing->truncated) {
        fore_buffer_print(document, "<NextContinuationToken>");
        fore_percent_encode(document, fore_buffer_view(&listing->after), "");
        fore_buffer_print(document, "</NextContinuationToken>");
    }
}

static void answer(struct fore_visit *visit, const struct listing *listing)
{
    struct fore_buffer document = {0};

    fore_buffer_print(&document, "<ListBucketResult" FORE_XML_NAMESPACE "><Name>%s</Name>",
                      visit->location.mount->name);
    fore_gateway_append_name(visit, &document, "Prefix", listing->prefix);
    append_place(listing, &document);

    if (listing->delimiter[0] != 0)
        fore_gateway_append_name(visit, &document, "Delimiter", listing->delimiter);
    if (fore_http_parameter(&visit->request, "encoding-type") != NULL)
        fore_xml_element(&document, "EncodingType", "url");

    fore_buffer_print(&document,
                      "<MaxKeys>%" PRIu64
                      "</MaxKeys><IsTruncated>%s</IsTruncated>%s%s</ListBucketResult>",
                      listing->most, listing->truncated ? "true" : "false",
                      fore_buffer_text(&listing->contents), fore_buffer_text(&listing->prefixes));

    document.failed |= listing->contents.failed || listing->prefixes.failed;
    fore_gateway_answer(visit, &document);
}

void fore_list_objects(struct fore_visit *visit)
{
    struct listing listing = {visit, parameter_of(visit, "prefix"),
                              parameter_of(visit, "delimiter"), .most = KEYS_MAX};
    struct fore_refusal refusal;

    if (read_request(&listing, &refusal) &&
        fore_gateway_accept(visit, gather(&listing, &refusal.error), &refusal))
        answer(visit, &listing);
    else
        fore_visit_refuse(visit, &refusal);

    fore_buffer_fini(&listing.after);
    fore_buffer_fini(&listing.folded);
    fore_buffer_fini(&listing.contents);
    fore_buffer_fini(&listing.prefixes);
}
