/* Names of objects. Only http(s) URLs hold escapes, and their query stays at the end of whatever
 * is made from them, since it may be the token that opens a whole folder. */

#include "store/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/numbers.h"
#include "format/percent.h"
#include "net/address.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define BUCKET_LENGTH_MAX 255

#define NAMENODES_MAX 5
#define NAMENODE_PORT 9870
#define SECURE_NAMENODE_PORT 9871

/* What a typed URL may hold as it is. Braces stay for those who expand them. */
#define URL_PUNCTUATION "%/?:@!$&'()*+,;=[]{}"

/* A URL in normal form is a root that has no parent, then a path, then a query. */
struct pieces {
    size_t root_length;
    size_t path_end;
    const char *query;
    bool escaped;
};

/* The length of a scheme, with its "://", whose URLs hold names just as they are stored; or 0. */
static size_t literal_scheme_length(const char *url)
{
    static const char *const schemes[] = {"s3://", "webhdfs://", "swebhdfs://"};

    for (size_t i = 0; i < FORE_COUNT_OF(schemes); i++) {
        if (strncasecmp(url, schemes[i], strlen(schemes[i])) == 0)
            return strlen(schemes[i]);
    }
    return 0;
}

static struct pieces pieces_of(const char *url)
{
    struct fore_address address;
    size_t length = strlen(url);

    if (fore_address_split(url, &address)) {
        size_t root_length = address.scheme.length + address.user.length + address.host.length;
        size_t path_end = root_length + address.path.length;

        return (struct pieces){root_length, path_end, url + path_end, true};
    }

    size_t scheme_length = literal_scheme_length(url);

    if (scheme_length > 0)
        return (struct pieces){scheme_length + strcspn(url + scheme_length, "/"), length, "",
                               false};

    return (struct pieces){0, strcmp(url, "/") == 0 ? 0 : length, "", false};
}

static char *take_text(struct fore_buffer *buffer)
{
    char *text = buffer->failed ? NULL : strdup(fore_buffer_text(buffer));

    fore_buffer_fini(buffer);
    return text;
}

static struct fore_view without_last_slashes(struct fore_view text)
{
    while (text.length > 0 && text.data[text.length - 1] == '/')
        text.length--;
    return text;
}

static void drop_last_step(struct fore_buffer *path)
{
    const uint8_t *slash = path->length > 0 ? memrchr(path->data, '/', path->length) : NULL;

    if (slash != NULL) {
        path->length = (size_t)(slash - path->data);
        path->data[path->length] = 0;
    }
}

static void append_steps(struct fore_buffer *path, const char *steps)
{
    while (*steps != 0) {
        struct fore_view step = {(const uint8_t *)steps, strcspn(steps, "/")};

        if (fore_view_equal(step, fore_view_of_text("..")))
            drop_last_step(path);
        else if (step.length > 0 && !fore_view_equal(step, fore_view_of_text(".")))
            fore_buffer_print(path, "/%.*s", FORE_VIEW_ARGUMENTS(step));

        steps += step.length + (steps[step.length] == '/');
    }
}

static enum fore_status normalize_path(const char *text, struct fore_buffer *url,
                                       struct fore_error *error)
{
    char folder[PATH_MAX];

    if (text[0] == '~' && (text[1] == '/' || text[1] == 0)) {
        const char *home = getenv("HOME");

        if (home == NULL || home[0] != '/')
            return fore_fail(error, FORE_INVALID, "%s starts with ~, but HOME is not set", text);

        append_steps(url, home);
        text++;
    } else if (text[0] != '/') {
        if (getcwd(folder, sizeof folder) == NULL)
            return fore_fail_errno(error, "finding the current folder");

        append_steps(url, folder);
    }

    append_steps(url, text);
    if (url->length == 0)
        fore_buffer_print(url, "/");
    return FORE_OK;
}

static enum fore_status normalize_file(const char *rest, struct fore_buffer *url,
                                       struct fore_error *error)
{
    struct fore_buffer path = {0};

    if (strncasecmp(rest, "localhost/", strlen("localhost/")) == 0)
        rest += strlen("localhost");
    if (rest[0] != '/')
        return fore_fail(error, FORE_INVALID,
                         "file://%s is not an absolute path; write it as file:///folder/name",
                         rest);

    fore_percent_decode(&path, fore_view_of_text(rest), false);

