/* An array that is larger than memory, for a CUDA kernel to index. It is GPU-requested and
 * host-served: a row that the GPU has not cached is asked of host threads, which read storage.
 *
 *     __global__ void sum(forefeed::array<long long> next, forefeed::matrix<float> features, ...)
 *     {
 *         float first = features[next[threadIdx.x]][0];
 *
 * Each type is one pointer: that of fore_array_view_open, or `view.pointer` in Python. Any thread
 * may use it, in divergent code too. A negative row counts from the end.
 *
 * A read that fails gives zeros, and closing the view reports the first failure. A loop whose end
 * depends on what it reads should also test failed(). Compiles with nvcc and with NVRTC. */

#ifndef FOREFEED_ARRAY_CUH
#define FOREFEED_ARRAY_CUH

#include <forefeed/array/view.h>

namespace forefeed
{

/* What both kinds of array have. */
struct rows {
    fore_array_view *view;

    __device__ long long size() const
    {
        return (long long)view->row_count;
    }

    __device__ bool failed() const
    {
        return fore_ring_has_failed(&view->ring);
    }

    __device__ bool check(bool holds, fore_ring_failure failure, fore_word culprit) const
    {
        return holds || fore_ring_fail(&view->ring, failure, culprit);
    }
};

/* Each row is one `Row`: a number for an array of one dimension, or else a struct of its size. */
template <class Row> struct array : rows {
    array() = default;

    __host__ __device__ explicit array(fore_array_view *opened) : rows{opened}
    {
    }

    __device__ Row operator[](long long row) const
    {
        Row value;

        return fits() && fore_view_read(view, row, 0, &value, sizeof value) ? value : Row();
    }

    __device__ bool set(long long row, const Row &value) const
    {
        return fits() && fore_view_write(view, row, 0, &value, sizeof value);
    }

    __device__ bool fits() const
    {
        return check(sizeof(Row) == view->row_bytes, FORE_RING_BAD_TYPE, sizeof(Row));
    }
};

/* Each row is columns() items, with any further dimensions flattened. `Item` may also span several
 * of the stored items, as float4 does. */
template <class Item> struct matrix : rows {
    struct row_of_items {
        fore_array_view *view;
        long long row;

        __device__ Item operator[](long long column) const
        {
            Item value;

            return matrix(view).read(row, column, &value, 1) ? value : Item();
        }
    };

    matrix() = default;

    __host__ __device__ explicit matrix(fore_array_view *opened) : rows{opened}
    {
    }

    __device__ long long columns() const
    {
        return (long long)(view->row_bytes / sizeof(Item));
    }

    __device__ row_of_items operator[](long long row) const
    {
        return {view, row};
    }

    /* Several neighbouring items for the price of one look-up. */
    __device__ bool read(long long row, long long column, Item *items, unsigned count) const
    {
        return fits(column) &&
               fore_view_read(view, row, column * sizeof(Item), items, count * sizeof(Item));
    }

    __device__ bool write(long long row, long long column, const Item *items, unsigned count) const
    {
        return fits(column) &&
               fore_view_write(view, row, column * sizeof(Item), items, count * sizeof(Item));
    }

    __device__ bool set(long long row, long long column, const Item &value) const
    {
        return write(row, column, &value, 1);
    }

    __device__ bool fits(long long column) const
    {
        bool is_whole = sizeof(Item) % (unsigned)view->item_bytes == 0;

        return check(is_whole, FORE_RING_BAD_TYPE, sizeof(Item)) &&
               check(column >= 0 && column < columns(), FORE_RING_BAD_COLUMN,
                     column * sizeof(Item));
    }
};

} // namespace forefeed

#endif
