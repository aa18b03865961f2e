/* The part of the pickle machine that builds data. Its memo shares values and never copies them,
 * and what is shared may grow only in proportion to the file, so a reader's walk is bounded too. */

#include "format/pickle.h"

#include "base/numbers.h"
#include "format/cursor.h"

#define PROTOCOL_OPCODE 0x80
#define PROTOCOL_MIN 2
#define PROTOCOL_MAX 5
#define WEIGHT_PER_BYTE_MAX 64
#define WEIGHT_ALLOWANCE 65536

enum action {
    UNKNOWN,
    REFUSE,
    SKIP,
    STOP,
    MARK,
    CONSTANT,
    NONE,
    UNSIGNED,
    SIGNED,
    LONG,
    REAL,
    TEXT,
    NEW_LIST,
    NEW_MAP,
    TUPLE,
    FILL,
    REMEMBER,
    RECALL,
};

/* Stands for the count of items where they reach down to the last mark. */
#define TO_MARK UINT8_MAX

struct opcode {
    const char *name;
    uint8_t action;
    uint8_t width; /* of the number that follows it */
    uint8_t count; /* of the items that it takes, or a constant's value */
};

static const struct opcode opcodes[UINT8_MAX + 1] = {
    [PROTOCOL_OPCODE] = {"PROTO", SKIP, 1, 0},
    [0x95] = {"FRAME", SKIP, 8, 0},
    ['.'] = {"STOP", STOP, 0, 0},
    ['('] = {"MARK", MARK, 0, 0},

    ['N'] = {"NONE", NONE, 0, 0},
    [0x88] = {"NEWTRUE", CONSTANT, 0, 1},
    [0x89] = {"NEWFALSE", CONSTANT, 0, 0},
    ['K'] = {"BININT1", UNSIGNED, 1, 0},
    ['M'] = {"BININT2", UNSIGNED, 2, 0},
    ['J'] = {"BININT", SIGNED, 4, 0},
    [0x8a] = {"LONG1", LONG, 1, 0},
    [0x8b] = {"LONG4", LONG, 4, 0},
    ['G'] = {"BINFLOAT", REAL, 8, 0},

    [0x8c] = {"SHORT_BINUNICODE", TEXT, 1, 0},
    ['X'] = {"BINUNICODE", TEXT, 4, 0},
    [0x8d] = {"BINUNICODE8", TEXT, 8, 0},
    ['U'] = {"SHORT_BINSTRING", TEXT, 1, 0},
    ['T'] = {"BINSTRING", TEXT, 4, 0},
    ['C'] = {"SHORT_BINBYTES", TEXT, 1, 0},
    ['B'] = {"BINBYTES", TEXT, 4, 0},
    [0x8e] = {"BINBYTES8", TEXT, 8, 0},
    [0x96] = {"BYTEARRAY8", TEXT, 8, 0},

    [']'] = {"EMPTY_LIST", NEW_LIST, 0, 0},
    [0x8f] = {"EMPTY_SET", NEW_LIST, 0, 0},
    [')'] = {"EMPTY_TUPLE", NEW_LIST, 0, 0},
    ['}'] = {"EMPTY_DICT", NEW_MAP, 0, 0},
    [0x85] = {"TUPLE1", TUPLE, 0, 1},
    [0x86] = {"TUPLE2", TUPLE, 0, 2},
    [0x87] = {"TUPLE3", TUPLE, 0, 3},
    ['t'] = {"TUPLE", TUPLE, 0, TO_MARK},
    [0x91] = {"FROZENSET", TUPLE, 0, TO_MARK},
    ['a'] = {"APPEND", FILL, 0, 1},
    ['s'] = {"SETITEM", FILL, 0, 2},
    ['e'] = {"APPENDS", FILL, 0, TO_MARK},
    ['u'] = {"SETITEMS", FILL, 0, TO_MARK},
    [0x90] = {"ADDITEMS", FILL, 0, TO_MARK},

    [0x94] = {"MEMOIZE", REMEMBER, 0, 0},
    ['q'] = {"BINPUT", REMEMBER, 1, 0},
    ['r'] = {"LONG_BINPUT", REMEMBER, 4, 0},
    ['h'] = {"BINGET", RECALL, 1, 0},
    ['j'] = {"LONG_BINGET", RECALL, 4, 0},

    ['c'] = {"GLOBAL", REFUSE, 0, 0},
    [0x93] = {"STACK_GLOBAL", REFUSE, 0, 0},
    ['R'] = {"REDUCE", REFUSE, 0, 0},
    ['b'] = {"BUILD", REFUSE, 0, 0},
    ['i'] = {"INST", REFUSE, 0, 0},
    ['o'] = {"OBJ", REFUSE, 0, 0},
    [0x81] = {"NEWOBJ", REFUSE, 0, 0},
    [0x92] = {"NEWOBJ_EX", REFUSE, 0, 0},
    [0x82] = {"EXT1", REFUSE, 0, 0},
    [0x83] = {"EXT2", REFUSE, 0, 0},
    [0x84] = {"EXT4", REFUSE, 0, 0},
    ['P'] = {"PERSID", REFUSE, 0, 0},
    ['Q'] = {"BINPERSID", REFUSE, 0, 0},
    [0x97] = {"NEXT_BUFFER", REFUSE, 0, 0},
    [0x98] = {"READONLY_BUFFER", REFUSE, 0, 0},
};

