/* Finds the newest checkpoints by their catalogs alone, which is cheap enough to do often. */

#include "lifecycle/newest.h"

#include <stdlib.h>

#include "base/region.h"
#include "checkpoint/catalog.h"
#include "store/url.h"

#define PINS_OWNER "lifecycle"

/* So many of the newest may turn out to be gone. */
#define INSPECTED_BEYOND_HOT 4

struct search {
    const struct fore_newest_spec *spec;
    struct fore_region memory;
    struct fore_buffer locations;
};

static uint64_t hot_count(const struct fore_chapter *chapter, const char *run)
{
    uint64_t count = 0;

    for (size_t i = 0; i < fore_chapter_count(chapter); i++) {
        const struct fore_rule *rule = &fore_chapter_rules(chapter)[i];

        if (fore_rule_covers(rule, fore_view_of_text(run)))
            count = fore_max(count, rule->newest_hot);
    }
    return count;
}

static bool add_location(struct search *search, const struct fore_mount *mount, const char *run,
                         struct fore_save_id id)
{
    const struct fore_location *known = FORE_ITEMS(search->locations, struct fore_location);
    char *key = fore_string_format("%s%s", run, fore_save_name(id, "/").text);
    struct fore_location location = {mount,
                                     key != NULL ? fore_region_text(&search->memory, key) : NULL};

    free(key);
    if (location.key == NULL)
        return false;

    for (size_t i = 0; i < FORE_ITEM_COUNT(search->locations, struct fore_location); i++) {
        if (known[i].mount == mount && strcmp(known[i].key, location.key) == 0)
            return true;
    }

    fore_buffer_append(&search->locations, &location, sizeof location);
    return !search->locations.failed;
}

static enum fore_status add_newest(struct search *search, const struct fore_mount *mount,
                                   const char *run, struct fore_series *series, uint64_t wanted,
                                   struct fore_error *error)
{
    enum fore_status status = fore_catalog_read(series, false, error);

    if (status == FORE_OK)
        status = fore_catalog_inspect(series, wanted + INSPECTED_BEYOND_HOT, error);

    const struct fore_commit *commits = fore_catalog_commits(&series->catalog);
    size_t count = fore_catalog_count(&series->catalog);

    for (size_t i = count; status == FORE_OK && wanted > 0 && i-- > 0;) {
        if (commits[i].condition != FORE_COMMIT_SOUND || !fore_rules_is_offered(commits, count, i))
            continue;

        wanted--;
        if (!add_location(search, mount, run, commits[i].id))
            status = fore_fail_memory(error);
    }
    return status;
}

static enum fore_status add_run(struct search *search, const struct fore_chapter *chapter,
                                const char *run, struct fore_error *error)
{
    uint64_t wanted = hot_count(chapter, run);

    if (wanted == 0)
        return FORE_OK;

    char *root = fore_mount_root(&chapter->mount);
    char *url = root != NULL ? fore_folder_url(root, run) : NULL;
    struct fore_series *series =
        url != NULL ? fore_series_borrow(search->spec->settings, search->spec->stores, url) : NULL;
    enum fore_status status = series != NULL
                                  ? add_newest(search, &chapter->mount, run, series, wanted, error)
                                  : fore_fail_memory(error);

    fore_series_close(series);
    free(url);
    free(root);
    return status == FORE_OK ? FORE_OK
                             : fore_error_wrap(error, status, "%s/%s", chapter->mount.name, run);
}

static enum fore_status add_chapter(struct search *search, const struct fore_chapter *chapter,
                                    struct fore_error *error)
{
    const struct fore_texts *runs = search->spec->runs;
    size_t length = strlen(chapter->mount.name);
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < runs->count; i++) {
        if (strncmp(runs->items[i], chapter->mount.name, length) == 0 &&
            runs->items[i][length] == '/')
            status = add_run(search, chapter, runs->items[i] + length + 1, error);
    }

    for (size_t i = 0; status == FORE_OK && i < fore_chapter_count(chapter); i++)
        status = add_run(search, chapter, fore_chapter_rules(chapter)[i].prefix, error);
    return status;
}

enum fore_status fore_newest_pin(const struct fore_newest_spec *spec, struct fore_error *error)
{
    struct search search = {.spec = spec};
    enum fore_status status = FORE_OK;

    for (const struct fore_chapter *chapter = spec->book->chapters;
         status == FORE_OK && chapter != NULL; chapter = chapter->next)
        status = add_chapter(&search, chapter, error);

    if (status == FORE_OK)
        status = fore_pins_replace(spec->pins, PINS_OWNER,
                                   FORE_ITEMS(search.locations, struct fore_location),
                                   FORE_ITEM_COUNT(search.locations, struct fore_location), error);

    fore_buffer_fini(&search.locations);
    fore_region_fini(&search.memory);
    return status;
}
