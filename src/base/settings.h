/* The FOREFEED_ environment variables. One table in settings.c parses and documents them all. */

#ifndef FORE_BASE_SETTINGS_H
#define FORE_BASE_SETTINGS_H

#include <limits.h>

#include "base/error.h"

/* Stands for a size that was not given. */
#define FORE_SIZE_DEFAULT UINT64_MAX

struct fore_settings {
    char cache_dir[PATH_MAX]; /* empty for the user's cache folder */
    uint64_t cache_size_bytes;
    char remote_paths[PATH_MAX];
    char access_log[PATH_MAX]; /* empty for none */
    uint64_t access_log_bytes;

    char buffer_dir[PATH_MAX]; /* empty for the user's state folder */
    uint64_t rank_timeout_ns;
    uint64_t lease_ns;
    uint64_t grace_ns;

    uint64_t connections;
    uint64_t attempts;
    uint64_t stall_timeout_ns;
    uint64_t hedge_after_ns;

    uint64_t s3_anonymous;
    char hdfs_token[PATH_MAX];

    /* No variable sets this. Unless it is empty, that profile alone says how S3 is reached. */
    char aws_profile[256];

    char nodes[PATH_MAX];
    char node_key[1024];
    char job[256]; /* printable ASCII */
    uint64_t offload_lateness_ns;

    char site[PATH_MAX]; /* a node's http(s) address, or a store's URL */
    char site_profile[256];

    /* Differs for each load, and is handed on with `nodes`: all that share it warn only once. */
    uint64_t lineage;

    uint64_t vector_kernels;
    uint64_t jpeg_engines;
    uint64_t io_uring;
};

struct fore_setting_description {
    const char *variable;
    const char *fallback; /* NULL where the help text gives the default */
    const char *help;
};

FORE_MUST_USE enum fore_status fore_settings_load(struct fore_settings *settings,
                                                  struct fore_error *error);

/* An argument outranks the variable. NULL changes nothing. */
FORE_MUST_USE enum fore_status fore_settings_set_cache_dir(struct fore_settings *settings,
                                                           const char *path,
                                                           struct fore_error *error);
FORE_MUST_USE enum fore_status fore_settings_set_nodes(struct fore_settings *settings,
                                                       const char *nodes, struct fore_error *error);

/* NULL past the last setting. */
const struct fore_setting_description *fore_setting_describe(size_t number);

#endif
