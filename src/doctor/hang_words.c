/* The sentences of a hang. Each cause is told by the example of its first ranks. */

#include "doctor/hang_words.h"

#include <inttypes.h>
#include <math.h>

#include "doctor/phrases.h"

#define EXAMPLES_MAX 4
#define BRIEF_WAIT_SECONDS 60

static const struct {
    const char *verdict; /* follows the ranks */
    const char *advice;
} causes[FORE_CAUSE_COUNT] = {
    [FORE_CAUSE_MISMATCH] = {"called a collective that does not match the other members'",
                             "Look for code whose collectives or shapes depend on the rank or its "
                             "batch. TORCH_DISTRIBUTED_DEBUG=DETAIL checks each call."},
    [FORE_CAUSE_SILENT] = {"stopped recording while the others went on to wait",
                           "See whether the process was frozen or killed, or is held up in native "
                           "code: dmesg, its state in ps, and py-spy dump --native."},
    [FORE_CAUSE_BEHIND] = {"never finished an operation that the other members did",
                           "Look for an error of the GPU or the network there: Xid lines in dmesg, "
                           "nvidia-smi -q, and CUDA or NCCL errors in the rank's output."},
    [FORE_CAUSE_ABSENT] =
        {"never came to an operation in which others wait",
         "See what the process is doing, with py-spy dump. If it has ended or "
         "gone on, look for a branch or a count of batches that differs by rank."},
    [FORE_CAUSE_UNBEGUN] = {"asked for an operation that the GPU never began",
                            "An earlier kernel has not ended there. Check the GPU with nvidia-smi, "
                            "and find the kernel with cuda-gdb or CUDA_LAUNCH_BLOCKING=1."},
    [FORE_CAUSE_STALLED] = {"all came to an operation that never finishes",
                            "Check the network between them, with NCCL_DEBUG=WARN. With "
                            "TORCH_NCCL_ENABLE_TIMING=1, dumps show a GPU that never began it."},
    [FORE_CAUSE_CYCLE] = {"went on to another operation than the one in which others wait",
                          "Look for a collective that some ranks skip or call in another order, "
                          "and for sends and receives that face each other."},
    [FORE_CAUSE_MISSING] = {"left no records, and all the others came",
                            "See whether the process or its machine died: the launcher's output, "
                            "and dmesg for the out-of-memory killer."},
    [FORE_CAUSE_OWN_WAIT] = {"never got the data or the checkpoint that was asked for",
                             "Check that the storage answers from that machine."},
};

static void tell_operation(struct fore_buffer *text, const struct fore_job *job,
                           const struct fore_operation *operation)
{
    const char *name = fore_job_word(job, operation->name);
    const char *group = fore_job_word(job, operation->group);
    const char *description =
        fore_job_word(job, fore_job_group(job, operation->group)->description);

    if (operation->kind == FORE_OPERATION_COLLECTIVE)
        fore_buffer_print(text, "%s #%" PRId64, *name != 0 ? name : "collective",
                          operation->sequence);
    else
        fore_buffer_print(text, "a %s",
                          operation->kind == FORE_OPERATION_SEND ? "send" : "receive");

    if (operation->kind != FORE_OPERATION_COLLECTIVE && operation->peer != FORE_NO_RANK)
        fore_buffer_print(text, " %s rank %u",
                          operation->kind == FORE_OPERATION_SEND ? "to" : "from", operation->peer);

    if (*group != 0)
        fore_buffer_print(text, " of group %s", group);
    if (*description != 0)
        fore_buffer_print(text, " (%s)", description);
    if (operation->step != FORE_UNNUMBERED)
        fore_buffer_print(text, " in step %" PRId64, operation->step);
}

static void tell_call(struct fore_buffer *text, const struct fore_job *job,
                      const struct fore_operation *operation)
{
    fore_buffer_print(text, "%s", fore_job_word(job, operation->name));

    if (operation->bytes > 0)
        fore_buffer_print(text, " with %" PRIu64 " bytes", operation->bytes);
}

/* "ranks 0-2 wait in all_reduce #7 of group 0". */
static void tell_waiters(struct fore_buffer *text, const struct fore_job *job,
                         const struct fore_charge *charge, uint32_t culprit)
{
    struct fore_buffer ranks = {0};

    for (size_t i = 0; i < fore_trail_count(charge->channel); i++) {
        const struct fore_trail *trail = &fore_trails(charge->channel)[i];

        if (trail->waiting != NULL && trail->rank != culprit &&
            (charge->channel->has_messages || trail->waits_in == charge->theirs->sequence))
            fore_buffer_append(&ranks, &trail->rank, sizeof trail->rank);
    }

    size_t count = FORE_ITEM_COUNT(ranks, uint32_t);

    fore_phrase_ranks(text, FORE_ITEMS(ranks, uint32_t), count, false);
    fore_buffer_print(text, " wait%s in ", count == 1 ? "s" : "");
    tell_operation(text, job, charge->theirs);

    text->failed |= ranks.failed;
    fore_buffer_fini(&ranks);
}

