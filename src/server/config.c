/* A node's configuration: its defaults, its rules, and who may do what. */

#include "server/config.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/clock.h"
#include "server/config_cache.h"
#include "server/config_cluster.h"
#include "server/config_listen.h"
#include "server/config_sites.h"
#include "server/config_transforms.h"
#include "store/store.h"
#include "store/url.h"

#define DEFAULT_CONNECTIONS 4096
#define DEFAULT_IDLE_NS (60 * FORE_SECOND_NS)

#define NAME_BYTES_MIN 3
#define NAME_BYTES_MAX 63

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define WORD_CHARACTERS LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-"

enum fore_status fore_node_config_new(struct fore_node_config **config, struct fore_error *error)
{
    struct fore_node_config *made = calloc(1, sizeof *made);

    *config = NULL;
    if (made == NULL)
        return fore_fail_memory(error);

    made->references = 1;
    made->memory_bytes = FORE_SIZE_DEFAULT;
    made->connections_max = DEFAULT_CONNECTIONS;
    made->idle_ns = DEFAULT_IDLE_NS;
    made->transforms = fore_config_default_transforms();
    fore_tiering_settings_init(&made->tiering);

    enum fore_status status = fore_settings_load(&made->settings, error);

    if (status == FORE_OK)
        status = fore_listen_parse(FORE_DEFAULT_LISTEN, false, &made->listen, error);
    if (status == FORE_OK && (made->rulebook = fore_rulebook_new()) == NULL)
        status = fore_fail_memory(error);

    if (status == FORE_OK)
        *config = made;
    else
        free(made);
    return status;
}

void fore_node_config_unref(struct fore_node_config *config)
{
    if (config == NULL || --config->references > 0)
        return;

    fore_config_free_sites(config);
    fore_rulebook_unref(config->rulebook);

    for (size_t i = 0; i < config->key_count; i++) {
        free(config->keys[i].id);
        free(config->keys[i].secret);
        fore_texts_fini(&config->keys[i].mounts);
    }

    for (size_t i = 0; i < config->mount_count; i++) {
        free(config->mounts[i].name);
        free(config->mounts[i].url);
    }

    fore_config_free_cluster(config);
    fore_texts_fini(&config->secret_files);
    free(config->keys);
    free(config->mounts);
    free(config->certificate);
    free(config->private_key);
    free(config->metrics_token);
    free(config);
}

const struct fore_key *fore_node_config_key(const struct fore_node_config *config, const char *id)
{
    for (size_t i = 0; i < config->key_count; i++) {
        if (strcmp(config->keys[i].id, id) == 0)
            return &config->keys[i];
    }
    return NULL;
}

const struct fore_mount *fore_node_config_mount(const struct fore_node_config *config,
                                                const char *name)
{
    for (size_t i = 0; i < config->mount_count; i++) {
        if (strcmp(config->mounts[i].name, name) == 0)
            return &config->mounts[i];
    }
    return NULL;
}

bool fore_key_reaches(const struct fore_key *key, const char *mount_name)
{
    return key != NULL &&
           (!key->bound || fore_texts_find(&key->mounts, mount_name) < key->mounts.count);
}

bool fore_key_may_read(const struct fore_key *key, const struct fore_mount *mount)
{
    return mount->anonymous || fore_key_reaches(key, mount->name);
}

bool fore_key_may_write(const struct fore_key *key, const struct fore_mount *mount)
{
    return fore_key_reaches(key, mount->name) && !key->read_only &&
           mount->writes != FORE_WRITES_NONE;
}

bool fore_config_is_word(const char *text)
{
    size_t length = strspn(text, WORD_CHARACTERS);

    return length > 0 && length <= FORE_KEY_ID_BYTES_MAX && text[length] == 0;
}

static bool is_bucket_name(const char *name)
{
    size_t length = strspn(name, LOWER_AND_DIGITS ".-");
    struct in_addr address;

    return name[length] == 0 && length >= NAME_BYTES_MIN && length <= NAME_BYTES_MAX &&
           isalnum((unsigned char)name[0]) && isalnum((unsigned char)name[length - 1]) &&
           strstr(name, "..") == NULL && inet_pton(AF_INET, name, &address) != 1;
}

