/* Compiles the kernels for pictures with NVRTC, and loads nvJPEG. Neither needs a GPU.
 * Usage: drive_gpu_kernels compile ARCHITECTURE, which prints the code; or drive_gpu_kernels load
 */

#include <stdio.h>
#include <stdlib.h>

#include "device/compile.h"
#include "device/nvjpeg.h"
#include "transform/gpu_kernels.h"

int main(int count, char **arguments)
{
    struct fore_buffer image = {0};
    struct fore_error error;
    enum fore_status status =
        count == 3 ? fore_cuda_compile(&fore_picture_kernels,
                                       (unsigned)strtoul(arguments[2], NULL, 10), &image, &error)
                   : fore_nvjpeg_require(&error);

    if (status == FORE_OK)
        fwrite(fore_buffer_text(&image), 1, image.length, stdout);
    else
        fprintf(stderr, "%s\n", error.message);

    fore_buffer_fini(&image);
    return status != FORE_OK;
}
