/* The settings of a node's YAML file, and the rules between them. */

#include "server/config_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "format/text.h"
#include "net/environment.h"
#include "server/config_cache.h"
#include "server/config_cluster.h"
#include "server/config_lifecycle.h"
#include "server/config_listen.h"
#include "server/config_reader.h"
#include "server/config_sites.h"
#include "server/config_transforms.h"

#define VERSION 1
#define CONNECTIONS_MAX 65536
#define IDLE_MAX_NS (86400 * FORE_SECOND_NS)

static char *copy_text(struct fore_config_reader *reader, const char *text, const char *ending)
{
    char *copy = text != NULL ? fore_string_format("%s%s", text, ending) : NULL;

    if (text != NULL && copy == NULL && reader->status == FORE_OK)
        reader->status = fore_fail_memory(reader->error);
    return copy;
}

/* Comes before the check of names, since a later version may have others. */
static void read_version(struct fore_config_reader *reader, const struct fore_yaml *root)
{
    uint64_t version = fore_config_number(reader, root, "version", fore_count_parse, VERSION);

    if (version != VERSION)
        fore_config_refuse(reader, fore_config_line(root, "version"),
                           "this is version %" PRIu64 " of the file, and Forefeed %s reads only "
                           "version %d",
                           version, fore_version(), VERSION);
}

static void read_listen(struct fore_config_reader *reader, const struct fore_yaml *root,
                        struct fore_node_config *config)
{
    const char *text = fore_config_text(reader, root, "listen");

    if (text != NULL)
        fore_config_note(
            reader, fore_config_line(root, "listen"),
            fore_listen_parse(text, reader->host->looks_up_names, &config->listen, reader->error));
}

static char *read_pem(struct fore_config_reader *reader, const struct fore_yaml *tls,
                      const char *name, const char *label)
{
    const char *text = fore_config_file_text(reader, tls, name, strcmp(name, "key") == 0);

    if (text != NULL && strstr(text, label) == NULL)
        fore_config_refuse(reader, fore_config_line(tls, name),
                           "the file that %s names holds no %s in PEM form", name, name);
    return copy_text(reader, text, "\n");
}

static void read_tls(struct fore_config_reader *reader, const struct fore_yaml *root,
                     struct fore_node_config *config)
{
    const struct fore_yaml *tls =
        fore_config_section(reader, root, "tls", FORE_NAMES("certificate", "key"));

    config->certificate = read_pem(reader, tls, "certificate", "BEGIN CERTIFICATE-----");
    config->private_key = read_pem(reader, tls, "key", "PRIVATE KEY-----");

    if (fore_yaml_member(root, "tls") != NULL &&
        (config->certificate == NULL || config->private_key == NULL))
        fore_config_refuse(reader, fore_config_line(root, "tls"),
                           "tls needs both a certificate and a key");
}

static void read_buffer(struct fore_config_reader *reader, const struct fore_yaml *root,
                        struct fore_settings *settings)
{
    const char *buffer_dir = fore_config_path(reader, root, "buffer_dir");

    if (buffer_dir != NULL)
        snprintf(settings->buffer_dir, sizeof settings->buffer_dir, "%s", buffer_dir);
}

static void read_limits(struct fore_config_reader *reader, const struct fore_yaml *root,
                        struct fore_node_config *config)
{
    const struct fore_yaml *limits =
        fore_config_section(reader, root, "limits", FORE_NAMES("connections", "idle"));

    config->connections_max = fore_config_number(reader, limits, "connections", fore_count_parse,
                                                 config->connections_max);
    if (config->connections_max < 1 || config->connections_max > CONNECTIONS_MAX)
        fore_config_refuse(reader, fore_config_line(limits, "connections"),
                           "connections must be from 1 to %d", CONNECTIONS_MAX);

    config->idle_ns =
        fore_config_number(reader, limits, "idle", fore_duration_parse, config->idle_ns);
    if (config->idle_ns < FORE_SECOND_NS || config->idle_ns > IDLE_MAX_NS)
        fore_config_refuse(reader, fore_config_line(limits, "idle"), "idle must be from 1s to 1d");
}

static void read_log(struct fore_config_reader *reader, const struct fore_yaml *root,
                     struct fore_node_config *config)
{
    const struct fore_yaml *log =
        fore_config_section(reader, root, "log", FORE_NAMES("level", "requests"));

