/* Writes a simulated job's operation logs and its topology. A large job has millions of lines, so
 * they are put together by hand rather than by printf. */

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "doctor/simulation_state.h"

#define TOPOLOGY_NAME "topology.csv"
#define LOG_VERSION 1
#define LINE_BYTES_MAX 192
#define RANKS_A_TURN 64

#define CLOCK_START 1000.0
#define CLOCK_OFFSET_MOST 2.0
#define CLOCK_DRIFT_MOST 20e-6
#define MICROSECONDS 1000000

static const char header[] = "rank,kind,name,start,end,step,group,sequence,peer,bytes,label,"
                             "members,machine,world_size,version\n";

struct order {
    const struct fore_job_simulation *simulation;
    int folder;
    uint64_t first_step;
    uint64_t step_count;
};

struct log {
    const struct fore_job_simulation *simulation;
    uint32_t rank;
    double clock_offset;
    double clock_rate;
    struct fore_short_text groups[FORE_GROUP_NONE + 1];
    struct fore_buffer *text;
};

struct fore_short_text fore_simulated_machine(uint32_t rank)
{
    struct fore_short_text name;

    snprintf(name.text, sizeof name.text, "node-%04u", rank / FORE_MACHINE_RANKS);
    return name;
}

struct fore_short_text fore_simulated_leaf(uint32_t rank)
{
    struct fore_short_text name;

    snprintf(name.text, sizeof name.text, "leaf-%03u", rank / FORE_LEAF_RANKS);
    return name;
}

static struct fore_short_text log_name(uint32_t rank)
{
    struct fore_short_text name;

    snprintf(name.text, sizeof name.text, "rank-%05u.csv", rank);
    return name;
}

static enum fore_status append_file(int folder, const char *name, bool is_new,
                                    const struct fore_buffer *text, struct fore_error *error)
{
    if (text->failed)
        return fore_fail_memory(error);

    int file = openat(folder, name, O_WRONLY | O_CLOEXEC | (is_new ? O_CREAT | O_EXCL : 0), 0666);
    off_t end = file >= 0 ? lseek(file, 0, SEEK_END) : -1;
    enum fore_status status = FORE_OK;

    if (end < 0 || fore_file_write(file, text->data, text->length, (uint64_t)end) < 0)
        status = fore_fail_errno(error, "writing %s", name);
    if (file >= 0 && close(file) != 0 && status == FORE_OK)
        status = fore_fail_errno(error, "writing %s", name);
    return status;
}

