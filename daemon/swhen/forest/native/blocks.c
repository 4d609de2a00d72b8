/* The AVX2 kernel for batches: take a block of rows through each split, 32 rows to a vector.
 *
 * Features are first reduced to their ranks, one byte per row. Each row then holds the number of
 * the leftmost leaf that it can still reach. Splits run in preorder, and each moves the rows that
 * stand at its first leaf and go right to the first leaf of its right side.
 *
 * A sweep ranks each block once, and runs one program per value, with every split on the last
 * feature decided in advance and its dead side left out.
 */
#include "forest.h"

#include <stdlib.h>

#ifdef AVX2
#include <immintrin.h>

enum {
    VECTORS = 4,
    ROWS = 32 * VECTORS,
    MAX_LEAVES = 256,
    PAGE = 255,    /* cuts that one byte can tell apart; a feature with more has several pages */
    PROGRAMS = 16, /* values of a sweep that share one ranking */
};

/* Ranks within a page, less 128 because AVX2 compares signed bytes. */
typedef int8_t column[ROWS];

struct split {
    uint32_t column; /* twice the page, plus 1 if missing values go right */
    int8_t cut;
    uint8_t first, jump; /* first ^ jump is the first leaf on the right */
};

/* Sixteen leaves, byte by byte, as a shuffle looks them up. */
typedef uint8_t shelf[sizeof(word)][16];

struct program {
    struct split *splits;
    shelf *shelves;
    uint16_t *n_leaves; /* per tree */
};

struct blocks {
    struct program program;
    uint32_t first_page[]; /* per feature, and then the number of pages */
};

/* Write the subtree whose leftmost leaf is number `first`; return the number after its last. */
static uint32_t emit(const struct forest *forest, const word *last, struct program *out,
                     uint32_t index, uint32_t first)
{
    const struct node *node = &forest->nodes[index];
    if (is_leaf(forest, index)) {
        for (size_t byte = 0; byte < sizeof(word); byte++)
            out->shelves[first / 16][byte][first % 16] = (uint32_t)node->leaf >> 8 * byte;
        return first + 1;
    }
    uint32_t feature = node->column / 2, missing_right = node->column % 2;
    if (last && feature == forest->n_features - 1) {
        bool right = column_key(*last, missing_right, forest->fixed) >= node->threshold;
        return emit(forest, last, out, node->left + right, first);
    }
    struct split *split = out->splits++;
    uint32_t middle = emit(forest, last, out, node->left, first);
    *split = (struct split){
        .column = 2 * (forest->blocks->first_page[feature] + node->cut / PAGE) + missing_right,
        .cut = (int)(node->cut % PAGE) - 128,
        .first = first,
        .jump = first ^ middle,
    };
    return emit(forest, last, out, node->left + 1, middle);
}

/* If `last` is given, the program holds for that value of the last feature alone. */
static bool compile(const struct forest *forest, const word *last, struct program *program)
{
    program->splits = calloc(forest->n_nodes / 2 + 1, sizeof(struct split));
    program->shelves = calloc(forest->n_nodes / 32 + forest->n_trees + 1, sizeof(shelf));
    program->n_leaves = calloc(forest->n_trees + 1, sizeof(uint16_t));
    if (!program->splits || !program->shelves || !program->n_leaves)
        return false;
    struct program out = *program;
    for (uint32_t t = 0; t < forest->n_trees; t++) {
        out.n_leaves[t] = emit(forest, last, &out, forest->trees[t].root, 0);
        out.shelves += (out.n_leaves[t] + 15) / 16;
    }
    return true;
}

static void discard(struct program *program)
{
    free(program->splits);
    free(program->shelves);
    free(program->n_leaves);
}

bool blocks_build(struct forest *forest)
{
    if (!forest->avx2 || forest->most_leaves > MAX_LEAVES)
        return true;
    struct blocks *blocks = calloc(1, sizeof *blocks + (forest->n_features + 1) * sizeof(uint32_t));
    if (!(forest->blocks = blocks))
        return false;
    for (uint32_t f = 0; f < forest->n_features; f++)
        blocks->first_page[f + 1] =
            blocks->first_page[f] + (forest->cuts[f].count + PAGE - 1) / PAGE;
    return compile(forest, NULL, &blocks->program);
}

void blocks_free(struct blocks *blocks)
{
    if (blocks)
        discard(&blocks->program);
    free(blocks);
}

