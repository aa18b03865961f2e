/* Many small reads at once. The reads and the buffer are divided among lanes, each on a thread.
 * A lane uses its part of the buffer as a circle, so that reads of any mix of sizes fill its queue.
 */

#include "cache/scatter.h"

#include <fcntl.h>
#include <liburing.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/observer.h"
#include "base/pages.h"
#include "base/parallel.h"

/* Disks that take smaller reads are no faster for them, and virtual ones are slower. */
#define PAGE_BYTES 4096

#define QUEUES_MAX 8
#define QUEUE_DEPTH 256
#define READ_BYTES_MAX (128 * FORE_KIB)

/* Fewer reads than this are not worth another thread. */
#define QUEUE_READS_MIN 1024

/* The disk starts on these while the next are being prepared. */
#define SUBMIT_READS 32

struct fore_scatter {
    uint8_t *buffer;
    uint64_t buffer_bytes;
    struct io_uring queues[QUEUES_MAX];
    size_t queue_count;
    size_t wanted_queues;
};

struct run {
    struct fore_scatter *scatter;
    struct fore_scatter_read *reads;
    size_t count;
    size_t lane_count;
    const struct fore_scatter_read *_Atomic failed;
};

struct lane {
    struct run *run;
    uint8_t *buffer;
    uint64_t buffer_bytes;

    struct fore_scatter_read *oldest; /* that has not landed */
    struct fore_scatter_read *next;
    struct fore_scatter_read *end;
    uint64_t next_place; /* counted on through the laps */
    size_t flying;
};

/* Kernels before 6.1 do not say, and are taken to need no more. */
static bool takes_direct_pages(int descriptor)
{
#ifdef STATX_DIOALIGN
    struct statx status;

    if (statx(descriptor, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
        (status.stx_mask & STATX_DIOALIGN) != 0 &&
        (status.stx_dio_offset_align == 0 || status.stx_dio_offset_align > PAGE_BYTES))
        return false;
#endif
    return fcntl(descriptor, F_SETFL, O_DIRECT) == 0;
}

int fore_scatter_open_file(const char *path, uint32_t *alignment)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        return -1;

    *alignment = takes_direct_pages(descriptor) ? PAGE_BYTES : 1;

    if (*alignment == 1)
        posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
    return descriptor;
}

enum fore_status fore_scatter_open(const struct fore_scatter_options *options,
                                   struct fore_scatter **scatter, struct fore_error *error)
{
    uint64_t buffer_bytes = fore_max(options->buffer_bytes, FORE_SCATTER_BUFFER_BYTES_MIN);
    void *buffer = fore_pages_map(buffer_bytes);

    if (buffer == NULL || (*scatter = calloc(1, sizeof **scatter)) == NULL) {
        fore_pages_unmap(buffer, buffer_bytes);
        return fore_fail_memory(error);
    }

    (*scatter)->buffer = buffer;
    (*scatter)->buffer_bytes = buffer_bytes;
    (*scatter)->wanted_queues =
        options->may_use_io_uring ? fore_clamp(options->threads, 1, QUEUES_MAX) : 0;
    return FORE_OK;
}

void fore_scatter_close(struct fore_scatter *scatter)
{
    if (scatter == NULL)
        return;

    for (size_t i = 0; i < scatter->queue_count; i++)
        io_uring_queue_exit(&scatter->queues[i]);

    fore_pages_unmap(scatter->buffer, scatter->buffer_bytes);
    free(scatter);
}

static uint64_t share_of_buffer(const struct fore_scatter *scatter, size_t lane_count)
{
    return scatter->buffer_bytes / lane_count / PAGE_BYTES * PAGE_BYTES;
}

uint64_t fore_scatter_span_bytes(const struct fore_scatter *scatter)
{
    return fore_min(share_of_buffer(scatter, FORE_PARALLEL_THREADS_MAX) - 2 * PAGE_BYTES,
                    READ_BYTES_MAX);
}

