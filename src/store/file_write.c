/* Writes files. The bytes become durable under a partial name in the same folder and only then
 * get their own, so a crash leaves the old file or the new one. An upload's id is that name. */

#include "store/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "store/metadata.h"

/* For a larger write the kernel takes huge pages, which cost more to get than they save. */
#define WRITE_BYTES (128 * FORE_KIB)

/* A part of whole pages, and of at least this size, goes to the disk past the page cache. */
#define DIRECT_MIN_BYTES FORE_MIB

struct partial_name {
    char text[sizeof FORE_PARTIAL_PREFIX + 16];
};

static struct partial_name partial_name_of(const struct fore_job *job)
{
    struct partial_name name;

    snprintf(name.text, sizeof name.text, FORE_PARTIAL_PREFIX "%016" PRIx64, job->token);
    return name;
}

/* A partial file, and the name that it is meant for. */
struct draft {
    struct fore_spot spot;
    char partial[PATH_MAX];
    int descriptor;
};

/* Opens the partial file with these flags. The spot must be closed even after a failure. */
static int open_draft(struct draft *draft, const char *path, const char *name, int flags)
{
    draft->descriptor = -1;

    if (fore_spot_open(&draft->spot, path) == 0 &&
        fore_file_beside(&draft->spot, name, draft->partial) == 0)
        draft->descriptor =
            openat(draft->spot.folder, draft->partial, flags | O_NOFOLLOW | O_CLOEXEC, 0666);

    return draft->descriptor;
}

static enum fore_status create_draft(const struct fore_job *job, struct draft *draft,
                                     struct fore_error *error)
{
    const char *path = job->request->url;

    for (int tries = 1;; tries++) {
        if (open_draft(draft, path, partial_name_of(job).text, O_WRONLY | O_CREAT | O_EXCL) >= 0)
            return FORE_OK;

        fore_spot_close(&draft->spot);
        if (errno != ENOENT || tries == FORE_FILE_TRIES)
            return fore_file_fail_writing(error, "creating the file");

        enum fore_status status = fore_file_make_parents(path, error);

        if (status != FORE_OK && status != FORE_NOT_FOUND)
            return status;
    }
}

/* After a failure there is nothing to close. */
static enum fore_status open_upload(const struct fore_request *request, int flags,
                                    struct draft *draft, struct fore_error *error)
{
    const char *id = request->upload_id;

    if (!fore_name_is_partial(id) || strchr(id, '/') != NULL)
        return fore_fail(error, FORE_INVALID, "%s is not the id of an upload", id);
    if (open_draft(draft, request->url, id, flags) >= 0)
        return FORE_OK;

    fore_spot_close(&draft->spot);
    return fore_file_fail(error, "opening the upload");
}

static enum fore_status attach_metadata(int descriptor, const char *metadata,
                                        struct fore_error *error)
{
    if (fore_metadata_is_empty(metadata) ||
        fsetxattr(descriptor, FORE_METADATA_ATTRIBUTE, metadata, strlen(metadata), 0) == 0)
        return FORE_OK;

    if (errno == EOPNOTSUPP || errno == ENOSYS)
        return fore_metadata_drop(metadata, error);
    if (errno == E2BIG || errno == ERANGE)
        return fore_fail(error, FORE_INVALID, "the metadata is too long for the file system");
    return fore_fail_errno(error, "storing %zu bytes of metadata", strlen(metadata));
}

/* A private file in a served folder stays private when it is replaced. Another owner's rights would
 * mean something else on a file of ours. */
static void inherit_permissions(const struct draft *draft)
{
    struct stat old;

    if (fstatat(draft->spot.folder, draft->spot.name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(old.st_mode) && old.st_uid == geteuid())
        fchmod(draft->descriptor, old.st_mode & ACCESSPERMS);
}

/* Closes the descriptor. A network file system may report a failed write only then. */
static enum fore_status close_written(int descriptor, enum fore_status status,
                                      struct fore_error *error)
{
    if (close(descriptor) != 0 && status == FORE_OK)
        return fore_fail_errno(error, "writing the file");
    return status;
}

static enum fore_status make_durable(int descriptor, struct fore_error *error)
{
    /* The kernel's own stamp is milliseconds coarse, so two versions of one size could share it. */
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, fore_timespec(fore_wall_ns())};

    futimens(descriptor, times);
    return fsync(descriptor) == 0 ? FORE_OK : fore_fail_errno(error, "syncing the file");
}

/* NFS has links but no exclusive rename; FAT and some FUSE file systems have it the other way. */
static int rename_exclusively(int folder, const char *partial, const char *name)
{
    if (linkat(folder, partial, folder, name, 0) == 0) {
        unlinkat(folder, partial, 0);
        return 0;
    }

    if (errno != EPERM && errno != ENOSYS && errno != EOPNOTSUPP)
        return -1;
    return renameat2(folder, partial, folder, name, RENAME_NOREPLACE);
}

static enum fore_status give_name(struct fore_request *request, const struct draft *draft,
                                  struct fore_error *error)
{
    int folder = draft->spot.folder;
    const char *name = draft->spot.name;
    struct stat status;

