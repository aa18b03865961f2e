/* The table begins with the published order: PFC, CPU, GPU duty, power, engine, tensor, NVLink. */

#include "doctor/minder_meaning.h"

#include <string.h>

#include "base/numbers.h"

static const struct fore_symptom unexplained = {
    .advice = "Look at what changed on that machine then: its kernel log, its processes and its "
              "other metrics.",
};

static const struct fore_symptom congested = {
    "a congested or slowed link, such as a PCIe link that has lost lanes",
    "Compare LnkSta with LnkCap in `lspci -vv` for its NICs and GPUs, and check its switch port.",
    true,
};

static const struct fore_symptom stopped = {
    "a training process that has stopped or is blocked",
    "Check that its ranks are alive, and look in `dmesg` for Xid, ECC and out-of-memory lines.",
    false,
};

static const struct fore_symptom crowded = {
    "other work on its processors",
    "Look in `top` for a process that its peers do not have.",
    false,
};

static const struct fore_symptom stalled_disk = {
    "a slow or failing disk or mount",
    "Check `iostat -x`, its network mounts, and `dmesg` for I/O errors.",
    false,
};

static const struct fore_symptom idle_gpu = {
    "a GPU that has failed, is throttled or is starved of work",
    "Run `nvidia-smi -q -d PERFORMANCE,ECC` there, and look in `dmesg` for Xid lines.",
    true,
};

static const struct fore_symptom busy_gpu = {
    "a GPU that works while its peers wait, or that something else is using",
    "Check its clocks and its processes in `nvidia-smi`.",
    false,
};

static const struct fore_symptom slow_nvlink = {
    "an NVLink or PCIe link that is down or slow",
    "Run `nvidia-smi nvlink --status` and `nvidia-smi -q` there, and compare the links' widths.",
    false,
};

static const struct fore_symptom gpu_errors = {
    "failing GPU hardware",
    "Look in `dmesg` for Xid lines, and run `dcgmi diag -r 2` there.",
    true,
};

static const struct fore_symptom throttled = {
    "a GPU that is throttled by heat or power",
    "Run `nvidia-smi -q -d PERFORMANCE,TEMPERATURE,POWER` there, and check its cooling.",
    true,
};

static const struct fore_symptom hot = {
    "poor cooling",
    "Check its fans and airflow, and whether its clocks have dropped.",
    false,
};

static const struct fore_symptom bad_link = {
    "a bad cable, transceiver or port",
    "Check `ibstat` or `ethtool -S` there, and the counters of its switch port.",
    true,
};

static const struct fore_symptom quiet_link = {
    "a NIC or link that is down or slow",
    "Check the link's state and rate with `ibstat` or `ethtool`.",
    false,
};

static const struct fore_symptom full_memory = {
    "a leak, or another process that takes memory",
    "Compare its processes' memory with a peer's.",
    false,
};

static const struct fore_symptom starved = {
    "data that reaches it slowly",
    "Compare its cache, its disks and its way to the storage with a peer's.",
    false,
};

static const struct fore_symptom unreachable = {
    "a machine or an exporter that is down",
    "Check that the machine is up and can be reached, and then its exporter.",
    true,
};

/* The first that matches counts. */
static const struct fore_meaning meanings[] = {
    {"pfc|_pause|transmit_wait|xmit_wait", 10, &unexplained, &congested},
    {"mode=idle|cpu_idle", 0.1, &crowded, &stopped},
    {"iowait", 0.1, &unexplained, &stalled_disk},
    {"node_cpu_seconds|cpu_util|cpu_usage|cpu_percent", 0.1, &stopped, &crowded},
    {"dev_gpu_util", 10, &idle_gpu, &busy_gpu},
    {"gpu_util|gpu_duty|duty_cycle|utilization_gpu|utilization.gpu", 0.1, &idle_gpu, &busy_gpu},
    {"dev_power_usage|gpu_power|power_draw|power.draw", 30, &idle_gpu, &busy_gpu},
    {"engine_active|sm_active", 0.1, &idle_gpu, &busy_gpu},
    {"tensor_active", 0.05, &idle_gpu, &busy_gpu},
    {"xid_error|ecc_dbe|ecc_sbe|pcie_replay|nvlink_crc|nvlink_replay|nvlink_recovery", 0,
     &unexplained, &gpu_errors},
    {"nvlink|pcie_tx|pcie_rx", 0, &slow_nvlink, &unexplained},
    {"sm_clock|mem_clock|clocks.sm", 100, &throttled, &unexplained},
    {"thermal_violation|power_violation", 0, &unexplained, &throttled},
    {"gpu_temp|memory_temp|temp_celsius|temperature", 10, &unexplained, &hot},
    {"symbol_error|link_downed|link_error|receive_err|transmit_err", 0, &unexplained, &bad_link},
    {"port_data_|network_receive_bytes|network_transmit_bytes", 1e6, &quiet_link, &unexplained},
    {"disk_io_time", 0.2, &unexplained, &stalled_disk},
    {"memavailable", 1e9, &full_memory, &stopped},
    {"dev_fb_used", 1000, &stopped, &full_memory},
    {"forefeed_job_wait_seconds", 0.05, &unexplained, &starved},
    {"^up$", 0.5, &unreachable, &unexplained},
    {"", 0, &unexplained, &unexplained},
};

static const char bookkeeping[] =
    "^go_|^process_|^promhttp_|^scrape_|^prometheus_|^python_gc|^node_scrape_|^node_textfile_|"
    "^node_time|^node_entropy_|^node_cpu_guest_|_info$|_created$|boot_time|uptime|timestamp|"
    "start_time|total_bytes|size_bytes|_limit$|_version$|_id$|serial";

/* A piece may be tied to the name's start with ^, and to its end, before any labels, with $. */
static bool has_piece(const char *metric, const char *piece, size_t length)
{
    bool is_first = piece[0] == '^';
    bool is_last = piece[length - 1] == '$';

    piece += is_first;
    length -= (size_t)is_first + is_last;

    for (const char *at = metric; *at != 0 && (!is_first || at == metric); at++) {
        if (strncasecmp(at, piece, length) == 0 &&
            (!is_last || at[length] == 0 || at[length] == '{'))
            return true;
    }
    return false;
}

static bool matches(const char *metric, const char *pieces)
{
    while (*pieces != 0) {
        size_t length = strcspn(pieces, "|");

        if (has_piece(metric, pieces, length))
            return true;

        pieces += length + (pieces[length] == '|');
    }
    return false;
}

const struct fore_meaning *fore_meaning_of(const char *metric)
{
    size_t place = 0;

    while (place + 1 < FORE_COUNT_OF(meanings) && !matches(metric, meanings[place].names))
        place++;

    return &meanings[place];
}

size_t fore_meaning_place(const struct fore_meaning *meaning)
{
    return (size_t)(meaning - meanings);
}

bool fore_metric_is_bookkeeping(const char *metric)
{
    return matches(metric, bookkeeping);
}