static uint64_t start_of(const struct fore_scatter_read *read)
{
    return read->segments[0].offset & ~(uint64_t)(read->alignment - 1);
}

static uint64_t needed_bytes(const struct fore_scatter_read *read)
{
    const struct fore_segment *last = &read->segments[read->segment_count - 1];

    return last->offset + last->length - start_of(read);
}

uint64_t fore_scatter_read_bytes(const struct fore_scatter_read *read)
{
    return (needed_bytes(read) + read->alignment - 1) & ~(uint64_t)(read->alignment - 1);
}

/* Whether the disk can fill the segment itself. */
static bool lands_in_place(const struct fore_scatter_read *read)
{
    const struct fore_segment *segment = read->segments;

    return read->may_land_in_place && read->segment_count == 1 &&
           ((segment->offset | segment->length | (uintptr_t)segment->data) &
            (read->alignment - 1)) == 0;
}

static uint8_t *buffer_of(const struct lane *lane, const struct fore_scatter_read *read)
{
    return lands_in_place(read) ? read->segments->data
                                : lane->buffer + read->place % lane->buffer_bytes;
}

/* Also repeats any read that a queue failed or left short, so that errors have one source. */
static enum fore_status read_now(const struct fore_scatter_read *read, uint8_t *buffer,
                                 struct fore_error *error)
{
    for (uint64_t done = 0; done < needed_bytes(read);) {
        ssize_t result =
            pread(read->descriptor, buffer + done, fore_scatter_read_bytes(read) - done,
                  (off_t)(start_of(read) + done));

        if (result < 0 && errno == EINTR)
            continue;
        if (result < 0)
            return fore_fail_errno(error, "reading from the disk");

        done += (uint64_t)result;

        if (done < needed_bytes(read) && (result == 0 || done % read->alignment != 0))
            return fore_fail(error, FORE_CHANGED, "it has been cut short since it was opened");
    }
    return FORE_OK;
}

static enum fore_status land(struct lane *lane, const struct fore_scatter_read *read,
                             int64_t result, struct fore_error *error)
{
    uint8_t *buffer = buffer_of(lane, read);
    enum fore_status status =
        result >= (int64_t)needed_bytes(read) ? FORE_OK : read_now(read, buffer, error);

    if (status != FORE_OK) {
        lane->run->failed = read;
        return status;
    }

    for (uint32_t i = 0; !lands_in_place(read) && i < read->segment_count; i++) {
        const struct fore_segment *segment = &read->segments[i];

        memcpy(segment->data, buffer + (segment->offset - start_of(read)), segment->length);
    }
    return FORE_OK;
}

static enum fore_status read_in_turn(struct lane *lane, struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (; status == FORE_OK && lane->next < lane->end; lane->next++) {
        lane->next->place = 0;
        status = fore_check_interrupt(error);

        if (status == FORE_OK)
            status = land(lane, lane->next, -1, error);
    }
    return status;
}

/* False if the queue or the buffer is full. */
static bool queue_next(struct lane *lane, struct io_uring *queue)
{
    struct fore_scatter_read *read = lane->next;

    if (read == lane->end || lane->flying == QUEUE_DEPTH)
        return false;

    uint64_t length = fore_scatter_read_bytes(read);
    uint64_t place = fore_round_up(lane->next_place, read->alignment);

    if (place % lane->buffer_bytes + length > lane->buffer_bytes)
        place = fore_round_up(place, lane->buffer_bytes);
    if (lane->oldest < read && place + length - lane->oldest->place > lane->buffer_bytes)
        return false;

    struct io_uring_sqe *entry = io_uring_get_sqe(queue);

    read->place = place;
    io_uring_prep_read(entry, read->descriptor, buffer_of(lane, read), (unsigned)length,
                       start_of(read));
    io_uring_sqe_set_data(entry, read);

    read->has_landed = false;
    lane->next_place = place + length;
    lane->next++;
    lane->flying++;
    return true;
}