struct machine {
    struct fore_cursor cursor;
    struct fore_tree *tree;
    struct fore_error *error;

    struct fore_buffer stack; /* uint32_t values */
    struct fore_buffer memo;

    size_t marks[FORE_TREE_DEPTH_MAX]; /* heights of the stack */
    size_t mark_count;
};

bool fore_pickle_starts(struct fore_view bytes)
{
    return bytes.length >= 2 && bytes.data[0] == PROTOCOL_OPCODE && bytes.data[1] >= PROTOCOL_MIN &&
           bytes.data[1] <= PROTOCOL_MAX;
}

static size_t height(const struct machine *machine)
{
    return FORE_ITEM_COUNT(machine->stack, uint32_t);
}

static size_t floor_of(const struct machine *machine)
{
    return machine->mark_count > 0 ? machine->marks[machine->mark_count - 1] : 0;
}

static uint32_t stacked(const struct machine *machine, size_t place)
{
    return FORE_ITEMS(machine->stack, uint32_t)[place];
}

static enum fore_status refuse_order(const struct machine *machine)
{
    return fore_fail(machine->error, FORE_CORRUPT, "it is damaged");
}

static enum fore_status append(const struct machine *machine, struct fore_buffer *numbers,
                               uint32_t number)
{
    if (numbers->length >= FORE_TREE_BYTES_MAX / 8)
        return fore_fail(machine->error, FORE_UNSUPPORTED, "it has too many values");

    fore_buffer_append(numbers, &number, sizeof number);
    return numbers->failed ? fore_fail_memory(machine->error) : FORE_OK;
}

static enum fore_status push(struct machine *machine, struct fore_value value,
                             struct fore_view text)
{
    uint32_t number;
    enum fore_status status = fore_tree_add(machine->tree, value, text, &number, machine->error);

    return status == FORE_OK ? append(machine, &machine->stack, number) : status;
}

static struct fore_value integer_of(int64_t integer)
{
    return (struct fore_value){.kind = FORE_VALUE_INTEGER, .integer = integer};
}

/* Two's complement, lowest byte first. */
static struct fore_value long_of(struct fore_view bytes)
{
    if (bytes.length > sizeof(int64_t))
        return (struct fore_value){.kind = FORE_VALUE_NULL};

    uint64_t bits = bytes.length > 0 && bytes.data[bytes.length - 1] >= 0x80 ? UINT64_MAX : 0;

