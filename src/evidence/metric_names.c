/* What names say about a series. A label that is not known belongs to the part: in the metric, one
 * that differs between machines, such as a pod, would leave each of them without peers. */

#include "evidence/metric_names.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "format/numeral.h"
#include "format/text.h"

/* The first that a series has is its machine. */
static const char *const machine_labels[] = {
    "machine",         "Hostname", "hostname",          "node",     "nodename",
    "kubernetes_node", "host",     "exported_instance", "instance", NULL};

/* A part starts with these. */
static const char *const place_labels[] = {"gpu", "cpu", "device", "port", NULL};

/* These say how a series was scraped. */
static const char *const filing_labels[] = {
    FORE_NAME_LABEL, "job",        "exported_job",       "service",
    "endpoint",      "prometheus", "prometheus_replica", NULL};

/* These add nothing to a GPU's number, and would keep it from being compared with its peers'. */
static const char *const gpu_descriptions[] = {"uuid",
                                               "gpu_uuid",
                                               "serial",
                                               "modelName",
                                               "device",
                                               "pci_bus_id",
                                               "pci.bus_id",
                                               "pod",
                                               "namespace",
                                               "container",
                                               "exported_pod",
                                               "exported_namespace",
                                               "exported_container",
                                               "hpc_job",
                                               "err_code",
                                               "err_msg",
                                               "DCGM_FI_DRIVER_VERSION",
                                               NULL};

static const char *const metric_words[] = {
    "util",    "utilization", "utilisation", "usage",     "used",    "free",    "busy",    "idle",
    "active",  "activity",    "duty",        "load",      "mem",     "memory",  "power",   "watts",
    "energy",  "temp",        "temperature", "clock",     "clocks",  "fan",     "rate",    "bytes",
    "packets", "errors",      "throughput",  "bandwidth", "latency", "seconds", "percent", "pct",
    "total",   "count",       "pfc",         "nvlink",    "pcie",    "ecc",     "dcgm",    "rx",
    "tx",      "iowait",      "loss",        "value",     NULL};

void fore_series_namer_fini(struct fore_series_namer *namer)
{
    fore_label_set_fini(&namer->labels);
    fore_buffer_fini(&namer->metric_text);
    fore_buffer_fini(&namer->part_text);
}

bool fore_label_is_of_metric(struct fore_view name)
{
    static const char *const names[] = {"mode",     "state",    "type", "kind",      "direction",
                                        "le",       "quantile", "code", "status",    "result",
                                        "reason",   "cause",    "op",   "operation", "method",
                                        "priority", "prio",     "stat", "counter",   NULL};

    return fore_text_is_among(name, names);
}

static size_t place_among(const char *name, const char *const *names)
{
    size_t place = 0;

    while (names[place] != NULL && strcmp(names[place], name) != 0)
        place++;
    return place;
}

/* node_exporter numbers the nodes of a machine's memory. */
static bool is_memory_node(const char *name, const char *value)
{
    return strcmp(name, "node") == 0 && value[strspn(value, "0123456789")] == 0;
}

static bool names_machine(const char *name, const char *value)
{
    return machine_labels[place_among(name, machine_labels)] != NULL &&
           !is_memory_node(name, value);
}

static const char *machine_of(const struct fore_series_namer *namer)
{
    for (const char *const *name = machine_labels; *name != NULL; name++) {
        const char *value = fore_label_set_find(&namer->labels, *name);

        if (value != NULL && !is_memory_node(*name, value))
            return value;
    }
    return namer->machine;
}

static int compare_labels(const void *first, const void *second, void *labels)
{
    const char *a = fore_label_name(labels, *(const size_t *)first);
    const char *b = fore_label_name(labels, *(const size_t *)second);
    int order = fore_compare(place_among(a, place_labels), place_among(b, place_labels));

    return order != 0 ? order : strcmp(a, b);
}

static void append_label(struct fore_buffer *text, const char *before, const char *name,
                         const char *value)
{
    fore_buffer_append(text, before, strlen(before));
    fore_buffer_append(text, name, strlen(name));
    fore_buffer_append(text, "=", 1);
    fore_buffer_append(text, value, strlen(value));
}

static bool is_telling(const char *name, const char *value, bool has_gpu_number)
{
    return !names_machine(name, value) && filing_labels[place_among(name, filing_labels)] == NULL &&
           !(has_gpu_number && fore_text_is_among(fore_view_of_text(name), gpu_descriptions));
}

static void spell(struct fore_series_namer *namer, const char *metric)
{
    struct fore_label_set *labels = &namer->labels;
    size_t order[FORE_LABELS_MAX];
    bool has_gpu_number =
        fore_label_set_find(labels, "gpu") != NULL || fore_label_set_find(labels, "index") != NULL;
    bool has_braces = false;

    for (size_t i = 0; i < labels->count; i++)
        order[i] = i;
    qsort_r(order, labels->count, sizeof *order, compare_labels, labels);

    fore_buffer_clear(&namer->part_text);
    fore_buffer_clear(&namer->metric_text);
    fore_buffer_append(&namer->metric_text, metric, strlen(metric));

    for (size_t i = 0; i < labels->count; i++) {
        const char *name = fore_label_name(labels, order[i]);
        const char *value = fore_label_value(labels, order[i]);

        if (!is_telling(name, value, has_gpu_number))
            continue;

        if (fore_label_is_of_metric(fore_view_of_text(name))) {
            append_label(&namer->metric_text, has_braces ? "," : "{", name, value);
            has_braces = true;
        } else {
            append_label(&namer->part_text, namer->part_text.length > 0 ? "," : "", name, value);
        }
    }

    if (has_braces)
        fore_buffer_append(&namer->metric_text, "}", 1);
}

