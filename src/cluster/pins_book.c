/* Reads and writes the record {"version": 1, "pins": ENTRIES}. */

#include "cluster/pins_book.h"

#define FOLDER "pins/"
#define NAME "list"
#define VERSION 1

static uint64_t revision_in(const json_t *records)
{
    const json_t *revision = json_object_get(json_object_get(records, NAME), "revision");

    return (uint64_t)json_integer_value(revision);
}

static enum fore_status copy_entries(const json_t *record, json_t **entries,
                                     struct fore_error *error)
{
    const json_t *list = json_object_get(record, "pins");

    if (record != NULL &&
        (json_integer_value(json_object_get(record, "version")) != VERSION || !json_is_array(list)))
        return fore_fail(error, FORE_UNSUPPORTED,
                         "a newer Forefeed has written the cluster's pins");

    *entries = record != NULL ? json_deep_copy(list) : json_array();
    return *entries != NULL ? FORE_OK : fore_fail_memory(error);
}

static enum fore_status read_book(void *board, uint64_t *revision, json_t **entries,
                                  struct fore_error *error)
{
    json_t *records = fore_board_list(board, FOLDER);
    enum fore_status status = FORE_OK;

    *entries = NULL;

    if (records != NULL && revision_in(records) != *revision) {
        *revision = revision_in(records);
        status =
            copy_entries(json_object_get(json_object_get(records, NAME), "value"), entries, error);
    }

    json_decref(records);
    return status;
}

static enum fore_status write_book(void *board, json_t *entries, uint64_t revision,
                                   struct fore_error *error)
{
    json_t *record = json_pack("{s:i, s:O}", "version", VERSION, "pins", entries);
    enum fore_status status = record != NULL
                                  ? fore_board_put(board, FOLDER NAME, record, 0, revision, error)
                                  : fore_fail_memory(error);

    json_decref(record);
    return status;
}

struct fore_pin_book fore_pin_book_on_board(struct fore_board *board)
{
    return (struct fore_pin_book){board, read_book, write_book};
}

uint64_t fore_board_pins_revision(struct fore_board *board)
{
    json_t *records = fore_board_list(board, FOLDER);
    uint64_t revision = revision_in(records);

    json_decref(records);
    return revision;
}
