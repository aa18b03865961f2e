/* Divides an array's memory. Buffers take fixed shares, within limits, and the cache the rest. */

#include "array/budget.h"

#include <forefeed/array/ring.h>

#include "cache/cache.h"

#define SMALL_ROW_BYTES 64
#define SHORT_LINE_BYTES 512
#define PAGE_BYTES 4096

#define WORKSPACE_SHARE 32
#define SERVER_SHARE 128
#define RING_SHARE 12
#define REMOTE_SHARE 8

#define WORKSPACE_BYTES_MIN FORE_MIB
#define WORKSPACE_BYTES_MAX (128 * FORE_MIB)
#define DISK_BUFFER_BYTES_MAX (16 * FORE_MIB)
#define REMOTE_BYTES_MAX (256 * FORE_MIB)
#define VIEW_LINE_BYTES_MAX (64 * FORE_KIB)

/* Upper bounds on the lists of a workspace, and on the log of changes. */
#define LISTS_BYTES_A_LINE 96
#define LISTS_BYTES_A_MISS 32
#define CHANGES_BYTES (320 * FORE_KIB)

#define SLOT_HEAD_BYTES (sizeof(fore_word) + 2 * sizeof(unsigned))
#define SET_HEAD_BYTES (FORE_WAYS * SLOT_HEAD_BYTES + sizeof(fore_word))
#define RING_HEAD_BYTES (sizeof(struct fore_ring_request) + sizeof(struct fore_ring_answer))

static uint64_t workspace_bytes(uint64_t cache_bytes, uint64_t share)
{
    return fore_clamp(cache_bytes / share, WORKSPACE_BYTES_MIN, WORKSPACE_BYTES_MAX);
}

static struct fore_workspace_size size_workspace(uint64_t room_bytes, uint64_t stride_bytes)
{
    uint64_t disk_buffer_bytes = fore_min(room_bytes / 4, DISK_BUFFER_BYTES_MAX);

    return (struct fore_workspace_size){
        .line_count = room_bytes / 2 / (stride_bytes + LISTS_BYTES_A_LINE),
        .miss_count = room_bytes / 4 / LISTS_BYTES_A_MISS,
        .disk_buffer_bytes = disk_buffer_bytes / PAGE_BYTES * PAGE_BYTES,
    };
}

static uint64_t count_ring_slots(uint64_t room_bytes, uint64_t stride_bytes)
{
    uint64_t slots = FORE_RING_SLOTS_MAX;

    if (stride_bytes > VIEW_LINE_BYTES_MAX)
        return 0;

    while (slots > FORE_RING_SLOTS_MIN && slots * (stride_bytes + RING_HEAD_BYTES) > room_bytes)
        slots /= 2;
    return slots;
}

static void cut_into_lines(const struct fore_array_needs *needs, struct fore_array_budget *budget)
{
    if (needs->row_bytes > 0 && needs->row_bytes < SMALL_ROW_BYTES) {
        while (needs->row_bytes << budget->line_shift < SHORT_LINE_BYTES)
            budget->line_shift++;
    }

    budget->line_bytes = needs->row_bytes << budget->line_shift;
    budget->line_count = fore_divide_up(needs->row_count, UINT64_C(1) << budget->line_shift);
    budget->stride_bytes = fore_round_up(budget->line_bytes, FORE_CHUNK_BYTES);
}

struct fore_array_budget fore_array_budget_divide(const struct fore_array_needs *needs)
{
    struct fore_array_budget budget = {0};
    uint64_t own_bytes = workspace_bytes(needs->cache_bytes, WORKSPACE_SHARE);
    uint64_t server_bytes = workspace_bytes(needs->cache_bytes, SERVER_SHARE);

    cut_into_lines(needs, &budget);
    budget.workspace = size_workspace(own_bytes, budget.stride_bytes);
    budget.server = size_workspace(server_bytes, budget.stride_bytes);
    budget.has_lines = budget.line_bytes > 0 && budget.workspace.line_count >= 2;

    /* Such a workspace still carries bytes to a GPU, a page at a time. */
    if (!budget.has_lines) {
        budget.stride_bytes = PAGE_BYTES;
        budget.workspace = size_workspace(own_bytes, PAGE_BYTES);
    } else {
        budget.ring_slots = count_ring_slots(needs->cache_bytes / RING_SHARE, budget.stride_bytes);
    }

    if (needs->is_remote)
        budget.remote_bytes =
            fore_clamp(needs->cache_bytes / REMOTE_SHARE, 2 * FORE_BLOCK_BYTES, REMOTE_BYTES_MAX);

    uint64_t taken_bytes = 2 * own_bytes + budget.remote_bytes + CHANGES_BYTES;

    if (needs->is_on_gpu)
        taken_bytes += FORE_ARRAY_SERVERS * server_bytes +
                       budget.ring_slots * (budget.stride_bytes + RING_HEAD_BYTES);

    budget.set_count = fore_array_sets_within(
        &budget, needs->cache_bytes - fore_min(taken_bytes, needs->cache_bytes));
    return budget;
}

uint64_t fore_array_sets_within(const struct fore_array_budget *budget, uint64_t room_bytes)
{
    uint64_t fixed_bytes = 2 * PAGE_BYTES;

    if (!budget->has_lines || room_bytes < fixed_bytes)
        return 0;

    uint64_t fitting =
        (room_bytes - fixed_bytes) / (FORE_WAYS * budget->stride_bytes + SET_HEAD_BYTES);

    return fore_min(fore_min(fitting, fore_divide_up(budget->line_count, FORE_WAYS)), UINT32_MAX);
}

uint64_t fore_table_head_bytes(uint64_t set_count)
{
    return fore_round_up(FORE_SEATS * sizeof(unsigned) + set_count * SET_HEAD_BYTES, PAGE_BYTES);
}

uint64_t fore_table_bytes(uint64_t set_count, uint64_t stride_bytes)
{
    return fore_table_head_bytes(set_count) + set_count * FORE_WAYS * stride_bytes;
}

struct fore_table fore_table_lay_out(void *memory, uint64_t set_count, uint64_t stride_bytes)
{
    struct fore_table table = {.set_count = set_count, .stride_bytes = stride_bytes};
    uint64_t slot_count = set_count * FORE_WAYS;

    table.clocks = memory;
    table.tags = (fore_word *)(table.clocks + FORE_SEATS);
    table.heats = (unsigned *)(table.tags + slot_count);
    table.holds = table.heats + slot_count;
    table.stamps = (fore_word *)(table.holds + slot_count);
    table.lines = (fore_byte *)memory + fore_table_head_bytes(set_count);
    return table;
}