/* Runs of anything but letters and digits become one hyphen. */
static char *bucket_name_from(struct fore_view text)
{
    char name[NAME_BYTES_MAX + 1] = "";
    size_t length = 0;

    if (text.length <= NAME_BYTES_MAX)
        memcpy(name, text.data, text.length);
    if (is_bucket_name(name))
        return strdup(name);

    for (size_t i = 0; i < text.length && length < NAME_BYTES_MAX; i++) {
        if (isalnum(text.data[i]))
            name[length++] = (char)tolower(text.data[i]);
        else if (length > 0 && name[length - 1] != '-')
            name[length++] = '-';
    }

    length -= length > 0 && name[length - 1] == '-';
    if (length == 0)
        return strdup("data");

    return fore_string_format("%.*s%s", (int)length, name, length < NAME_BYTES_MIN ? "-data" : "");
}

char *fore_mount_name_of(const char *url)
{
    struct fore_url_text shown = fore_url_show(url);
    const char *slash = strrchr(shown.text, '/');
    const char *part = slash != NULL ? slash + 1 : shown.text;

    return bucket_name_from((struct fore_view){(const uint8_t *)part, strcspn(part, "?")});
}

static enum fore_status refuse_name(const char *name, struct fore_error *error)
{
    fore_error_format(error,
                      "a mount's name is a bucket's: 3 to 63 small letters, digits, dots and "
                      "hyphens, with a letter or digit at each end");

    char *valid = fore_config_is_word(name) ? bucket_name_from(fore_view_of_text(name)) : NULL;

    if (valid != NULL)
        fore_error_append(error, "; for %s, write %s", name, valid);
    free(valid);
    return FORE_INVALID;
}

enum fore_status fore_node_config_add_mount(struct fore_node_config *config, const char *name,
                                            const char *url, struct fore_mount **mount,
                                            struct fore_error *error)
{
    if (!is_bucket_name(name))
        return refuse_name(name, error);
    if (fore_node_config_mount(config, name) != NULL)
        return fore_fail(error, FORE_EXISTS, "there are two mounts named %s", name);
    if (config->mount_count == FORE_MOUNTS_MAX)
        return fore_fail(error, FORE_INVALID, "there are more than %d mounts", FORE_MOUNTS_MAX);

    struct fore_mount *mounts = realloc(config->mounts, (config->mount_count + 1) * sizeof *mounts);

    if (mounts == NULL)
        return fore_fail_memory(error);

    bool writable = fore_store_check_writable(url, error) == FORE_OK;

    config->mounts = mounts;
    *mount = &mounts[config->mount_count++];
    **mount = (struct fore_mount){
        .name = strdup(name),
        .url = strdup(url),
        .writes = writable ? FORE_WRITES_THROUGH : FORE_WRITES_NONE,
        .fresh_for_ns = fore_mount_default_freshness_ns(url),
    };
    return (*mount)->name != NULL && (*mount)->url != NULL ? FORE_OK : fore_fail_memory(error);
}

enum fore_status fore_secret_check(const char *secret, struct fore_error *error)
{
    if (secret[0] == 0)
        return fore_fail(error, FORE_INVALID, "the secret is empty");
    if (strlen(secret) > FORE_SECRET_BYTES_MAX)
        return fore_fail(error, FORE_INVALID, "the secret is longer than %d bytes",
                         FORE_SECRET_BYTES_MAX);

    for (; *secret != 0; secret++) {
        if (iscntrl((unsigned char)*secret))
            return fore_fail(error, FORE_INVALID,
                             "the secret has a line break or another control character");
    }
    return FORE_OK;
}

enum fore_status fore_node_config_add_key(struct fore_node_config *config, const char *id,
                                          const char *secret, struct fore_key **key,
                                          struct fore_error *error)
{
    size_t length = strspn(id, WORD_CHARACTERS "@+");

