/* A node's configuration. Once made it never changes: a reload makes another, and each request
 * holds the one that it began with. */

#ifndef FORE_SERVER_CONFIG_H
#define FORE_SERVER_CONFIG_H

#include <stdatomic.h>
#include <sys/socket.h>

#include "base/settings.h"
#include "base/texts.h"
#include "cache/tiering.h"
#include "cluster/settings.h"
#include "lifecycle/rulebook.h"
#include "namespace/mount.h"
#include "server/log.h"
#include "sites/sites.h"

#define FORE_DEFAULT_LISTEN "127.0.0.1:9400"

#define FORE_KEYS_MAX 1000
#define FORE_MOUNTS_MAX 1000
#define FORE_KEY_ID_BYTES_MAX 128
#define FORE_SECRET_BYTES_MAX 1024

struct fore_key {
    char *id;
    char *secret;
    bool read_only;
    bool is_peer; /* it is the key of a cluster's members */

    bool bound; /* to `mounts`, rather than good for all */
    struct fore_texts mounts;
};

struct fore_transform_settings {
    uint64_t workers;  /* decoder processes; with none, the node transforms nothing */
    double busy_share; /* of the processors, above which no transform starts */
    uint64_t timeout_ns;
    uint64_t memory_bytes;
};

struct fore_node_config {
    atomic_uint references;

    struct sockaddr_storage listen; /* a port of 0 takes any */
    char *certificate;              /* the PEM text of the chain, or NULL without TLS */
    char *private_key;

    struct fore_key *keys;
    size_t key_count;
    char *metrics_token;            /* or NULL */
    struct fore_texts secret_files; /* that the config names */

    struct fore_mount *mounts;
    size_t mount_count;
    size_t site_mount_count; /* so many of the last mounts were made for sites */

    struct fore_site_settings sites[FORE_SITES_MAX];
    size_t site_count;
    struct fore_declaration *evaluations; /* each names its site */
    size_t evaluation_count;

    struct fore_rulebook *rulebook;

    struct fore_cluster_settings cluster;
    struct fore_key peer_key; /* not among `keys`; its id is NULL outside a cluster */

    /* The variables, with the file's cache and buffer in their place. */
    struct fore_settings settings;
    uint64_t memory_bytes; /* may be FORE_SIZE_DEFAULT */
    struct fore_tiering_settings tiering;

    uint64_t connections_max;
    uint64_t idle_ns;

    struct fore_transform_settings transforms;

    enum fore_log_level log_level;
    bool logs_requests;
};

static inline struct fore_node_config *fore_node_config_ref(struct fore_node_config *config)
{
    config->references++;
    return config;
}

/* Takes NULL. */
void fore_node_config_unref(struct fore_node_config *config);

/* NULL if there is none. */
const struct fore_key *fore_node_config_key(const struct fore_node_config *config, const char *id);
const struct fore_mount *fore_node_config_mount(const struct fore_node_config *config,
                                                const char *name);

/* A key of NULL is an anonymous caller. Reaching a mount is more than that anyone may read it. */
bool fore_key_reaches(const struct fore_key *key, const char *mount_name);
bool fore_key_may_read(const struct fore_key *key, const struct fore_mount *mount);
bool fore_key_may_write(const struct fore_key *key, const struct fore_mount *mount);

/* The rest is for making one. It starts with the defaults and the variables, and has no mounts. */
FORE_MUST_USE enum fore_status fore_node_config_new(struct fore_node_config **config,
                                                    struct fore_error *error);

/* Each gives what it added, with its defaults, to be changed before the next is added. The URL is
 * in normal form. No error repeats a secret, or text that may be one. */
FORE_MUST_USE enum fore_status fore_node_config_add_mount(struct fore_node_config *config,
                                                          const char *name, const char *url,
                                                          struct fore_mount **mount,
                                                          struct fore_error *error);
FORE_MUST_USE enum fore_status fore_node_config_add_key(struct fore_node_config *config,
                                                        const char *id, const char *secret,
                                                        struct fore_key **key,
                                                        struct fore_error *error);

FORE_MUST_USE enum fore_status fore_secret_check(const char *secret, struct fore_error *error);

/* Whether the text is a short run of letters, digits and ._-, which an error may repeat. */
bool fore_config_is_word(const char *text);

/* A valid bucket name from the URL's last part, as a new string. NULL without memory. */
char *fore_mount_name_of(const char *url);

/* Gives a new config those parts of the running one that only a restart changes, and appends the
 * names of those that differed, with commas between them. */
FORE_MUST_USE enum fore_status fore_node_config_inherit(struct fore_node_config *config,
                                                        const struct fore_node_config *running,
                                                        struct fore_buffer *differences,
                                                        struct fore_error *error);

#endif