/* The row in each byte of a column: the order that the unpacking in `add_leaves` undoes. */
INLINE size_t row_at(size_t byte)
{
    return byte / 32 * 32 + byte % 16 / 4 * 8 + byte / 16 % 2 * 4 + byte % 4;
}

/* Rank a block of keys: count the whole groups of cuts that each has passed, then find the first
 * cut above it in the next group. That group may run on into other features' cuts, or padding. */
AVX2 INLINE void search(struct cuts cuts, const int32_t *keys, int32_t *restrict ranks)
{
    memset(ranks, 0, ROWS * sizeof *ranks);
    for (size_t end = CUT_GROUP; end <= cuts.count; end += CUT_GROUP)
        for (size_t i = 0; i < ROWS; i++)
            ranks[i] += keys[i] >= cuts.keys[end - 1];
    for (size_t i = 0; i < ROWS; i++) {
        const __m256i_u *group = (const __m256i_u *)&cuts.keys[ranks[i] * CUT_GROUP];
        __m256i key = _mm256_set1_epi32(keys[i]);
        uint32_t low = _mm256_movemask_ps((__m256)_mm256_cmpgt_epi32(group[0], key));
        uint32_t high = _mm256_movemask_ps((__m256)_mm256_cmpgt_epi32(group[1], key));
        ranks[i] = ranks[i] * CUT_GROUP + _tzcnt_u32(low | high << 8);
    }
    for (size_t i = 0; i < ROWS; i++)
        ranks[i] = ranks[i] < (int32_t)cuts.count ? ranks[i] : (int32_t)cuts.count;
}

/* Fill one feature's columns from each row's value; `at` says where each row starts. */
AVX2 static void rank_feature(const struct forest *forest, size_t feature, const word *rows,
                              const size_t *at, column *restrict columns)
{
    const struct cuts *cuts = &forest->cuts[feature];
    bool fixed = forest->fixed;
    word values[ROWS];
    int32_t keys[ROWS], ranks[ROWS];
    for (size_t i = 0; i < ROWS; i++)
        values[i] = rows[at[i] + feature];
    for (size_t i = 0; i < ROWS; i++)
        keys[i] = to_key(values[i], fixed);
    search(*cuts, keys, ranks);
    columns += 2 * forest->blocks->first_page[feature];
    for (int32_t passed = 0; passed < (int32_t)cuts->count; passed += PAGE, columns += 2)
        for (size_t i = 0; i < ROWS; i++) {
            int32_t rank = ranks[i] - passed;
            rank = rank < 0 ? 0 : rank;
            rank = rank > PAGE ? PAGE : rank;
            int32_t missing = -is_missing(values[i], fixed);
            columns[0][i] = (rank & ~missing) - 128;
            columns[1][i] = (rank | (missing & PAGE)) - 128;
        }
}

union sums {
    float real[ROWS];
    int64_t fixed[ROWS];
};

/* Add to the sums of 32 rows, from `first` on, the leaves that `exits` numbers. */
AVX2 INLINE void add_leaves(union sums *sums, size_t first, __m256i exits, shelf *shelves,
                            size_t n_shelves, bool fixed)
{
    __m256i bytes[sizeof(word)] = {0};
    for (size_t s = 0; s < n_shelves; s++) {
        /* An exit on another shelf saturates into the top bit, for which a shuffle gives 0. */
        __m256i index = _mm256_adds_epu8(exits, _mm256_set1_epi8(0x70));
        for (size_t b = 0; b < sizeof(word); b++) {
            __m256i table = _mm256_broadcastsi128_si256(_mm_loadu_si128((void *)shelves[s][b]));
            bytes[b] |= _mm256_shuffle_epi8(table, index);
        }
        exits = _mm256_sub_epi8(exits, _mm256_set1_epi8(16));
    }
    __m256i low[] = {_mm256_unpacklo_epi8(bytes[0], bytes[1]),
                     _mm256_unpackhi_epi8(bytes[0], bytes[1])};
    __m256i high[] = {_mm256_unpacklo_epi8(bytes[2], bytes[3]),
                      _mm256_unpackhi_epi8(bytes[2], bytes[3])};
    for (size_t q = 0; q < 4; q++, first += 8) {
        __m256i leaves = q % 2 ? _mm256_unpackhi_epi16(low[q / 2], high[q / 2])
                               : _mm256_unpacklo_epi16(low[q / 2], high[q / 2]);
        if (fixed) {
            __m256i_u *sum = (__m256i_u *)&sums->fixed[first];
            sum[0] += _mm256_cvtepi32_epi64(_mm256_castsi256_si128(leaves));
            sum[1] += _mm256_cvtepi32_epi64(_mm256_extracti128_si256(leaves, 1));
        } else {
            *(__m256_u *)&sums->real[first] += _mm256_castsi256_ps(leaves);
        }
    }
}

