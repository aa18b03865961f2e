/* Compiles CUDA source with NVRTC. */

#include "device/compile.h"

#include <stdio.h>

#include "base/numbers.h"
#include "device/library.h"

#define ARCHITECTURES_MAX 128

/* One of the things that a compilation yields. */
struct product {
    int (*measure)(void *program, size_t *size_bytes);
    int (*copy)(void *program, void *bytes);
};

static struct {
    int (*count_architectures)(int *count);
    int (*list_architectures)(int *architectures);
    int (*create)(void **program, const char *text, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names);
    int (*compile)(void *program, int option_count, const char *const *options);
    int (*destroy)(void **program);
    struct product log;
    struct product machine_code;
    struct product ptx;
} nvrtc;

static const struct fore_symbol symbols[] = {
    {"nvrtcGetNumSupportedArchs", &nvrtc.count_architectures},
    {"nvrtcGetSupportedArchs", &nvrtc.list_architectures},
    {"nvrtcCreateProgram", &nvrtc.create},
    {"nvrtcCompileProgram", &nvrtc.compile},
    {"nvrtcDestroyProgram", &nvrtc.destroy},
    {"nvrtcGetProgramLogSize", &nvrtc.log.measure},
    {"nvrtcGetProgramLog", &nvrtc.log.copy},
    {"nvrtcGetCUBINSize", &nvrtc.machine_code.measure},
    {"nvrtcGetCUBIN", &nvrtc.machine_code.copy},
    {"nvrtcGetPTXSize", &nvrtc.ptx.measure},
    {"nvrtcGetPTX", &nvrtc.ptx.copy},
};

static struct fore_library library = {
    .title = "CUDA's run-time compiler",
    .remedy = "it comes with PyTorch for CUDA, and with the CUDA toolkit",
    .files = (const char *const[]){"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so", NULL},
    .symbols = symbols,
    .symbol_count = FORE_COUNT_OF(symbols),
};

/* The newest that NVRTC knows and the GPU can run, or 0. */
static unsigned nearest_architecture(unsigned wanted)
{
    int known[ARCHITECTURES_MAX];
    int count = 0;
    unsigned nearest = 0;

    if (nvrtc.count_architectures(&count) != 0 || count > ARCHITECTURES_MAX ||
        nvrtc.list_architectures(known) != 0)
        return 0;

    for (int i = 0; i < count; i++) {
        if ((unsigned)known[i] <= wanted && (unsigned)known[i] > nearest)
            nearest = (unsigned)known[i];
    }
    return nearest;
}

static bool append_product(const struct product *product, void *program, struct fore_buffer *buffer)
{
    size_t size_bytes = 0;
    void *bytes =
        product->measure(program, &size_bytes) == 0 ? fore_buffer_extend(buffer, size_bytes) : NULL;

    return bytes != NULL && product->copy(program, bytes) == 0;
}

static enum fore_status report_failure(const struct fore_cuda_source *source, void *program,
                                       struct fore_error *error)
{
    struct fore_buffer log = {0};

    append_product(&nvrtc.log, program, &log);
    fore_error_format(error, "compiling %s: %s", source->name, fore_buffer_text(&log));
    fore_buffer_fini(&log);
    return FORE_UNSUPPORTED;
}

enum fore_status fore_cuda_compile(const struct fore_cuda_source *source, unsigned architecture,
                                   struct fore_buffer *image, struct fore_error *error)
{
    enum fore_status status = fore_library_load(&library, error);

    if (status != FORE_OK)
        return status;

    unsigned nearest = nearest_architecture(architecture);
    bool is_exact = nearest == architecture;
    void *program;
    char target[64];

    if (nearest == 0)
        return fore_fail(error, FORE_UNSUPPORTED,
                         "this version of NVRTC has no code for compute capability %u.%u",
                         architecture / 10, architecture % 10);
    if (nvrtc.create(&program, source->text, source->name, 0, NULL, NULL) != 0)
        return fore_fail_memory(error);

    snprintf(target, sizeof target, "--gpu-architecture=%s_%u", is_exact ? "sm" : "compute",
             nearest);

    /* As on the host, a fused multiply-add would round differently. */
    const char *options[] = {target, "--std=c++17", "--fmad=false"};

    if (nvrtc.compile(program, FORE_COUNT_OF(options), options) != 0)
        status = report_failure(source, program, error);
    else if (!append_product(is_exact ? &nvrtc.machine_code : &nvrtc.ptx, program, image))
        status = fore_fail_memory(error);

    nvrtc.destroy(&program);
    return status;
}
