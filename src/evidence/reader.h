/* How one kind of file is recognised and read. Each is a line of the table in readers.c. Any of its
 * calls may run on several threads at once, but for read_metrics. */

#ifndef FORE_EVIDENCE_READER_H
#define FORE_EVIDENCE_READER_H

#include "evidence/builder.h"
#include "evidence/file_window.h"
#include "evidence/metrics.h"

struct fore_evidence_file {
    const char *path;
    const char *name;    /* the last part of the path */
    uint32_t rank;       /* the only one that it holds, or FORE_NO_RANK if its head does not say */
    uint32_t world_size; /* or 0; files that differ in it are of different jobs */
};

struct fore_evidence_reader {
    enum fore_source source; /* unless it reads metrics */

    /* From the first FORE_HEAD_BYTES or so. It may set the rank, and the file is then read only
     * when that rank is asked for. It must be quick to say no. */
    bool (*recognise)(struct fore_evidence_file *file, struct fore_view head);

    /* It has one of the next three. A failure but for memory or an interruption becomes a caveat
     * that names the file, and what was added before it stays. */
    enum fore_status (*read)(const struct fore_evidence_file *file, struct fore_byte_window *window,
                             struct fore_job_builder *builder, struct fore_error *error);

    /* Where no file knows its own rank. All such files are one job. It uses
     * fore_evidence_reader_excuse for each. */
    enum fore_status (*read_together)(const struct fore_texts *paths,
                                      struct fore_job_builder *builder, struct fore_error *error);

    enum fore_status (*read_metrics)(const struct fore_evidence_file *file,
                                     struct fore_byte_window *window, struct fore_metrics *metrics,
                                     struct fore_texts *caveats, struct fore_error *error);

    /* May be NULL. It is given a rank's operations once all its files have been read. */
    void (*settle)(struct fore_job_builder *builder, struct fore_buffer *operations);
};

/* The first that knows the file, or NULL. */
const struct fore_evidence_reader *fore_evidence_reader_find(struct fore_evidence_file *file,
                                                             struct fore_view head);

/* Opens the file, reads it and excuses its faults. */
FORE_MUST_USE enum fore_status fore_evidence_reader_run(const struct fore_evidence_reader *reader,
                                                        const struct fore_evidence_file *file,
                                                        struct fore_job_builder *builder,
                                                        struct fore_error *error);

/* Turns the failure to read a file into a caveat and FORE_OK, if it is the file's fault. */
FORE_MUST_USE enum fore_status fore_evidence_reader_excuse(enum fore_status status,
                                                           const char *path, bool gave_some,
                                                           struct fore_job_builder *builder,
                                                           struct fore_error *error);

static inline bool fore_head_has(struct fore_view head, const char *text)
{
    return memmem(head.data, head.length, text, strlen(text)) != NULL;
}

/* Its first character that is not a space, or 0. */
static inline uint8_t fore_head_first(struct fore_view head)
{
    for (size_t i = 0; i < head.length; i++) {
        if (head.data[i] > ' ')
            return head.data[i];
    }
    return 0;
}

#endif
