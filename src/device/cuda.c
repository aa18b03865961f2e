/* A GPU, through CUDA's driver. The few declarations that it takes are repeated here, so that the
 * build needs no toolkit; the driver keeps them stable. */

#include "device/cuda.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/fork.h"
#include "base/numbers.h"
#include "device/compile.h"
#include "device/library.h"

#define GPUS_MAX 64
#define LEAST_ARCHITECTURE 70

enum {
    RESULT_OUT_OF_MEMORY = 2,
    RESULT_INVALID_CONTEXT = 201,
    ATTRIBUTE_PROCESSORS = 16,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    PIN_PORTABLE_AND_MAPPED = 3,
    STREAM_NON_BLOCKING = 1,
    EVENT_SLEEPING_AND_UNTIMED = 3,
    CAPTURE_RELAXED = 2,
};

struct module {
    const struct fore_cuda_source *source;
    void *handle;
    struct module *next;
};

struct fore_cuda {
    void *context;
    uint64_t fork_generation;
    struct fore_cuda_traits traits;
    struct module *modules;
};

static struct {
    int (*start)(unsigned flags);
    int (*describe)(int result, const char **text);
    int (*find_device)(int *device, int ordinal);
    int (*attribute)(int *value, int attribute, int device);
    int (*retain_context)(void **context, int device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*measure_memory)(size_t *free_bytes, size_t *total_bytes);
    int (*allocate)(void **memory, size_t size_bytes);
    int (*free)(void *memory);
    int (*pin)(void *memory, size_t size_bytes, unsigned flags);
    int (*pinned_address)(void **address, void *memory, unsigned flags);
    int (*unpin)(void *memory);
    int (*allocate_pinned)(void **memory, size_t size_bytes, unsigned flags);
    int (*free_pinned)(void *memory);
    int (*exchange_capture_mode)(int *mode);
    int (*open_event)(void **event, unsigned flags);
    int (*close_event)(void *event);
    int (*record_event)(void *event, void *stream);
    int (*wait_for_event)(void *event);
    int (*open_stream)(void **stream, unsigned flags);
    int (*close_stream)(void *stream);
    int (*copy)(void *target, const void *source, size_t size_bytes, void *stream);
    int (*fill)(void *target, unsigned word, size_t word_count, void *stream);
    int (*load_module)(void **module, const void *image);
    int (*find_kernel)(void **kernel, void *module, const char *name);
    int (*launch)(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,
                  void **arguments, void **extra);
    int (*wait)(void *stream);
    int (*wait_all)(void);
} driver;

static const struct fore_symbol symbols[] = {
    {"cuInit", &driver.start},
    {"cuGetErrorString", &driver.describe},
    {"cuDeviceGet", &driver.find_device},
    {"cuDeviceGetAttribute", &driver.attribute},
    {"cuDevicePrimaryCtxRetain", &driver.retain_context},
    {"cuCtxPushCurrent_v2", &driver.push_context},
    {"cuCtxPopCurrent_v2", &driver.pop_context},
    {"cuMemGetInfo_v2", &driver.measure_memory},
    {"cuMemAlloc_v2", &driver.allocate},
    {"cuMemFree_v2", &driver.free},
    {"cuMemHostRegister_v2", &driver.pin},
    {"cuMemHostGetDevicePointer_v2", &driver.pinned_address},
    {"cuMemHostUnregister", &driver.unpin},
    {"cuMemHostAlloc", &driver.allocate_pinned},
    {"cuMemFreeHost", &driver.free_pinned},
    {"cuThreadExchangeStreamCaptureMode", &driver.exchange_capture_mode},
    {"cuEventCreate", &driver.open_event},
    {"cuEventDestroy_v2", &driver.close_event},
    {"cuEventRecord", &driver.record_event},
    {"cuEventSynchronize", &driver.wait_for_event},
    {"cuStreamCreate", &driver.open_stream},
    {"cuStreamDestroy_v2", &driver.close_stream},
    {"cuMemcpyAsync", &driver.copy},
    {"cuMemsetD32Async", &driver.fill},
    {"cuModuleLoadData", &driver.load_module},
    {"cuModuleGetFunction", &driver.find_kernel},
    {"cuLaunchKernel", &driver.launch},
    {"cuStreamSynchronize", &driver.wait},
    {"cuCtxSynchronize", &driver.wait_all},
};

static struct fore_library library = {
    .title = "NVIDIA's driver",
    .remedy = "on a machine without a GPU, use the CPU",
    .files = (const char *const[]){"libcuda.so.1", NULL},
    .symbols = symbols,
    .symbol_count = FORE_COUNT_OF(symbols),
};

