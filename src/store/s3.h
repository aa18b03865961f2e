/* What the files of the S3 back end share. */

#ifndef FORE_STORE_S3_H
#define FORE_STORE_S3_H

#include "store/metadata.h"
#include "store/s3_keys.h"
#include "store/web.h"

/* Of the token in FORE_S3_MARK_HEADER. */
#define FORE_S3_MARK_LENGTH 16

/* An upload's id is its mark, a letter for how its parts are checked, and the server's own id. */
#define FORE_S3_BY_CRC 'c'
#define FORE_S3_BY_HASH 'h'
#define FORE_S3_SERVER_ID_AT (FORE_S3_MARK_LENGTH + 1)
#define FORE_S3_FOREIGN_ID_START "0000000000000000h"

#define FORE_S3_ALGORITHM_HEADER "x-amz-checksum-algorithm"
#define FORE_S3_ALGORITHM "CRC32C"
#define FORE_S3_CRC_HEADER "x-amz-checksum-crc32c"

#define FORE_S3_KEY_MAX 1024

/* A job's note holds its content's SHA-256, MD5 and CRC. Each is empty unless it is needed. */
#define FORE_S3_NOTE_MD5_AT FORE_SHA256_TEXT_BYTES
#define FORE_S3_NOTE_CRC_AT (FORE_S3_NOTE_MD5_AT + FORE_MD5_TEXT_BYTES)

_Static_assert(FORE_S3_NOTE_CRC_AT + FORE_CRC32C_TEXT_BYTES <= FORE_NOTE_BYTES, "the note fits");

struct fore_s3 {
    /* Set once, under the lock, before the first job is accepted. */
    pthread_mutex_t lock;
    bool configured;
    struct fore_aws aws;

    /* A part has turned out to need its hash beside its CRC, so all later ones get both. */
    atomic_bool distrusts_crc;

    /* The stores' thread's own: what servers have taught it. */
    struct fore_keyring keyring;
    int64_t clock_offset_seconds;
    struct fore_s3_home *homes;
};

struct fore_s3_attempt {
    struct fore_web web;

    /* What the present request was signed with. */
    char region[FORE_REGION_BYTES];
    int64_t clock_offset_seconds;
    uint64_t keys_generation;
    bool was_signed;

    /* Keys that were waited for are used, however short their life. */
    bool waited;

    /* An attempt gets other keys once, and asks once where its bucket is. */
    bool keys_renewed;
    bool region_asked;

    /* The server has refused to begin an upload with a checksum. */
    bool crc_refused;

    /* Likewise a condition on a removal or a copy. */
    bool guard_refused;

    /* Unless FORE_OK, the write was refused in this way, and the present request looks whether
     * that is because an earlier copy of it went through. */
    enum fore_status doubted;
};

struct fore_s3_name {
    struct fore_view bucket;
    const char *key;
};

struct fore_s3_mark {
    char text[FORE_S3_MARK_LENGTH + 1];
};

/* NULL without memory. The AWS settings are read only when S3 is first used. */
struct fore_s3 *fore_s3_open(void);
void fore_s3_close(struct fore_s3 *s3);

struct fore_s3_name fore_s3_name_of(const struct fore_job *job);
struct fore_s3_mark fore_s3_mark_of(const struct fore_job *job);

/* Whether the upload that the request continues has a CRC with each part. */
bool fore_s3_has_crcs(const struct fore_request *request);

/* Whether the attempt asks the server to change no version but the request's. */
bool fore_s3_is_guarded(const struct fore_s3_attempt *state);

/* Notes the SHA-256 of the job's content, or its MD5, or both. */
FORE_MUST_USE enum fore_status fore_s3_hash(struct fore_job *job, struct fore_error *error);
bool fore_s3_is_hashed(const struct fore_job *job);

/* What the keys under the job's folder start with. */
void fore_s3_prefix_of(const struct fore_job *job, char prefix[FORE_S3_KEY_MAX + 2]);

const char *fore_s3_region_of(const struct fore_s3 *s3, struct fore_view bucket);

/* False without memory. */
bool fore_s3_region_remember(struct fore_s3 *s3, struct fore_view bucket, const char *region);

/* The two halves of the dialect. */
enum fore_status fore_s3_compose(struct fore_web *web);
enum fore_status fore_s3_judge(struct fore_web *web);

#endif
