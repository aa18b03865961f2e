/* Finds the run that a URL from outside stands for. Each run has one URL, however it was named. */

#include "server/runs.h"

#include <stdlib.h>

#include "namespace/resolve.h"
#include "server/config_sites.h"
#include "store/url.h"

bool fore_url_is_mounted(const struct fore_node_config *config, const struct fore_key *key,
                         const char *url)
{
    for (size_t i = 0; i < config->mount_count; i++) {
        struct fore_mount closed = {.name = config->mounts[i].name};

        if ((key == NULL || fore_key_may_read(key, &closed)) &&
            fore_folder_holds(config->mounts[i].url, url))
            return true;
    }
    return false;
}

static char *join(const struct fore_mount *mount, char *name)
{
    size_t length = strlen(name);

    if (length > 0 && name[length - 1] == '/')
        name[length - 1] = 0;
    return name[0] != 0 ? fore_url_join(mount->url, name) : strdup(mount->url);
}

enum fore_status fore_run_resolve(const struct fore_node_config *config, const struct fore_key *key,
                                  const char *text, const struct fore_mount **mount, char **run,
                                  struct fore_error *error)
{
    const struct fore_mount *readable[FORE_MOUNTS_MAX];
    size_t count = 0;
    char *name;

    *run = NULL;

    for (size_t i = 0; i < config->mount_count; i++) {
        if (key == NULL || fore_key_may_read(key, &config->mounts[i]))
            readable[count++] = &config->mounts[i];
    }

    enum fore_status status = fore_mounts_resolve(readable, count, text, mount, &name, error);

    if (status != FORE_OK)
        return status;

    char *url = join(*mount, name);

    free(name);
    status = url != NULL ? fore_config_check_apart(config, url, error) : fore_fail_memory(error);

    if (status == FORE_OK)
        *run = url;
    else
        free(url);
    return status;
}