/* Guards the GPUs and their lists of modules. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fore_cuda gpus[GPUS_MAX];

static enum fore_status check(int result, const char *action, struct fore_error *error)
{
    const char *text = NULL;

    if (result == 0)
        return FORE_OK;

    driver.describe(result, &text);
    return fore_fail(error, result == RESULT_OUT_OF_MEMORY ? FORE_NO_MEMORY : FORE_IO,
                     "%s: %s (CUDA error %d)", action, text != NULL ? text : "unknown", result);
}

static enum fore_status start(int ordinal, struct fore_cuda *cuda, struct fore_error *error)
{
    int device = 0;
    int major = 0;
    int minor = 0;
    int processors = 0;
    int result = driver.start(0);

    if (result == 0)
        result = driver.find_device(&device, ordinal);
    if (result == 0)
        result = driver.attribute(&major, ATTRIBUTE_MAJOR, device);
    if (result == 0)
        result = driver.attribute(&minor, ATTRIBUTE_MINOR, device);
    if (result == 0)
        result = driver.attribute(&processors, ATTRIBUTE_PROCESSORS, device);

    cuda->traits = (struct fore_cuda_traits){(unsigned)(10 * major + minor), (unsigned)processors};
    cuda->fork_generation = fore_fork_generation();

    /* Before that, the threads of a warp could not wait for each other. */
    if (result == 0 && cuda->traits.architecture < LEAST_ARCHITECTURE)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "GPU %d has compute capability %d.%d, and 7.0 is the least", ordinal,
                         major, minor);

    if (result == 0)
        result = driver.retain_context(&cuda->context, device);
    return check(result, "starting the GPU", error);
}

enum fore_status fore_cuda_open(int ordinal, struct fore_cuda **cuda, struct fore_error *error)
{
    if (ordinal < 0 || ordinal >= GPUS_MAX)
        return fore_fail(error, FORE_INVALID, "there is no GPU %d", ordinal);

    enum fore_status status = fore_library_load(&library, error);

    if (status != FORE_OK)
        return status;

    *cuda = &gpus[ordinal];

    pthread_mutex_lock(&lock);
    if ((*cuda)->context == NULL)
        status = start(ordinal, *cuda, error);
    pthread_mutex_unlock(&lock);

    if (status == FORE_OK && (*cuda)->fork_generation != fore_fork_generation())
        return fore_fail(error, FORE_UNSUPPORTED,
                         "CUDA cannot be used after fork; start workers with \"spawn\"");
    return status;
}

struct fore_cuda_traits fore_cuda_traits(const struct fore_cuda *cuda)
{
    return cuda->traits;
}

enum fore_status fore_cuda_enter(struct fore_cuda *cuda, struct fore_error *error)
{
    return check(driver.push_context(cuda->context), "using the GPU", error);
}

void fore_cuda_leave(void)
{
    void *context;

    driver.pop_context(&context);
}

static int leave_with(int result)
{
    fore_cuda_leave();
    return result;
}

/* Evaluates to the result of one call to the driver, made in the GPU's context. */
#define IN_CONTEXT(cuda, call) \
    (driver.push_context((cuda)->context) == 0 ? leave_with(call) : RESULT_INVALID_CONTEXT)

enum fore_status fore_cuda_free_bytes(struct fore_cuda *cuda, uint64_t *free_bytes,
                                      struct fore_error *error)
{
    size_t unused = 0;
    size_t total = 0;
    int result = IN_CONTEXT(cuda, driver.measure_memory(&unused, &total));

    *free_bytes = unused;
    return check(result, "measuring GPU memory", error);
}

enum fore_status fore_cuda_allocate(struct fore_cuda *cuda, size_t size_bytes, void **memory,
                                    struct fore_error *error)
{
    *memory = NULL;
    return check(IN_CONTEXT(cuda, driver.allocate(memory, size_bytes)), "taking GPU memory", error);
}

void fore_cuda_free(struct fore_cuda *cuda, void *memory)
{
    if (memory != NULL)
        IN_CONTEXT(cuda, driver.free(memory));
}

enum fore_status fore_cuda_pin(struct fore_cuda *cuda, void *memory, size_t size_bytes,
                               struct fore_error *error)
{
    void *address = NULL;
    int result = IN_CONTEXT(cuda, driver.pin(memory, size_bytes, PIN_PORTABLE_AND_MAPPED));

    if (result != 0)
        return check(result, "pinning memory", error);

    if (IN_CONTEXT(cuda, driver.pinned_address(&address, memory, 0)) == 0 && address == memory)
        return FORE_OK;

    fore_cuda_unpin(cuda, memory);
    return fore_fail(error, FORE_UNSUPPORTED,
                     "this GPU cannot reach pinned memory at the host's own addresses");
}

void fore_cuda_unpin(struct fore_cuda *cuda, void *memory)
{
    IN_CONTEXT(cuda, driver.unpin(memory));
}

enum fore_status fore_cuda_allocate_pinned(struct fore_cuda *cuda, size_t size_bytes, void **memory,
                                           struct fore_error *error)
{
    *memory = NULL;
    return check(
        IN_CONTEXT(cuda, driver.allocate_pinned(memory, size_bytes, PIN_PORTABLE_AND_MAPPED)),
        "taking pinned memory", error);
}

