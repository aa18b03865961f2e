/* A run: the checkpoints under one URL. Every call blocks and honours the thread's observer. One
 * thread at a time may use a run, and it is useless after fork. */

#ifndef FORE_CHECKPOINT_SERIES_H
#define FORE_CHECKPOINT_SERIES_H

#include "checkpoint/rules.h"
#include "store/store.h"

struct fore_series_options {
    const char *url;
    bool buffered;
    const char *buffer_dir; /* NULL leaves it to the settings */
    const char *nodes;      /* the same */
    struct fore_retention retention;
    uint64_t grace_ns; /* FORE_SIZE_DEFAULT leaves it to the settings */
};

/* What the folder `catalog` held when it was last read. */
struct fore_catalog {
    bool known;
    struct fore_buffer commits;  /* struct fore_commit */
    struct fore_buffer marks;    /* struct fore_mark */
    struct fore_buffer bookings; /* struct fore_name */
    struct fore_buffer records;  /* catalog.c's own */
};

struct fore_series {
    char *url;
    struct fore_settings settings;
    struct fore_counters counters;
    struct fore_stores *stores;
    struct fore_retention retention;

    char *outbox;   /* NULL where saves go straight to the origin */
    bool leaseless; /* checkpoints are found without taking a lease on them */
    bool announces; /* saves do, even before the catalog has a booking */
    bool borrows_stores;

    struct fore_catalog catalog;
    uint64_t latest_start_ns; /* of any attempt made or resumed here */
};

/* Touches no store. */
FORE_MUST_USE enum fore_status fore_series_open(const struct fore_series_options *options,
                                                struct fore_series **series,
                                                struct fore_error *error);

/* A run that shares the stores of others, and has no buffer. The URL is in normal form. NULL
 * without memory. */
struct fore_series *fore_series_borrow(const struct fore_settings *settings,
                                       struct fore_stores *stores, const char *url);

void fore_series_close(struct fore_series *series);

/* The URL of an attempt's folder, as a new string. */
char *fore_series_folder(const struct fore_series *series, struct fore_save_id id);

/* Names a new attempt, for all ranks. Refuses a step below the newest, as far as that is known;
 * the first call asks the origin, but does not wait long for it. */
FORE_MUST_USE enum fore_status fore_series_issue_ticket(struct fore_series *series, uint64_t step,
                                                        bool rewind, struct fore_ticket *ticket,
                                                        struct fore_error *error);

#endif
