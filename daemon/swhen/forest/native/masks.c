/* The kernel for one job on small trees: look up which leaves each feature rules out.
 *
 * A tree's leaves are the bits of a mask, leftmost lowest. A split that goes right clears the
 * leaves to its left, and the lowest bit that survives is the exit leaf (the idea of QuickScorer).
 * Here the splits are folded in advance into one line of masks per feature and rank, so a row costs
 * one AND per feature and tree. Results that differ only in the last feature share all other ANDs.
 */
#include "forest.h"

#include <stdlib.h>

enum {
    MAX_LEAVES = 32,
    MAX_TABLE_BYTES = 16 << 20,
    MAX_TREES = 512,    /* these two bound the stack, */
    MAX_FEATURES = 256, /* which spares a call the cost of malloc */
    STRIP = 32,         /* trees whose masks stay in registers together */
    LANES = 8,          /* results whose additions overlap */
};

typedef uint32_t mask;
typedef mask octet __attribute__((vector_size(8 * sizeof(mask)), may_alias));

struct masks {
    size_t stride;             /* masks in a line: the trees, rounded up to whole strips */
    mask *lines[MAX_FEATURES]; /* per feature, a line for each rank and then one for missing */
    mask *table;
    word leaves[][MAX_LEAVES];
};

/* Enter the subtree whose leftmost leaf is number `first`; return the number after its last. */
static uint32_t enter(const struct forest *forest, uint32_t tree, uint32_t index, uint32_t first)
{
    struct masks *masks = forest->masks;
    const struct node *node = &forest->nodes[index];
    if (is_leaf(forest, index)) {
        masks->leaves[tree][first] = node->leaf;
        return first + 1;
    }
    uint32_t middle = enter(forest, tree, node->left, first), feature = node->column / 2;
    size_t missing = forest->cuts[feature].count + 1;
    mask survivors = ~((1u << middle) - (1u << first));
    masks->lines[feature][(node->cut + 1) * masks->stride + tree] &= survivors;
    if (node->column % 2)
        masks->lines[feature][missing * masks->stride + tree] &= survivors;
    return enter(forest, tree, node->left + 1, middle);
}

bool masks_build(struct forest *forest)
{
    size_t stride = (forest->n_trees + STRIP - 1) / STRIP * STRIP, bytes = 0;
    for (uint32_t f = 0; f < forest->n_features; f++)
        bytes += (forest->cuts[f].count + 2) * stride * sizeof(mask);
    if (forest->most_leaves > MAX_LEAVES || forest->n_trees > MAX_TREES ||
        forest->n_features > MAX_FEATURES || bytes == 0 || bytes > MAX_TABLE_BYTES)
        return true;

    struct masks *masks = calloc(1, sizeof *masks + forest->n_trees * sizeof *masks->leaves);
    if (!(forest->masks = masks) || !(masks->table = aligned_alloc(64, bytes)))
        return false;
    masks->stride = stride;
    mask *line = memset(masks->table, 0xff, bytes);
    for (uint32_t f = 0; f < forest->n_features; line += (forest->cuts[f++].count + 2) * stride)
        masks->lines[f] = line;

    for (uint32_t t = 0; t < forest->n_trees; t++)
        enter(forest, t, forest->trees[t].root, 0);
    /* A key that has passed one cut has passed all lower ones. */
    for (uint32_t f = 0; f < forest->n_features; f++)
        for (size_t i = 0; i < forest->cuts[f].count * stride; i++)
            masks->lines[f][i + stride] &= masks->lines[f][i];
    return true;
}

void masks_free(struct masks *masks)
{
    if (masks)
        free(masks->table);
    free(masks);
}

INLINE const mask *find_line(const struct forest *forest, size_t feature, word value, bool fixed)
{
    const struct cuts *cuts = &forest->cuts[feature];
    int32_t key = to_key(value, fixed);
    size_t rank = 0;
    for (size_t span = cuts->count + 1; span > 1; span -= span / 2)
        rank += span / 2 & -(size_t)(key >= cuts->keys[rank + span / 2 - 1]);
    rank = is_missing(value, fixed) ? cuts->count + 1 : rank;
    return forest->masks->lines[feature] + rank * forest->masks->stride;
}

