/* What the `forefeed checkpoint` commands share. */

#include "cli/checkpoint.h"

#include "base/units.h"
#include "cli/own_key.h"
#include "cli/terminal.h"
#include "store/url.h"

enum fore_status run_open(const struct arguments *arguments, struct fore_series **series,
                          struct fore_error *error)
{
    struct fore_series_options options = {.url = arguments->operands.items[0],
                                          .grace_ns = FORE_SIZE_DEFAULT};

    return fore_series_open(&options, series, error);
}

enum fore_status run_open_for_site(const struct arguments *arguments, const char *nodes,
                                   struct fore_series **series, struct fore_error *error)
{
    struct fore_series_options options = {
        .url = arguments->operands.items[0], .nodes = nodes, .grace_ns = FORE_SIZE_DEFAULT};
    enum fore_status status = fore_series_open(&options, series, error);
    struct fore_error ignored;
    struct own_key key;

    if (status != FORE_OK)
        return status;

    char *text = (*series)->settings.node_key;
    size_t room = sizeof(*series)->settings.node_key;

    if (text[0] == 0 && own_key_find(false, &key, &ignored) == FORE_OK &&
        (size_t)snprintf(text, room, "%s:%s", key.id, key.secret) >= room)
        text[0] = 0;
    return FORE_OK;
}

json_t *run_json_of_url(const char *url)
{
    return url != NULL ? fore_json_text(url) : json_null();
}

enum fore_status run_read_step(const struct command *command, const struct arguments *arguments,
                               size_t option, uint64_t *step, struct fore_error *error)
{
    *step = FORE_STEP_NEWEST;
    return arguments_number(command, arguments, option, fore_count_parse, 0, step, error);
}

enum fore_status run_find(struct fore_series *series, uint64_t step,
                          struct fore_checkpoint **checkpoint, struct fore_error *error)
{
    return run_visit(series, &(struct fore_visit_spec){.site = "", .step = step}, checkpoint,
                     error);
}

enum fore_status run_visit(struct fore_series *series, const struct fore_visit_spec *spec,
                           struct fore_checkpoint **checkpoint, struct fore_error *error)
{
    uint64_t waited_ns = 0;
    enum fore_status status = fore_series_visit(series, spec, checkpoint, &waited_ns, error);

    if (status == FORE_OK && *checkpoint == NULL)
        return fore_fail(error, FORE_NOT_FOUND, "there is no checkpoint there");
    return status;
}

enum fore_status run_close(struct fore_series *series, enum fore_status status,
                           struct fore_error *error)
{
    if (series != NULL && status != FORE_OK)
        fore_error_prefix(error, "%s", fore_url_show(series->url).text);

    fore_series_close(series);
    return status;
}
