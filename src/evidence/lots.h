/* Decides which files belong to one job. Pure. */

#ifndef FORE_EVIDENCE_LOTS_H
#define FORE_EVIDENCE_LOTS_H

#include "evidence/reader.h"

struct fore_found_file {
    struct fore_evidence_file file;
    const struct fore_evidence_reader *reader; /* NULL if none knows it */
    struct fore_job_builder *builder;          /* if it had to be read to learn its ranks */
    char *fault;                               /* if it could not be opened */
    bool is_topology;
    bool is_empty;
};

/* The files of one job. */
struct fore_lot {
    struct fore_buffer files; /* of pointers; empty once another lot has taken them */
    struct fore_buffer ranks; /* a bit for each, in uint64_t */
    struct fore_view place;   /* the path of its first file's folder, or of a file of many ranks */
    uint32_t world_size;      /* or 0 */
};

/* Fills `lots`, from files in the order of a walk. False if memory runs out. */
bool fore_lots_form(struct fore_found_file *files, size_t count, struct fore_buffer *lots);
void fore_lots_fini(struct fore_buffer *lots);

/* Its one file, or the folder that has all of them. */
void fore_lot_name(const struct fore_lot *lot, struct fore_buffer *name);

#endif
