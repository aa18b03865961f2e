/* Rewrites a batch. What replaces a bad row depends on the batch alone, never on timing. */

#include "loader/mend.h"

#include "format/text.h"

#define NO_ROW SIZE_MAX

struct mending {
    const struct fore_config *config;
    const struct fore_draft *draft;
    const bool *bad;
    size_t first_good;
};

static size_t source_of(const struct mending *mending, size_t column, size_t row)
{
    bool is_key = column == mending->config->column_count;

    if (!mending->bad[row] || (is_key && mending->first_good == NO_ROW))
        return row;
    return mending->first_good;
}

static struct fore_view varying_value(const struct mending *mending, size_t column, size_t row)
{
    const struct fore_column *from = &mending->draft->columns[column];
    size_t source = source_of(mending, column, row);

    if (source == NO_ROW || from->offsets == NULL)
        return (struct fore_view){from->data, 0};

    struct fore_view value = {(const uint8_t *)from->data + from->offsets[source],
                              (size_t)(from->offsets[source + 1] - from->offsets[source])};
    size_t mark = fore_kind_is_text(from->kind) ? fore_text_mark_bytes(value) : 0;

    return (struct fore_view){value.data + mark, value.length - mark};
}

static void copy_fixed(void *to, const void *from, size_t row, size_t source, size_t row_bytes)
{
    if (source == NO_ROW)
        memset((uint8_t *)to + row * row_bytes, 0, row_bytes);
    else
        memcpy((uint8_t *)to + row * row_bytes, (const uint8_t *)from + source * row_bytes,
               row_bytes);
}

static void copy_value(const struct mending *mending, size_t column, size_t row,
                       const struct fore_draft *mended)
{
    const struct fore_column *from = &mending->draft->columns[column];
    const struct fore_column *to = &mended->columns[column];
    size_t source = source_of(mending, column, row);

    if (to->offsets != NULL) {
        struct fore_view value = varying_value(mending, column, row);

        memcpy((uint8_t *)to->data + to->offsets[row], value.data, value.length);
        fore_column_offsets(to)[row + 1] = to->offsets[row] + (int64_t)value.length;
        return;
    }

    struct fore_parcel *parcel = mending->draft->parcels != NULL && source != NO_ROW
                                     ? *fore_draft_parcel(mending->draft, column, source)
                                     : NULL;

    if (parcel != NULL)
        *fore_draft_parcel(mended, column, row) = fore_parcel_ref(parcel);
    else
        copy_fixed(to->data, from->data, row, source, mending->config->columns[column].row_bytes);

    if (to->boxes != NULL)
        copy_fixed(fore_column_boxes(to), from->boxes, row, source, sizeof *to->boxes);
}

struct fore_draft *fore_draft_mend(const struct fore_config *config, const struct fore_draft *draft,
                                   const bool *bad)
{
    struct mending mending = {config, draft, bad, NO_ROW};
    uint64_t varying_bytes[FORE_FIELDS_MAX + 1] = {0};
    size_t rows = draft->batch.row_count;

    for (size_t row = rows; row-- > 0;)
        mending.first_good = bad[row] ? mending.first_good : row;

    for (size_t column = 0; column <= config->column_count; column++) {
        for (size_t row = 0; row < rows; row++)
            varying_bytes[column] += varying_value(&mending, column, row).length;
    }

    struct fore_draft *mended = fore_draft_open(draft->pool, config, rows, varying_bytes);
    if (mended == NULL)
        return NULL;

    mended->is_blank = mending.first_good == NO_ROW;

    for (size_t row = 0; row < rows; row++) {
        size_t source = source_of(&mending, config->column_count, row);

        mended->valid[row] = draft->valid[row] && !bad[row];
        mended->sources[row] = draft->sources[source];
        mended->seeds[row] = draft->seeds[source];

        for (size_t column = 0; column <= config->column_count; column++)
            copy_value(&mending, column, row, mended);
    }
    return mended;
}
