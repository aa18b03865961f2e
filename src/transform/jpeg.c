/* JPEG through libjpeg-turbo, with the settings that Pillow uses. The library reports a failure by
 * a call that must not return, so each entry point here sets the place that it jumps back to. */

#include "transform/jpeg.h"

#include <assert.h>
#include <limits.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "format/cursor.h"
#include "format/exif.h"
#include "format/jpeg_scan.h"
#include "transform/scratch.h"

#define SCANS_MAX 100
#define COEFFICIENT_MIB_MAX 1024

/* Huffman coding spends at least a bit on each 8 x 8 block. Arithmetic coding can spend less, so
 * a picture that is cheap to decode anyway is not held to that. */
#define PIXELS_PER_BYTE_MAX 512
#define PIXELS_ALWAYS_ALLOWED (UINT64_C(1) << 22)

#define BAND_ROWS 16
#define BASELINE_TABLES 2

/* Upsampling blends each colour sample with its neighbours, and takes the edge of what is decoded
 * for the edge of the picture. Decoding a margin keeps that difference out of the region. */
#define MARGIN_PIXELS 2

/* Where a progressive picture leaves out detail, the library smooths each block from the two on
 * either side of it. A block of colour spans up to 32 pixels. */
#define SMOOTHING_MARGIN_PIXELS (MARGIN_PIXELS + 2 * 32)

/* Into rows aligned to 16 bytes or more, the library's colour conversion writes past the cache.
 * We read each row at once, so ours are deliberately not aligned. */
#define MISALIGNMENT_BYTES FORE_PIXEL_BYTES

#define MARKER_PREFIX 0xff
#define EXIF_MARKER (JPEG_APP0 + 1)

struct fore_jpeg {
    struct jpeg_decompress_struct library;
    struct jpeg_error_mgr error_handler;
    struct jpeg_progress_mgr progress_handler;

    /* Valid during one call. */
    jmp_buf escape;
    struct fore_error *error;
    enum fore_status failure;

    int truncation_warning; /* the one of the library's warnings that ends decoding */
    struct fore_view exif;

    struct fore_region region;
    uint32_t margin_columns; /* decoded to the left of the region */
    size_t stride_bytes;
    JSAMPROW rows[BAND_ROWS];
    struct fore_scratch row_memory;
};

static void *open_jpeg(void)
{
    return calloc(1, sizeof(struct fore_jpeg));
}

static void close_jpeg(void *reader)
{
    struct fore_jpeg *jpeg = reader;

    if (jpeg == NULL)
        return;

    fore_scratch_fini(&jpeg->row_memory);
    free(jpeg);
}

static enum fore_status describe_failure(j_common_ptr library, struct fore_error *error)
{
    char text[JMSG_LENGTH_MAX];

    switch (library->err->msg_code) {
    case JERR_OUT_OF_MEMORY:
        return fore_fail_memory(error);
    case JWRN_JPEG_EOF:
    case JWRN_HIT_MARKER:
        return fore_codec_fail_truncated("JPEG", error);
    case JERR_NO_BACKING_STORE:
        return fore_fail(error, FORE_BAD_SAMPLE,
                         "the JPEG's scans need more than the limit of %d MiB to decode",
                         COEFFICIENT_MIB_MAX);
    default:
        library->err->format_message(library, text);
        return fore_fail(error, FORE_BAD_SAMPLE, "the JPEG cannot be decoded: %s", text);
    }
}

static void on_failure(j_common_ptr library)
{
    struct fore_jpeg *jpeg = library->client_data;

    jpeg->failure = describe_failure(library, jpeg->error);
    longjmp(jpeg->escape, 1);
}

/* Like Pillow, we decode through every warning but the one for running out of bytes. */
static void on_message(j_common_ptr library, int level)
{
    const struct fore_jpeg *jpeg = library->client_data;

    library->err->num_warnings += level < 0;

    if (level < 0 && library->err->msg_code == jpeg->truncation_warning)
        on_failure(library);
}

/* Coded data writes a prefix byte as the prefix and a zero, so any other pair is a marker. */
static void skip_to_marker(struct jpeg_source_mgr *source)
{
    const uint8_t *at = source->next_input_byte;
    const uint8_t *end = at + source->bytes_in_buffer;

    while ((at = memchr(at, MARKER_PREFIX, (size_t)(end - at))) != NULL && at + 1 < end) {
        if (at[1] != 0) {
            source->next_input_byte = at;
            source->bytes_in_buffer = (size_t)(end - at);
            return;
        }
        at += 2;
    }
}

