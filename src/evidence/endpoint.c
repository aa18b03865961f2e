/* A server of metrics. No message quotes what the user typed, which may hold a password. */

#include "evidence/endpoint.h"

#include "net/address.h"
#include "net/aws_keys.h"

void fore_endpoint_fini(struct fore_endpoint *endpoint)
{
    fore_buffer_fini(&endpoint->url);
    fore_buffer_fini(&endpoint->query);
    fore_buffer_fini(&endpoint->headers);
    fore_buffer_fini(&endpoint->name);
}

static void print_address(struct fore_buffer *text, const struct fore_address *address,
                          bool has_user)
{
    fore_buffer_append(text, address->scheme.data, address->scheme.length);
    fore_buffer_append(text, address->user.data, has_user ? address->user.length : 0);
    fore_buffer_append(text, address->host.data, address->host.length);
    fore_buffer_append(text, address->path.data, address->path.length);
}

static enum fore_status take_token(struct fore_endpoint *endpoint, struct fore_error *error)
{
    struct fore_buffer token = {0};
    enum fore_status status = FORE_OK;

    if (fore_variable_take(FORE_NAMES(endpoint->token_variable), &token) != NULL) {
        fore_buffer_print(&endpoint->headers, "Authorization: Bearer %s\n",
                          fore_buffer_text(&token));

        if (!fore_is_printable(fore_buffer_view(&token)))
            status = fore_fail(error, FORE_INVALID, "%s holds more than a token",
                               endpoint->token_variable);
    }

    fore_buffer_fini(&token);
    return status;
}

static enum fore_status take_url(struct fore_endpoint *endpoint, const char *url,
                                 const char *usual_path, struct fore_error *error)
{
    struct fore_address address;

    if (!fore_address_split(url, &address) || address.host.length == 0 ||
        !fore_is_printable(fore_view_of_text(url)))
        return fore_fail(error, FORE_INVALID, "it is not a URL such as http://host:9090");
    if (strchr((const char *)address.host.data, '@') != NULL)
        return fore_fail(
            error, FORE_INVALID,
            "it has an @ after the host; in a password, write / as %%2F, ? as %%3F and "
            "# as %%23");

    while (address.path.length > 0 && address.path.data[address.path.length - 1] == '/')
        address.path.length--;
    if (address.path.length == 0)
        address.path = fore_view_of_text(usual_path);

    print_address(&endpoint->url, &address, true);
    print_address(&endpoint->name, &address, false);
    fore_buffer_append(&endpoint->query, address.query.data, address.query.length);

    return address.user.length == 0 ? take_token(endpoint, error) : FORE_OK;
}

enum fore_status fore_endpoint_init(struct fore_endpoint *endpoint, const char *text,
                                    const char *usual_path, const char *token_variable,
                                    struct fore_error *error)
{
    struct fore_buffer url = {0};

    *endpoint = (struct fore_endpoint){.token_variable = token_variable};
    fore_buffer_print(&url, "%s%s", strstr(text, "://") == NULL ? "http://" : "", text);

    enum fore_status status = take_url(endpoint, fore_buffer_text(&url), usual_path, error);

    if (url.failed || endpoint->url.failed || endpoint->query.failed || endpoint->headers.failed ||
        endpoint->name.failed)
        status = fore_fail_memory(error);

    fore_buffer_fini(&url);
    return status;
}

void fore_endpoint_address(const struct fore_endpoint *endpoint, const char *path,
                           struct fore_exchange *exchange)
{
    exchange->method = "GET";

    fore_buffer_clear(&exchange->url);
    fore_buffer_print(&exchange->url, "%s%s%s", fore_buffer_text(&endpoint->url), path,
                      fore_buffer_text(&endpoint->query));

    fore_buffer_clear(&exchange->headers);
    fore_buffer_print(&exchange->headers, "%s", fore_buffer_text(&endpoint->headers));
}

enum fore_status fore_endpoint_explain(const struct fore_endpoint *endpoint,
                                       const struct fore_exchange *exchange,
                                       struct fore_error *error)
{
    unsigned code = exchange->reply.code;
    struct fore_address target;

    if (code < FORE_HTTP_BAD_REQUEST &&
        fore_address_split(fore_buffer_text(&exchange->location), &target))
        return fore_fail(error, FORE_INVALID, "it redirects to %.*s%.*s%.*s",
                         FORE_VIEW_ARGUMENTS(target.scheme), FORE_VIEW_ARGUMENTS(target.host),
                         FORE_VIEW_ARGUMENTS(target.path));

    enum fore_status status = fore_reply_fail(code, error);

    if (code == FORE_HTTP_UNAUTHORIZED || code == FORE_HTTP_FORBIDDEN)
        fore_error_append(error, "; it needs a valid token in %s, or USER:PASSWORD@ in the URL",
                          endpoint->token_variable);
    if (code == FORE_HTTP_NOT_FOUND)
        fore_error_append(error, "; check the URL's path");
    return status;
}