    config->log_level = (enum fore_log_level)fore_config_choice(
        reader, log, "level", FORE_NAMES("info", "warning", "error"), config->log_level);
    config->logs_requests = fore_config_flag(reader, log, "requests", config->logs_requests);
}

static void read_writes(struct fore_config_reader *reader, const struct fore_yaml *entry,
                        struct fore_mount *mount)
{
    bool writable = mount->writes != FORE_WRITES_NONE;
    bool read_only = fore_config_flag(reader, entry, "read_only", false);
    size_t line = fore_config_line(entry, "writes");

    mount->writes = (enum fore_writes)fore_config_choice(
        reader, entry, "writes", FORE_NAMES("through", "back", "none"),
        read_only ? FORE_WRITES_NONE : mount->writes);

    if (mount->writes != FORE_WRITES_NONE && read_only)
        fore_config_refuse(reader, line, "a mount that is read_only has no writes");
    if (mount->writes != FORE_WRITES_NONE && !writable)
        fore_config_refuse(reader, line, "a mount over http(s) has no writes");
}

static void read_mount(struct fore_config_reader *reader, const struct fore_yaml *entry,
                       struct fore_node_config *config)
{
    fore_config_expect(reader, entry, "a mount",
                       FORE_NAMES("name", "url", "writes", "read_only", "anonymous", "fresh_for",
                                  "cold_store", "only_through_nodes"));

    const char *name = fore_config_text(reader, entry, "name");
    const char *url = fore_config_url(reader, entry, "url");
    struct fore_mount *mount;

    if (name == NULL || url == NULL) {
        fore_config_refuse(reader, entry->line, "this mount has no %s",
                           name == NULL ? "name" : "url");
        return;
    }

    enum fore_status status = fore_node_config_add_mount(config, name, url, &mount, reader->error);

    fore_config_note(reader, fore_config_line(entry, "name"), status);
    if (status != FORE_OK)
        return;

    read_writes(reader, entry, mount);
    if (reader->status == FORE_OK)
        fore_config_note(reader, fore_config_line(entry, "writes"),
                         fore_config_check_shared(config, mount, reader->error));

    fore_config_read_cold_store(reader, entry, mount);
    mount->anonymous = fore_config_flag(reader, entry, "anonymous", false);
    mount->fresh_for_ns = fore_min(
        fore_config_number(reader, entry, "fresh_for", fore_duration_parse, mount->fresh_for_ns),
        UINT64_MAX / 4);
}

static void bind_key(struct fore_config_reader *reader, const struct fore_yaml *name,
                     const struct fore_node_config *config, struct fore_key *key)
{
    const char *names[FORE_MOUNTS_MAX];

    if (fore_node_config_mount(config, name->text) != NULL) {
        fore_config_note(reader, name->line,
                         fore_texts_add(&key->mounts, name->text, reader->error));
        return;
    }

    for (size_t i = 0; i < config->mount_count; i++)
        names[i] = config->mounts[i].name;

    const char *nearest = fore_text_nearest(name->text, names, config->mount_count);

    fore_config_refuse(reader, name->line, "there is no mount %s",
                       fore_config_is_word(name->text) ? name->text : "of that name");
    if (nearest != NULL)
        fore_error_append(reader->error, "; did you mean %s?", nearest);
}

static void read_key(struct fore_config_reader *reader, const struct fore_yaml *entry,
                     struct fore_node_config *config)
{
    fore_config_expect(reader, entry, "a key",
                       FORE_NAMES("id", "secret", "secret_file", "read_only", "mounts"));

    const char *id = fore_config_text(reader, entry, "id");
    const char *secret = fore_config_secret(reader, entry, "secret");
    struct fore_key *key;

    if (id == NULL || secret == NULL) {
        fore_config_refuse(reader, entry->line, "this key has no %s",
                           id == NULL ? "id" : "secret or secret_file");
        return;
    }

    enum fore_status status = fore_node_config_add_key(config, id, secret, &key, reader->error);

    fore_config_note(reader, fore_config_line(entry, "id"), status);
    if (status != FORE_OK)
        return;

    key->read_only = fore_config_flag(reader, entry, "read_only", false);
    key->bound = fore_yaml_member(entry, "mounts") != NULL;