/* The library decodes every scan of a progressive picture to the bottom before it gives a row, but
 * passes quickly over the rest of a scan that ends early. Scans of block averages are left whole,
 * since smoothing reads those of the blocks below. */
static void end_scan_below_region(struct fore_jpeg *jpeg)
{
    struct jpeg_decompress_struct *library = &jpeg->library;
    bool can_end = library->progressive_mode && library->Ss > 0 && !library->arith_code &&
                   library->restart_interval == 0 && library->unread_marker == 0;

    if (!can_end || library->input_iMCU_row >= library->total_iMCU_rows)
        return;

    uint32_t decoded_rows =
        library->input_iMCU_row * DCTSIZE * (uint32_t)library->max_v_samp_factor;

    if (decoded_rows >= jpeg->region.top + jpeg->region.height + MARGIN_PIXELS)
        skip_to_marker(library->src);
}

/* Called before each row of blocks. */
static void on_progress(j_common_ptr library)
{
    struct fore_jpeg *jpeg = library->client_data;

    if (jpeg->library.input_scan_number > SCANS_MAX) {
        jpeg->failure = fore_fail(jpeg->error, FORE_BAD_SAMPLE,
                                  "the JPEG has more than the limit of %d scans", SCANS_MAX);
        longjmp(jpeg->escape, 1);
    }
    end_scan_below_region(jpeg);
}

/* Decoding stops after the region, so it would not notice that a later part is missing. Coded
 * data never holds a marker, and the source stands past the header and any thumbnail in it. */
static bool has_end_marker(const struct jpeg_source_mgr *source)
{
    const uint8_t *start = source->next_input_byte;
    const uint8_t *at = start + source->bytes_in_buffer;

    while ((at = memrchr(start, JPEG_EOI, (size_t)(at - start))) != NULL) {
        if (at > start && at[-1] == MARKER_PREFIX)
            return true;
    }
    return false;
}

static enum fore_status check_size(const struct fore_picture *picture, size_t data_bytes,
                                   struct fore_error *error)
{
    uint64_t pixels = (uint64_t)picture->width * picture->height;
    enum fore_status status =
        fore_codec_check_size("JPEG", picture, FORE_PICTURE_PIXELS_MAX, error);

    if (status == FORE_OK && pixels > PIXELS_ALWAYS_ALLOWED &&
        pixels / PIXELS_PER_BYTE_MAX > data_bytes)
        return fore_codec_fail_too_little("JPEG", picture, data_bytes, error);
    return status;
}

/* Notes where the first EXIF segment is. The library's own way of keeping segments copies each,
 * and takes time in the square of their number. */
static boolean on_metadata(j_decompress_ptr library)
{
    struct fore_jpeg *jpeg = library->client_data;
    struct jpeg_source_mgr *source = library->src;
    struct fore_cursor rest = {.at = source->next_input_byte, .left = source->bytes_in_buffer};
    uint64_t length = fore_cursor_big_endian(&rest, 2);
    struct fore_view content = fore_cursor_bytes(&rest, fore_max(length, 2) - 2);

    if (jpeg->exif.length == 0 && fore_exif_prefix_bytes(content) > 0)
        jpeg->exif = content;

    source->next_input_byte = rest.at;
    source->bytes_in_buffer = rest.left;
    return TRUE;
}

static bool make_rows(struct fore_jpeg *jpeg)
{
    size_t row_bytes = (size_t)jpeg->library.output_width * FORE_PIXEL_BYTES;
    size_t stride_bytes =
        fore_round_up(MISALIGNMENT_BYTES + row_bytes + FORE_ROW_SLACK_BYTES, FORE_CACHE_LINE_BYTES);
    uint8_t *memory = fore_scratch_reserve(&jpeg->row_memory, BAND_ROWS * stride_bytes);

    if (memory == NULL)
        return false;

    for (size_t row = 0; row < BAND_ROWS; row++)
        jpeg->rows[row] = memory + row * stride_bytes + MISALIGNMENT_BYTES;

    jpeg->stride_bytes = stride_bytes;
    return true;
}

static bool lacks_detail(const struct jpeg_decompress_struct *library)
{
    for (int component = 0; component < library->num_components; component++) {
        for (int frequency = 1; frequency < DCTSIZE2; frequency++) {
            if (library->coef_bits[component][frequency] != 0)
                return true;
        }
    }
    return false;
}