/* After a failure it only counts them, and keeps the first error. */
static enum fore_status reap(struct lane *lane, struct io_uring *queue, enum fore_status status,
                             struct fore_error *error)
{
    for (struct io_uring_cqe *completion; io_uring_peek_cqe(queue, &completion) == 0;) {
        struct fore_scatter_read *read = io_uring_cqe_get_data(completion);

        if (status == FORE_OK)
            status = land(lane, read, completion->res, error);

        io_uring_cqe_seen(queue, completion);
        read->has_landed = true;
        lane->flying--;
    }

    while (lane->oldest < lane->next && lane->oldest->has_landed)
        lane->oldest++;
    return status;
}

/* Nothing is in flight when it returns, since the kernel would write to the buffer. */
static enum fore_status read_through_queue(struct lane *lane, struct io_uring *queue,
                                           struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    while (lane->flying > 0 || (status == FORE_OK && lane->next < lane->end)) {
        size_t queued = 0;

        while (status == FORE_OK && queued < SUBMIT_READS && queue_next(lane, queue))
            queued++;

        size_t awaited = queued == SUBMIT_READS ? 0 : fore_divide_up(lane->flying, 8);

        /* It fails only for the moment: on a signal, or when the kernel is short of memory. */
        io_uring_submit_and_wait(queue, (unsigned)awaited);
        status = reap(lane, queue, status, error);

        if (status == FORE_OK)
            status = fore_check_interrupt(error);
    }
    return status;
}

static enum fore_status run_lane(void *context, size_t number, struct fore_error *error)
{
    struct run *run = context;
    struct fore_scatter *scatter = run->scatter;
    uint64_t buffer_bytes = share_of_buffer(scatter, run->lane_count);
    struct fore_scatter_read *first = run->reads + run->count * number / run->lane_count;
    struct lane lane = {
        .run = run,
        .buffer = scatter->buffer + number * buffer_bytes,
        .buffer_bytes = buffer_bytes,
        .oldest = first,
        .next = first,
        .end = run->reads + run->count * (number + 1) / run->lane_count,
    };

    if (scatter->queue_count == 0 || run->count == 1)
        return read_in_turn(&lane, error);
    return read_through_queue(&lane, &scatter->queues[number], error);
}

static bool open_queue(struct io_uring *queue)
{
    /* Before Linux 5.19 there is no such flag, and completions interrupt the thread. */
    if (io_uring_queue_init(QUEUE_DEPTH, queue, IORING_SETUP_COOP_TASKRUN) != 0 &&
        io_uring_queue_init(QUEUE_DEPTH, queue, 0) != 0)
        return false;

    /* A sandbox may allow the one call and forbid the other. */
    struct io_uring_cqe *completion;

    io_uring_prep_nop(io_uring_get_sqe(queue));

    if (io_uring_submit(queue) != 1 || io_uring_wait_cqe(queue, &completion) != 0) {
        io_uring_queue_exit(queue);
        return false;
    }

    io_uring_cqe_seen(queue, completion);
    return true;
}

static size_t count_lanes(struct fore_scatter *scatter, size_t read_count)
{
    size_t wanted = fore_min(fore_max(read_count / QUEUE_READS_MIN, 1), scatter->wanted_queues);

    while (scatter->queue_count < fore_min(wanted, scatter->wanted_queues)) {
        if (open_queue(&scatter->queues[scatter->queue_count]))
            scatter->queue_count++;
        else
            scatter->wanted_queues = scatter->queue_count;
    }

    return scatter->queue_count > 0 ? fore_min(wanted, scatter->queue_count)
                                    : fore_min(read_count, FORE_PARALLEL_THREADS_MAX);
}

enum fore_status fore_scatter_run(struct fore_scatter *scatter, struct fore_scatter_read *reads,
                                  size_t count, const struct fore_scatter_read **failed,
                                  struct fore_error *error)
{
    struct run run = {scatter, reads, count, count_lanes(scatter, count), NULL};
    enum fore_status status =
        fore_parallel_for(run.lane_count, run.lane_count, run_lane, &run, error);

    *failed = run.failed;
    return status;
}
