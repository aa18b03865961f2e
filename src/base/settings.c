/* The table of settings, and its parser. An empty variable counts as unset. */

#include "base/settings.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/units.h"

#define AT(member) offsetof(struct fore_settings, member)
#define BYTES_OF(member) sizeof(((struct fore_settings *)NULL)->member)

struct setting {
    struct fore_setting_description description;
    size_t offset;

    /* NULL for a path or other text, whose room is `most` bytes if that is not PATH_MAX. */
    enum fore_status (*parse)(const char *text, uint64_t *value, struct fore_error *error);
    uint64_t least;
    uint64_t most;
};

static const struct setting table[] = {
    {{"FOREFEED_CACHE_DIR", NULL,
      "the cache folder; by default forefeed in the user's cache folder"},
     .offset = AT(cache_dir)},
    {{"FOREFEED_CACHE_SIZE", NULL,
      "the most that the cache folder holds; by default half of the space open to it"},
     AT(cache_size_bytes),
     fore_size_parse,
     0,
     UINT64_MAX},
    {{"FOREFEED_REMOTE_PATHS", NULL,
      "folders, separated by colons, that are cached although they look like local disks"},
     .offset = AT(remote_paths)},
    {{"FOREFEED_ACCESS_LOG", NULL,
      "a file to which the cache appends its accesses, for forefeed simulate tiers"},
     .offset = AT(access_log)},
    {{"FOREFEED_ACCESS_LOG_SIZE", "1GiB", "the size at which that file is renamed to end in .1"},
     AT(access_log_bytes),
     fore_size_parse,
     FORE_MIB,
     UINT64_MAX / 4},
    {{"FOREFEED_BUFFER_DIR", NULL,
      "where checkpoints wait for their upload; by default forefeed in the user's state folder"},
     .offset = AT(buffer_dir)},
    {{"FOREFEED_RANK_TIMEOUT", "45s", "how long a rank may be silent before a save fails"},
     AT(rank_timeout_ns),
     fore_duration_parse,
     100 * FORE_MILLISECOND_NS,
     UINT64_MAX / 4},
    {{"FOREFEED_LEASE", "5m", "how long a reader that died keeps a checkpoint from being deleted"},
     AT(lease_ns),
     fore_duration_parse,
     100 * FORE_MILLISECOND_NS,
     UINT64_MAX / 4},
    {{"FOREFEED_GRACE", "2m",
      "how long a retired checkpoint's files stay, for readers with no lease"},
     AT(grace_ns),
     fore_duration_parse,
     0,
     UINT64_MAX / 4},
    {{"FOREFEED_CONNECTIONS", "64",
      "requests that a loader or a checkpointer has in flight at once"},
     AT(connections),
     fore_count_parse,
     1,
     1024},
    {{"FOREFEED_ATTEMPTS", "10", "times that a request is tried before it is an error"},
     AT(attempts),
     fore_count_parse,
     1,
     1000},
    {{"FOREFEED_STALL_TIMEOUT", "20s", "how long a connection may be silent before it is dropped"},
     AT(stall_timeout_ns),
     fore_duration_parse,
     FORE_MILLISECOND_NS,
     UINT64_MAX / 4},
    {{"FOREFEED_HEDGE_AFTER", "250ms",
      "the least wait before a straggling read gets a second request; 0s turns that off"},
     AT(hedge_after_ns),
     fore_duration_parse,
     0,
     UINT64_MAX / 4},
    {{"FOREFEED_S3_ANONYMOUS", "0", "1 sends requests to S3 unsigned, and looks for no keys"},
     AT(s3_anonymous),
     fore_count_parse,
     0,
     1},
    {{"FOREFEED_HDFS_TOKEN", NULL, "a delegation token for WebHDFS, in its URL-safe form"},
     .offset = AT(hdfs_token)},
    {{"FOREFEED_NODES", NULL, "the URLs of nodes to read through, between commas"},
     .offset = AT(nodes)},
    {{"FOREFEED_KEY", NULL, "the key for those nodes, as ID:SECRET"},
     .offset = AT(node_key),
     .most = BYTES_OF(node_key)},
    {{"FOREFEED_JOB", NULL,
      "the name by which nodes know this job; by default Slurm's or torchrun's"},
     .offset = AT(job),
     .most = BYTES_OF(job)},
    {{"FOREFEED_OFFLOAD_LATENESS", "0s",
      "how late a node's result may be before the trainer would rather decode the sample itself"},
     AT(offload_lateness_ns),
     fore_duration_parse,
     0,
     UINT64_MAX / 4},
    {{"FOREFEED_SITE", NULL,
      "where this evaluator finds copies of checkpoints: a node's address, or a store's URL"},
     .offset = AT(site)},
    {{"FOREFEED_SITE_PROFILE", NULL, "the AWS profile that reaches that store"},
     .offset = AT(site_profile),
     .most = BYTES_OF(site_profile)},
    {{"FOREFEED_VECTOR_KERNELS", "1", "0 makes pictures go through the plain C kernels"},
     AT(vector_kernels),
     fore_count_parse,
     0,
     1},
    {{"FOREFEED_JPEG_ENGINES", "1", "0 makes a GPU decode on its processors, not its JPEG engines"},
     AT(jpeg_engines),
     fore_count_parse,
     0,
     1},
    {{"FOREFEED_IO_URING", "1", "0 makes arrays read local disks with threads instead"},
     AT(io_uring),
     fore_count_parse,
     0,
     1},
};