    enum fore_status status = normalize_path(fore_buffer_text(&path), url, error);

    url->failed |= path.failed;
    fore_buffer_fini(&path);
    return status;
}

static enum fore_status normalize_s3(const char *rest, struct fore_buffer *url,
                                     struct fore_error *error)
{
    size_t bucket_length = strcspn(rest, "/");

    if (bucket_length == 0)
        return fore_fail(error, FORE_INVALID, "s3://%s names no bucket", rest);

    /* The text is not repeated, since people do try s3://key:secret@bucket. */
    if (strspn(rest, LETTERS_AND_DIGITS ".-_") != bucket_length ||
        bucket_length > BUCKET_LENGTH_MAX)
        return fore_fail(error, FORE_INVALID,
                         "a bucket's name has only letters, digits, dots, hyphens and underscores, "
                         "%d at most; a server's address belongs in AWS_ENDPOINT_URL",
                         BUCKET_LENGTH_MAX);

    struct fore_view name = without_last_slashes(fore_view_of_text(rest));

    fore_buffer_print(url, "s3://%.*s", FORE_VIEW_ARGUMENTS(name));
    return FORE_OK;
}

static bool append_namenode(struct fore_view host, bool secure, struct fore_buffer *url)
{
    struct fore_view name = fore_host_name(host);
    const char *text = (const char *)name.data;
    bool bracketed = name.length > 2 && text[0] == '[' && text[name.length - 1] == ']';
    size_t good = bracketed ? strspn(text + 1, "0123456789abcdefABCDEF:.") + 2
                            : strspn(text, LETTERS_AND_DIGITS ".-_");

    fore_buffer_append(url, host.data, host.length);
    if (name.length == host.length)
        fore_buffer_print(url, ":%d", secure ? SECURE_NAMENODE_PORT : NAMENODE_PORT);

    return name.length > 0 && good == name.length && host.data[host.length - 1] != ':';
}

/* The text is not repeated, since it may hold a password or a token. */
static enum fore_status normalize_hdfs(const char *text, struct fore_buffer *url,
                                       struct fore_error *error)
{
    const char *rest = text + literal_scheme_length(text);
    bool secure = text[0] == 's' || text[0] == 'S';
    struct fore_buffer path = {0};

    fore_buffer_print(url, "%s://", secure ? "swebhdfs" : "webhdfs");

    for (size_t count = 1;; count++) {
        struct fore_view host = {(const uint8_t *)rest, strcspn(rest, ",/")};

        if (!append_namenode(host, secure, url) || count > NAMENODES_MAX)
            return fore_fail(error, FORE_INVALID,
                             "write the URL as webhdfs://HOST:PORT/path, with up to %d NameNodes "
                             "between commas; the user's name belongs in HADOOP_USER_NAME",
                             NAMENODES_MAX);

        rest += host.length;
        if (*rest != ',')
            break;
        fore_buffer_append(url, rest++, 1);
    }

    append_steps(&path, rest);
    fore_buffer_print(url, "%s", fore_buffer_text(&path));
    url->failed |= path.failed;
    fore_buffer_fini(&path);
    return FORE_OK;
}

static enum fore_status normalize_web(const struct fore_address *address, struct fore_buffer *url,
                                      struct fore_error *error)
{
    if (address->host.length == 0)
        return fore_fail(error, FORE_INVALID, "the %.*s URL names no host",
                         FORE_VIEW_ARGUMENTS(address->scheme));

    fore_buffer_print(url, "%s://", fore_address_is_secure(address) ? "https" : "http");
    fore_buffer_append(url, address->user.data, address->user.length + address->host.length);
    fore_percent_encode(url, without_last_slashes(address->path), URL_PUNCTUATION);
    fore_percent_encode(url, address->query, URL_PUNCTUATION);
    return FORE_OK;
}

static bool has_lost_a_slash(const char *text)
{
    static const char *const starts[] = {"s3:/", "http:/", "https:/", "webhdfs:/", "swebhdfs:/"};

    for (size_t i = 0; i < FORE_COUNT_OF(starts); i++) {
        if (strncasecmp(text, starts[i], strlen(starts[i])) == 0)
            return text[strlen(starts[i])] != '/';
    }
    return false;
}

static enum fore_status normalize(const char *text, struct fore_buffer *url,
                                  struct fore_error *error)
{
    size_t scheme_length = strspn(text, LETTERS_AND_DIGITS "+-.");
    struct fore_address address;

