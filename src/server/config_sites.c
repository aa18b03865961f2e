/* The sites of a node's config. Their readers come through the node, so each has a mount, unless it
 * is reached with a profile of its own. */

#include "server/config_sites.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "net/environment.h"
#include "server/runs.h"
#include "store/store.h"
#include "store/url.h"

#define NAME_BYTES_MAX 63
#define FRESH_FOR_NS FORE_SECOND_NS

#define POLL_MIN_NS (10 * FORE_MILLISECOND_NS)
#define POLL_MAX_NS (3600 * FORE_SECOND_NS)

static bool texts_differ(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a != b : strcmp(a, b) != 0;
}

static bool overlap(const char *a, const char *b)
{
    return fore_folder_holds(a, b) || fore_folder_holds(b, a);
}

const struct fore_site_settings *fore_config_site(const struct fore_node_config *config,
                                                  const char *name)
{
    for (size_t i = 0; i < config->site_count; i++) {
        if (name == NULL || strcmp(config->sites[i].name, name) == 0)
            return &config->sites[i];
    }
    return NULL;
}

json_t *fore_config_name_sites(const struct fore_node_config *config)
{
    json_t *names = config->site_count > 0 ? json_array() : NULL;

    for (size_t i = 0; i < config->site_count; i++)
        json_array_append_new(names, json_string(config->sites[i].name));
    return names;
}

enum fore_status fore_config_check_site(const struct fore_node_config *config, const char *name,
                                        struct fore_error *error)
{
    if (config->site_count == 0)
        return fore_fail(error, FORE_INVALID,
                         "there is no site to copy to; add sites: [{name: here, url: URL}]");
    if (fore_config_site(config, name) != NULL)
        return FORE_OK;

    fore_error_format(error, "there is no site %s",
                      fore_config_is_word(name) ? name : "of that name");

    for (size_t i = 0; i < config->site_count; i++)
        fore_error_append(error, "%s%s", i == 0 ? "; the node has " : ", ", config->sites[i].name);
    return FORE_INVALID;
}

enum fore_status fore_config_check_apart(const struct fore_node_config *config, const char *run,
                                         struct fore_error *error)
{
    for (const struct fore_site_settings *site = config->sites;
         site < config->sites + config->site_count; site++) {
        if (fore_folder_holds(site->url, run))
            return fore_fail(error, FORE_INVALID,
                             "it lies within the site %s, which holds only copies", site->name);
        if (fore_folder_holds(run, site->url))
            return fore_fail(error, FORE_INVALID, "the site %s lies within it", site->name);
    }
    return FORE_OK;
}

static enum fore_status check_neighbours(const struct fore_node_config *config,
                                         const struct fore_site_settings *site,
                                         struct fore_error *error)
{
    if (fore_config_site(config, site->name) != NULL)
        return fore_fail(error, FORE_EXISTS, "there are two sites named %s", site->name);
    if (config->site_count == FORE_SITES_MAX)
        return fore_fail(error, FORE_INVALID, "there are more than %d sites", FORE_SITES_MAX);

    for (const struct fore_site_settings *other = config->sites;
         other < config->sites + config->site_count; other++) {
        if (!texts_differ(other->profile, site->profile) && overlap(other->url, site->url))
            return fore_fail(error, FORE_INVALID,
                             "the sites %s and %s overlap; give each a folder of its own",
                             other->name, site->name);
    }
    return FORE_OK;
}

static enum fore_status check_site(const struct fore_node_config *config,
                                   const struct fore_site_settings *site, struct fore_error *error)
{
    if (!fore_config_is_word(site->name) || strlen(site->name) > NAME_BYTES_MAX)
        return fore_fail(error, FORE_INVALID, "a site's name has 1 to %d letters, digits and ._-",
                         NAME_BYTES_MAX);
    if (fore_store_check_writable(site->url, error) != FORE_OK)
        return fore_fail(error, FORE_INVALID,
                         "a site keeps its copies in a folder, a bucket or HDFS, not over http(s); "
                         "for a site that is another node, put the site in that node's config");

    /* A copy would be made of what is read there, and old ones are deleted there. */
    for (size_t i = 0; site->profile == NULL && i < config->mount_count - config->site_mount_count;
         i++) {
        const struct fore_mount *mount = &config->mounts[i];

        if (fore_folder_holds(site->url, mount->url) && strcmp(site->url, mount->url) != 0)
            return fore_fail(error, FORE_INVALID,
                             "the mount %s lies within the site %s, which holds only copies",
                             mount->name, site->name);
    }
    return check_neighbours(config, site, error);
}