static void tell_charge(struct fore_buffer *text, const struct fore_job *job, uint32_t rank,
                        const struct fore_charge *charge)
{
    static const char *const openings[FORE_CAUSE_COUNT] = {
        [FORE_CAUSE_SILENT] = "has records that end early, while ",
        [FORE_CAUSE_ABSENT] = "waits for no rank and has not come, while ",
        [FORE_CAUSE_UNBEGUN] = "has not begun on its GPU, while ",
        [FORE_CAUSE_MISSING] = "has no records, while ",
    };

    fore_buffer_print(text, "Rank %u ", rank);

    if (charge->cause == FORE_CAUSE_MISMATCH) {
        fore_buffer_print(text, "called ");
        tell_call(text, job, charge->own);
        fore_buffer_print(text, " where others called ");
        tell_call(text, job, charge->theirs);
        fore_buffer_print(text, ", as ");
        tell_operation(text, job, charge->theirs);
    } else if (openings[charge->cause] != NULL && charge->theirs != NULL) {
        fore_buffer_print(text, "%s", openings[charge->cause]);
        tell_waiters(text, job, charge, rank);
    } else {
        fore_buffer_print(text, "%s ",
                          charge->cause == FORE_CAUSE_SILENT ? "stopped recording in" : "waits in");
        tell_operation(text, job, charge->own);
    }

    if (charge->cause == FORE_CAUSE_BEHIND)
        fore_buffer_print(text, ", which other members have finished");
    if (charge->cause == FORE_CAUSE_STALLED)
        fore_buffer_print(text, ", as every member does");

    if (charge->cause == FORE_CAUSE_CYCLE) {
        fore_buffer_print(text, ", while ");
        tell_waiters(text, job, charge, rank);
        fore_buffer_print(text, " for it");
    }

    fore_buffer_print(text, ". ");
}

static void tell_own_wait(struct fore_buffer *text, const struct fore_job *job, uint32_t rank)
{
    const struct fore_operation *own = fore_own_wait(fore_job_rank(job, rank));

    if (own == NULL)
        return;

    struct fore_wait wait = fore_wait_judge(fore_job_rank(job, rank), own);

    fore_buffer_print(text, "Rank %u is still waiting for %s", rank,
                      own->kind == FORE_OPERATION_DATA ? "data" : "a checkpoint");

    if (own->step != FORE_UNNUMBERED)
        fore_buffer_print(text, " in step %" PRId64, own->step);
    if (!isnan(wait.seconds))
        fore_buffer_print(text, ", after %s", fore_phrase_seconds(wait.seconds).text);

    fore_buffer_print(text, ". ");
}

static void tell_cause(const struct fore_inquest *inquest, enum fore_cause cause,
                       const struct fore_buffer *culprits, struct fore_finding *finding)
{
    const struct fore_job *job = inquest->standstill->job;
    const uint32_t *ranks = FORE_ITEMS(*culprits, uint32_t);
    size_t count = FORE_ITEM_COUNT(*culprits, uint32_t);
    size_t examples = count > EXAMPLES_MAX || cause == FORE_CAUSE_STALLED ? 1 : count;
    bool waits_for_storage = fore_own_wait(fore_job_rank(job, ranks[0])) != NULL;

    fore_buffer_print(&finding->verdict, "%s",
                      finding->verdict.length == 0 ? "The job hangs: " : "; ");
    fore_phrase_ranks(&finding->verdict, ranks, count, false);
    fore_buffer_print(&finding->verdict, " %s", causes[cause].verdict);

    for (size_t i = 0; i < examples; i++) {
        if (cause != FORE_CAUSE_OWN_WAIT)
            tell_charge(&finding->evidence, job, ranks[i], &inquest->charges[ranks[i]]);

        tell_own_wait(&finding->evidence, job, ranks[i]);
    }

    if (count > 1 &&
        (cause == FORE_CAUSE_MISSING || cause == FORE_CAUSE_CYCLE || cause == FORE_CAUSE_MISMATCH))
        fore_buffer_print(&finding->evidence, "The fault may be with only some of these ranks. ");

    fore_buffer_print(&finding->advice, "%s%s", finding->advice.length > 0 ? " " : "",
                      causes[waits_for_storage ? FORE_CAUSE_OWN_WAIT : cause].advice);
}

static void tell_wait(struct fore_buffer *text, const struct fore_inquest *inquest)
{
    fore_buffer_print(text, "Unfinished communication is on %u of the %u ranks with records",
                      inquest->waiting_count, inquest->known_count);

    if (inquest->wait.length == FORE_WAIT_UNKNOWN)
        fore_buffer_print(text, ". These do not say how long it had lasted, so if the job was "
                                "running well when they were taken, this is only a moment's wait");
    else if (!isnan(inquest->wait.seconds))
        fore_buffer_print(text, ", and the longest wait had lasted %s",
                          fore_phrase_seconds(inquest->wait.seconds).text);

    fore_buffer_print(text, ".");

    if (inquest->wait.seconds < BRIEF_WAIT_SECONDS &&
        fore_job_source(inquest->standstill->job) == FORE_SOURCE_OPERATION_LOG)
        fore_buffer_print(text, " A first evaluation or save on one rank looks the same for a "
                                "while, so if the job still runs, look again in a minute.");
}

void fore_hang_describe(const struct fore_inquest *inquest, struct fore_finding *finding)
{
    struct fore_buffer ranks = {0};

    for (int cause = FORE_CAUSE_NONE + 1; cause < FORE_CAUSE_COUNT; cause++) {
        fore_buffer_clear(&ranks);

        for (uint32_t rank = 0; rank < inquest->standstill->world_size; rank++) {
            if (inquest->charges[rank].cause == (enum fore_cause)cause)
                fore_buffer_append(&ranks, &rank, sizeof rank);
        }

        if (ranks.length > 0)
            tell_cause(inquest, (enum fore_cause)cause, &ranks, finding);
        finding->verdict.failed |= ranks.failed;
    }

    if (inquest->culprit_count == 0) {
        fore_buffer_print(&finding->verdict, "The job hangs, but its records do not show for whom");
        fore_buffer_print(&finding->advice, "Gather the records of every rank, from one moment.");
    }

    fore_buffer_print(&finding->verdict, ".");
    tell_wait(&finding->evidence, inquest);
    fore_buffer_fini(&ranks);
}
