/* What the parts of `forefeed serve` share. */

#ifndef FORE_CLI_SERVE_H
#define FORE_CLI_SERVE_H

#include "cli/command.h"
#include "cli/own_key.h"

enum serve_option {
    SERVE_CONFIG,
    SERVE_LISTEN,
    SERVE_CACHE_DIR,
    SERVE_CACHE_SIZE,
    SERVE_NODE_NAME,
    SERVE_ADVERTISE,
    SERVE_CHECK,
    SERVE_SITE,

    /* Those from here on describe the mounts of a node without a file. */
    SERVE_READ_ONLY,
    SERVE_WRITE_BACK,
    SERVE_ANONYMOUS,
    SERVE_FRESH_FOR,
};

struct serve_setup {
    struct fore_node_config *config;
    struct own_key own_key; /* its id is empty if the file has keys */
};

/* From the file or the URLs, and the options. After a failure there is no config. */
FORE_MUST_USE enum fore_status serve_configure(const struct arguments *arguments,
                                               struct serve_setup *setup, bool *misused,
                                               struct fore_error *error);

/* Refuses mounts and sites that cannot work on this machine, and warns of what is risky. Unless it
 * only checks, it makes the folders of sites. */
FORE_MUST_USE enum fore_status serve_inspect(const struct arguments *arguments,
                                             const struct serve_setup *setup,
                                             struct fore_error *error);

/* Says on standard output what is served, and how to use it. Without a URL, it was only checked. */
void serve_announce(const struct serve_setup *setup, const char *url, bool json);

#endif
