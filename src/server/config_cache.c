/* The bounds of `cache` in a node's YAML file, and the rules between its settings. */

#include "server/config_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/units.h"
#include "net/environment.h"

#define DIGITS "0123456789"
#define DECIMAL_MAX 1e12
#define LATENCY_MAX_NS (60 * FORE_SECOND_NS)
#define DAY_MINUTES (24 * 60)

static double read_decimal(struct fore_config_reader *reader, const struct fore_yaml *map,
                           const char *name, double fallback)
{
    const char *text = fore_config_text(reader, map, name);
    char *rest;

    if (text == NULL)
        return fallback;

    double number = strtod(text, &rest);

    if (rest > text && *rest == 0 && text[strspn(text, DIGITS ".eE+-")] == 0 && text[0] != '-' &&
        number <= DECIMAL_MAX)
        return number;

    fore_config_refuse(reader, fore_config_line(map, name),
                       "%s must be a plain number that is not negative, such as 0.15%s", name,
                       strstr(name, "price") != NULL ? ", for a GB and a month" : "");
    return fallback;
}

/* Whoever writes a small bare number means megabytes or more. */
static void check_unit(struct fore_config_reader *reader, const struct fore_yaml *map,
                       const char *name, uint64_t bytes, const char *example)
{
    const char *text = fore_config_text(reader, map, name);

    if (text != NULL && text[strspn(text, DIGITS ".")] == 0 && bytes > 0 && bytes < FORE_MIB)
        fore_config_refuse(reader, fore_config_line(map, name),
                           "%s needs a unit, as in %s; a number without a unit is bytes", name,
                           example);
}

static void check_name(struct fore_config_reader *reader, size_t line, const char *name)
{
    if (!fore_config_is_word(name) || strlen(name) >= FORE_TIER_NAME_BYTES)
        fore_config_refuse(reader, line, "a tier's name has 1 to %d letters, digits and ._-",
                           FORE_TIER_NAME_BYTES - 1);

    if (strcasecmp(name, "memory") == 0 || strcasecmp(name, "origin") == 0)
        fore_config_refuse(reader, line,
                           "a tier cannot be named %s: memory and origin are the first and the "
                           "last of every node, and are set by cache.memory and cache.origin",
                           name);
}

static void check_distinct(struct fore_config_reader *reader, const struct fore_yaml *entry,
                           const struct fore_folder_settings *earlier,
                           const struct fore_folder_settings *folder)
{
    if (strcmp(earlier->name, folder->name) == 0)
        fore_config_refuse(reader, fore_config_line(entry, "name"), "there are two tiers named %s",
                           folder->name);

    if (strcmp(earlier->dir, folder->dir) == 0)
        fore_config_refuse(reader, fore_config_line(entry, "dir"),
                           "the tiers %s and %s have the same dir, and each needs its own",
                           earlier->name, folder->name);
}

static void read_tier(struct fore_config_reader *reader, const struct fore_yaml *entry,
                      struct fore_tiering_settings *tiering)
{
    fore_config_expect(reader, entry, "a tier",
                       FORE_NAMES("name", "dir", "size", "price", "latency"));

    const char *name = fore_config_text(reader, entry, "name");
    const char *dir = fore_config_path(reader, entry, "dir");

    if (name == NULL || dir == NULL) {
        fore_config_refuse(reader, entry->line, "this tier has no %s",
                           name == NULL ? "name" : "dir");
        return;
    }

    if (tiering->folder_count == FORE_FOLDERS_MAX) {
        fore_config_refuse(reader, entry->line, "there are more than %d tiers", FORE_FOLDERS_MAX);
        return;
    }

    size_t place = tiering->folder_count++;
    struct fore_folder_settings *folder = &tiering->folders[place];

    check_name(reader, fore_config_line(entry, "name"), name);
    snprintf(folder->name, sizeof folder->name, "%s", name);
    snprintf(folder->dir, sizeof folder->dir, "%s", dir);

    for (size_t i = 0; i < place; i++)
        check_distinct(reader, entry, &tiering->folders[i], folder);

    folder->size_bytes =
        fore_config_number(reader, entry, "size", fore_size_parse, FORE_SIZE_DEFAULT);
    if (folder->size_bytes < FORE_BLOCK_BYTES)
        fore_config_refuse(reader, fore_config_line(entry, "size"),
                           "a tier's size must be at least a block of 2MiB; a number without a "
                           "unit is bytes");

