/* The usual metrics are those that should be alike on all machines of a job. */

#include "evidence/metric_choice.h"

#include <fnmatch.h>

const char *const fore_usual_metrics[] = {
    "DCGM_FI_DEV_GPU_UTIL",
    "DCGM_FI_DEV_POWER_USAGE",
    "DCGM_FI_DEV_SM_CLOCK",
    "DCGM_FI_DEV_GPU_TEMP",
    "DCGM_FI_DEV_FB_USED",
    "DCGM_FI_DEV_XID_ERRORS",
    "DCGM_FI_DEV_PCIE_REPLAY_COUNTER",
    "DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL",
    "DCGM_FI_PROF_GR_ENGINE_ACTIVE",
    "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE",
    "DCGM_FI_PROF_NVLINK_TX_BYTES",
    "DCGM_FI_PROF_PCIE_TX_BYTES",

    FORE_CPU_METRIC,
    "node_memory_MemAvailable_bytes",
    "node_disk_io_time_seconds_total",
    "node_network_receive_bytes_total",
    "node_network_transmit_bytes_total",
    "node_network_receive_errs_total",

    "node_infiniband_port_transmit_wait_total",
    "node_infiniband_port_data_received_bytes_total",
    "node_infiniband_port_data_transmitted_bytes_total",
    "node_infiniband_symbol_error_total",
    "node_infiniband_link_downed_total",
    "node_ethtool_*_pause",

    "forefeed_job_wait_seconds_total",
    "forefeed_sent_bytes_total",
    "forefeed_mount_failures_total",
    "forefeed_origin_retries_total",
    "forefeed_cache_repairs_total",
    NULL,
};

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count && patterns[i] != NULL; i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

bool fore_metric_describes_exporter(const char *name)
{
    static const char *const patterns[] = {"up",       "go_*",     "process_*", "promhttp_*",
                                           "scrape_*", "python_*", "*_info",    NULL};

    return matches_any(name, patterns, SIZE_MAX);
}

bool fore_metric_is_chosen(const char *name, bool is_from_node_exporter,
                           const struct fore_texts *asked)
{
    bool is_sifted = (is_from_node_exporter && fnmatch("node_*", name, 0) == 0) ||
                     fnmatch("forefeed_*", name, 0) == 0 || fore_metric_describes_exporter(name);

    return !is_sifted || matches_any(name, fore_usual_metrics, SIZE_MAX) ||
           (asked != NULL && matches_any(name, fore_texts_items(asked), asked->count));
}