    if (length == 0 || length > FORE_KEY_ID_BYTES_MAX || id[length] != 0)
        return fore_fail(error, FORE_INVALID, "a key's id has 1 to %d letters, digits and ._-@+",
                         FORE_KEY_ID_BYTES_MAX);
    if (fore_secret_check(secret, error) != FORE_OK)
        return FORE_INVALID;
    if (fore_node_config_key(config, id) != NULL)
        return fore_fail(error, FORE_EXISTS, "there are two keys with the id %s", id);
    if (config->key_count == FORE_KEYS_MAX)
        return fore_fail(error, FORE_INVALID, "there are more than %d keys", FORE_KEYS_MAX);

    struct fore_key *keys = realloc(config->keys, (config->key_count + 1) * sizeof *keys);

    if (keys == NULL)
        return fore_fail_memory(error);

    config->keys = keys;
    *key = &keys[config->key_count++];
    **key = (struct fore_key){.id = strdup(id), .secret = strdup(secret)};
    return (*key)->id != NULL && (*key)->secret != NULL ? FORE_OK : fore_fail_memory(error);
}

static bool texts_differ(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a != b : strcmp(a, b) != 0;
}

static void note_difference(struct fore_buffer *differences, const char *name, bool differs)
{
    if (differs)
        fore_buffer_print(differences, "%s%s", differences->length > 0 ? ", " : "", name);
}

static bool replace_text(char **text, const char *other)
{
    free(*text);
    *text = other != NULL ? strdup(other) : NULL;
    return other == NULL || *text != NULL;
}

/* Prices and latencies belong to folders, so they too wait where those do. */
static void inherit_folders(struct fore_tiering_settings *tiering,
                            const struct fore_tiering_settings *running,
                            struct fore_buffer *differences)
{
    if (!fore_config_folders_differ(tiering, running))
        return;

    note_difference(differences, "cache.tiers", true);
    memcpy(tiering->folders, running->folders, sizeof tiering->folders);
    tiering->folder_count = running->folder_count;
}

enum fore_status fore_node_config_inherit(struct fore_node_config *config,
                                          const struct fore_node_config *running,
                                          struct fore_buffer *differences, struct fore_error *error)
{
    const struct fore_settings *settings = &config->settings;

    note_difference(differences, "listen",
                    texts_differ(fore_listen_format(&config->listen).text,
                                 fore_listen_format(&running->listen).text));
    note_difference(differences, "tls",
                    texts_differ(config->certificate, running->certificate) ||
                        texts_differ(config->private_key, running->private_key));
    note_difference(differences, "cache",
                    texts_differ(settings->cache_dir, running->settings.cache_dir) ||
                        settings->cache_size_bytes != running->settings.cache_size_bytes ||
                        config->memory_bytes != running->memory_bytes);
    inherit_folders(&config->tiering, &running->tiering, differences);
    note_difference(differences, "cache.record",
                    texts_differ(settings->access_log, running->settings.access_log));
    note_difference(differences, "buffer_dir",
                    texts_differ(settings->buffer_dir, running->settings.buffer_dir));
    note_difference(differences, "limits",
                    config->connections_max != running->connections_max ||
                        config->idle_ns != running->idle_ns);
    note_difference(differences, "transforms.workers",
                    config->transforms.workers != running->transforms.workers);
    note_difference(differences, "transforms.memory",
                    config->transforms.memory_bytes != running->transforms.memory_bytes);
    note_difference(differences, "cluster", fore_config_clusters_differ(config, running));
    note_difference(differences, "sites", fore_config_sites_differ(config, running));

    config->listen = running->listen;
    config->settings = running->settings;
    config->memory_bytes = running->memory_bytes;
    config->connections_max = running->connections_max;
    config->idle_ns = running->idle_ns;
    config->transforms.workers = running->transforms.workers;
    config->transforms.memory_bytes = running->transforms.memory_bytes;

    bool copied = replace_text(&config->certificate, running->certificate) &&
                  replace_text(&config->private_key, running->private_key);

    enum fore_status status = copied && !differences->failed
                                  ? fore_config_copy_cluster(config, running, error)
                                  : fore_fail_memory(error);

    if (status == FORE_OK)
        status = fore_config_copy_sites(config, running, error);

    for (size_t i = 0; status == FORE_OK && i < config->mount_count; i++)
        status = fore_config_check_shared(config, &config->mounts[i], error);
    return status;
}
