/* The defaults and the bounds of `transforms` in a node's YAML file. */

#include "server/config_transforms.h"

#include "base/clock.h"
#include "base/cpu.h"
#include "base/units.h"
#include "net/environment.h"

#define MEGABYTE UINT64_C(1000000)

#define WORKERS_MAX 1024
#define DEFAULT_BUSY_SHARE 0.8

#define DEFAULT_TIMEOUT_NS (30 * FORE_SECOND_NS)
#define TIMEOUT_MIN_NS (100 * FORE_MILLISECOND_NS)
#define TIMEOUT_MAX_NS (3600 * FORE_SECOND_NS)

#define DEFAULT_MEMORY_BYTES (1000 * MEGABYTE)
#define MEMORY_BYTES_MIN (16 * MEGABYTE)

struct fore_transform_settings fore_config_default_transforms(void)
{
    return (struct fore_transform_settings){
        .workers = fore_min(fore_cpu_count(), WORKERS_MAX),
        .busy_share = DEFAULT_BUSY_SHARE,
        .timeout_ns = DEFAULT_TIMEOUT_NS,
        .memory_bytes = DEFAULT_MEMORY_BYTES,
    };
}

void fore_config_read_transforms(struct fore_config_reader *reader, const struct fore_yaml *root,
                                 struct fore_transform_settings *settings)
{
    const struct fore_yaml *section = fore_config_section(
        reader, root, "transforms", FORE_NAMES("workers", "cpu", "timeout", "memory"));

    settings->workers =
        fore_config_number(reader, section, "workers", fore_count_parse, settings->workers);
    if (settings->workers > WORKERS_MAX)
        fore_config_refuse(reader, fore_config_line(section, "workers"),
                           "workers must be from 0 to %d", WORKERS_MAX);

    settings->busy_share = fore_config_share(reader, section, "cpu", settings->busy_share);
    if (settings->busy_share <= 0 || settings->busy_share > 1)
        fore_config_refuse(reader, fore_config_line(section, "cpu"),
                           "cpu must be a share of all the node's cores, such as 80%%: above 0, "
                           "and at most 100%%; to transform nothing, write workers: 0");

    settings->timeout_ns =
        fore_config_number(reader, section, "timeout", fore_duration_parse, settings->timeout_ns);
    if (settings->timeout_ns < TIMEOUT_MIN_NS || settings->timeout_ns > TIMEOUT_MAX_NS)
        fore_config_refuse(reader, fore_config_line(section, "timeout"),
                           "timeout must be from 100ms to 1h");

    settings->memory_bytes =
        fore_config_number(reader, section, "memory", fore_size_parse, settings->memory_bytes);
    if (settings->memory_bytes < MEMORY_BYTES_MIN)
        fore_config_refuse(reader, fore_config_line(section, "memory"),
                           "memory for transforms must be at least 16MB");
}