    folder->price = read_decimal(reader, entry, "price", fore_folder_default_price(place));
    folder->latency_ns = fore_config_number(reader, entry, "latency", fore_duration_parse, 0);
    if (folder->latency_ns > LATENCY_MAX_NS)
        fore_config_refuse(reader, fore_config_line(entry, "latency"),
                           "latency must be at most 1m; 10ms is ten milliseconds");
}

static void read_tiers(struct fore_config_reader *reader, const struct fore_yaml *cache,
                       struct fore_tiering_settings *tiering)
{
    static const char *const replaced[] = {"dir", "size"};

    for (size_t i = 0; i < FORE_COUNT_OF(replaced); i++) {
        if (fore_yaml_member(cache, replaced[i]) != NULL)
            fore_config_refuse(reader, fore_config_line(cache, replaced[i]),
                               "a cache with tiers has no %s of its own; each tier has one",
                               replaced[i]);
    }

    for (const struct fore_yaml_item *item = fore_config_list(reader, cache, "tiers");
         item != NULL && reader->status == FORE_OK; item = item->next)
        read_tier(reader, item->value, tiering);

    if (tiering->folder_count == 0)
        fore_config_refuse(reader, fore_config_line(cache, "tiers"),
                           "tiers is empty; list them as {name: ssd, dir: FOLDER, size: SIZE}");
}

static void read_half_life(struct fore_config_reader *reader, const struct fore_yaml *cache,
                           struct fore_policy *policy)
{
    const char *text = fore_config_text(reader, cache, "half_life");

    if (text == NULL || strcasecmp(text, "auto") == 0)
        return;

    if (fore_duration_parse(text, &policy->half_life_ns, reader->error) != FORE_OK ||
        policy->half_life_ns == 0)
        fore_config_refuse(reader, fore_config_line(cache, "half_life"),
                           "half_life must be auto, or a time above 0 such as 30m, 6h or 7d");
}

/* Called after each setting, so that a mistake gets that one's line. */
static void check_policy(struct fore_config_reader *reader, const struct fore_yaml *cache,
                         const char *name, const struct fore_policy *policy)
{
    if (reader->status == FORE_OK)
        fore_config_note(reader, fore_config_line(cache, name),
                         fore_policy_check(policy, reader->error));
}

static void read_policy(struct fore_config_reader *reader, const struct fore_yaml *cache,
                        struct fore_policy *policy)
{
    const char *names[FORE_POLICY_COUNT + 1] = {0};

    for (enum fore_policy_kind kind = 0; kind < FORE_POLICY_COUNT; kind++)
        names[kind] = fore_policy_name(kind);

    policy->kind =
        (enum fore_policy_kind)fore_config_choice(reader, cache, "policy", names, policy->kind);

    policy->hot = read_decimal(reader, cache, "hot", policy->hot);
    policy->cold = read_decimal(reader, cache, "cold", policy->cold);
    check_policy(reader, cache, fore_yaml_member(cache, "cold") != NULL ? "cold" : "hot", policy);

    policy->threshold =
        fore_config_number(reader, cache, "threshold", fore_count_parse, policy->threshold);
    check_policy(reader, cache, "threshold", policy);

    policy->reserve = fore_config_share(reader, cache, "reserve", policy->reserve);
    check_policy(reader, cache, "reserve", policy);

    read_half_life(reader, cache, policy);
}

/* Moves past a time such as 6:00 or 24:00, and the spaces around it. -1 if there is none. */
static int take_minute(const char **text)
{
    const char *start = *text + strspn(*text, " ");
    size_t length = strspn(start, DIGITS);

    if (length < 1 || length > 2 || start[length] != ':' || strspn(start + length + 1, DIGITS) != 2)
        return -1;

    char *rest;
    long hour = strtol(start, &rest, 10);
    long minute = strtol(rest + 1, &rest, 10);

    *text = rest + strspn(rest, " ");
    return minute < 60 && hour * 60 + minute <= DAY_MINUTES ? (int)(hour * 60 + minute) : -1;
}

static void read_hours(struct fore_config_reader *reader, const struct fore_yaml *section,
                       struct fore_migration_settings *migration)
{
    const char *text = fore_config_text(reader, section, "hours");
    size_t line = fore_config_line(section, "hours");

    if (text == NULL)
        return;

