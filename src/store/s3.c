/* The S3 back end: its table, its settings, and the regions that buckets have turned out to be in.
 */

#include "store/s3.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/s3_document.h"
#include "store/version.h"

struct fore_s3_home {
    struct fore_s3_home *next;
    char region[FORE_REGION_BYTES];
    char bucket[];
};

struct fore_s3 *fore_s3_open(void)
{
    struct fore_s3 *s3 = calloc(1, sizeof *s3);

    if (s3 != NULL)
        pthread_mutex_init(&s3->lock, NULL);
    return s3;
}

void fore_s3_close(struct fore_s3 *s3)
{
    if (s3 == NULL)
        return;

    while (s3->homes != NULL) {
        struct fore_s3_home *home = s3->homes;

        s3->homes = home->next;
        free(home);
    }

    fore_keyring_fini(&s3->keyring);
    fore_aws_fini(&s3->aws);
    pthread_mutex_destroy(&s3->lock);
    free(s3);
}

struct fore_s3_name fore_s3_name_of(const struct fore_job *job)
{
    const char *bucket = job->request->url + strlen(fore_s3_backend.prefix);
    size_t length = strcspn(bucket, "/");

    return (struct fore_s3_name){{(const uint8_t *)bucket, length},
                                 bucket + length + (bucket[length] == '/')};
}

struct fore_s3_mark fore_s3_mark_of(const struct fore_job *job)
{
    struct fore_s3_mark mark;

    if (job->request->operation == FORE_UPLOAD_COMMIT)
        snprintf(mark.text, sizeof mark.text, "%.*s", FORE_S3_MARK_LENGTH, job->request->upload_id);
    else
        snprintf(mark.text, sizeof mark.text, "%016" PRIx64, job->token);
    return mark;
}

void fore_s3_prefix_of(const struct fore_job *job, char prefix[FORE_S3_KEY_MAX + 2])
{
    const char *folder = fore_s3_name_of(job).key;

    snprintf(prefix, FORE_S3_KEY_MAX + 2, "%s%s", folder, folder[0] != 0 ? "/" : "");
}

static struct fore_s3_home *find_home(const struct fore_s3 *s3, struct fore_view bucket)
{
    struct fore_s3_home *home = s3->homes;

    while (home != NULL && !fore_view_equal(fore_view_of_text(home->bucket), bucket))
        home = home->next;
    return home;
}

const char *fore_s3_region_of(const struct fore_s3 *s3, struct fore_view bucket)
{
    const struct fore_s3_home *home = find_home(s3, bucket);

    return home != NULL ? home->region : fore_buffer_text(&s3->aws.region);
}

bool fore_s3_region_remember(struct fore_s3 *s3, struct fore_view bucket, const char *region)
{
    struct fore_s3_home *home = find_home(s3, bucket);

    if (home == NULL) {
        home = calloc(1, sizeof *home + bucket.length + 1);
        if (home == NULL)
            return false;

        memcpy(home->bucket, bucket.data, bucket.length);
        home->next = s3->homes;
        s3->homes = home;
    }

    snprintf(home->region, sizeof home->region, "%s", region);
    return true;
}

static enum fore_status configure(struct fore_services *services, struct fore_error *error)
{
    struct fore_s3 *s3 = services->s3;
    enum fore_status status = FORE_OK;

    pthread_mutex_lock(&s3->lock);

    if (!s3->configured) {
        status = fore_aws_init(&s3->aws, services->settings.aws_profile,
                               services->settings.s3_anonymous != 0, error);
        if (status == FORE_OK)
            fore_keyring_init(&s3->keyring, &s3->aws, services);
        s3->configured = status == FORE_OK;
    }

    pthread_mutex_unlock(&s3->lock);
    return status;
}

bool fore_s3_has_crcs(const struct fore_request *request)
{
    return request->operation > FORE_UPLOAD_BEGIN &&
           request->upload_id[FORE_S3_MARK_LENGTH] == FORE_S3_BY_CRC;
}

bool fore_s3_is_guarded(const struct fore_s3_attempt *state)
{
    const struct fore_request *request = state->web.attempt->job->request;

    return (request->operation == FORE_REMOVE || request->storage_class != FORE_CLASS_STANDARD) &&
           request->version != NULL && fore_version_is_etag(request->version) &&
           !state->guard_refused;
}

static enum fore_status check_upload(const struct fore_request *request, struct fore_error *error)
{
    const char *id = request->upload_id;

