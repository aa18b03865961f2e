/* Collects rules, and refuses those that could not be followed safely. */

#include "lifecycle/rulebook.h"

#include <stdlib.h>

#include "base/clock.h"
#include "checkpoint/names.h"
#include "store/tree.h"
#include "store/url.h"

#define DEFAULT_PERIOD_NS (3600 * FORE_SECOND_NS)

struct fore_rulebook *fore_rulebook_new(void)
{
    struct fore_rulebook *book = calloc(1, sizeof *book);

    if (book != NULL) {
        book->references = 1;
        book->period_ns = DEFAULT_PERIOD_NS;
    }
    return book;
}

void fore_rulebook_unref(struct fore_rulebook *book)
{
    if (book == NULL || --book->references > 0)
        return;

    for (struct fore_chapter *chapter = book->chapters, *next; chapter != NULL; chapter = next) {
        next = chapter->next;

        for (size_t i = 0; i < fore_chapter_count(chapter); i++)
            free(fore_chapter_rules(chapter)[i].prefix);

        fore_buffer_fini(&chapter->rules);
        free(chapter->mount.name);
        free(chapter->mount.url);
        free(chapter);
    }
    free(book);
}

static bool names_attempt(const char *path)
{
    struct fore_save_id id;

    for (const char *part = path; *part != 0; part += strspn(part, "/")) {
        const char *end = strchrnul(part, '/');

        if (fore_save_name_parse(part, &id) == end)
            return true;
        part = end;
    }
    return false;
}

static enum fore_status check(const struct fore_mount *mount, const struct fore_rule *rule,
                              struct fore_error *error)
{
    if (rule->prefix[0] != 0 &&
        fore_location_check((struct fore_location){mount, rule->prefix}, error) != FORE_OK)
        return fore_error_wrap(error, FORE_INVALID, "prefix");
    if (fore_store_check_writable(mount->url, error) != FORE_OK)
        return fore_fail(error, FORE_INVALID, "rules need a listing, which http(s) does not give");
    if (names_attempt(mount->url) || names_attempt(rule->prefix))
        return fore_fail(error, FORE_INVALID,
                         "the prefix lies within one checkpoint; name the folder of its run");

    if (rule->action != FORE_ACTION_DEMOTE && mount->writes == FORE_WRITES_NONE)
        return fore_fail(error, FORE_INVALID,
                         "the mount %s is read-only, so its only action is demote", mount->name);
    if (rule->action == FORE_ACTION_CLASS && fore_store_has_folders(mount->url))
        return fore_fail(error, FORE_INVALID, "only S3 has storage classes; use action: move");
    if (rule->action == FORE_ACTION_MOVE && mount->cold_store[0] == 0)
        return fore_fail(error, FORE_INVALID,
                         "to move objects, give the mount %s a cold_store: URL", mount->name);
    return FORE_OK;
}

/* NULL without memory. */
static struct fore_chapter *find_chapter(struct fore_rulebook *book, const struct fore_mount *mount)
{
    struct fore_chapter **link = &book->chapters;

    while (*link != NULL && strcmp((*link)->mount.name, mount->name) != 0)
        link = &(*link)->next;
    if (*link != NULL)
        return *link;

    struct fore_chapter *chapter = malloc(sizeof *chapter);
    char *name = strdup(mount->name);
    char *url = strdup(mount->url);

    if (chapter == NULL || name == NULL || url == NULL) {
        free(chapter);
        free(name);
        free(url);
        return NULL;
    }

    *chapter = (struct fore_chapter){.mount = *mount};
    chapter->mount.name = name;
    chapter->mount.url = url;
    return *link = chapter;
}

enum fore_status fore_rulebook_add(struct fore_rulebook *book, const struct fore_mount *mount,
                                   const struct fore_rule *rule, struct fore_error *error)
{
    if (rule != NULL && book->rule_count == FORE_RULES_MAX)
        return fore_fail(error, FORE_INVALID, "there may be at most %d rules", FORE_RULES_MAX);
    if (rule != NULL && check(mount, rule, error) != FORE_OK)
        return FORE_INVALID;

    struct fore_chapter *chapter = find_chapter(book, mount);

    if (chapter == NULL || rule == NULL)
        return chapter != NULL ? FORE_OK : fore_fail_memory(error);

    char *prefix = strdup(rule->prefix);
    struct fore_rule *added =
        prefix != NULL ? fore_buffer_extend(&chapter->rules, sizeof *added) : NULL;

    if (added == NULL) {
        free(prefix);
        return fore_fail_memory(error);
    }

    *added = *rule;
    added->prefix = prefix;
    book->rule_count++;
    return FORE_OK;
}

bool fore_chapter_applies(const struct fore_chapter *chapter, enum fore_action action,
                          struct fore_view span)
{
    for (size_t i = 0; i < fore_chapter_count(chapter); i++) {
        const struct fore_rule *rule = &fore_chapter_rules(chapter)[i];

        if (rule->applies && rule->action == action && fore_rule_covers(rule, span))
            return true;
    }
    return false;
}

bool fore_chapter_demotes(const struct fore_chapter *chapter)
{
    bool demotes = false;

    for (size_t i = 0; i < fore_chapter_count(chapter); i++)
        demotes |= fore_chapter_rules(chapter)[i].action == FORE_ACTION_DEMOTE;
    return demotes;
}

char *fore_folder_url(const char *root, const char *prefix)
{
    char *url = prefix[0] != 0 ? fore_url_join(root, prefix) : strdup(root);

    if (url != NULL && prefix[0] != 0)
        url[strlen(url) - 1] = 0;
    return url;
}