    if (fstatat(folder, draft->partial, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return fore_fail_errno(error, "looking at the written file");

    if ((request->exclusive ? rename_exclusively(folder, draft->partial, name)
                            : renameat(folder, draft->partial, folder, name)) == 0) {
        request->info = fore_object_info_of_file(&status);
        return fore_file_sync_folder(&draft->spot, error);
    }

    if (errno != EEXIST)
        return fore_file_fail_writing(error, "giving the file its name");
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode))
        return fore_fail(error, FORE_EXISTS, "it already exists");

    errno = EISDIR;
    return fore_file_fail_writing(error, "giving the file its name");
}

/* Closes the draft's descriptor. `status` is how writing it went. */
static enum fore_status publish(struct fore_request *request, const struct draft *draft,
                                enum fore_status status, struct fore_error *error)
{
    if (status == FORE_OK)
        status = attach_metadata(draft->descriptor, request->metadata, error);
    if (status == FORE_OK && fore_path_is_confined(request->url))
        inherit_permissions(draft);
    if (status == FORE_OK)
        status = make_durable(draft->descriptor, error);

    status = close_written(draft->descriptor, status, error);
    return status == FORE_OK ? give_name(request, draft, error) : status;
}

enum fore_status fore_file_put(const struct fore_job *job, struct fore_error *error)
{
    struct fore_view content = job->request->content;
    struct draft draft;
    enum fore_status status = create_draft(job, &draft, error);

    if (status != FORE_OK)
        return status;

    if (fore_file_write(draft.descriptor, content.data, content.length, 0) != 0)
        status = fore_fail_errno(error, "writing the file");

    status = publish(job->request, &draft, status, error);
    if (status != FORE_OK)
        unlinkat(draft.spot.folder, draft.partial, 0);

    fore_spot_close(&draft.spot);
    return status;
}

/* The metadata is tried out here, so that a refusal comes before the parts are sent. */
enum fore_status fore_file_upload_begin(const struct fore_job *job, struct fore_error *error)
{
    struct fore_request *request = job->request;
    struct draft draft;
    enum fore_status status = create_draft(job, &draft, error);

    if (status != FORE_OK)
        return status;

    status = attach_metadata(draft.descriptor, request->metadata, error);
    close(draft.descriptor);

    if (status == FORE_OK)
        fore_buffer_print(request->result, "%s", partial_name_of(job).text);
    if (request->result->failed)
        status = fore_fail_memory(error);
    if (status != FORE_OK)
        unlinkat(draft.spot.folder, draft.partial, 0);

    fore_spot_close(&draft.spot);
    return status;
}

/* False if the part is still to be written, whatever the reason: the ordinary way will tell. */
static bool write_directly(int descriptor, struct fore_view content, uint64_t offset)
{
    uint64_t page_bytes = (uint64_t)getpagesize();
    bool aligned = ((uintptr_t)content.data | content.length | offset) % page_bytes == 0;

    if (!aligned || content.length < DIRECT_MIN_BYTES || fcntl(descriptor, F_SETFL, O_DIRECT) != 0)
        return false;
    if (fore_file_write(descriptor, content.data, content.length, offset) == 0)
        return true;

    fcntl(descriptor, F_SETFL, 0);
    return false;
}

static enum fore_status write_buffered(int descriptor, struct fore_view content, uint64_t offset,
                                       struct fore_error *error)
{
    for (size_t done = 0; done < content.length; done += WRITE_BYTES) {
        if (fore_file_write(descriptor, content.data + done,
                            fore_min(content.length - done, WRITE_BYTES), offset + done) != 0)
            return fore_fail_errno(error, "writing the file");
    }

    /* Starts the disk on this part now, which leaves little for the commit to wait for. */
    sync_file_range(descriptor, (off_t)offset, (off_t)content.length, SYNC_FILE_RANGE_WRITE);
    return FORE_OK;
}

enum fore_status fore_file_upload_part(const struct fore_job *job, struct fore_error *error)
{
    struct fore_request *request = job->request;
    struct fore_view content = request->content;
    struct draft draft;
    enum fore_status status = open_upload(request, O_WRONLY, &draft, error);

    if (status != FORE_OK)
        return status;

    int descriptor = draft.descriptor;

    fore_spot_close(&draft.spot);
    request->info.size_bytes = content.length;

    if (!write_directly(descriptor, content, request->offset))
        status = write_buffered(descriptor, content, request->offset, error);
    if (status == FORE_OK && request->is_bulk && fdatasync(descriptor) != 0)
        status = fore_fail_errno(error, "syncing the file");

    return close_written(descriptor, status, error);
}

enum fore_status fore_file_upload_commit(const struct fore_job *job, struct fore_error *error)
{
    struct draft draft;
    enum fore_status status = open_upload(job->request, O_WRONLY, &draft, error);

    if (status != FORE_OK)
        return status;

    status = publish(job->request, &draft, FORE_OK, error);
    fore_spot_close(&draft.spot);
    return status;
}

enum fore_status fore_file_upload_abort(const struct fore_job *job, struct fore_error *error)
{
    struct draft draft;
    enum fore_status status = open_upload(job->request, O_PATH, &draft, error);

    if (status != FORE_OK)
        return status == FORE_NOT_FOUND ? FORE_OK : status;

    close(draft.descriptor);
    if (unlinkat(draft.spot.folder, draft.partial, 0) != 0 && errno != ENOENT)
        status = fore_fail_errno(error, "removing the upload");

    fore_spot_close(&draft.spot);
    return status;
}