/* These fill in a line from its end, and return the new start. */
static char *put_digits(char *at, uint64_t number)
{
    do {
        *--at = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    return at;
}

static char *put_number(char *at, uint64_t number, bool is_known)
{
    *--at = ',';
    return is_known ? put_digits(at, number) : at;
}

static char *put_text(char *at, const char *text)
{
    size_t length = strlen(text) + 1;

    memcpy(at - length, text, length);
    at[-1] = ',';
    return at - length;
}

static char *put_time(char *at, const struct log *log, double seconds)
{
    *--at = ',';
    if (isinf(seconds))
        return at;

    uint64_t time = (uint64_t)((log->clock_offset + seconds * log->clock_rate) * MICROSECONDS);

    /* The added 1 keeps the fraction's zeros, and then makes way for the point. */
    at = put_digits(at, MICROSECONDS + time % MICROSECONDS);
    *at = '.';
    return put_digits(at, time / MICROSECONDS);
}

static void write_operation(const struct log *log, uint64_t step,
                            const struct fore_simulated_row *row,
                            const struct fore_simulated_timing *timing)
{
    uint32_t peer = log->rank + (uint32_t)row->peer_stage * log->simulation->lane_count;
    bool has_group = row->group != FORE_GROUP_NONE;
    char line[LINE_BYTES_MAX];
    char *at = line + sizeof line;

    *--at = '\n';
    at = put_text(at, ",,");
    at = put_number(at, timing->is_abnormal, !isinf(timing->end));
    at = put_number(at, row->bytes, has_group);
    at = put_number(at, peer, row->peer_stage != 0);
    at = put_number(at, step * row->sequences_a_step + row->sequence, has_group);
    at = put_text(at, log->groups[row->group].text);
    at = put_number(at, step, true);
    at = put_time(at, log, timing->end);
    at = put_time(at, log, timing->start);
    at = put_text(at, row->kind_and_name);
    at = put_number(at, log->rank, true);

    fore_buffer_append(log->text, at, (size_t)(line + sizeof line - at));
}

static void declare_group(const struct log *log, enum fore_simulated_group group,
                          const char *description, uint64_t first, uint64_t stride, uint64_t count)
{
    if (count < 2)
        return;

    fore_buffer_print(log->text, "%u,group,%s,,,,%s,,,,,%u-%u", log->rank, description,
                      log->groups[group].text, (uint32_t)first,
                      (uint32_t)(first + (count - 1) * stride));
    if (stride > 1)
        fore_buffer_print(log->text, ":%u", (uint32_t)stride);
    fore_buffer_print(log->text, ",,,\n");
}

static void write_start(const struct log *log)
{
    const struct fore_job_simulation *simulation = log->simulation;
    const struct fore_job_scene *scene = simulation->scene;
    uint32_t rank = log->rank;
    uint32_t lane = rank % simulation->lane_count;
    uint64_t shard = rank % scene->tensor;

    fore_buffer_print(log->text, "%s%u,rank,,,,,,,,,,,%s,%u,%d\n", header, rank,
                      fore_simulated_machine(rank).text, simulation->rank_count, LOG_VERSION);

    declare_group(log, FORE_GROUP_TENSOR, "tensor parallel", rank - shard, 1, scene->tensor);
    declare_group(log, FORE_GROUP_REPLICAS, "data parallel", rank - lane + shard, scene->tensor,
                  scene->replicas);
    declare_group(log, FORE_GROUP_PIPELINE, "pipeline", lane, simulation->lane_count,
                  scene->stages);

    if (simulation->workload.reduces_worldwide)
        declare_group(log, FORE_GROUP_WORLD, "world", 0, 1, simulation->rank_count);
}

static struct log open_log(const struct fore_job_simulation *simulation, uint32_t rank,
                           struct fore_buffer *text)
{
    struct fore_random random =
        fore_simulation_random(simulation->scene, FORE_DRAW_CLOCKS, rank / FORE_MACHINE_RANKS);
    struct log log = {.simulation = simulation,
                      .rank = rank,
                      .groups = {[FORE_GROUP_WORLD] = {"world"}},
                      .text = text};
    uint32_t tensor = (uint32_t)simulation->scene->tensor;
    size_t room = sizeof log.groups->text;

    log.clock_offset = CLOCK_START + CLOCK_OFFSET_MOST * fore_random_between(&random, -1, 1);
    log.clock_rate = 1 + CLOCK_DRIFT_MOST * fore_random_between(&random, -1, 1);

    snprintf(log.groups[FORE_GROUP_TENSOR].text, room, "tp%u", rank / tensor);
    snprintf(log.groups[FORE_GROUP_REPLICAS].text, room, "dp%u",
             rank / simulation->lane_count * tensor + rank % tensor);
    snprintf(log.groups[FORE_GROUP_PIPELINE].text, room, "pp%u", rank % simulation->lane_count);
    return log;
}

static enum fore_status write_rank(const struct order *order, uint32_t rank,
                                   struct fore_buffer *text, struct fore_error *error)
{
    const struct fore_job_simulation *simulation = order->simulation;
    uint32_t stage = rank / simulation->lane_count;
    uint32_t lane = rank % simulation->lane_count;
    const struct fore_buffer *rows = &simulation->rows[stage];
    struct log log = open_log(simulation, rank, text);

    fore_buffer_clear(text);
    if (order->first_step == 0)
        write_start(&log);

    for (uint64_t step = order->first_step; step < order->first_step + order->step_count; step++) {
        const struct fore_simulated_timing *timing =
            fore_simulation_timing(simulation, step, stage, 0) + lane;

        for (size_t i = 0; i < FORE_ITEM_COUNT(*rows, struct fore_simulated_row); i++) {
            if (!isinf(timing[i * simulation->lane_count].start))
                write_operation(&log, step, &FORE_ITEMS(*rows, struct fore_simulated_row)[i],
                                &timing[i * simulation->lane_count]);
        }
    }
    return append_file(order->folder, log_name(rank).text, order->first_step == 0, text, error);
}

static enum fore_status write_turn(void *context, size_t turn, struct fore_error *error)
{
    const struct order *order = context;
    uint64_t end = fore_min((turn + 1) * RANKS_A_TURN, order->simulation->rank_count);
    struct fore_buffer text = {0};
    enum fore_status status = FORE_OK;

    for (uint64_t rank = turn * RANKS_A_TURN; status == FORE_OK && rank < end; rank++)
        status = write_rank(order, (uint32_t)rank, &text, error);

    fore_buffer_fini(&text);
    return status;
}

enum fore_status fore_simulation_write_steps(const struct fore_job_simulation *simulation,
                                             int folder, uint64_t first_step, uint64_t step_count,
                                             struct fore_error *error)
{
    struct order order = {simulation, folder, first_step, step_count};

    return fore_parallel_for(fore_divide_up(simulation->rank_count, RANKS_A_TURN), fore_cpu_count(),
                             write_turn, &order, error);
}

enum fore_status fore_simulation_write_topology(const struct fore_job_simulation *simulation,
                                                int folder, struct fore_error *error)
{
    struct fore_buffer text = {0};

    fore_buffer_print(&text, "rank,machine,switch,switch2\n");

    for (uint32_t rank = 0; rank < simulation->rank_count; rank++)
        fore_buffer_print(&text, "%u,%s,%s,spine-%02u\n", rank, fore_simulated_machine(rank).text,
                          fore_simulated_leaf(rank).text, rank / FORE_SPINE_RANKS);

    enum fore_status status = append_file(folder, TOPOLOGY_NAME, true, &text, error);

    fore_buffer_fini(&text);
    return status;
}

void fore_simulation_remove_files(const struct fore_job_simulation *simulation, int folder)
{
    for (uint32_t rank = 0; rank < simulation->rank_count; rank++)
        unlinkat(folder, log_name(rank).text, 0);

    unlinkat(folder, TOPOLOGY_NAME, 0);
}