static bool is_mount_of(const struct fore_site_settings *site, const struct fore_mount *mount)
{
    return site->profile == NULL && strcmp(site->url, mount->url) == 0;
}

bool fore_config_mount_is_site(const struct fore_node_config *config,
                               const struct fore_mount *mount)
{
    for (size_t i = 0; i < config->site_count; i++) {
        if (is_mount_of(&config->sites[i], mount))
            return true;
    }
    return false;
}

static bool needs_mount(const struct fore_node_config *config,
                        const struct fore_site_settings *site)
{
    for (size_t i = 0; i < config->mount_count; i++) {
        if (is_mount_of(site, &config->mounts[i]))
            return false;
    }
    return site->profile == NULL;
}

/* Also within another mount, since clients tell copies from runs by their mount. */
static enum fore_status add_mount(struct fore_node_config *config,
                                  const struct fore_site_settings *site, struct fore_error *error)
{
    if (!needs_mount(config, site))
        return FORE_OK;

    char *name = fore_mount_name_of(site->name);
    struct fore_mount *mount = NULL;
    enum fore_status status =
        name != NULL ? fore_node_config_add_mount(config, name, site->url, &mount, error)
                     : fore_fail_memory(error);

    if (status == FORE_EXISTS)
        fore_error_format(error, "the site %s becomes the mount %s, and a mount has that name",
                          site->name, name);
    free(name);

    if (status == FORE_OK) {
        mount->writes = FORE_WRITES_NONE;
        mount->fresh_for_ns = FRESH_FOR_NS;
        config->site_mount_count++;
    }
    return status;
}

enum fore_status fore_config_add_site(struct fore_node_config *config,
                                      const struct fore_site_settings *site,
                                      struct fore_error *error)
{
    enum fore_status status = check_site(config, site, error);

    if (status != FORE_OK)
        return status;

    struct fore_site_settings *added = &config->sites[config->site_count];

    *added = *site;
    added->name = strdup(site->name);
    added->url = strdup(site->url);
    added->profile = site->profile != NULL ? strdup(site->profile) : NULL;
    config->site_count++;

    if (added->name == NULL || added->url == NULL || texts_differ(added->profile, site->profile))
        return fore_fail_memory(error);
    return add_mount(config, added, error);
}

/* To the engine a 0 is the default, which nobody who writes it means. */
static uint64_t read_limit(struct fore_config_reader *reader, const struct fore_yaml *entry,
                           const char *name,
                           enum fore_status (*parse)(const char *, uint64_t *, struct fore_error *))
{
    uint64_t limit = fore_config_number(reader, entry, name, parse, 0);

    if (limit == 0 && fore_yaml_member(entry, name) != NULL)
        fore_config_refuse(reader, fore_config_line(entry, name),
                           "%s must be above 0; for the default, leave it out", name);
    return limit;
}

static void read_limits(struct fore_config_reader *reader, const struct fore_yaml *entry,
                        struct fore_site_settings *site)
{
    site->size_bytes = read_limit(reader, entry, "size", fore_size_parse);
    site->bytes_per_second = read_limit(reader, entry, "bandwidth", fore_rate_parse);

    site->connections = read_limit(reader, entry, "connections", fore_count_parse);
    if (site->connections > FORE_SITE_CONNECTIONS_MAX)
        fore_config_refuse(reader, fore_config_line(entry, "connections"),
                           "connections must be from 1 to %d", FORE_SITE_CONNECTIONS_MAX);

    site->poll_ns = read_limit(reader, entry, "poll", fore_duration_parse);
    if (site->poll_ns != 0 && (site->poll_ns < POLL_MIN_NS || site->poll_ns > POLL_MAX_NS))
        fore_config_refuse(reader, fore_config_line(entry, "poll"), "poll must be from 10ms to 1h");
}

