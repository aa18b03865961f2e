/* Lays a batch out in one block of memory, and recycles the blocks. */

#include "loader/batch.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/fork.h"

#define ALIGNMENT 64
#define HUGE_PAGE_BYTES (2 * FORE_MIB)

/* Written over the start of a block that is idle. */
struct idle_block {
    struct idle_block *next;
    size_t capacity_bytes;
};

struct fore_batch_pool {
    uint64_t generation;
    struct fore_dock *dock; /* until the pool is closed, if batches go to a GPU */

    pthread_mutex_t lock;
    size_t references;
    struct idle_block *idle;
    size_t idle_count;
    size_t idle_max;
};

struct fore_batch_pool *fore_batch_pool_open(const struct fore_config *config, size_t idle_max)
{
    struct fore_batch_pool *pool = malloc(sizeof *pool);

    if (pool == NULL)
        return NULL;

    *pool = (struct fore_batch_pool){fore_fork_generation(), NULL, PTHREAD_MUTEX_INITIALIZER, 1,
                                     .idle_max = idle_max};

    /* One more is being unloaded, and each ferry may be mending one. */
    size_t cargoes = idle_max + 1 + config->ferry_count;

    if (config->goes_to_gpu && (pool->dock = fore_dock_open(config, cargoes)) == NULL) {
        free(pool);
        return NULL;
    }
    return pool;
}