    for (size_t i = bytes.length; i-- > 0;)
        bits = bits << 8 | bytes.data[i];
    return integer_of((int64_t)bits);
}

static struct fore_value real_of(uint64_t swapped)
{
    struct fore_value value = integer_of((int64_t)__builtin_bswap64(swapped));

    value.kind = FORE_VALUE_REAL;
    return value;
}

/* Moves what is stacked from `start` up into the container. A key with no value is dropped. */
static enum fore_status pour(struct machine *machine, uint32_t container, size_t start)
{
    bool is_map = fore_tree_value(machine->tree, container)->kind == FORE_VALUE_MAP;
    size_t end = height(machine) - (is_map ? (height(machine) - start) % 2 : 0);
    enum fore_status status = FORE_OK;

    for (size_t i = start; status == FORE_OK && i < end; i++)
        status = fore_tree_put(machine->tree, container, stacked(machine, i), machine->error);

    machine->stack.length = start * sizeof(uint32_t);
    return status;
}

static enum fore_status gather(struct machine *machine, const struct opcode *opcode)
{
    size_t start = floor_of(machine);

    if (opcode->count == TO_MARK && machine->mark_count > 0)
        machine->mark_count--;
    else if (opcode->count != TO_MARK && height(machine) - start >= opcode->count)
        start = height(machine) - opcode->count;
    else
        return refuse_order(machine);

    if (opcode->action == FILL)
        return start > floor_of(machine) ? pour(machine, stacked(machine, start - 1), start)
                                         : refuse_order(machine);

    uint32_t tuple;
    enum fore_status status =
        fore_tree_add(machine->tree, (struct fore_value){.kind = FORE_VALUE_LIST},
                      (struct fore_view){0}, &tuple, machine->error);

    if (status == FORE_OK)
        status = pour(machine, tuple, start);

    return status == FORE_OK ? append(machine, &machine->stack, tuple) : status;
}

/* Writers number the memo in order, from 0 or from 1. */
static enum fore_status remember(struct machine *machine, uint64_t place)
{
    enum fore_status status = FORE_OK;

    if (height(machine) == floor_of(machine) ||
        place > FORE_ITEM_COUNT(machine->memo, uint32_t) + 1)
        return refuse_order(machine);

    while (status == FORE_OK && FORE_ITEM_COUNT(machine->memo, uint32_t) <= place)
        status = append(machine, &machine->memo, 0);

    if (status == FORE_OK)
        FORE_ITEMS(machine->memo, uint32_t)[place] = stacked(machine, height(machine) - 1);
    return status;
}

static enum fore_status recall(struct machine *machine, uint64_t place)
{
    const uint32_t *memo = FORE_ITEMS(machine->memo, uint32_t);

    if (place >= FORE_ITEM_COUNT(machine->memo, uint32_t) || memo[place] == 0)
        return refuse_order(machine);

    return append(machine, &machine->stack, memo[place]);
}

static enum fore_status mark(struct machine *machine)
{
    if (machine->mark_count == FORE_TREE_DEPTH_MAX)
        return fore_fail(machine->error, FORE_UNSUPPORTED, "it is nested over %d deep",
                         FORE_TREE_DEPTH_MAX);

    machine->marks[machine->mark_count++] = height(machine);
    return FORE_OK;
}

static enum fore_status stop(struct machine *machine)
{
    if (height(machine) != 1 || machine->mark_count > 0)
        return refuse_order(machine);

    machine->tree->root = stacked(machine, 0);
    return FORE_OK;
}

static enum fore_status step(struct machine *machine)
{
    const struct opcode *opcode = &opcodes[fore_cursor_little_endian(&machine->cursor, 1)];
    uint64_t number = fore_cursor_little_endian(&machine->cursor, opcode->width);
    bool has_bytes = opcode->action == TEXT || opcode->action == LONG;
    struct fore_view bytes = fore_cursor_bytes(&machine->cursor, has_bytes ? number : 0);

