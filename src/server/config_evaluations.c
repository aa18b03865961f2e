/* The evaluations of a node's config. Each is put into the form of a notice's schedule and parsed
 * as one, so that both follow the same rules. */

#include <stdlib.h>

#include "base/units.h"
#include "net/environment.h"
#include "server/config_sites.h"
#include "server/runs.h"

static json_t *count_of(struct fore_config_reader *reader, const char *name,
                        const struct fore_yaml *value)
{
    uint64_t count = 0;

    if (reader->status != FORE_OK)
        return NULL;

    if (value->kind != FORE_YAML_TEXT ||
        fore_count_parse(value->text, &count, reader->error) != FORE_OK || count > INT64_MAX)
        fore_config_refuse(reader, value->line, "%s takes whole numbers, such as 1000", name);
    return json_integer((json_int_t)count);
}

static json_t *pattern_of(struct fore_config_reader *reader, const char *name,
                          const struct fore_yaml *value)
{
    if (value->kind == FORE_YAML_TEXT)
        return fore_json_text(value->text);

    fore_config_refuse(reader, value->line, "%s takes names; one that starts with * goes in quotes",
                       name);
    return NULL;
}

/* A schedule that is being put together. */
struct draft {
    struct fore_config_reader *reader;
    const struct fore_yaml *entry;
    json_t *members;
};

static void set(const struct draft *draft, const char *name, json_t *value)
{
    if (json_object_set_new(draft->members, name, value) != 0 && draft->reader->status == FORE_OK)
        draft->reader->status = fore_fail_memory(draft->reader->error);
}

static void copy_count(const struct draft *draft, const char *name)
{
    const struct fore_yaml_item *item = fore_yaml_member(draft->entry, name);

    if (item != NULL)
        set(draft, name, count_of(draft->reader, name, item->value));
}

static void copy_duration(const struct draft *draft, const char *name)
{
    uint64_t duration_ns =
        fore_config_number(draft->reader, draft->entry, name, fore_duration_parse, 0);
    const char *text = fore_config_text(draft->reader, draft->entry, name);

    if (text != NULL)
        set(draft, name, json_string(duration_ns > 0 ? text : "0s"));
}

static void copy_list(const struct draft *draft, const char *name,
                      json_t *(*convert)(struct fore_config_reader *reader, const char *name,
                                         const struct fore_yaml *value))
{
    const struct fore_yaml_item *item = fore_config_list(draft->reader, draft->entry, name);

    if (item == NULL)
        return;

    json_t *list = json_array();
    bool is_whole = true;

    for (; is_whole && item != NULL; item = item->next)
        is_whole = json_array_append_new(list, convert(draft->reader, name, item->value)) == 0;

    set(draft, name, is_whole ? json_incref(list) : NULL);
    json_decref(list);
}

static void read_schedule(struct fore_config_reader *reader, const struct fore_yaml *entry,
                          struct fore_schedule *schedule)
{
    struct draft draft = {reader, entry, json_object()};

    copy_count(&draft, "every");
    copy_list(&draft, "steps", count_of);
    copy_list(&draft, "tensors", pattern_of);
    copy_count(&draft, "keep");
    copy_duration(&draft, "ttl");
    copy_duration(&draft, "hold");
    copy_count(&draft, "priority");
    set(&draft, "merge", json_boolean(fore_config_flag(reader, entry, "merge", false)));

    if (reader->status == FORE_OK)
        fore_config_note(reader, entry->line,
                         fore_schedule_parse(draft.members, schedule, reader->error));
    json_decref(draft.members);
}

static enum fore_status locate(const struct fore_node_config *config, const char *text, char **run,
                               struct fore_error *error)
{
    const struct fore_mount *mount;
    enum fore_status status = fore_run_resolve(config, NULL, text, &mount, run, error);

    if (status == FORE_DENIED)
        status = fore_fail(error, FORE_INVALID, "it lies under no mount; add one that holds it");
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "run");
}

static void check_once(struct fore_config_reader *reader, const struct fore_yaml *entry,
                       const struct fore_node_config *config, const struct fore_declaration *last)
{
    for (const struct fore_declaration *other = config->evaluations; other < last; other++) {
        if (strcmp(other->run, last->run) == 0 && strcmp(other->site, last->site) == 0)
            fore_config_refuse(reader, entry->line,
                               "this run has two evaluations at the site %s; one may have both "
                               "every and steps",
                               last->site);
    }
}

/* NULL once it has refused. */
static struct fore_declaration *add_evaluation(struct fore_config_reader *reader,
                                               const struct fore_yaml *entry,
                                               struct fore_node_config *config, const char *site)
{
    if (config->evaluation_count == FORE_SITE_RUNS_MAX) {
        fore_config_refuse(reader, entry->line, "there are more than %d evaluations",
                           FORE_SITE_RUNS_MAX);
        return NULL;
    }

    char *name = strdup(fore_config_site(config, site)->name);
    struct fore_declaration *all =
        name != NULL ? realloc(config->evaluations, (config->evaluation_count + 1) * sizeof *all)
                     : NULL;

    if (all == NULL) {
        free(name);
        reader->status = fore_fail_memory(reader->error);
        return NULL;
    }

    config->evaluations = all;
    all[config->evaluation_count] = (struct fore_declaration){.site = name};
    return &all[config->evaluation_count++];
}

static void read_evaluation(struct fore_config_reader *reader, const struct fore_yaml *entry,
                            struct fore_node_config *config)
{
    fore_config_expect(reader, entry, "an evaluation",
                       FORE_NAMES("run", "site", "every", "steps", "tensors", "keep", "ttl", "hold",
                                  "priority", "merge"));

    const char *run = fore_config_url(reader, entry, "run");
    const char *site = fore_config_text(reader, entry, "site");

    if (run == NULL)
        fore_config_refuse(reader, entry->line, "this evaluation has no run");
    if (reader->status == FORE_OK)
        fore_config_note(reader, fore_config_line(entry, "site"),
                         fore_config_check_site(config, site, reader->error));

    struct fore_declaration *evaluation =
        reader->status == FORE_OK ? add_evaluation(reader, entry, config, site) : NULL;

    if (evaluation == NULL)
        return;

    fore_config_note(reader, fore_config_line(entry, "run"),
                     locate(config, run, &evaluation->run, reader->error));
    if (reader->status != FORE_OK)
        return;

    check_once(reader, entry, config, evaluation);
    read_schedule(reader, entry, &evaluation->schedule);
}

void fore_config_read_evaluations(struct fore_config_reader *reader, const struct fore_yaml *root,
                                  struct fore_node_config *config)
{
    for (const struct fore_yaml_item *item = fore_config_list(reader, root, "evaluations");
         item != NULL; item = item->next)
        read_evaluation(reader, item->value, config);
}
