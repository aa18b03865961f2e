/* A tensor is read from the copy only if it has the same type and shape there, since a want's
 * memory was sized by the checkpoint's own manifest. */

#include "checkpoint/near.h"

#include "checkpoint/readers.h"
#include "format/sealed.h"

void fore_division_fini(struct fore_division *division)
{
    fore_buffer_fini(&division->near);
    fore_buffer_fini(&division->far);
}

static bool are_alike(const struct fore_tensor *a, const struct fore_tensor *b)
{
    return a->dtype == b->dtype && a->dimensions == b->dimensions &&
           (a->dimensions == 0 ||
            memcmp(a->shape, b->shape, a->dimensions * sizeof a->shape[0]) == 0);
}

/* Changes the number to that of the same tensor in the copy, if that has it. */
static bool find_near(const struct fore_checkpoint *checkpoint, size_t *number)
{
    if (checkpoint->near == NULL || checkpoint->nearness.is_given_up)
        return false;

    const struct fore_contents *near = &checkpoint->near->contents;
    const struct fore_tensor *tensor = fore_contents_tensor(&checkpoint->contents, *number);
    uint64_t found;

    if (!fore_json_count(json_object_get(near->numbers, tensor->name), &found) ||
        !are_alike(tensor, fore_contents_tensor(near, found)))
        return false;

    *number = found;
    return true;
}

enum fore_status fore_wants_divide(const struct fore_checkpoint *checkpoint,
                                   const struct fore_want *wants, size_t count,
                                   struct fore_division *division, struct fore_error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct fore_want want = wants[i];
        bool is_near = find_near(checkpoint, &want.tensor);

        fore_buffer_append(is_near ? &division->near : &division->far, &want, sizeof want);
    }
    return division->near.failed || division->far.failed ? fore_fail_memory(error) : FORE_OK;
}

size_t fore_near_file_count(const struct fore_checkpoint *checkpoint)
{
    const struct fore_checkpoint *near = checkpoint->near;

    return fore_contents_file_count(&checkpoint->contents) +
           (near != NULL ? fore_contents_file_count(&near->contents) : 0);
}

static enum fore_status tally(const struct fore_checkpoint *checkpoint,
                              const struct fore_buffer *wants, uint64_t *read_bytes,
                              struct fore_error *error)
{
    if (wants->length == 0)
        return FORE_OK;

    return fore_wants_tally(&checkpoint->contents, FORE_ITEMS(*wants, struct fore_want),
                            FORE_ITEM_COUNT(*wants, struct fore_want), read_bytes, error);
}

enum fore_status fore_near_tally(const struct fore_checkpoint *checkpoint,
                                 const struct fore_want *wants, size_t count, uint64_t *read_bytes,
                                 struct fore_error *error)
{
    size_t own_files = fore_contents_file_count(&checkpoint->contents);
    struct fore_division division = {0};
    enum fore_status status = fore_wants_divide(checkpoint, wants, count, &division, error);

    if (status == FORE_OK)
        status = tally(checkpoint, &division.far, read_bytes, error);
    if (status == FORE_OK && checkpoint->near != NULL)
        status = tally(checkpoint->near, &division.near, read_bytes + own_files, error);

    fore_division_fini(&division);
    return status;
}