static enum fore_status apply(const struct setting *setting, const char *text, void *member,
                              struct fore_error *error)
{
    if (setting->parse == NULL) {
        uint64_t room = setting->most != 0 ? setting->most : PATH_MAX;

        if (strlen(text) >= room)
            return fore_fail(error, FORE_INVALID, "longer than %" PRIu64 " bytes", room - 1);

        memcpy(member, text, strlen(text) + 1);
        return FORE_OK;
    }

    uint64_t *value = member;
    enum fore_status status = setting->parse(text, value, error);

    if (status == FORE_OK && *value < setting->least)
        return fore_fail(error, FORE_INVALID, "%s is too small", text);
    if (status == FORE_OK && *value > setting->most)
        return fore_fail(error, FORE_INVALID, "%s is above the limit of %" PRIu64, text,
                         setting->most);
    return status;
}

/* The name goes into a header. torchrun calls a run "none" if it was given no id. */
static void name_job(char *job, size_t room)
{
    const char *slurm = getenv("SLURM_JOB_ID");
    const char *torchrun = getenv("TORCHELASTIC_RUN_ID");

    if (job[0] == 0 && slurm != NULL)
        snprintf(job, room, "%s", slurm);
    if (job[0] == 0 && torchrun != NULL && strcmp(torchrun, "none") != 0)
        snprintf(job, room, "%s", torchrun);

    for (char *at = job; *at != 0; at++) {
        if (*at < ' ' || *at > '~')
            *at = '_';
    }
}

enum fore_status fore_settings_load(struct fore_settings *settings, struct fore_error *error)
{
    static _Atomic uint64_t loads;

    *settings = (struct fore_settings){.cache_size_bytes = FORE_SIZE_DEFAULT, .lineage = ++loads};

    for (size_t i = 0; i < FORE_COUNT_OF(table); i++) {
        const struct setting *setting = &table[i];
        const char *text = getenv(setting->description.variable);

        if (text == NULL || text[0] == 0)
            text = setting->description.fallback;
        if (text == NULL)
            continue;

        enum fore_status status = apply(setting, text, (char *)settings + setting->offset, error);
        if (status != FORE_OK)
            return fore_error_wrap(error, status, "%s", setting->description.variable);
    }

    name_job(settings->job, sizeof settings->job);
    return FORE_OK;
}

enum fore_status fore_settings_set_cache_dir(struct fore_settings *settings, const char *path,
                                             struct fore_error *error)
{
    static const struct setting any_path = {0};

    if (path != NULL && apply(&any_path, path, settings->cache_dir, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "cache_dir");

    if (strstr(settings->cache_dir, "://") != NULL && strncmp(settings->cache_dir, "file:", 5) != 0)
        return fore_fail(error, FORE_INVALID, "cache_dir must be a folder on this machine, not %s",
                         settings->cache_dir);
    return FORE_OK;
}

enum fore_status fore_settings_set_nodes(struct fore_settings *settings, const char *nodes,
                                         struct fore_error *error)
{
    static const struct setting any_text = {0};

    if (nodes != NULL && apply(&any_text, nodes, settings->nodes, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "nodes");
    return FORE_OK;
}

const struct fore_setting_description *fore_setting_describe(size_t number)
{
    return number < FORE_COUNT_OF(table) ? &table[number].description : NULL;
}
