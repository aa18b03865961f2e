/* Makes the config of `forefeed serve`, and sets it beside the machine. */

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/observer.h"
#include "base/units.h"
#include "cli/serve.h"
#include "net/aws.h"
#include "server/config_cluster.h"
#include "server/config_file.h"
#include "server/config_listen.h"
#include "server/config_sites.h"
#include "store/url.h"

static bool has(const struct arguments *arguments, enum serve_option option)
{
    return arguments_text(arguments, option) != NULL;
}

static enum fore_status check_usage(const struct arguments *arguments, struct fore_error *error)
{
    if (has(arguments, SERVE_CONFIG) == (arguments->operands.count > 0))
        return fore_fail(error, FORE_INVALID, "give either URLs to serve or --config FILE");
    if (has(arguments, SERVE_READ_ONLY) && has(arguments, SERVE_WRITE_BACK))
        return fore_fail(error, FORE_INVALID, "--read-only and --write-back exclude each other");
    if (has(arguments, SERVE_CONFIG) && has(arguments, SERVE_SITE))
        return fore_fail(error, FORE_INVALID,
                         "--site goes with URLs; with --config, the file lists the sites");

    for (enum serve_option option = SERVE_READ_ONLY; option <= SERVE_FRESH_FOR; option++) {
        if (has(arguments, SERVE_CONFIG) && has(arguments, option))
            return fore_fail(error, FORE_INVALID,
                             "--%s goes with URLs; with --config, the file says so for each mount",
                             serve_command.options[option].name);
    }
    return FORE_OK;
}

/* The length of NAME in NAME=URL, or 0. A folder such as year=2024 stays a folder. */
static size_t chosen_name_length(const char *operand)
{
    size_t length = strcspn(operand, "=/:");

    return operand[length] == '=' && access(operand, F_OK) != 0 ? length : 0;
}

static enum fore_status describe_mount(const struct arguments *arguments, struct fore_mount *mount,
                                       struct fore_error *error)
{
    if (has(arguments, SERVE_READ_ONLY))
        mount->writes = FORE_WRITES_NONE;
    if (has(arguments, SERVE_WRITE_BACK) && mount->writes != FORE_WRITES_NONE)
        mount->writes = FORE_WRITES_BACK;

    mount->anonymous = has(arguments, SERVE_ANONYMOUS);

    enum fore_status status = arguments_number(&serve_command, arguments, SERVE_FRESH_FOR,
                                               fore_duration_parse, 0, &mount->fresh_for_ns, error);

    mount->fresh_for_ns = fore_min(mount->fresh_for_ns, UINT64_MAX / 4);
    return status;
}

/* Splits [NAME=]URL into new strings, which the caller frees even after a failure. */
static enum fore_status split_place(const char *operand, char **name, char **url,
                                    struct fore_error *error)
{
    size_t length = chosen_name_length(operand);
    enum fore_status status = fore_url_normalize(operand + length + (length > 0), url, error);

    if (status != FORE_OK)
        return status;

    *name = length > 0 ? strndup(operand, length) : fore_mount_name_of(*url);
    return *name != NULL ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status add_mount(const struct arguments *arguments, const char *operand,
                                  struct fore_node_config *config, struct fore_error *error)
{
    struct fore_mount *mount = NULL;
    char *name = NULL;
    char *url = NULL;
    enum fore_status status = split_place(operand, &name, &url, error);

    if (status == FORE_OK)
        status = fore_node_config_add_mount(config, name, url, &mount, error);
    free(name);
    free(url);

    if (status == FORE_EXISTS)
        fore_error_append(error, "; choose names with NAME=URL");
    return status == FORE_OK ? describe_mount(arguments, mount, error) : status;
}

static enum fore_status add_site(const char *operand, struct fore_node_config *config,
                                 struct fore_error *error)
{
    struct fore_site_settings site = {0};
    enum fore_status status = split_place(operand, &site.name, &site.url, error);

    if (status == FORE_OK)
        status = fore_config_add_site(config, &site, error);
    free(site.name);
    free(site.url);

    if (status == FORE_EXISTS)
        fore_error_append(error, "; choose names with NAME=URL");
    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "--site");
}

static enum fore_status apply_cluster_options(const struct arguments *arguments,
                                              struct fore_node_config *config,
                                              struct fore_error *error)
{
    const char *name = arguments_text(arguments, SERVE_NODE_NAME);
    const char *place = arguments_text(arguments, SERVE_ADVERTISE);

