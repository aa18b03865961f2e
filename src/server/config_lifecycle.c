/* Lifecycle rules in a node's YAML file. Nothing that changes an origin has a default. */

#include "server/config_lifecycle.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "lifecycle/rulebook.h"
#include "net/environment.h"
#include "store/url.h"

#define PERIOD_MIN_NS (100 * FORE_MILLISECOND_NS)
#define PERIOD_MAX_NS (FORE_SECOND_NS * 7 * 24 * 3600)
#define NEWEST_HOT_MAX 100

void fore_config_read_cold_store(struct fore_config_reader *reader, const struct fore_yaml *entry,
                                 struct fore_mount *mount)
{
    const char *url = fore_config_url(reader, entry, "cold_store");

    if (url != NULL && reader->status == FORE_OK)
        fore_config_note(reader, fore_config_line(entry, "cold_store"),
                         fore_mount_set_cold_store(mount, url, reader->error));

    mount->only_through_nodes = fore_config_flag(reader, entry, "only_through_nodes", false);
}

static bool overlap(const char *first, const char *second)
{
    return first[0] != 0 && second[0] != 0 &&
           (fore_folder_holds(first, second) || fore_folder_holds(second, first));
}

static void check_cold_store(struct fore_config_reader *reader, size_t line,
                             const struct fore_node_config *config, const struct fore_mount *mount)
{
    for (const struct fore_mount *other = config->mounts;
         other < config->mounts + config->mount_count; other++) {
        bool is_same_place = strcmp(mount->url, other->url) == 0 &&
                             strcmp(mount->cold_store, other->cold_store) == 0;

        if (!is_same_place && (overlap(mount->cold_store, other->url) ||
                               overlap(mount->cold_store, other->cold_store)))
            fore_config_refuse(reader, line,
                               "the cold store of %s overlaps the mount %s, or its cold store",
                               mount->name, other->name);
    }
}

/* Its readers would go unseen, or lose what is moved; and it may be read-only. */
static void check_no_other_mount(struct fore_config_reader *reader, size_t line,
                                 const struct fore_node_config *config,
                                 const struct fore_mount *mount, const char *prefix)
{
    char *url = fore_folder_url(mount->url, prefix);

    if (url == NULL && reader->status == FORE_OK)
        fore_config_note(reader, line, fore_fail_memory(reader->error));

    for (size_t i = 0; url != NULL && i < config->mount_count; i++) {
        if (&config->mounts[i] != mount && overlap(url, config->mounts[i].url))
            fore_config_refuse(reader, line,
                               "this rule would also change the mount %s; only demote may cover "
                               "what two mounts share",
                               config->mounts[i].name);
    }
    free(url);
}

static void read_action(struct fore_config_reader *reader, const struct fore_yaml *entry,
                        struct fore_rule *rule)
{
    const char *word = fore_config_text(reader, entry, "action");

    if (word != NULL && strcmp(word, "delete") == 0)
        fore_config_refuse(reader, fore_config_line(entry, "action"),
                           "the action that deletes is called expire");

    rule->action = (enum fore_action)fore_config_choice(
        reader, entry, "action", FORE_NAMES("demote", "class", "move", "expire"),
        FORE_ACTION_DEMOTE);
    rule->storage_class = (enum fore_storage_class)fore_config_choice(
        reader, entry, "class", fore_storage_class_names, FORE_CLASS_STANDARD);
    rule->applies = fore_config_flag(reader, entry, "apply", false);

    if (fore_yaml_member(entry, "action") == NULL)
        fore_config_refuse(reader, entry->line,
                           "this rule has no action: demote, class, move or expire");
    if (rule->action == FORE_ACTION_CLASS && rule->storage_class == FORE_CLASS_STANDARD)
        fore_config_refuse(
            reader, fore_config_line(entry, "class"),
            "this rule needs a colder class than STANDARD, such as class: STANDARD_IA");
    if (rule->action != FORE_ACTION_CLASS && fore_yaml_member(entry, "class") != NULL)
        fore_config_refuse(reader, fore_config_line(entry, "class"),
                           "class is only for action: class");
    if (rule->action == FORE_ACTION_DEMOTE && fore_yaml_member(entry, "apply") != NULL &&
        !rule->applies)
        fore_config_refuse(reader, fore_config_line(entry, "apply"),
                           "demote changes only the cache, and always applies");
}

/* Whoever writes 3m for three months must not lose their data after three minutes. */
static enum fore_status parse_age(const char *text, uint64_t *age_ns, struct fore_error *error)
{
    enum fore_status status = fore_duration_parse(text, age_ns, error);

