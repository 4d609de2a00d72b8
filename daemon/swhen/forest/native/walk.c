/* The kernel for any forest on any CPU: walk each tree from its root.
 *
 * Several results go down a tree together, so that their loads overlap. Leaves lead to themselves,
 * so every walk takes as many steps as the tree is deep, and no branch depends on the data.
 */
#include "forest.h"

#include <stdlib.h>

enum { LANES = 8 };

typedef int32_t column[LANES];

INLINE void put_keys(column *keys, size_t feature, size_t lane, word value, bool fixed)
{
    keys[2 * feature][lane] = column_key(value, false, fixed);
    keys[2 * feature + 1][lane] = column_key(value, true, fixed);
}

INLINE void walk_lanes(const struct forest *forest, column *keys, union sum *sums, size_t lanes,
                       bool fixed)
{
    const struct node *nodes = forest->nodes;
    for (uint32_t t = 0; t < forest->n_trees; t++) {
        uint32_t at[LANES];
        for (size_t lane = 0; lane < lanes; lane++)
            at[lane] = forest->trees[t].root;
        for (uint32_t depth = forest->trees[t].depth; depth > 0; depth--)
            for (size_t lane = 0; lane < lanes; lane++) {
                const struct node *node = &nodes[at[lane]];
                at[lane] = node->left + (keys[node->column][lane] >= node->threshold);
            }
        for (size_t lane = 0; lane < lanes; lane++)
            add_leaf(&sums[lane], nodes[at[lane]].leaf, fixed);
    }
}

INLINE void walk(const struct forest *forest, const struct query *query, column *keys, bool fixed)
{
    size_t last = forest->n_features - 1, n_results = query->n_rows * query->n_values;
    struct cursor cursor = {query->rows, 0};
    for (size_t first = 0; first < n_results; first += LANES) {
        size_t lanes = n_results - first < LANES ? n_results - first : LANES;
        union sum sums[LANES];
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] = forest->base;
        for (size_t lane = 0; lane < lanes; lane++) {
            for (size_t feature = 0; feature < last; feature++)
                put_keys(keys, feature, lane, cursor.row[feature], fixed);
            put_keys(keys, last, lane, advance(&cursor, query), fixed);
        }
        /* A constant count of lanes keeps the walks in registers. */
        if (lanes == 1)
            walk_lanes(forest, keys, sums, 1, fixed);
        else
            walk_lanes(forest, keys, sums, LANES, fixed);
        for (size_t lane = 0; lane < lanes; lane++)
            put_result(query, first + lane, sums[lane], fixed);
    }
}

bool walk_run(const struct forest *forest, const struct query *query)
{
    column *keys = calloc(2 * forest->n_features, sizeof *keys);
    if (!keys)
        return false;
    if (forest->fixed)
        walk(forest, query, keys, true);
    else
        walk(forest, query, keys, false);
    free(keys);
    return true;
}