    if ((name != NULL || place != NULL) && config->cluster.name == NULL)
        return fore_fail(error, FORE_INVALID, "--%s goes with a config that has a cluster",
                         name != NULL ? "node-name" : "advertise");
    if (name != NULL && fore_config_set_node_name(config, name, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "--node-name");
    if (place != NULL && fore_config_set_advertised(config, place, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "--advertise");
    return FORE_OK;
}

static enum fore_status apply_options(const struct arguments *arguments,
                                      struct fore_node_config *config, struct fore_error *error)
{
    const char *listen = arguments_text(arguments, SERVE_LISTEN);
    enum fore_status status = apply_cluster_options(arguments, config, error);

    if (listen != NULL && fore_listen_parse(listen, true, &config->listen, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "--listen");

    for (enum serve_option option = SERVE_CACHE_DIR; option <= SERVE_CACHE_SIZE; option++) {
        if (config->tiering.folder_count > 0 && has(arguments, option))
            return fore_fail(error, FORE_INVALID,
                             "--%s does not go with cache.tiers, where each tier has its own",
                             serve_command.options[option].name);
    }

    for (size_t i = 0; status == FORE_OK && i < arguments->operands.count; i++)
        status = add_mount(arguments, arguments->operands.items[i], config, error);

    for (size_t i = 0; status == FORE_OK && i < arguments->values[SERVE_SITE].count; i++)
        status = add_site(arguments->values[SERVE_SITE].items[i], config, error);

    if (status == FORE_OK)
        status = fore_settings_set_cache_dir(&config->settings,
                                             arguments_text(arguments, SERVE_CACHE_DIR), error);
    if (status == FORE_OK)
        status = arguments_number(&serve_command, arguments, SERVE_CACHE_SIZE, fore_size_parse, 0,
                                  &config->settings.cache_size_bytes, error);
    return status;
}

/* A check makes nothing. */
static enum fore_status add_own_key(struct serve_setup *setup, bool checking,
                                    struct fore_error *error)
{
    struct own_key *own = &setup->own_key;
    enum fore_status status = own_key_find(!checking, own, error);
    struct fore_key *key;

    if (status != FORE_OK)
        return status == FORE_NOT_FOUND && checking ? FORE_OK : status;

    status = fore_node_config_add_key(setup->config, own->id, own->secret, &key, error);
    if (status != FORE_OK)
        fore_error_prefix(error, "%s", own->path[0] != 0 ? own->path : "FOREFEED_KEY");
    return status;
}

enum fore_status serve_configure(const struct arguments *arguments, struct serve_setup *setup,
                                 bool *misused, struct fore_error *error)
{
    const char *path = arguments_text(arguments, SERVE_CONFIG);

    *setup = (struct serve_setup){0};
    *misused = check_usage(arguments, error) != FORE_OK;
    if (*misused)
        return FORE_INVALID;

    enum fore_status status = path != NULL ? fore_node_config_load(path, &setup->config, error)
                                           : fore_node_config_new(&setup->config, error);

    if (status != FORE_OK)
        return status;

    status = apply_options(arguments, setup->config, error);
    *misused = status != FORE_OK;

    if (status == FORE_OK && setup->config->key_count == 0)
        status = add_own_key(setup, has(arguments, SERVE_CHECK), error);

    if (status != FORE_OK) {
        fore_node_config_unref(setup->config);
        setup->config = NULL;
    }
    return status;
}

/* A folder that is not there yet is taken as it is written. */
static void warn_if_served(const struct fore_mount *mount, const char *path, const char *exposed)
{
    if (path == NULL || path[0] == 0)
        return;

    char *folder = realpath(mount->url, NULL);
    char *real = realpath(path, NULL);
    const char *found = real != NULL ? real : path;
    char *name = folder != NULL ? fore_url_relative(folder, found) : NULL;

    if (name != NULL || (folder != NULL && strcmp(folder, found) == 0))
        fore_warn("the mount %s holds %s, so whoever may read that mount can read %s", mount->name,
                  found, exposed);

    free(name);
    free(real);
    free(folder);
}

static void warn_of_exposure(const struct serve_setup *setup, const struct fore_mount *mount,
                             const char *config_path)
{
    const struct fore_node_config *config = setup->config;

    warn_if_served(mount, setup->own_key.id[0] != 0 ? setup->own_key.path : config_path,
                   "the keys");

    for (size_t i = 0; i < config->secret_files.count; i++)
        warn_if_served(mount, config->secret_files.items[i], "a secret");

    if (config->mount_count == 1)
        return;

    if (config->tiering.folder_count == 0)
        warn_if_served(mount, config->settings.cache_dir, "what is cached of the others");
    for (size_t i = 0; i < config->tiering.folder_count; i++)
        warn_if_served(mount, config->tiering.folders[i].dir, "what is cached of the others");

    warn_if_served(mount, config->settings.access_log, "what is asked of the others");
    warn_if_served(mount, config->settings.buffer_dir, "what is written to the others");
}

static bool is_of_site(const struct fore_node_config *config, const struct fore_mount *mount)
{
    return mount >= config->mounts + config->mount_count - config->site_mount_count;
}

static enum fore_status inspect_folder(const struct arguments *arguments,
                                       const struct serve_setup *setup,
                                       const struct fore_mount *mount, struct fore_error *error)
{
    const char *config_path = arguments_text(arguments, SERVE_CONFIG);
    struct stat about;

    if (stat(mount->url, &about) != 0) {
        if (errno == ENOENT && is_of_site(setup->config, mount))
            return FORE_OK;

        fore_error_format_errno(error, "the mount %s has no folder at %s", mount->name, mount->url);
        fore_warn("%s", error->message);
        return FORE_OK;
    }

    if (!S_ISDIR(about.st_mode))
        return fore_fail(error, FORE_INVALID, "%s is a file, and a mount is a folder%s", mount->url,
                         config_path == NULL ? "; a config is given with --config" : "");

    warn_of_exposure(setup, mount, config_path);
    return FORE_OK;
}

/* A shell that was set up as the node's client is an easy place to start it from again. */
static enum fore_status inspect_endpoint(const struct fore_node_config *config, const char *profile,
                                         struct fore_error *error)
{
    struct fore_aws aws;
    enum fore_status status = fore_aws_init(&aws, profile, true, error);

    if (status != FORE_OK)
        return status;

    if (fore_listen_receives(&config->listen, fore_buffer_text(&aws.endpoint)))
        status = fore_fail(error, FORE_INVALID,
                           "the AWS endpoint %s is this node's own address; give the node the "
                           "origin's AWS_ENDPOINT_URL and keys, and keep its own for its clients",
                           fore_url_show(fore_buffer_text(&aws.endpoint)).text);
    fore_aws_fini(&aws);
    return status;
}

static enum fore_status inspect_site(const struct arguments *arguments,
                                     const struct fore_node_config *config,
                                     const struct fore_site_settings *site,
                                     struct fore_error *error)
{
    enum fore_status status = FORE_OK;
    struct stat about;

    if (site->profile != NULL)
        status = inspect_endpoint(config, site->profile, error);
    else if (!fore_url_is_path(site->url))
        return FORE_OK;
    else if (stat(site->url, &about) == 0 && !S_ISDIR(about.st_mode))
        status = fore_fail(error, FORE_INVALID, "%s is a file, and not a folder", site->url);
    else if (!has(arguments, SERVE_CHECK) && fore_folder_make(site->url, 0777) != 0)
        status = fore_fail_errno(error, "making the folder %s", site->url);

    return status == FORE_OK ? FORE_OK : fore_error_wrap(error, status, "site %s", site->name);
}

/* Links can hide from the config's own check that two tiers are in one folder. */
static enum fore_status inspect_tiers(const struct fore_tiering_settings *tiering,
                                      struct fore_error *error)
{
    struct stat found[FORE_FOLDERS_MAX] = {0};

    for (size_t i = 0; i < tiering->folder_count; i++) {
        const struct fore_folder_settings *folder = &tiering->folders[i];

        if (stat(folder->dir, &found[i]) != 0)
            continue;
        if (!S_ISDIR(found[i].st_mode))
            return fore_fail(error, FORE_INVALID, "tier %s: %s is a file, and not a folder",
                             folder->name, folder->dir);

        for (size_t j = 0; j < i; j++) {
            if (found[j].st_dev == found[i].st_dev && found[j].st_ino == found[i].st_ino)
                return fore_fail(error, FORE_INVALID,
                                 "the dirs of the tiers %s and %s lead to one folder, and each "
                                 "needs its own",
                                 tiering->folders[j].name, folder->name);
        }
    }
    return FORE_OK;
}

enum fore_status serve_inspect(const struct arguments *arguments, const struct serve_setup *setup,
                               struct fore_error *error)
{
    const struct fore_node_config *config = setup->config;
    enum fore_status status = inspect_tiers(&config->tiering, error);
    bool uses_s3 = false;

    for (size_t i = 0; status == FORE_OK && i < config->site_count; i++)
        status = inspect_site(arguments, config, &config->sites[i], error);

    for (size_t i = 0; status == FORE_OK && i < config->mount_count; i++) {
        const struct fore_mount *mount = &config->mounts[i];

        uses_s3 |= strncmp(mount->url, "s3://", strlen("s3://")) == 0;

        if (fore_url_is_path(mount->url))
            status = inspect_folder(arguments, setup, mount, error);
        else if (fore_listen_receives(&config->listen, mount->url))
            status = fore_fail(error, FORE_INVALID, "the mount %s leads to this node's own address",
                               mount->name);
    }

    if (status == FORE_OK && uses_s3)
        status = inspect_endpoint(config, "", error);

    /* No file is named where the key came from FOREFEED_KEY, which nodes may well share. */
    if (status == FORE_OK && config->cluster.name != NULL &&
        (config->key_count == 0 || setup->own_key.path[0] != 0))
        fore_warn("this node is in a cluster but has a key of its own making; a client asks all "
                  "members with one key, so give them the same keys in the config");

    if (status == FORE_OK && config->certificate == NULL &&
        !fore_listen_is_loopback(&config->listen))
        fore_warn("listening on %s without TLS: requests are signed, but data and dashboard "
                  "logins cross the network in the clear",
                  fore_listen_format(&config->listen).text);
    return status;
}