static void crop_columns(struct fore_jpeg *jpeg)
{
    struct fore_region region = jpeg->region;
    bool smoothed = jpeg->library.progressive_mode && lacks_detail(&jpeg->library);
    uint32_t margin = smoothed ? SMOOTHING_MARGIN_PIXELS : MARGIN_PIXELS;
    uint64_t end = fore_min(region.left + region.width + margin, jpeg->library.image_width);
    JDIMENSION left = region.left > margin ? region.left - margin : 0;
    JDIMENSION width = (JDIMENSION)end - left;

    /* This moves `left` back to the start of a block. */
    jpeg_crop_scanline(&jpeg->library, &left, &width);
    jpeg->margin_columns = region.left - left;
}

static enum fore_status start_region(struct fore_jpeg *jpeg, struct fore_region region,
                                     struct fore_error *error)
{
    struct jpeg_decompress_struct *library = &jpeg->library;

    jpeg->region = region;
    if (library->out_color_space != JCS_CMYK)
        library->out_color_space = JCS_EXT_RGBX;

    jpeg_start_decompress(library);
    crop_columns(jpeg);
    jpeg_skip_scanlines(library, region.top);

    return make_rows(jpeg) ? FORE_OK : fore_fail_memory(error);
}

/* Adobe stores inks inverted, as the light that each lets through. Pillow assumes that of every
 * four-colour JPEG, with Adobe's marker or without. */
static void convert_inks(uint8_t *pixel, size_t count)
{
    for (size_t i = 0; i < count; i++, pixel += FORE_PIXEL_BYTES) {
        unsigned light = pixel[FORE_CHANNELS];

        for (size_t channel = 0; channel < FORE_CHANNELS; channel++)
            pixel[channel] = (uint8_t)((pixel[channel] * light + UINT8_MAX / 2) / UINT8_MAX);
    }
}

static struct fore_band read_band(struct fore_jpeg *jpeg)
{
    struct jpeg_decompress_struct *library = &jpeg->library;
    uint32_t rows_left = jpeg->region.top + jpeg->region.height - library->output_scanline;
    uint32_t rows = (uint32_t)fore_min(rows_left, BAND_ROWS);

    assert(rows > 0);

    /* A source in memory never suspends, so each call gives at least a row. */
    for (uint32_t done = 0; done < rows;)
        done += jpeg_read_scanlines(library, jpeg->rows + done, rows - done);

    for (uint32_t row = 0; row < rows && library->out_color_space == JCS_CMYK; row++)
        convert_inks(jpeg->rows[row], library->output_width);

    return (struct fore_band){
        .pixels = jpeg->rows[0] + (size_t)jpeg->margin_columns * FORE_PIXEL_BYTES,
        .stride_bytes = jpeg->stride_bytes,
        .rows = rows,
    };
}

static void read_header(struct fore_jpeg *jpeg, struct fore_view encoded)
{
    jpeg_mem_src(&jpeg->library, encoded.data, encoded.length);
    jpeg_read_header(&jpeg->library, TRUE);
}

/* Some writers leave out only the end marker. For a single Huffman scan that can be told from
 * truncation, by decoding down to the last row: the library warns when a block lacks bits. */
static enum fore_status check_unmarked_end(struct fore_jpeg *jpeg, struct fore_view encoded,
                                           struct fore_error *error)
{
    struct jpeg_decompress_struct *library = &jpeg->library;
    struct fore_region last_row = {.top = library->image_height - 1, .width = 1, .height = 1};

    if (library->arith_code || jpeg_has_multiple_scans(library))
        return fore_codec_fail_truncated("JPEG", error);

    jpeg->truncation_warning = JWRN_HIT_MARKER;
    enum fore_status status = start_region(jpeg, last_row, error);

    if (status != FORE_OK)
        return status;

    read_band(jpeg);
    jpeg_abort_decompress(library);
    read_header(jpeg, encoded);
    return FORE_OK;
}

static enum fore_status begin_jpeg(void *reader, struct fore_view encoded, bool exif,
                                   struct fore_picture *picture, struct fore_error *error)
{
    struct fore_jpeg *jpeg = reader;
    struct jpeg_decompress_struct *library = &jpeg->library;

    library->client_data = jpeg;
    library->err = jpeg_std_error(&jpeg->error_handler);
    jpeg->error_handler.error_exit = on_failure;
    jpeg->error_handler.emit_message = on_message;
    jpeg->progress_handler.progress_monitor = on_progress;
    jpeg->truncation_warning = JWRN_JPEG_EOF;
    jpeg->exif = (struct fore_view){encoded.data, 0};

    jpeg->error = error;
    if (setjmp(jpeg->escape) != 0)
        return jpeg->failure;

