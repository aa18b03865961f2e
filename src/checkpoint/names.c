/* Makes and recognises names. A name is recognised only if we would write it just so. */

#include "checkpoint/names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/checkpoint_manifest.h"
#include "format/safetensors.h"
#include "format/sealed.h"

#define SAVE_PREFIX "step-"
#define COMMIT_PREFIX "commit-"

static const char *const audience_names[FORE_AUDIENCE_COUNT] = {"all", "shard", "own"};

struct fore_name fore_save_name(struct fore_save_id id, const char *suffix)
{
    struct fore_name name;

    snprintf(name.text, sizeof name.text, SAVE_PREFIX "%08" PRIu64 "-%016" PRIx64 "%s", id.step,
             id.started_ns, suffix);
    return name;
}

const char *fore_save_name_parse(const char *text, struct fore_save_id *id)
{
    char *end;

    if (strncmp(text, SAVE_PREFIX, strlen(SAVE_PREFIX)) != 0)
        return NULL;

    id->step = strtoull(text + strlen(SAVE_PREFIX), &end, 10);
    if (*end != '-' || !fore_checksum_parse(end + 1, &id->started_ns))
        return NULL;

    struct fore_name name = fore_save_name(*id, "");

    return strncmp(text, name.text, strlen(name.text)) == 0 ? text + strlen(name.text) : NULL;
}

char *fore_run_of_file(const char *url, struct fore_save_id *id, const char **name)
{
    const char *slash = strrchr(url, '/');
    const char *folder = slash != NULL ? memrchr(url, '/', (size_t)(slash - url)) : NULL;

    if (folder == NULL || folder == url || fore_save_name_parse(folder + 1, id) != slash)
        return NULL;

    *name = slash + 1;
    return strndup(url, (size_t)(folder - url));
}

struct fore_name fore_commit_name(uint64_t sequence)
{
    struct fore_name name;

    snprintf(name.text, sizeof name.text, COMMIT_PREFIX "%010" PRIu64, sequence);
    return name;
}

bool fore_commit_name_parse(const char *text, uint64_t *sequence)
{
    if (strncmp(text, COMMIT_PREFIX, strlen(COMMIT_PREFIX)) != 0)
        return false;

    *sequence = strtoull(text + strlen(COMMIT_PREFIX), NULL, 10);
    return *sequence < INT64_MAX && strcmp(text, fore_commit_name(*sequence).text) == 0;
}

struct fore_name fore_data_name(enum fore_role role, enum fore_audience audience, uint64_t rank,
                                uint64_t number)
{
    struct fore_name name;

    snprintf(name.text, sizeof name.text, "%s-%s-%05" PRIu64 "-%03" PRIu64 FORE_SAFETENSORS_SUFFIX,
             fore_role_names[role], audience_names[audience], rank, number);
    return name;
}

void fore_data_name_parse(const char *text, enum fore_audience *audience, uint64_t *rank)
{
    const char *word = fore_name_is_ours(text) ? strchr(text, '-') : NULL;

    for (size_t i = 0; word != NULL && i < FORE_AUDIENCE_COUNT; i++) {
        size_t length = strlen(audience_names[i]);

        if (strncmp(word + 1, audience_names[i], length) == 0) {
            *audience = (enum fore_audience)i;
            *rank = strtoull(word + length + 2, NULL, 10);
        }
    }
}

bool fore_name_is_ours(const char *name)
{
    static const char *const patterns[] = {
        FORE_CHECKPOINT_MANIFEST_NAME,
        "@(weights|optimizer|other)-@(all|shard|own)-+([0-9])-+([0-9])" FORE_SAFETENSORS_SUFFIX,
        FORE_RANKS_FOLDER "/@(verdict|+([0-9]).@(plan|part|alive|failed))",
    };

    for (size_t i = 0; i < FORE_COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, FNM_EXTMATCH) == 0)
            return true;
    }
    return false;
}

bool fore_name_is_of_role(const char *name, enum fore_role role)
{
    return strncmp(name, fore_role_names[role], strlen(fore_role_names[role])) == 0 &&
           fore_name_is_ours(name);
}

bool fore_name_is_a_copys(const char *name)
{
    static const char merged[] =
        FORE_MODEL_FOLDER "/@(model?(-+([0-9])-of-+([0-9]))" FORE_SAFETENSORS_SUFFIX
                          "|" FORE_SAFETENSORS_INDEX_NAME "|?(generation_)config.json)";

    return fore_name_is_ours(name) || strcmp(name, FORE_SOURCE_MANIFEST_NAME) == 0 ||
           fnmatch(merged, name, FNM_EXTMATCH) == 0;
}