    int from = take_minute(&text);
    int until = from >= 0 && *text++ == '-' ? take_minute(&text) : -1;

    if (until < 0 || *text != 0) {
        fore_config_refuse(reader, line,
                           "hours must be two times of the local day, such as \"22:00-06:00\"");
        return;
    }

    if (from == until)
        fore_config_refuse(reader, line,
                           "hours start and end at the same time; leave them out for all day");

    migration->from_minute = (uint32_t)(from % DAY_MINUTES);
    migration->until_minute = (uint32_t)(until % DAY_MINUTES);
}

static void read_migration(struct fore_config_reader *reader, const struct fore_yaml *cache,
                           struct fore_migration_settings *migration)
{
    const struct fore_yaml *section =
        fore_config_section(reader, cache, "migration", FORE_NAMES("rate", "hours"));

    migration->bytes_per_second =
        fore_config_number(reader, section, "rate", fore_rate_parse, migration->bytes_per_second);
    if (migration->bytes_per_second == 0)
        fore_config_refuse(reader, fore_config_line(section, "rate"),
                           "rate must be above 0, such as 100MB/s");

    check_unit(reader, section, "rate", migration->bytes_per_second, "100MB/s");
    read_hours(reader, section, migration);
}

static void read_bill(struct fore_config_reader *reader, const struct fore_yaml *cache,
                      struct fore_tiering_settings *tiering)
{
    const struct fore_yaml *origin =
        fore_config_section(reader, cache, "origin", FORE_NAMES("price", "size"));

    tiering->memory_price = read_decimal(reader, cache, "memory_price", tiering->memory_price);
    tiering->origin_price = read_decimal(reader, origin, "price", tiering->origin_price);
    tiering->origin_bytes =
        fore_config_number(reader, origin, "size", fore_size_parse, tiering->origin_bytes);
    check_unit(reader, origin, "size", tiering->origin_bytes, "40TB");
}

/* `record: false` would otherwise record, into a file of that name. */
static void check_record(struct fore_config_reader *reader, const struct fore_yaml *cache)
{
    static const char *const switches[] = {"true", "false", "yes", "no", "on", "off"};
    const char *text = fore_config_text(reader, cache, "record");

    for (size_t i = 0; text != NULL && i < FORE_COUNT_OF(switches); i++) {
        if (strcasecmp(text, switches[i]) == 0)
            fore_config_refuse(reader, fore_config_line(cache, "record"),
                               "record names a file, such as accesses.csv; leave it out for none");
    }
}

void fore_config_read_cache(struct fore_config_reader *reader, const struct fore_yaml *root,
                            struct fore_node_config *config)
{
    struct fore_settings *settings = &config->settings;
    const struct fore_yaml *cache = fore_config_section(
        reader, root, "cache",
        FORE_NAMES("dir", "size", "memory", "tiers", "memory_price", "origin", "policy", "hot",
                   "cold", "half_life", "threshold", "reserve", "migration", "record"));
    const char *dir = fore_config_path(reader, cache, "dir");
    const char *record = fore_config_path(reader, cache, "record");

    if (dir != NULL)
        snprintf(settings->cache_dir, sizeof settings->cache_dir, "%s", dir);
    if (record != NULL)
        snprintf(settings->access_log, sizeof settings->access_log, "%s", record);

    settings->cache_size_bytes =
        fore_config_number(reader, cache, "size", fore_size_parse, settings->cache_size_bytes);
    config->memory_bytes =
        fore_config_number(reader, cache, "memory", fore_size_parse, config->memory_bytes);

    if (fore_yaml_member(cache, "tiers") != NULL)
        read_tiers(reader, cache, &config->tiering);

    check_record(reader, cache);
    read_bill(reader, cache, &config->tiering);
    read_policy(reader, cache, &config->tiering.policy);
    read_migration(reader, cache, &config->tiering.migration);
}

bool fore_config_folders_differ(const struct fore_tiering_settings *a,
                                const struct fore_tiering_settings *b)
{
    bool differ = a->folder_count != b->folder_count;

    for (size_t i = 0; !differ && i < a->folder_count; i++)
        differ = strcmp(a->folders[i].name, b->folders[i].name) != 0 ||
                 strcmp(a->folders[i].dir, b->folders[i].dir) != 0 ||
                 a->folders[i].size_bytes != b->folders[i].size_bytes;
    return differ;
}