    /* A decompressor that is used again lends the last picture's tables to one that lacks them. */
    jpeg_create_decompress(library);
    library->progress = &jpeg->progress_handler;
    library->mem->max_memory_to_use = COEFFICIENT_MIB_MAX * FORE_MIB;

    if (exif)
        jpeg_set_marker_processor(library, EXIF_MARKER, on_metadata);

    read_header(jpeg, encoded);

    *picture = (struct fore_picture){
        .width = library->image_width,
        .height = library->image_height,
        .orientation = fore_exif_orientation(jpeg->exif),
    };

    enum fore_status status = check_size(picture, library->src->bytes_in_buffer, error);

    if (status != FORE_OK || has_end_marker(library->src))
        return status;

    return check_unmarked_end(jpeg, encoded, error);
}

static enum fore_status select_jpeg(void *reader, struct fore_region region,
                                    struct fore_error *error)
{
    struct fore_jpeg *jpeg = reader;

    jpeg->error = error;
    if (setjmp(jpeg->escape) != 0)
        return jpeg->failure;

    return start_region(jpeg, region, error);
}

static enum fore_status read_jpeg(void *reader, struct fore_band *band, struct fore_error *error)
{
    struct fore_jpeg *jpeg = reader;

    jpeg->error = error;
    if (setjmp(jpeg->escape) != 0)
        return jpeg->failure;

    *band = read_band(jpeg);
    return FORE_OK;
}

static void end_jpeg(void *reader)
{
    struct fore_jpeg *jpeg = reader;

    jpeg_destroy_decompress(&jpeg->library);
}

/* The library makes up for missing Huffman tables, and takes more of them than baseline has. */
static bool has_baseline_tables(const struct jpeg_decompress_struct *library,
                                const jpeg_component_info *component)
{
    if ((unsigned)component->dc_tbl_no >= BASELINE_TABLES ||
        (unsigned)component->ac_tbl_no >= BASELINE_TABLES ||
        (unsigned)component->quant_tbl_no >= NUM_QUANT_TBLS)
        return false;

    const JQUANT_TBL *steps = library->quant_tbl_ptrs[component->quant_tbl_no];
    bool has_all = steps != NULL && library->dc_huff_tbl_ptrs[component->dc_tbl_no] != NULL &&
                   library->ac_huff_tbl_ptrs[component->ac_tbl_no] != NULL;

    for (size_t i = 0; has_all && i < DCTSIZE2; i++)
        has_all = steps->quantval[i] <= UINT8_MAX;
    return has_all;
}

static bool is_baseline(const struct jpeg_decompress_struct *library)
{
    bool is_grey = library->jpeg_color_space == JCS_GRAYSCALE;
    bool is_so = (is_grey || library->jpeg_color_space == JCS_YCbCr) &&
                 !library->progressive_mode && !library->arith_code &&
                 library->data_precision == CHAR_BIT &&
                 library->comps_in_scan == library->num_components;

    for (int i = 0; is_so && i < library->num_components; i++) {
        const jpeg_component_info *component = &library->comp_info[i];
        int sampling_max = i == 0 && !is_grey ? 2 : 1;

        is_so = component == library->cur_comp_info[i] && has_baseline_tables(library, component) &&
                component->h_samp_factor <= sampling_max &&
                component->v_samp_factor <= sampling_max;
    }
    return is_so;
}

bool fore_jpeg_is_plain(void *reader, struct fore_jpeg_layout *layout)
{
    const struct jpeg_decompress_struct *library = &((struct fore_jpeg *)reader)->library;
    struct fore_view coded = {library->src->next_input_byte, library->src->bytes_in_buffer};
    struct fore_error ignored;

    /* The library checks the tables when it starts to decode. */
    if (!is_baseline(library) ||
        select_jpeg(reader, (struct fore_region){.width = 1, .height = 1}, &ignored) != FORE_OK ||
        library->err->num_warnings != 0)
        return false;

    uint64_t units = (uint64_t)library->MCUs_per_row * library->MCU_rows_in_scan;
    uint64_t interval = library->restart_interval;
    size_t coded_bytes = fore_jpeg_scan_bytes(coded, interval != 0 ? (units - 1) / interval : 0);

    *layout = (struct fore_jpeg_layout){
        .is_grey = library->num_components == 1,
        .halvings_across = (unsigned)library->max_h_samp_factor - 1,
        .halvings_down = (unsigned)library->max_v_samp_factor - 1,
        .end = coded.data + coded_bytes,
    };
    return coded_bytes != 0;
}

const struct fore_codec fore_jpeg_codec = {open_jpeg,   close_jpeg, begin_jpeg,
                                           select_jpeg, read_jpeg,  end_jpeg};
