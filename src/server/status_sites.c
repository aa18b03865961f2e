/* Filters and sums the reports of sites. Those of other members are other people's bytes. */

#include "server/status_sites.h"

#include "server/config_sites.h"
#include "server/runs.h"

struct viewer {
    const struct fore_node_config *config;
    const struct fore_key *key;
};

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text != NULL ? text : "";
}

static bool may_see_run(const void *context, const char *run)
{
    const struct viewer *viewer = context;

    return !viewer->key->bound || fore_url_is_mounted(viewer->config, viewer->key, run);
}

static bool may_see_site(const struct viewer *viewer, const json_t *row)
{
    const struct fore_site_settings *site = fore_config_site(viewer->config, text_of(row, "name"));

    return !viewer->key->bound ||
           (site != NULL && site->profile == NULL && may_see_run(viewer, site->url));
}

json_t *fore_status_describe_sites(struct fore_sites *sites, const struct fore_node_config *config,
                                   const struct fore_key *key)
{
    struct viewer viewer = {config, key};
    json_t *report = sites != NULL ? fore_sites_report(sites, may_see_run, &viewer) : NULL;
    json_t *rows = json_object_get(report, "sites");

    for (size_t i = json_array_size(rows); i-- > 0;) {
        if (!may_see_site(&viewer, json_array_get(rows, i)))
            json_array_remove(rows, i);
    }
    return report;
}

static json_t *find_site(const json_t *rows, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (strcmp(text_of(json_array_get(rows, i), "name"), name) == 0)
            return json_array_get(rows, i);
    }
    return NULL;
}

static double number_of(const json_t *object, const char *name)
{
    double number = json_number_value(json_object_get(object, name));

    return number > 0 && number < (double)(INT64_MAX / 2) ? number : 0;
}

static void add_figures(json_t *sum, const json_t *site)
{
    static const char *const counts[] = {"used", "crossed", "copies", "failures"};

    for (size_t i = 0; i < FORE_COUNT_OF(counts); i++) {
        double count = number_of(sum, counts[i]) + number_of(site, counts[i]);

        json_object_set_new(sum, counts[i], json_integer((json_int_t)count));
    }

    json_object_set_new(sum, "saved",
                        json_real(number_of(sum, "saved") + number_of(site, "saved")));

    if (text_of(site, "error")[0] != 0)
        json_object_set(sum, "error", json_object_get(site, "error"));
}

static void add_sites(json_t *sums, const json_t *sites, const struct viewer *viewer)
{
    for (size_t i = 0; i < json_array_size(sites); i++) {
        json_t *site = json_array_get(sites, i);
        json_t *sum = find_site(sums, text_of(site, "name"));

        if (sum != NULL)
            add_figures(sum, site);
        else if (may_see_site(viewer, site))
            json_array_append_new(sums, json_copy(site));
    }
}

static size_t count_pending(const json_t *transfers)
{
    size_t count = json_array_size(transfers);

    while (count > 0 &&
           strcmp(text_of(json_array_get(transfers, count - 1), "state"), "whole") == 0)
        count--;
    return count;
}

/* Transfers that are not whole stay before the others. */
static void add_rows(json_t *all, const json_t *rows, const char *member,
                     const struct viewer *viewer)
{
    size_t pending = count_pending(all);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);

        if (!may_see_run(viewer, text_of(row, "run")))
            continue;

        bool is_whole = strcmp(text_of(row, "state"), "whole") == 0;
        json_t *copy = json_copy(row);

        json_object_set_new(copy, "node", fore_json_text(member));
        json_array_insert_new(all, is_whole ? json_array_size(all) : pending++, copy);
    }
}

void fore_status_add_sites(json_t **sum, const json_t *report, const char *member,
                           const struct fore_node_config *config, const struct fore_key *key)
{
    struct viewer viewer = {config, key};

    if (report == NULL)
        return;
    if (*sum == NULL)
        *sum = json_pack("{s:[], s:[], s:[]}", "sites", "runs", "transfers");

    add_sites(json_object_get(*sum, "sites"), json_object_get(report, "sites"), &viewer);
    add_rows(json_object_get(*sum, "runs"), json_object_get(report, "runs"), member, &viewer);
    add_rows(json_object_get(*sum, "transfers"), json_object_get(report, "transfers"), member,
             &viewer);
}