    if (machine->cursor.failed)
        return fore_fail(machine->error, FORE_CORRUPT, "it is cut short");

    switch (opcode->action) {
    case REFUSE:
        return fore_fail(
            machine->error, FORE_UNSUPPORTED,
            "the pickle has the opcode %s, which could run code; only plain data is read",
            opcode->name);
    case SKIP:
        return FORE_OK;
    case STOP:
        return stop(machine);
    case MARK:
        return mark(machine);
    case NONE:
        return push(machine, (struct fore_value){.kind = FORE_VALUE_NULL}, bytes);
    case CONSTANT:
        return push(machine, integer_of(opcode->count), bytes);
    case UNSIGNED:
        return push(machine, integer_of((int64_t)number), bytes);
    case SIGNED:
        return push(machine, integer_of((int32_t)number), bytes);
    case LONG:
        return push(machine, long_of(bytes), bytes);
    case REAL:
        return push(machine, real_of(number), bytes);
    case TEXT:
        return push(machine, (struct fore_value){.kind = FORE_VALUE_TEXT}, bytes);
    case NEW_LIST:
        return push(machine, (struct fore_value){.kind = FORE_VALUE_LIST}, bytes);
    case NEW_MAP:
        return push(machine, (struct fore_value){.kind = FORE_VALUE_MAP}, bytes);
    case TUPLE:
    case FILL:
        return gather(machine, opcode);
    case REMEMBER:
        return remember(machine,
                        opcode->width > 0 ? number : FORE_ITEM_COUNT(machine->memo, uint32_t));
    case RECALL:
        return recall(machine, number);
    default:
        return refuse_order(machine);
    }
}

/* Closes the containers that were open, from the innermost out. */
static void salvage(struct machine *machine)
{
    if (height(machine) > floor_of(machine))
        fore_tree_value(machine->tree, stacked(machine, height(machine) - 1))->is_cut = true;

    while (machine->mark_count > 0) {
        size_t start = machine->marks[--machine->mark_count];

        if (start == 0)
            return;

        uint32_t container = stacked(machine, start - 1);

        (void)pour(machine, container, start);
        fore_tree_value(machine->tree, container)->is_cut = true;
    }

    if (height(machine) > 0) {
        machine->tree->root = stacked(machine, 0);
        fore_tree_value(machine->tree, machine->tree->root)->is_cut = true;
    }
}

enum fore_status fore_pickle_parse(struct fore_view bytes, struct fore_tree *tree,
                                   struct fore_error *error)
{
    struct machine machine = {.cursor = fore_cursor_of(bytes), .tree = tree, .error = error};
    uint64_t weight_max =
        fore_min(WEIGHT_PER_BYTE_MAX * bytes.length + WEIGHT_ALLOWANCE, UINT32_MAX - 1);
    struct fore_error ignored;
    enum fore_status status = FORE_OK;

    if (!fore_pickle_starts(bytes))
        return fore_fail(error, FORE_UNSUPPORTED, "it is not a pickle of protocol %d to %d",
                         PROTOCOL_MIN, PROTOCOL_MAX);

    while (status == FORE_OK && tree->root == 0)
        status = step(&machine);

    if (status == FORE_CORRUPT) {
        fore_error_append(error, " at byte %zu", bytes.length - machine.cursor.left);
        machine.error = &ignored;
        salvage(&machine);
    }

    if (tree->root != 0 && fore_tree_value(tree, tree->root)->weight > weight_max) {
        tree->root = 0;
        status = fore_fail(error, FORE_UNSUPPORTED,
                           "the pickle repeats its values to over %d times its size",
                           WEIGHT_PER_BYTE_MAX);
    }

    fore_buffer_fini(&machine.stack);
    fore_buffer_fini(&machine.memo);
    return status;
}
