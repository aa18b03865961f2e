/* All of a config's lifecycle rules, by mount. Once it is shared it never changes. */

#ifndef FORE_LIFECYCLE_RULEBOOK_H
#define FORE_LIFECYCLE_RULEBOOK_H

#include <stdatomic.h>

#include "lifecycle/rule.h"
#include "namespace/mount.h"

#define FORE_RULES_MAX 100

/* A mount, and the rules for it. */
struct fore_chapter {
    struct fore_mount mount;
    struct fore_buffer rules; /* struct fore_rule */
    struct fore_chapter *next;
};

struct fore_rulebook {
    atomic_uint references;
    struct fore_chapter *chapters;
    size_t rule_count;

    uint64_t period_ns;
};

/* NULL without memory. */
struct fore_rulebook *fore_rulebook_new(void);

static inline struct fore_rulebook *fore_rulebook_ref(struct fore_rulebook *book)
{
    book->references++;
    return book;
}

/* Takes NULL. */
void fore_rulebook_unref(struct fore_rulebook *book);

/* Copies both. With no rule, the mount is only watched. FORE_INVALID for a rule that its mount
 * does not allow. */
FORE_MUST_USE enum fore_status fore_rulebook_add(struct fore_rulebook *book,
                                                 const struct fore_mount *mount,
                                                 const struct fore_rule *rule,
                                                 struct fore_error *error);

static inline const struct fore_rule *fore_chapter_rules(const struct fore_chapter *chapter)
{
    return FORE_ITEMS(chapter->rules, const struct fore_rule);
}

static inline size_t fore_chapter_count(const struct fore_chapter *chapter)
{
    return FORE_ITEM_COUNT(chapter->rules, struct fore_rule);
}

/* Whether a rule with that action applies to the keys that start so. */
bool fore_chapter_applies(const struct fore_chapter *chapter, enum fore_action action,
                          struct fore_view span);

bool fore_chapter_demotes(const struct fore_chapter *chapter);

/* The URL of a prefix under a root, with no slash at its end. A new string, or NULL. */
char *fore_folder_url(const char *root, const char *prefix);

/* Whether its nodes keep the times of their reads at the origin. */
static inline bool fore_mount_shares_reads(const struct fore_mount *mount)
{
    return mount->only_through_nodes && mount->writes != FORE_WRITES_NONE;
}

#endif