void fore_cuda_free_pinned(struct fore_cuda *cuda, void *memory)
{
    if (memory != NULL)
        IN_CONTEXT(cuda, driver.free_pinned(memory));
}

void fore_cuda_ignore_captures(struct fore_cuda *cuda)
{
    int mode = CAPTURE_RELAXED;

    IN_CONTEXT(cuda, driver.exchange_capture_mode(&mode));
}

enum fore_status fore_cuda_stream_open(struct fore_cuda *cuda, void **stream,
                                       struct fore_error *error)
{
    *stream = NULL;
    return check(IN_CONTEXT(cuda, driver.open_stream(stream, STREAM_NON_BLOCKING)),
                 "making a stream", error);
}

void fore_cuda_stream_close(struct fore_cuda *cuda, void *stream)
{
    if (stream != NULL)
        IN_CONTEXT(cuda, driver.close_stream(stream));
}

enum fore_status fore_cuda_copy(struct fore_cuda *cuda, void *stream, void *target,
                                const void *source, size_t size_bytes, struct fore_error *error)
{
    return check(IN_CONTEXT(cuda, driver.copy(target, source, size_bytes, stream)),
                 "copying with the GPU", error);
}

enum fore_status fore_cuda_fill(struct fore_cuda *cuda, void *stream, void *target, uint32_t word,
                                size_t word_count, struct fore_error *error)
{
    return check(IN_CONTEXT(cuda, driver.fill(target, word, word_count, stream)),
                 "filling GPU memory", error);
}

/* Needs the lock. */
static enum fore_status load_module(struct fore_cuda *cuda, const struct fore_cuda_source *source,
                                    void **handle, struct fore_error *error)
{
    for (const struct module *module = cuda->modules; module != NULL; module = module->next) {
        if (module->source == source) {
            *handle = module->handle;
            return FORE_OK;
        }
    }

    struct fore_buffer image = {0};
    struct module *added = malloc(sizeof *added);
    enum fore_status status =
        added != NULL ? fore_cuda_compile(source, cuda->traits.architecture, &image, error)
                      : fore_fail_memory(error);

    if (status == FORE_OK)
        status = check(IN_CONTEXT(cuda, driver.load_module(handle, image.data)), "loading kernels",
                       error);

    if (status == FORE_OK) {
        *added = (struct module){source, *handle, cuda->modules};
        cuda->modules = added;
    } else {
        free(added);
    }

    fore_buffer_fini(&image);
    return status;
}

enum fore_status fore_cuda_kernel(struct fore_cuda *cuda, const struct fore_cuda_source *source,
                                  const char *name, void **kernel, struct fore_error *error)
{
    void *module = NULL;

    pthread_mutex_lock(&lock);
    enum fore_status status = load_module(cuda, source, &module, error);
    pthread_mutex_unlock(&lock);

    if (status != FORE_OK)
        return status;
    return check(IN_CONTEXT(cuda, driver.find_kernel(kernel, module, name)), name, error);
}

enum fore_status fore_cuda_launch(struct fore_cuda *cuda, void *stream, void *kernel,
                                  unsigned blocks, unsigned threads, void *argument,
                                  struct fore_error *error)
{
    int result = IN_CONTEXT(
        cuda, driver.launch(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, &argument, NULL));

    return check(result, "starting a kernel", error);
}

enum fore_status fore_cuda_wait(struct fore_cuda *cuda, void *stream, struct fore_error *error)
{
    return check(IN_CONTEXT(cuda, driver.wait(stream)), "waiting for the GPU", error);
}

enum fore_status fore_cuda_event_open(struct fore_cuda *cuda, void **event,
                                      struct fore_error *error)
{
    *event = NULL;
    return check(IN_CONTEXT(cuda, driver.open_event(event, EVENT_SLEEPING_AND_UNTIMED)),
                 "making an event", error);
}

void fore_cuda_event_close(struct fore_cuda *cuda, void *event)
{
    if (event != NULL)
        IN_CONTEXT(cuda, driver.close_event(event));
}

enum fore_status fore_cuda_event_record(struct fore_cuda *cuda, void *event, void *stream,
                                        struct fore_error *error)
{
    return check(IN_CONTEXT(cuda, driver.record_event(event, stream)), "marking a stream", error);
}

enum fore_status fore_cuda_event_wait(struct fore_cuda *cuda, void *event, struct fore_error *error)
{
    return check(IN_CONTEXT(cuda, driver.wait_for_event(event)), "waiting for the GPU", error);
}

enum fore_status fore_cuda_wait_all(struct fore_cuda *cuda, struct fore_error *error)
{
    return check(IN_CONTEXT(cuda, driver.wait_all()), "waiting for the GPU", error);
}
