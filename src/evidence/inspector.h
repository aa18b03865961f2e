/* Reads the logs of NCCL's Inspector plugin. */

#ifndef FORE_EVIDENCE_INSPECTOR_H
#define FORE_EVIDENCE_INSPECTOR_H

#include "evidence/reader.h"

extern const struct fore_evidence_reader fore_inspector_reader;

/* One line of a log. Its words are a builder's, and a number that it lacks is -1. */
struct fore_inspection {
    uint32_t communicator;
    uint32_t description;
    uint32_t machine;
    uint32_t name;
    uint32_t process; /* for the caller to fill */
    enum fore_operation_kind kind;

    int64_t pid;
    int64_t place; /* of the process in the communicator */
    int64_t width;
    int64_t peer; /* a place too */
    int64_t sequence;
    int64_t bytes;

    int64_t length_ns;
    int64_t logged_ns;
    int64_t launched_ns; /* only verbose logs have these two */
    int64_t kernel_ns;
};

/* Appends the lines that are complete. */
FORE_MUST_USE enum fore_status fore_inspections_parse(struct fore_byte_window *window,
                                                      struct fore_job_builder *builder,
                                                      struct fore_buffer *inspections,
                                                      struct fore_error *error);

/* Gives the processes their ranks, and adds their operations. */
FORE_MUST_USE enum fore_status fore_inspections_add(struct fore_buffer *inspections,
                                                    struct fore_job_builder *builder,
                                                    struct fore_error *error);

#endif