    if (status != FORE_OK)
        return fore_fail(error, status, "\"%.64s\" is not an age; write 12h, 30d or 90d", text);
    if (strpbrk(text, "mM") != NULL && strpbrk(text, "sS") == NULL)
        return fore_fail(error, FORE_INVALID,
                         "%.64s could be minutes or months; write it in s, h or d", text);
    return FORE_OK;
}

static void read_condition(struct fore_config_reader *reader, const struct fore_yaml *entry,
                           struct fore_rule *rule)
{
    rule->after_ns = fore_config_number(reader, entry, "after", parse_age, 0);
    rule->newest_hot = fore_config_number(reader, entry, "newest_hot", fore_count_parse, 0);
    rule->newest_kept = fore_config_number(reader, entry, "newest_kept", fore_count_parse,
                                           rule->action != FORE_ACTION_DEMOTE);

    if (fore_yaml_member(entry, "newest_hot") != NULL &&
        (rule->newest_hot < 1 || rule->newest_hot > NEWEST_HOT_MAX))
        fore_config_refuse(reader, fore_config_line(entry, "newest_hot"),
                           "newest_hot must be from 1 to %d", NEWEST_HOT_MAX);
    if (fore_config_text(reader, entry, "after") == NULL && rule->newest_hot == 0)
        fore_config_refuse(reader, entry->line,
                           "this rule needs a time, such as after: 30d, or newest_hot: 3");
}

static void read_rule(struct fore_config_reader *reader, const struct fore_yaml *entry,
                      struct fore_node_config *config)
{
    fore_config_expect(reader, entry, "a rule",
                       FORE_NAMES("mount", "prefix", "after", "action", "class", "apply",
                                  "newest_hot", "newest_kept"));

    const char *name = fore_config_text(reader, entry, "mount");
    const char *typed = fore_config_text(reader, entry, "prefix");
    const struct fore_mount *mount = name != NULL ? fore_node_config_mount(config, name) : NULL;
    char prefix[FORE_YAML_TEXT_BYTES_MAX + sizeof "/"] = "";
    struct fore_rule rule = {.prefix = prefix};

    if (mount == NULL || mount >= config->mounts + config->mount_count - config->site_mount_count) {
        fore_config_refuse(reader, fore_config_line(entry, "mount"),
                           "this rule needs the name of one of the mounts, as in mount: data");
        return;
    }
    if (typed == NULL || typed[0] == 0 || strstr(typed, "://") != NULL ||
        strchr(typed, '*') != NULL) {
        fore_config_refuse(
            reader, fore_config_line(entry, "prefix"),
            "this rule needs a prefix: a folder in its mount, such as runs/, or / for all of it");
        return;
    }

    typed += typed[0] == '/';
    if (typed[0] != 0)
        snprintf(prefix, sizeof prefix, "%s%s", typed, typed[strlen(typed) - 1] == '/' ? "" : "/");

    read_action(reader, entry, &rule);
    read_condition(reader, entry, &rule);

    if (reader->status == FORE_OK)
        fore_config_note(reader, entry->line,
                         fore_rulebook_add(config->rulebook, mount, &rule, reader->error));
    if (rule.action != FORE_ACTION_DEMOTE)
        check_no_other_mount(reader, entry->line, config, mount, prefix);
}

void fore_config_read_lifecycle(struct fore_config_reader *reader, const struct fore_yaml *root,
                                struct fore_node_config *config)
{
    struct fore_rulebook *book = config->rulebook;
    size_t mounts_line = fore_config_line(root, "mounts");

    book->period_ns =
        fore_config_number(reader, root, "lifecycle_period", fore_duration_parse, book->period_ns);
    if (book->period_ns < PERIOD_MIN_NS || book->period_ns > PERIOD_MAX_NS)
        fore_config_refuse(reader, fore_config_line(root, "lifecycle_period"),
                           "lifecycle_period must be from 100ms to 7d");

    for (size_t i = 0; reader->status == FORE_OK && i < config->mount_count; i++) {
        const struct fore_mount *mount = &config->mounts[i];

        if (mount->cold_store[0] != 0)
            check_cold_store(reader, mounts_line, config, mount);
        if (reader->status == FORE_OK && fore_mount_shares_reads(mount))
            fore_config_note(reader, mounts_line,
                             fore_rulebook_add(book, mount, NULL, reader->error));
    }

    for (const struct fore_yaml_item *item = fore_config_list(reader, root, "lifecycle");
         item != NULL && reader->status == FORE_OK; item = item->next)
        read_rule(reader, item->value, config);
}