/* Large blocks are mapped, so that one that is freed really goes back to the system. */
static void *allocate_block(size_t capacity_bytes)
{
    if (capacity_bytes < HUGE_PAGE_BYTES)
        return aligned_alloc(ALIGNMENT, capacity_bytes);

    void *block =
        mmap(NULL, capacity_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (block == MAP_FAILED)
        return NULL;

    madvise(block, capacity_bytes, MADV_HUGEPAGE);
    return block;
}

static void free_block(void *block, size_t capacity_bytes)
{
    if (capacity_bytes < HUGE_PAGE_BYTES)
        free(block);
    else if (block != NULL)
        munmap(block, capacity_bytes);
}

/* Gives up one reference, with the block that went with it, if any. */
static void leave_pool(struct fore_batch_pool *pool, void *block, size_t capacity_bytes)
{
    /* After fork the lock may be held by a thread that is not there. */
    if (pool->generation == fore_fork_generation()) {
        pthread_mutex_lock(&pool->lock);

        if (block != NULL && pool->idle_count < pool->idle_max) {
            *(struct idle_block *)block = (struct idle_block){pool->idle, capacity_bytes};
            pool->idle = block;
            pool->idle_count++;
            block = NULL;
        }

        bool last = --pool->references == 0;
        pthread_mutex_unlock(&pool->lock);

        if (last)
            free(pool);
    }
    free_block(block, capacity_bytes);
}

void fore_batch_pool_close(struct fore_batch_pool *pool)
{
    if (pool == NULL)
        return;

    fore_dock_close(pool->dock);

    pthread_mutex_lock(&pool->lock);
    struct idle_block *idle = pool->idle;

    pool->idle = NULL;
    pool->idle_max = 0;
    pthread_mutex_unlock(&pool->lock);

    while (idle != NULL) {
        struct idle_block block = *idle;

        free_block(idle, block.capacity_bytes);
        idle = block.next;
    }
    leave_pool(pool, NULL, 0);
}

/* Takes a reference to the pool, even if it gives NULL. */
static void *take_block(struct fore_batch_pool *pool, size_t bytes, size_t *capacity_bytes)
{
    pthread_mutex_lock(&pool->lock);
    struct idle_block *idle = pool->idle;

    pool->references++;
    if (idle != NULL) {
        pool->idle = idle->next;
        pool->idle_count--;
    }
    pthread_mutex_unlock(&pool->lock);

    if (idle != NULL && idle->capacity_bytes >= bytes) {
        *capacity_bytes = idle->capacity_bytes;
        return idle;
    }
    if (idle != NULL)
        free_block(idle, idle->capacity_bytes);

    /* With a little over, it will do for the next batch too. */
    *capacity_bytes = fore_round_up(bytes + bytes / 16, ALIGNMENT);
    return allocate_block(*capacity_bytes);
}

/* Hands out aligned pieces of a block. Without a block, it only adds them up. */
struct carver {
    uint8_t *block;
    uint64_t used_bytes;
    uint64_t stowed_bytes; /* which lie in the cargo instead */
};

static void *carve(struct carver *carver, uint64_t bytes)
{
    uint8_t *piece = carver->block != NULL ? carver->block + carver->used_bytes : NULL;

    carver->used_bytes += fore_round_up(bytes, ALIGNMENT);
    return piece;
}

static void *carve_fixed(struct carver *carver, const struct fore_config *config, uint64_t bytes)
{
    if (!config->goes_to_gpu)
        return carve(carver, bytes);

    carver->stowed_bytes += bytes;
    return NULL;
}

static struct fore_column carve_column(struct carver *carver, const struct fore_config *config,
                                       size_t number, uint64_t rows, uint64_t varying_bytes)
{
    static const struct fore_column_config keys = {.name = "__key__", .kind = FORE_FIELD_RAW};
    const struct fore_column_config *wanted =
        number < config->column_count ? &config->columns[number] : &keys;
    struct fore_column column = {
        .name = wanted->name,
        .kind = wanted->kind,
        .type = wanted->type,
        .data_bytes = wanted->row_bytes != 0 ? rows * wanted->row_bytes : varying_bytes,
    };

    column.data = wanted->row_bytes != 0 ? carve_fixed(carver, config, column.data_bytes)
                                         : carve(carver, column.data_bytes);

    if (wanted->row_bytes == 0)
        column.offsets = carve(carver, (rows + 1) * sizeof(int64_t));
    if (wanted->has_boxes)
        column.boxes = carve(carver, rows * sizeof(struct fore_image_box));
    if (wanted->has_positions)
        column.positions = carve_fixed(carver, config, column.data_bytes);
    return column;
}

static void carve_rows(struct carver *carver, uint64_t rows, struct fore_draft *draft)
{
    draft->valid = carve(carver, rows * sizeof *draft->valid);
    draft->sources = carve(carver, rows * sizeof *draft->sources);
    draft->seeds = carve(carver, rows * sizeof *draft->seeds);
}

static struct carver measure(const struct fore_config *config, uint64_t rows,
                             const uint64_t *varying_bytes)
{
    struct carver carver = {0};

    carve_rows(&carver, rows, &(struct fore_draft){0});
    for (size_t i = 0; i <= config->column_count; i++)
        carve_column(&carver, config, i, rows, varying_bytes[i]);

    return carver;
}

uint64_t fore_draft_bytes(const struct fore_config *config, uint64_t rows,
                          const uint64_t *varying_bytes)
{
    struct carver carver = measure(config, rows, varying_bytes);

    return carver.used_bytes + carver.stowed_bytes;
}

/* False without memory. */
static bool stow(struct fore_draft *draft, const struct fore_config *config)
{
    size_t parcel_count =
        config->decodes_on_gpu ? config->column_count * draft->batch.row_count : 0;

    if ((draft->cargo = fore_cargo_take(draft->pool->dock)) == NULL)
        return false;

    for (size_t i = 0; i < config->column_count; i++) {
        const struct fore_column_bays *bays = &draft->cargo->stowage->columns[i];

        if (bays->data.row_bytes != 0)
            draft->columns[i].data = draft->cargo->host + bays->data.offset;
        if (bays->positions.row_bytes != 0)
            draft->columns[i].positions = (int64_t *)(draft->cargo->host + bays->positions.offset);
    }

    return parcel_count == 0 || (draft->parcels = calloc(parcel_count, sizeof(void *))) != NULL;
}

struct fore_draft *fore_draft_open(struct fore_batch_pool *pool, const struct fore_config *config,
                                   uint64_t rows, const uint64_t *varying_bytes)
{
    size_t count = config->column_count;
    struct fore_draft *draft =
        calloc(1, sizeof *draft + (count + 1) * (sizeof(struct fore_column) + sizeof(void *)));

    if (draft == NULL)
        return NULL;

    draft->dataset = config->sources[0].dataset;
    fore_dataset_ref(draft->dataset);
    draft->pool = pool;
    draft->memory =
        take_block(pool, measure(config, rows, varying_bytes).used_bytes, &draft->capacity_bytes);

    if (draft->memory == NULL) {
        fore_batch_free(&draft->batch);
        return NULL;
    }

    struct carver carver = {.block = draft->memory};

    carve_rows(&carver, rows, draft);
    draft->columns = (struct fore_column *)(draft + 1);

    const struct fore_column **pointers = (const struct fore_column **)(draft->columns + count + 1);

    for (size_t i = 0; i <= count; i++) {
        draft->columns[i] = carve_column(&carver, config, i, rows, varying_bytes[i]);
        pointers[i] = &draft->columns[i];

        if (draft->columns[i].offsets != NULL)
            fore_column_offsets(&draft->columns[i])[0] = 0;
    }

    draft->batch = (struct fore_batch){
        .row_count = rows,
        .valid = draft->valid,
        .keys = pointers[count],
        .columns = pointers,
        .column_count = count,
        .sources = draft->sources,
        .seeds = draft->seeds,
    };

    if (config->goes_to_gpu && !stow(draft, config)) {
        fore_batch_free(&draft->batch);
        return NULL;
    }
    return draft;
}

void fore_draft_drop_parcels(struct fore_draft *draft)
{
    size_t count = draft->parcels != NULL ? draft->batch.column_count * draft->batch.row_count : 0;

    for (size_t i = 0; i < count; i++)
        fore_parcel_unref(draft->parcels[i]);

    free(draft->parcels);
    draft->parcels = NULL;
}

void fore_draft_note_skips(struct fore_draft *draft, struct fore_texts skips)
{
    /* Workers found them in any order. */
    if (skips.count > 1)
        fore_texts_sort(&skips);

    draft->skips = skips;
    draft->batch.skips = fore_texts_items(&draft->skips);
    draft->batch.skip_count = skips.count;
}

void fore_batch_free(struct fore_batch *batch)
{
    struct fore_draft *draft = (struct fore_draft *)batch;

    if (draft == NULL)
        return;

    fore_draft_drop_parcels(draft);
    fore_cargo_give_back(draft->cargo);
    leave_pool(draft->pool, draft->memory, draft->capacity_bytes);
    fore_texts_fini(&draft->skips);
    fore_dataset_close(draft->dataset);
    free(draft);
}