/* The leaves that every feature but the last leaves standing. */
INLINE void intersect(const struct forest *forest, const word *row, mask *shared, bool fixed)
{
    const mask *lines[MAX_FEATURES];
    size_t last = forest->n_features - 1;
    for (size_t f = 0; f < last; f++)
        lines[f] = find_line(forest, f, row[f], fixed);
    for (size_t first = 0; first < forest->masks->stride; first += STRIP) {
        octet strip[STRIP / 8];
        for (size_t i = 0; i < STRIP / 8; i++)
            strip[i] = ~(octet){0};
        for (size_t f = 0; f < last; f++)
            for (size_t i = 0; i < STRIP / 8; i++)
                strip[i] &= ((const octet *)&lines[f][first])[i];
        for (size_t i = 0; i < STRIP / 8; i++)
            ((octet *)&shared[first])[i] = strip[i];
    }
}

INLINE void add_exits(const struct forest *forest, const struct query *query,
                      mask (*standing)[MAX_TREES], size_t first, size_t lanes, bool fixed)
{
    union sum sums[LANES];
    for (size_t lane = 0; lane < lanes; lane++)
        sums[lane] = forest->base;
    for (size_t t = 0; t < forest->n_trees; t++) {
        const word *leaves = forest->masks->leaves[t];
        for (size_t lane = 0; lane < lanes; lane++)
            add_leaf(&sums[lane], leaves[__builtin_ctz(standing[lane][t])], fixed);
    }
    for (size_t lane = 0; lane < lanes; lane++)
        put_result(query, first + lane, sums[lane], fixed);
}

INLINE void run(const struct forest *forest, const struct query *query, bool fixed)
{
    _Alignas(64) mask shared[MAX_TREES], standing[LANES][MAX_TREES];
    size_t last = forest->n_features - 1, n_results = query->n_rows * query->n_values;
    size_t stride = forest->masks->stride;
    struct cursor cursor = {query->rows, 0};
    const word *known = NULL; /* the row that `shared` was made for */

    for (size_t first = 0; first < n_results; first += LANES) {
        size_t lanes = n_results - first < LANES ? n_results - first : LANES;
        for (size_t lane = 0; lane < lanes; lane++) {
            if (!known || (known != cursor.row && memcmp(known, cursor.row, last * sizeof(word))))
                intersect(forest, known = cursor.row, shared, fixed);
            const mask *line = find_line(forest, last, advance(&cursor, query), fixed);
            for (size_t t = 0; t < stride; t++)
                standing[lane][t] = shared[t] & line[t];
        }
        /* A constant count of lanes keeps the sums in registers. */
        switch (lanes) {
        case 1: add_exits(forest, query, standing, first, 1, fixed); break;
        case 2: add_exits(forest, query, standing, first, 2, fixed); break;
        case 3: add_exits(forest, query, standing, first, 3, fixed); break;
        case 4: add_exits(forest, query, standing, first, 4, fixed); break;
        case 5: add_exits(forest, query, standing, first, 5, fixed); break;
        case 6: add_exits(forest, query, standing, first, 6, fixed); break;
        case 7: add_exits(forest, query, standing, first, 7, fixed); break;
        case 8: add_exits(forest, query, standing, first, 8, fixed); break;
        }
    }
}

#ifdef AVX2
AVX2 static void run_avx2(const struct forest *forest, const struct query *query)
{
    forest->fixed ? run(forest, query, true) : run(forest, query, false);
}
#endif

bool masks_run(const struct forest *forest, const struct query *query)
{
#ifdef AVX2
    if (forest->avx2) {
        run_avx2(forest, query);
        return true;
    }
#endif
    forest->fixed ? run(forest, query, true) : run(forest, query, false);
    return true;
}