AVX2 INLINE void execute(const struct forest *forest, struct program program, column *columns,
                         union sums *sums, bool fixed)
{
    for (size_t row = 0; row < ROWS; row++)
        if (fixed)
            sums->fixed[row] = forest->base.fixed;
        else
            sums->real[row] = forest->base.real;
    for (uint32_t t = 0; t < forest->n_trees; t++) {
        __m256i exits[VECTORS] = {0};
        for (size_t n = program.n_leaves[t] - 1; n > 0; n--) {
            const struct split *split = program.splits++;
            const __m256i *ranks = (const __m256i *)columns[split->column];
            __m256i cut = _mm256_set1_epi8(split->cut), first = _mm256_set1_epi8(split->first),
                    jump = _mm256_set1_epi8(split->jump);
            for (size_t v = 0; v < VECTORS; v++)
                exits[v] ^=
                    _mm256_cmpeq_epi8(exits[v], first) & (_mm256_cmpgt_epi8(ranks[v], cut) & jump);
        }
        size_t n_shelves = (program.n_leaves[t] + 15) / 16;
#pragma GCC unroll 4
        for (size_t v = 0; v < VECTORS; v++)
            add_leaves(sums, 32 * v, exits[v], program.shelves, n_shelves, fixed);
        program.shelves += n_shelves;
    }
}

/* Give every row its results for the `count` values from `value` on, one program each. */
AVX2 static void run(const struct forest *forest, const struct query *query, size_t value,
                     const struct program *programs, size_t count, column *columns)
{
    for (size_t first = 0; first < query->n_rows; first += ROWS) {
        size_t n_rows = query->n_rows - first < ROWS ? query->n_rows - first : ROWS, at[ROWS];
        for (size_t i = 0; i < ROWS; i++)
            at[i] = (first + (row_at(i) < n_rows ? row_at(i) : 0)) * query->width;
        for (size_t f = 0; f < query->width; f++)
            if (forest->cuts[f].count)
                rank_feature(forest, f, query->rows, at, columns);
        for (size_t p = 0; p < count; p++) {
            _Alignas(32) union sums sums;
            forest->fixed ? execute(forest, programs[p], columns, &sums, true)
                          : execute(forest, programs[p], columns, &sums, false);
            for (size_t row = 0; row < n_rows; row++) {
                union sum sum = forest->fixed ? (union sum){.fixed = sums.fixed[row]}
                                              : (union sum){.real = sums.real[row]};
                put_result(query, (first + row) * query->n_values + value + p, sum, forest->fixed);
            }
        }
    }
}

static bool sweep(const struct forest *forest, const struct query *query, column *columns)
{
    bool compiled = true;
    for (size_t value = 0; compiled && value < query->n_values; value += PROGRAMS) {
        struct program programs[PROGRAMS] = {0};
        size_t count = query->n_values - value < PROGRAMS ? query->n_values - value : PROGRAMS;
        for (size_t p = 0; compiled && p < count; p++)
            compiled = compile(forest, &query->values[value + p], &programs[p]);
        if (compiled)
            run(forest, query, value, programs, count, columns);
        for (size_t p = 0; p < count; p++)
            discard(&programs[p]);
    }
    return compiled;
}

bool blocks_run(const struct forest *forest, const struct query *query)
{
    size_t n_pages = forest->blocks->first_page[forest->n_features];
    column *columns = aligned_alloc(64, (2 * n_pages + 1) * sizeof(column));
    bool done = columns != NULL;
    if (done && query->values)
        done = sweep(forest, query, columns);
    else if (done)
        run(forest, query, 0, &forest->blocks->program, 1, columns);
    free(columns);
    return done;
}

#else /* Elsewhere `forest->blocks` stays NULL, so this kernel is never chosen. */

bool blocks_build(struct forest *forest) { return !forest->blocks; }
void blocks_free(struct blocks *blocks) { free(blocks); }
bool blocks_run(const struct forest *forest, const struct query *query)
{
    return walk_run(forest, query);
}

#endif