static void check_profile(struct fore_config_reader *reader, const struct fore_yaml *entry,
                          const struct fore_site_settings *site, size_t room_bytes)
{
    size_t line = fore_config_line(entry, "profile");

    if (site->profile[0] == 0 || strlen(site->profile) >= room_bytes)
        fore_config_refuse(reader, line, "a profile's name has 1 to %zu bytes", room_bytes - 1);
    if (strncmp(site->url, "s3://", strlen("s3://")) != 0)
        fore_config_refuse(reader, line, "profile is an AWS profile, and goes with an s3:// url");
}

static void read_site(struct fore_config_reader *reader, const struct fore_yaml *entry,
                      struct fore_node_config *config)
{
    struct fore_site_settings site = {0};

    fore_config_expect(
        reader, entry, "a site",
        FORE_NAMES("name", "url", "size", "bandwidth", "connections", "poll", "profile"));

    site.name = (char *)fore_config_text(reader, entry, "name");
    site.url = (char *)fore_config_url(reader, entry, "url");
    site.profile = (char *)fore_config_text(reader, entry, "profile");

    if (site.name == NULL || site.url == NULL) {
        fore_config_refuse(reader, entry->line, "this site has no %s",
                           site.name == NULL ? "name" : "url");
        return;
    }

    read_limits(reader, entry, &site);
    if (site.profile != NULL)
        check_profile(reader, entry, &site, sizeof config->settings.aws_profile);

    if (reader->status == FORE_OK)
        fore_config_note(reader, entry->line, fore_config_add_site(config, &site, reader->error));
}

void fore_config_read_sites(struct fore_config_reader *reader, const struct fore_yaml *root,
                            struct fore_node_config *config)
{
    for (const struct fore_yaml_item *item = fore_config_list(reader, root, "sites"); item != NULL;
         item = item->next)
        read_site(reader, item->value, config);
}

static bool settings_differ(const struct fore_site_settings *a, const struct fore_site_settings *b)
{
    return texts_differ(a->name, b->name) || texts_differ(a->url, b->url) ||
           texts_differ(a->profile, b->profile) || a->size_bytes != b->size_bytes ||
           a->bytes_per_second != b->bytes_per_second || a->connections != b->connections ||
           a->poll_ns != b->poll_ns;
}

bool fore_config_sites_differ(const struct fore_node_config *a, const struct fore_node_config *b)
{
    bool differ = a->site_count != b->site_count;

    for (size_t i = 0; !differ && i < a->site_count; i++)
        differ = settings_differ(&a->sites[i], &b->sites[i]);
    return differ;
}

static void remove_sites(struct fore_node_config *config)
{
    for (; config->site_mount_count > 0; config->site_mount_count--) {
        struct fore_mount *mount = &config->mounts[--config->mount_count];

        free(mount->name);
        free(mount->url);
    }

    while (config->site_count > 0) {
        struct fore_site_settings *site = &config->sites[--config->site_count];

        free(site->name);
        free(site->url);
        free(site->profile);
    }
}

static void free_evaluation(struct fore_declaration *evaluation)
{
    free(evaluation->run);
    free(evaluation->site);
    fore_schedule_fini(&evaluation->schedule);
}

static void drop_strays(struct fore_node_config *config)
{
    struct fore_error ignored;
    size_t kept = 0;

    for (size_t i = 0; i < config->evaluation_count; i++) {
        struct fore_declaration *evaluation = &config->evaluations[i];

        if (fore_config_site(config, evaluation->site) != NULL &&
            fore_config_check_apart(config, evaluation->run, &ignored) == FORE_OK)
            config->evaluations[kept++] = *evaluation;
        else
            free_evaluation(evaluation);
    }
    config->evaluation_count = kept;
}

enum fore_status fore_config_copy_sites(struct fore_node_config *config,
                                        const struct fore_node_config *other,
                                        struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    remove_sites(config);

    for (size_t i = 0; status == FORE_OK && i < other->site_count; i++)
        status = fore_config_add_site(config, &other->sites[i], error);

    if (status == FORE_OK)
        drop_strays(config);
    return status;
}

void fore_config_free_sites(struct fore_node_config *config)
{
    for (size_t i = 0; i < config->evaluation_count; i++)
        free_evaluation(&config->evaluations[i]);

    free(config->evaluations);
    remove_sites(config);
}