    for (const struct fore_yaml_item *item = fore_config_list(reader, entry, "mounts");
         item != NULL && reader->status == FORE_OK; item = item->next)
        bind_key(reader, item->value, config, key);
}

static void read_root(struct fore_config_reader *reader, const struct fore_yaml *root,
                      struct fore_node_config *config)
{
    const struct fore_yaml_item *item;

    read_version(reader, root);
    if (root->kind != FORE_YAML_NOTHING)
        fore_config_expect(reader, root, "the file",
                           FORE_NAMES("version", "listen", "tls", "keys", "metrics_token",
                                      "metrics_token_file", "cache", "buffer_dir", "mounts",
                                      "limits", "transforms", "log", "cluster", "sites",
                                      "evaluations", "lifecycle", "lifecycle_period"));

    read_listen(reader, root, config);
    read_tls(reader, root, config);
    fore_config_read_cache(reader, root, config);
    read_buffer(reader, root, &config->settings);
    read_limits(reader, root, config);
    fore_config_read_transforms(reader, root, &config->transforms);
    read_log(reader, root, config);
    fore_config_read_cluster(reader, root, config);
    config->metrics_token =
        copy_text(reader, fore_config_secret(reader, root, "metrics_token"), "");

    for (item = fore_config_list(reader, root, "mounts"); item != NULL; item = item->next)
        read_mount(reader, item->value, config);

    fore_config_read_sites(reader, root, config);
    fore_config_read_evaluations(reader, root, config);
    fore_config_read_lifecycle(reader, root, config);

    for (item = fore_config_list(reader, root, "keys"); item != NULL; item = item->next)
        read_key(reader, item->value, config);

    if (config->mount_count == config->site_mount_count)
        fore_config_refuse(reader, fore_config_line(root, "mounts"),
                           "there is nothing to serve; add mounts: [{name: data, url: URL}]");
}

enum fore_status fore_node_config_parse(struct fore_view text, const char *path,
                                        const struct fore_config_host *host,
                                        struct fore_node_config **config, struct fore_error *error)
{
    const char *slash = strrchr(path, '/');
    char *folder =
        slash != NULL ? fore_string_format("%.*s/.", (int)(slash - path), path) : strdup(".");
    struct fore_config_reader reader = {
        .path = path, .folder = folder, .host = host, .error = error};
    const struct fore_yaml *root = NULL;
    size_t line = 1;

    *config = NULL;
    reader.status = folder != NULL ? fore_node_config_new(config, error) : fore_fail_memory(error);

    if (reader.status == FORE_OK) {
        enum fore_status status = fore_yaml_parse(text, &reader.region, &root, &line, error);

        reader.secret_files = &(*config)->secret_files;
        fore_config_note(&reader, line, status);
        if (status == FORE_OK)
            read_root(&reader, root, *config);
    }

    if (reader.status != FORE_OK) {
        fore_node_config_unref(*config);
        *config = NULL;
    }

    fore_region_fini(&reader.region);
    free(folder);
    return reader.status;
}

/* It may be a pipe. */
static enum fore_status read_file(const char *path, struct fore_buffer *content,
                                  struct fore_error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = descriptor < 0 ? -1 : 1;
    char piece[4096];

    while (got > 0 && content->length <= FORE_CONFIG_BYTES_MAX && !content->failed) {
        got = read(descriptor, piece, sizeof piece);
        fore_buffer_append(content, piece, got > 0 ? (size_t)got : 0);
    }

    int failure = got < 0 ? errno : content->failed ? ENOMEM : 0;

    if (descriptor >= 0)
        close(descriptor);

    if (failure != 0)
        return fore_fail(error, fore_status_of_errno(failure), "%s",
                         strerror_r(failure, piece, sizeof piece));
    return got > 0 ? fore_fail(error, FORE_INVALID, "it is larger than 1 MiB") : FORE_OK;
}

enum fore_status fore_node_config_load(const char *path, struct fore_node_config **config,
                                       struct fore_error *error)
{
    static const struct fore_config_host machine = {read_file, true};
    struct fore_buffer text = {0};
    enum fore_status status = read_file(path, &text, error);

    *config = NULL;
    if (status == FORE_OK)
        status = fore_node_config_parse(fore_buffer_view(&text), path, &machine, config, error);
    else
        fore_error_prefix(error, "%s", path);

    fore_buffer_fini(&text);
    return status;
}