    if (strlen(id) <= FORE_S3_SERVER_ID_AT ||
        (id[FORE_S3_MARK_LENGTH] != FORE_S3_BY_CRC && id[FORE_S3_MARK_LENGTH] != FORE_S3_BY_HASH))
        return fore_fail(error, FORE_INVALID, "%s is not the id of an upload", id);
    if (request->operation != FORE_UPLOAD_COMMIT)
        return FORE_OK;

    for (size_t i = 0; i < request->receipt_count; i++) {
        const char *receipt = request->receipts[i].version;

        if (receipt[0] == 0 || fore_s3_receipt_has_crc(receipt) != fore_s3_has_crcs(request))
            return fore_fail(error, FORE_INVALID, "part %zu has no receipt of this upload", i + 1);
    }
    return FORE_OK;
}

static enum fore_status check_request(const struct fore_job *job, struct fore_error *error)
{
    const struct fore_request *request = job->request;
    const char *key = fore_s3_name_of(job).key;

    if (strlen(key) > FORE_S3_KEY_MAX)
        return fore_fail(error, FORE_INVALID, "the key is longer than %d bytes", FORE_S3_KEY_MAX);

    if (request->operation >= FORE_DISCARD && request->operation <= FORE_RENAME)
        return fore_fail(error, FORE_UNSUPPORTED, "S3 has no partial files or folders");

    /* Sent as it is, such a request would act on the bucket. */
    if (key[0] == 0 && request->operation != FORE_LIST)
        return fore_fail(error, request->operation < FORE_PUT ? FORE_NOT_FOUND : FORE_INVALID,
                         "it is a bucket, not an object");

    return request->operation > FORE_UPLOAD_BEGIN ? check_upload(request, error) : FORE_OK;
}

/* A server checks the SHA-256 of a signed request only, so one that may go unsigned needs an MD5.
 */
enum fore_status fore_s3_hash(struct fore_job *job, struct fore_error *error)
{
    const struct fore_s3 *s3 = job->services->s3;
    const struct fore_aws_plan *plan = &s3->aws.plan;
    struct fore_view content = job->request->content;
    bool keyless = plan->source == FORE_KEYS_NONE;
    bool hashed = keyless || fore_sha256_text(content, job->note);

    if (hashed && (keyless || (plan->optional && !s3->keyring.proven)))
        hashed = fore_md5_text(content, job->note + FORE_S3_NOTE_MD5_AT);

    return hashed ? FORE_OK : fore_fail(error, FORE_IO, "OpenSSL could not hash the content");
}

bool fore_s3_is_hashed(const struct fore_job *job)
{
    return job->note[0] != 0 || job->note[FORE_S3_NOTE_MD5_AT] != 0;
}

/* Content is summed here, where that holds up no read. */
static enum fore_status accept_job(struct fore_job *job, struct fore_error *error)
{
    const struct fore_request *request = job->request;
    enum fore_status status = check_request(job, error);

    if (status == FORE_OK)
        status = configure(job->services, error);
    if (status != FORE_OK)
        return status;
    if (request->operation != FORE_PUT && request->operation != FORE_UPLOAD_PART)
        return FORE_OK;

    bool by_crc = fore_s3_has_crcs(request);

    if (by_crc)
        fore_crc32c_text(request->content, job->note + FORE_S3_NOTE_CRC_AT);
    return by_crc && !job->services->s3->distrusts_crc ? FORE_OK : fore_s3_hash(job, error);
}

static void start(struct fore_attempt *attempt)
{
    static const struct fore_dialect dialect = {.document_max_bytes = FORE_DOCUMENT_MAX_BYTES,
                                                .bare_etags = true,
                                                .compose = fore_s3_compose,
                                                .judge = fore_s3_judge};

    fore_web_start(attempt, &dialect);
}

/* Within AWS a bucket's name is unique, whichever region it is first asked for in. */
static enum fore_status identify(struct fore_services *services, struct fore_buffer *identity,
                                 struct fore_error *error)
{
    const struct fore_buffer *endpoint = &services->s3->aws.endpoint;
    enum fore_status status = configure(services, error);

    if (status == FORE_OK)
        fore_buffer_print(identity, "%s ",
                          endpoint->length > 0 ? fore_buffer_text(endpoint) : "aws");
    return status;
}

const struct fore_backend fore_s3_backend = {
    .prefix = "s3://",
    .writable = true,
    .state_bytes = sizeof(struct fore_s3_attempt),
    .accept = accept_job,
    .start = start,
    .stop = fore_web_stop,
    .identify = identify,
};