    if (text[0] == 0)
        return fore_fail(error, FORE_INVALID, "the URL is empty");
    if (has_lost_a_slash(text))
        return fore_fail(error, FORE_INVALID,
                         "a URL needs two slashes after %.*s: (Python's Path drops one)",
                         (int)scheme_length, text);
    if (scheme_length == 0 || strncmp(text + scheme_length, "://", strlen("://")) != 0)
        return normalize_path(text, url, error);

    if (strncasecmp(text, "file://", strlen("file://")) == 0)
        return normalize_file(text + strlen("file://"), url, error);
    if (strncasecmp(text, "s3://", strlen("s3://")) == 0)
        return normalize_s3(text + strlen("s3://"), url, error);
    if (literal_scheme_length(text) > 0)
        return normalize_hdfs(text, url, error);
    if (fore_address_split(text, &address))
        return normalize_web(&address, url, error);

    if (strncasecmp(text, "hdfs://", strlen("hdfs://")) == 0)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "HDFS is reached through WebHDFS: write webhdfs://, with the NameNode's "
                         "HTTP port (usually 9870, or 50070 in Hadoop 2)");

    return fore_fail(error, FORE_UNSUPPORTED,
                     "%.*s:// is not a known kind of URL; use a path, file://, s3://, "
                     "http(s):// or (s)webhdfs://",
                     (int)scheme_length, text);
}

enum fore_status fore_url_normalize(const char *text, char **url, struct fore_error *error)
{
    struct fore_buffer normal = {0};
    enum fore_status status = normalize(text, &normal, error);

    if (status != FORE_OK) {
        fore_buffer_fini(&normal);
        *url = NULL;
        return status;
    }

    *url = take_text(&normal);
    return *url != NULL ? FORE_OK : fore_fail_memory(error);
}

char *fore_url_join(const char *folder, const char *name)
{
    struct pieces pieces = pieces_of(folder);
    struct fore_buffer url = {0};

    if (!pieces.escaped)
        return fore_string_format("%.*s/%s", (int)pieces.path_end, folder, name);

    fore_buffer_print(&url, "%.*s/", (int)pieces.path_end, folder);
    fore_percent_encode(&url, fore_view_of_text(name), "/");
    fore_buffer_print(&url, "%s", pieces.query);
    return take_text(&url);
}

char *fore_url_parent(const char *url)
{
    struct pieces pieces = pieces_of(url);
    const char *path = url + pieces.root_length;
    const char *slash = memrchr(path, '/', pieces.path_end - pieces.root_length);
    int length = (int)((slash != NULL ? slash : path) - url);

    return length == 0 ? strdup("/") : fore_string_format("%.*s%s", length, url, pieces.query);
}

char *fore_url_relative(const char *folder, const char *url)
{
    struct pieces outer = pieces_of(folder);
    struct pieces inner = pieces_of(url);
    size_t start = outer.path_end + 1;
    struct fore_buffer name = {0};

    if (inner.path_end <= start || memcmp(folder, url, outer.path_end) != 0 ||
        url[outer.path_end] != '/' || strcmp(outer.query, inner.query) != 0)
        return NULL;
    if (!inner.escaped)
        return strdup(url + start);

    struct fore_view escaped = {(const uint8_t *)url + start, inner.path_end - start};

    fore_percent_decode(&name, escaped, false);
    return take_text(&name);
}

struct fore_url_text fore_url_show(const char *url)
{
    struct fore_url_text shown;
    struct fore_address address;

    if (fore_address_split(url, &address))
        snprintf(shown.text, sizeof shown.text, "%.*s%.*s%.*s", FORE_VIEW_ARGUMENTS(address.scheme),
                 FORE_VIEW_ARGUMENTS(address.host), FORE_VIEW_ARGUMENTS(address.path));
    else
        snprintf(shown.text, sizeof shown.text, "%s", url);

    return shown;
}

bool fore_url_has_secrets(const char *url)
{
    struct fore_address address;

    return fore_address_split(url, &address) && address.user.length + address.query.length > 0;
}

bool fore_folder_holds(const char *folder, const char *url)
{
    char *name = fore_url_relative(folder, url);
    bool holds = name != NULL || strcmp(folder, url) == 0;

    free(name);
    return holds;
}