/* The counters of DCGM and ethtool do not follow the convention. */
static bool is_named_as_counter(const char *metric)
{
    static const char *const patterns[] = {"*_total",
                                           "DCGM_*_TOTAL",
                                           "DCGM_*_TOTAL_ENERGY_CONSUMPTION",
                                           "DCGM_*_COUNTER",
                                           "DCGM_*_VIOLATION",
                                           "node_ethtool_*_pause",
                                           "node_netstat_Tcp_RetransSegs",
                                           "node_vmstat_pg*"};

    for (size_t i = 0; i < FORE_COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], metric, 0) == 0)
            return true;
    }
    return false;
}

enum fore_status fore_series_namer_find(struct fore_series_namer *namer,
                                        struct fore_metric_series **series,
                                        struct fore_error *error)
{
    const char *metric = fore_label_set_find(&namer->labels, FORE_NAME_LABEL);
    const char *instance = fore_label_set_find(&namer->labels, "instance");
    const char *machine = machine_of(namer);

    metric = metric != NULL ? metric : namer->metric;
    if (metric == NULL || machine == NULL)
        return fore_fail(error, FORE_CORRUPT, "the %s is missing",
                         metric == NULL ? "metric's name" : "machine");

    spell(namer, metric);
    if (namer->metric_text.failed || namer->part_text.failed)
        return fore_fail_memory(error);

    enum fore_status status =
        fore_metrics_series(namer->metrics, fore_buffer_text(&namer->metric_text), machine,
                            fore_buffer_text(&namer->part_text), series, error);

    if (status != FORE_OK || (*series)->readings.length > 0)
        return status;

    (*series)->is_counter = is_named_as_counter(metric);

    /* A host may be one that the exporter's machine only talks to. */
    if (instance != NULL && instance != machine && (*series)->address == NULL &&
        machine != fore_label_set_find(&namer->labels, "host")) {
        (*series)->address = strdup(instance);
        if ((*series)->address == NULL)
            return fore_fail_memory(error);
    }
    return FORE_OK;
}

static bool is_letter(uint8_t letter)
{
    return ((letter | ' ') >= 'a' && (letter | ' ') <= 'z') || letter > INT8_MAX;
}

/* Takes the next run of letters off the text. It is empty at the end. */
static struct fore_view take_word(struct fore_view *text)
{
    const uint8_t *end = text->data + text->length;
    const uint8_t *start = text->data;

    while (start < end && !is_letter(*start))
        start++;

    const uint8_t *after = start;

    while (after < end && is_letter(*after))
        after++;

    *text = (struct fore_view){after, (size_t)(end - after)};
    return (struct fore_view){start, (size_t)(after - start)};
}

bool fore_name_suggests_metric(struct fore_view name)
{
    if (memchr(name.data, '%', name.length) != NULL)
        return true;

    while (name.length > 0) {
        if (fore_text_is_among(take_word(&name), metric_words))
            return true;
    }
    return false;
}

static struct fore_view last_part(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    const char *start = slash != NULL ? slash + 1 : path;

    return (struct fore_view){(const uint8_t *)start, length - (size_t)(start - path)};
}

/* Other dots may be those of a host's name. */
static struct fore_view stem_of(const char *path)
{
    static const char *const endings[] = {"gz",  "zst",  "csv",  "tsv", "txt",     "log",
                                          "out", "json", "prom", "om",  "metrics", NULL};
    struct fore_view stem = last_part(path, strlen(path));

    for (const uint8_t *dot; (dot = memrchr(stem.data, '.', stem.length)) > stem.data;) {
        size_t length = (size_t)(dot - stem.data);

        if (!fore_text_is_among((struct fore_view){dot + 1, stem.length - length - 1}, endings))
            break;
        stem.length = length;
    }
    return stem;
}

void fore_path_name_metric(const char *path, struct fore_buffer *name)
{
    /* Grafana puts this and the time of the export after a panel's title. */
    static const char mark[] = "-data-";
    struct fore_view stem = stem_of(path);
    const uint8_t *end = memmem(stem.data, stem.length, mark, strlen(mark));

    fore_buffer_append(name, stem.data,
                       end != NULL && end > stem.data ? (size_t)(end - stem.data) : stem.length);
}

static bool is_general(struct fore_view stem)
{
    static const char *const words[] = {"",       "gpu",     "gpus", "cpu",   "nvidia",
                                        "smi",    "metrics", "log",  "stats", "data",
                                        "scrape", "system",  NULL};

    for (size_t i = 0; i < stem.length; i++) {
        if (fore_is_digit(stem.data[i]))
            return false;
    }

    while (stem.length > 0) {
        struct fore_view word = take_word(&stem);

        if (!fore_text_is_among(word, words) && !fore_text_is_among(word, metric_words))
            return false;
    }
    return true;
}

void fore_path_name_machine(const char *path, struct fore_buffer *name)
{
    struct fore_view stem = stem_of(path);
    size_t before = (size_t)((const char *)stem.data - path);
    struct fore_view folder = last_part(path, before > 0 ? before - 1 : 0);

    if (is_general(stem) && folder.length > 0 && folder.data[0] != '.')
        stem = folder;
    fore_buffer_append(name, stem.data, stem.length);
}
