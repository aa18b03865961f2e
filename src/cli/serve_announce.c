/* What `forefeed serve` prints once it is ready. It names where the key is, and never the secret.
 */

#include "base/units.h"
#include "cli/serve.h"
#include "cli/terminal.h"
#include "format/text.h"
#include "server/config_sites.h"
#include "store/url.h"

static void print_json(const struct serve_setup *setup, const char *url)
{
    const struct fore_node_config *config = setup->config;
    const char *key_file = setup->own_key.path;
    json_t *names = json_array();

    for (size_t i = 0; i < config->mount_count; i++)
        json_array_append_new(names, json_string(config->mounts[i].name));

    json_t *report = url == NULL
                         ? json_pack("{s:b, s:o}", "ok", true, "mounts", names)
                         : json_pack("{s:s, s:o, s:o}", "url", url, "mounts", names, "key_file",
                                     fore_json_text(key_file[0] != 0 ? key_file : NULL));

    if (config->site_count > 0)
        json_object_set_new(report, "sites", fore_config_name_sites(config));

    json_dumpf(report, stdout, 0);
    json_decref(report);
    putchar('\n');
}

static void print_mounts(const struct fore_node_config *config)
{
    static const char *const writes[] = {"writes through", "writes back", "read-only"};

    for (size_t i = 0; i < config->mount_count; i++) {
        const struct fore_mount *mount = &config->mounts[i];

        printf("  s3://%s  is  ", mount->name);
        terminal_print_text(stdout, fore_url_show(mount->url).text);
        printf("  (%s%s)\n", writes[mount->writes], mount->anonymous ? "; anyone may read" : "");
    }
}

static void print_tiers(const struct fore_tiering_settings *tiering)
{
    if (tiering->folder_count > 0)
        puts("\nThe cache's tiers, from the hottest:");

    for (size_t i = 0; i < tiering->folder_count; i++) {
        const struct fore_folder_settings *folder = &tiering->folders[i];

        printf("  %s  in  ", folder->name);
        terminal_print_text(stdout, folder->dir);
        if (folder->size_bytes != FORE_SIZE_DEFAULT)
            printf("  (up to %s)", fore_size_format(folder->size_bytes).text);
        putchar('\n');
    }
}

static void print_site(const struct fore_node_config *config, const struct fore_site_settings *site)
{
    printf("\nThe site %s keeps copies of checkpoints in ", site->name);
    terminal_print_text(stdout, fore_url_show(site->url).text);

    if (site->size_bytes > 0)
        printf(", up to %s", fore_size_format(site->size_bytes).text);
    if (site->bytes_per_second > 0)
        printf(", at %s/s at most", fore_size_format(site->bytes_per_second).text);
    putchar('\n');

    for (size_t i = 0; i < config->evaluation_count; i++) {
        if (strcmp(config->evaluations[i].site, site->name) != 0)
            continue;

        fputs("  of ", stdout);
        terminal_print_text(stdout, fore_url_show(config->evaluations[i].run).text);
        putchar('\n');
    }
}

/* Some clients need a region, and in those that AWS has had longest boto3 presigns with version 2.
 */
static void print_recipes(const struct own_key *key, const char *url)
{
    struct fore_buffer file = {0};

    fore_text_append_quoted(&file, key->path);

    printf("\nFor the aws CLI, boto3 and other S3 clients, paste this into their shell:\n"
           "  export AWS_ENDPOINT_URL='%s' AWS_DEFAULT_REGION=local "
           "AWS_ACCESS_KEY_ID=%s AWS_SECRET_ACCESS_KEY=",
           url, key->id);

    if (key->path[0] != 0)
        printf("\"$(cut -d: -f2-%s)\"\n", fore_buffer_text(&file));
    else
        printf("\"${FOREFEED_KEY#*:}\"\n");

    printf("For Forefeed's loader, checkpointer and commands:\n  export FOREFEED_NODES='%s'", url);

    if (key->path[0] != 0)
        printf(" FOREFEED_KEY=\"$(cat%s)\"", fore_buffer_text(&file));
    putchar('\n');

    fore_buffer_fini(&file);
}

static void print_text(const struct serve_setup *setup, const char *url)
{
    const struct own_key *key = &setup->own_key;

    if (url == NULL)
        printf("ok: the node would serve\n");
    else
        printf("Serving S3 at %s, with a dashboard at %s/-/\n", url, url);
    print_mounts(setup->config);
    print_tiers(&setup->config->tiering);

    for (size_t i = 0; i < setup->config->site_count; i++)
        print_site(setup->config, &setup->config->sites[i]);

    if (url == NULL || key->id[0] == 0)
        return;

    printf("\nThe key is in %s, as ID:SECRET.\n", key->path[0] != 0 ? key->path : "FOREFEED_KEY");
    print_recipes(key, url);
}

void serve_announce(const struct serve_setup *setup, const char *url, bool json)
{
    if (json)
        print_json(setup, url);
    else
        print_text(setup, url);
    fflush(stdout);
}
